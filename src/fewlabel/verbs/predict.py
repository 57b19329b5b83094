"""`predict`: from files to files. One bad file does not stop the rest."""

import math
from collections.abc import Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from numpy.typing import NDArray

from fewlabel.console import progress_bar
from fewlabel.devices import keep_freed_memory, one_thread_each
from fewlabel.errors import FewlabelError
from fewlabel.io import Source, read_header
from fewlabel.io.outputs import output_names, refuse_to_replace
from fewlabel.model import Model, Prepared
from fewlabel.verbs.writers import WRITERS, Extras, Job
from fewlabel.workers import attempt_all

Found = tuple[Prepared, NDArray[Any]]
SMALL_PIXELS = 2**19


@dataclass
class Predictions:
    """`files` are the masks, or the one file of classes or boxes, for `count` images.

    `failures` has one line for each input that got no prediction.
    """

    files: list[Path] = field(default_factory=list)
    count: int = 0
    failures: list[str] = field(default_factory=list)

    def summary(self, out: object) -> str:
        return f"Predictions for {self.count} image{'s' * (self.count != 1)} were written to {out}."


def predict_files(
    model: Model, sources: Sequence[Source], out: Path, extras: Extras, *, overwrite: bool
) -> Predictions:
    keep_freed_memory()
    writer = WRITERS[model.card.task](model, out, extras)
    done = Predictions(writer.written)
    jobs = _plan_jobs(sources, done.failures)
    refuse_to_replace(writer.paths(jobs), [job.source for job in jobs], overwrite=overwrite)
    # One more thread writes behind the network.
    with (
        progress_bar("Predicting") as show,
        ThreadPoolExecutor(1) as behind,
        closing(_infer_all(model, jobs)) as results,
    ):
        writing: Future[None] = behind.submit(lambda: None)
        for job, result in results:
            if isinstance(result, FewlabelError):
                done.failures.append(str(result))
                continue
            writing.result()
            writing = behind.submit(writer.write, job, *result)
            if extras.table or extras.probabilities:  # These run the network too.
                writing.result()
            done.count += 1
            show(done.count / len(jobs), job.name)
        writing.result()
    writer.finish()
    return done


def _infer_all(
    model: Model, jobs: list[Job]
) -> Generator[tuple[Job, Found | FewlabelError], None, None]:
    """Many small images get a CPU thread each. Others get the whole device, one at a time."""

    def read(job: Job) -> Prepared:
        return model.read(job.source, job.header)

    def inferred(image: Prepared) -> Found:
        return image, model.infer(image)

    pixels = max((math.prod(job.header.grid.shape) for job in jobs), default=1)
    largest, on_cpu = pixels * model.card.input.channels, next(model.network.parameters()).is_cpu
    if on_cpu and pixels <= SMALL_PIXELS and len(jobs) >= 2 * torch.get_num_threads():
        with one_thread_each() as threads:
            yield from attempt_all(
                lambda job: inferred(read(job)), jobs, largest=largest, threads=threads
            )
    else:
        for job, image in attempt_all(read, jobs, largest=largest):
            yield job, image if isinstance(image, FewlabelError) else inferred(image)


def _plan_jobs(sources: Sequence[Source], failures: list[str]) -> list[Job]:
    headers = {}
    for source in sources:
        try:
            headers[source] = read_header(source)
        except FewlabelError as error:
            failures.append(str(error))
    return list(map(Job, headers, headers.values(), output_names(list(headers))))
