"""Several processes, and what a CPU can check of the path for a GPU."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time

import pytest
import torch
from fakes import SCREENED, TINY, add_haze, write_config
from steps import make_batch, make_learner
from torch.utils._python_dispatch import TorchDispatchMode

import fewlabel
from fewlabel.config import merge_settings

# Each rank notes a sum of its first batch, and at the end one of its teacher's weights.
SPY = """
import atexit, json, os, sys
from pathlib import Path
from fewlabel.cli import main
from fewlabel.training.learner import Learner

seen, step = {}, Learner._step
def spying(learner, labeled, unlabeled=None):
    seen.setdefault("batch", labeled.images.sum().item())
    losses = step(learner, labeled, unlabeled)
    seen["unlabeled"] = unlabeled is not None
    seen["steps"] = seen.get("steps", 0) + 1
    seen["teacher"] = sum(p.sum().item() for p in learner.pair.teacher.parameters())
    return losses
Learner._step = spying
note = Path(__file__).with_name(f"rank{os.environ['RANK']}.json")
atexit.register(lambda: note.write_text(json.dumps(seen)))
main()
"""


def launch(folder, *arguments):
    (folder / "spy.py").write_text(SPY)
    launcher = "-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d"
    loopback = "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"
    command = [sys.executable, *launcher, *loopback, folder / "spy.py", *arguments]
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(command, env=environment, text=True, **pipes)


def notes(folder):
    return [json.loads((folder / f"rank{rank}.json").read_text()) for rank in (0, 1)]


def test_two_ranks_share_one_model_and_one_clock_and_resume(shapes, tmp_path):
    changes = {"validation": {"rounds": 10}, "network": {"members": 2}}
    config = write_config(tmp_path / "tiny.toml", merge_settings(TINY, changes))
    data = f"--images={shapes / 'images'}", f"--masks={shapes / 'masks'}"
    run = tmp_path / "run"
    arguments = (
        "train",
        *data,
        f"--out={run}",
        "--minutes=0.3",
        f"--config={config}",
        "--method=dong",
    )
    with launch(tmp_path, *arguments) as process:
        while not (run / "metrics.jsonl").exists():
            assert process.poll() is None, process.communicate()
            time.sleep(0.01)
        process.send_signal(signal.SIGTERM)
        assert "same command resumes" in process.communicate()[1]
    begun = notes(tmp_path)[0]["steps"]
    with launch(tmp_path, *arguments) as process:
        output, errors = process.communicate()
    assert process.returncode == 0 and f"Resuming at step {begun}," in errors, errors
    first, second = notes(tmp_path)
    assert first["batch"] != second["batch"] and first["teacher"] == second["teacher"]
    steps = json.loads((run / "result.json").read_text())["steps"]
    assert first["steps"] == second["steps"] == steps - begun and output.count("Model:") == 1


def test_every_rank_sets_the_same_images_aside(shapes, tmp_path):
    data = shutil.copytree(shapes, tmp_path / "data")
    for path in sorted((data / "images").iterdir())[4:]:
        path.unlink()
    add_haze(data / "images")
    folders = [f"--{name}={data / name}" for name in ("images", "masks")]
    config = f"--config={write_config(tmp_path / 'tiny.toml', SCREENED)}"
    with launch(tmp_path, "train", *folders, f"--out={data / 'r'}", "--steps=200", config) as run:
        output, errors = run.communicate()
    assert run.returncode == 0 and "6 unlabelled images were set aside" in output, errors
    assert [one["unlabeled"] for one in notes(tmp_path)] == [False, False]


def test_ranks_share_out_a_studys_trials(shapes, tmp_path):
    study = {"seeds": 3, "settings": TINY, "variants": [{"name": "one"}]}
    write_config(tmp_path / "s.toml", study | {"data": {"images": "images", "masks": "masks"}})
    options = f"--root={shapes}", f"--out={tmp_path / 'out'}", "--steps=4"
    with launch(tmp_path, "compare", tmp_path / "s.toml", *options) as process:
        errors = process.communicate()[1]
    assert process.returncode == 0, errors
    assert [note["steps"] for note in notes(tmp_path)] == [8, 4]
    assert "| one | all | 3 |" in (tmp_path / "out/results.md").read_text()


@pytest.mark.parametrize("task", ["segmentation", "classification", "detection"])
def test_the_losses_compile_as_one_graph(task):
    learner, graphs = make_learner(task=task), []

    def backend(graph, _):
        graphs.append(graph)
        return graph.forward

    torch.compiler.reset()
    compiled = torch.compile(learner.method, fullgraph=True, dynamic=False, backend=backend)
    for seed in (1, 2):
        assert compiled(make_batch(0, task), make_batch(seed, task))["consistency"].isfinite()
    assert len(graphs) == 1


class Reads(TorchDispatchMode):
    """Notes the operations that would make the host wait for a GPU."""

    def __init__(self):
        super().__init__()
        self.found = []

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        if {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape} & set(operation.tags):
            self.found.append(str(operation))
        return operation(*args, **kwargs or {})


def test_a_whole_step_never_waits_for_the_device(monkeypatch):
    monkeypatch.setattr(torch.Tensor, "is_cpu", False)
    learner = make_learner(optimizer={"name": "muon"})
    learner.step(make_batch(0), make_batch(1))
    batches, before = (make_batch(0), make_batch(1)), learner.pair.teacher.head.weight.clone()
    with Reads() as reads:
        learner.step(*batches)
    # Indexing is tagged for its boolean form. The donors' order is a tensor of integers.
    assert set(reads.found) <= {"aten.index.Tensor"}
    wanted = before.lerp(learner.pair.student.head.weight, 1 - learner.decay)
    torch.testing.assert_close(learner.pair.teacher.head.weight, wanted)


def test_a_cuda_graph_is_refused_on_a_cpu(shapes):
    with pytest.raises(fewlabel.FewlabelError, match="needs CUDA"):
        config = {"optimizer": {"cuda_graph": True}}
        fewlabel.check(shapes / "images", shapes / "masks", device="cpu", config=config)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
def test_a_cuda_graph_learns_as_eager_steps_do():
    def losses(graph):
        learner = make_learner("cuda", optimizer={"name": "muon", "cuda_graph": graph})
        batches = [type(one)(*(part.cuda() for part in one)) for one in map(make_batch, (0, 1))]
        return torch.tensor([learner.step(*batches)["supervised"].item() for _ in range(60)])

    eager, replayed = losses(False), losses(True)
    assert replayed[-20:].mean() == pytest.approx(eager[-20:].mean(), abs=0.05)
    assert len(replayed.unique()) > 50
