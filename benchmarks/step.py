"""A step of `--preset paper`, and its transforms alone, against a plain loop with Kornia."""

import argparse
from statistics import median

import torch
from measure import in_turn, ratio
from peers.paper_step import KorniaTransforms, MonaiTransforms, PlainLoop

from fewlabel.config import Config, ExtremeSettings, MildSettings, parse_config
from fewlabel.data.batch import Batch
from fewlabel.devices import keep_freed_memory, pick_device, pick_precision
from fewlabel.networks import Segmenter
from fewlabel.planning.augmentation import SCAN_OPERATIONS
from fewlabel.tasks.losses import one_hot
from fewlabel.tasks.segmentation import Segmentation
from fewlabel.training.learner import Learner
from fewlabel.transforms import Extreme, Mild


class OurTransforms:
    def __init__(self, mild: MildSettings, extreme: ExtremeSettings) -> None:
        self._mild, self._extreme = Mild(mild), Extreme(extreme)

    def mild(self, images, maps):
        draw = self._mild.draw(images)
        return draw.image(images), draw.target(maps)

    def extreme(self, images, maps, donors, donor_maps):
        draw = self._extreme.draw(images)
        return draw.image(images, donors), draw.target(maps, donor_maps)


def make_batch(device: torch.device, *shape: int) -> tuple[Batch, torch.Tensor]:
    images = torch.rand(*shape, device=device)
    labels = (images[:, 0] > 0.8).byte()
    return Batch(images, torch.ones_like(images[:, :1]), labels), one_hot(labels, 2)


def waiting(device: torch.device, job):
    def run() -> None:
        job()
        if device.type != "cpu":
            torch.accelerator.synchronize()

    return run


def time_transforms(device, peer, ours, *shape: int) -> list[list[float]]:
    """One step's worth: Tb once, and Te twice."""
    batch, maps = make_batch(device, *shape)

    def job(transforms):
        def run() -> None:
            transforms.mild(batch.images, maps)
            for _ in range(2):
                transforms.extreme(batch.images, maps, batch.images, maps)

        return waiting(device, run)

    return [times[2:] for times in in_turn(22, job(peer), job(ours))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--compile", action="store_true")
    parser.add_argument("--cuda-graph", action="store_true")
    asked = parser.parse_args()
    device, paper = pick_device(asked.device), Config()
    (batch, maps), warm_up = make_batch(device, 8, 3, 256, 256), 1 if device.type == "cpu" else 5

    def timed(step) -> list[float]:
        return in_turn(warm_up + asked.repeats, waiting(device, step))[0][warm_up:]

    # The plain loops go first, since fewlabel's setting of the allocator cannot be undone.
    plain = {}
    for precision in dict.fromkeys([torch.float32, pick_precision(device)]):
        loop = PlainLoop(device, precision)
        plain[precision] = timed(lambda loop=loop: loop.step(batch.images, maps, batch.images))
    keep_freed_memory()
    config = parse_config({"optimizer": {"compile": asked.compile, "cuda_graph": asked.cuda_graph}})
    network = Segmenter(config.network, dimensions=2, channels=3, classes=2)
    learner = Learner(network, Segmentation(2), config, device)
    learner.schedule(19_000, 0.95)
    ours = timed(lambda: learner.step(batch, batch))
    for precision, seconds in plain.items():
        print(f"Step, against a plain loop in {precision}: {ratio(seconds, ours)} s")
    flat = time_transforms(
        device, KorniaTransforms(), OurTransforms(paper.mild, paper.extreme), 8, 3, 256, 256
    )
    share = median(flat[1]) / median(ours)
    print(f"Tb and Te in 2D, against Kornia: {ratio(*flat)} s, {share:.1%} of a step")
    moves = {"shift": 8, "flips": (0, 1, 2)}
    scans = OurTransforms(
        MildSettings(**moves), ExtremeSettings(intensity=SCAN_OPERATIONS, **moves)
    )
    deep = time_transforms(device, MonaiTransforms(), scans, 2, 1, 64, 64, 64)
    network = Segmenter(config.network, dimensions=3, channels=1, classes=2)
    config = parse_config({"sampling": {"patch": [64] * 3}, "mild": moves, "extreme": moves})
    learner, (batch, _) = (
        Learner(network, Segmentation(2), config, device),
        make_batch(device, 2, 1, 64, 64, 64),
    )
    learner.schedule(19_000, 0.95)
    share = median(deep[1]) / median(timed(lambda: learner.step(batch, batch)))
    print(f"Tb and Te in 3D, against MONAI: {ratio(*deep)} s, {share:.1%} of a step")


if __name__ == "__main__":
    main()
