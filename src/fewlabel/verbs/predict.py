"""`predict`: from files to files. One bad file does not stop the rest."""

import math
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from fewlabel.console import progress_bar
from fewlabel.devices import keep_freed_memory
from fewlabel.errors import FewlabelError
from fewlabel.io import Source, read_header
from fewlabel.io.outputs import output_names, refuse_to_replace
from fewlabel.model import Model
from fewlabel.verbs.writers import WRITERS, Extras, Job
from fewlabel.workers import attempt_all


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
    sizes = [math.prod(job.header.grid.shape) * model.card.input.channels for job in jobs]
    images = attempt_all(
        lambda job: model.read(job.source, job.header), jobs, largest=max(sizes, default=1)
    )
    # Decoding runs ahead on other threads, and one more writes behind the network.
    with progress_bar("Predicting") as show, ThreadPoolExecutor(1) as behind:
        writing: Future[None] = behind.submit(lambda: None)
        for job, image in images:
            if isinstance(image, FewlabelError):
                done.failures.append(str(image))
                continue
            found = model.infer(image)
            writing.result()
            writing = behind.submit(writer.write, job, image, found)
            done.count += 1
            show(done.count / len(jobs), job.name)
        writing.result()
    writer.finish()
    return done


def _plan_jobs(sources: Sequence[Source], failures: list[str]) -> list[Job]:
    headers = {}
    for source in sources:
        try:
            headers[source] = read_header(source)
        except FewlabelError as error:
            failures.append(str(error))
    return list(map(Job, headers, headers.values(), output_names(list(headers))))
