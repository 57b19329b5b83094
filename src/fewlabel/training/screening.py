"""Finding unlabelled images that are of another subject, and would only mislead the student."""

import time
from collections.abc import Sequence
from statistics import median

import numpy as np

from fewlabel.data.cache import Item
from fewlabel.data.sampling import Sampler
from fewlabel.methods import Method

PATCHES = 8
FIRST_LOOK = 32
# Fewer doubtful images than this share are just the hard cases, which teach the most.
FEWEST_STRANGERS = 0.2
FEWEST_KEPT = 4  # Fewer among a majority of strangers have passed by chance.


def find_strangers(
    method: Method, labeled: Sequence[Item], pool: Sequence[Item], deadline: float
) -> list[Item]:
    """The images of `pool` in which the teacher is far less sure than in the labelled ones.

    Those that there is no time to look at go with the majority.
    """
    if not pool:
        return []
    rng = np.random.default_rng(0)
    usual = median(_sureness(method, item, rng) for item in labeled[:FIRST_LOOK])
    bar = method.config.consistency.screen * usual
    # One patch that happens to resemble the structure should not get an image through.
    looks = 1 if method.config.sampling.whole else 2
    waiting = [pool[number] for number in rng.permutation(len(pool))]
    strangers, seen = [], 0
    while waiting:
        item, seen = waiting.pop(), seen + 1
        if any(_sureness(method, item, rng) < bar for _ in range(looks)):
            strangers.append(item)
        few = len(strangers) < FEWEST_STRANGERS * seen
        if few and (seen >= FIRST_LOOK or not waiting):
            return []
        if seen >= FIRST_LOOK and time.monotonic() > deadline:
            break
    if 2 * len(strangers) <= seen:
        return strangers
    return strangers + waiting if seen - len(strangers) >= FEWEST_KEPT else list(pool)


def _sureness(method: Method, item: Item, rng: np.random.Generator) -> float:
    """The mean probability of the structures, where the teacher puts their probability."""
    count = 1 if method.config.sampling.whole else PATCHES
    sampler = Sampler([[item]], method.config.sampling.patch, count, False)
    batch = sampler.batch(rng, next(method.parameters()).device)
    found = method.task.belief(method.pair.teach(batch.images), batch.inside)[:, 1:].sum(dim=1)
    return float(found.square().sum() / found.sum().clamp_min(1e-6))
