"""The choices of the default recipe that every task makes in the same way."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewlabel.config import Config
from fewlabel.networks.encoders import is_transformer
from fewlabel.planning.plan import Draft

# With this many instances in each image, a few labelled images hold plenty to learn from.
MANY_INSTANCES = 10
READY_STEP = 300


def plan_encoder(draft: Draft, instances: float, *, fine: bool = False) -> None:
    """For 2D images that each show so many `instances`. `fine` ones are only a few pixels wide."""
    network = draft.config.network
    if network.encoder != "plain":
        draft.choose("the named encoder starts from its pretraining", network={"weights": "hub"})
    elif draft.is_given("network", "encoder", "weights") and network.weights == "none":
        draft.choose(
            "without pretraining, a plain network learns fastest", network={"encoder": "plain"}
        )
    elif (fine or instances >= MANY_INSTANCES) and network.weights == "none":
        draft.choose(
            f"a small new network learns {'fine' if fine else 'so many'} structures soonest",
            network={"encoder": "plain"},
        )
    else:
        draft.choose(
            "a few wide structures need pretrained features"
            if network.weights == "none"
            else "this encoder suits the weights",
            network={
                "encoder": "resnet18.a1_in1k" if fine else "convnext_atto.d2_in1k",
                "weights": "hub",
            },
        )


def plan_depth(draft: Draft, halvings: int, reason: str) -> None:
    """For whichever encoder was settled on, since the user may have named another."""
    network = draft.config.network
    if is_transformer(network.encoder):
        stages, rate = 12, 0.02
    elif network.encoder.startswith("convnext"):
        stages, rate = halvings - 1, 0.07
    else:
        stages, rate = halvings, 0.3 if halvings == 5 else 1.0
    draft.choose(reason, network={"stages": stages})
    if is_pretrained(draft.config):
        draft.choose(
            "a full rate would undo the pretraining, and depthwise filters are slow to learn",
            optimizer={"encoder_rate": rate, "freeze_depthwise": True},
        )


def fit_patch(
    draft: Draft, shape: NDArray[Any], largest: float, stride: int
) -> tuple[list[int], bool]:
    """The user's patch or one that the network can take, and whether it all but covers `shape`."""
    patch = stride * np.maximum(np.round(np.minimum(shape, largest) / stride), 2)
    given = draft.config.sampling.patch
    if draft.is_given("sampling", "patch") and len(given) == len(shape):
        patch = np.array(given)
    whole = bool((patch >= shape - stride).all())
    if draft.is_given("sampling", "whole"):
        whole = draft.config.sampling.whole
    return patch.astype(int).tolist(), whole


def plan_known_tiles(draft: Draft) -> None:
    """Once the network and the patch are settled. No later choice undoes it."""
    network, patch = draft.config.network, draft.config.sampling.patch
    if is_transformer(network.encoder) or network.norm == "group":
        draft.insist(
            "this network looks at a whole tile at once, so tiles have the size that it knows",
            inference={"tile": patch, "overlap": min(patch) // 4},
        )


def is_pretrained(config: Config) -> bool:
    network = config.network
    return network.encoder != "plain" and bool(network.weights != "none" or config.start_from)


def _plan_optimizer(draft: Draft) -> None:
    decay, schedule = 0.01, "cosine"
    if not is_pretrained(draft.config):
        reason, name, rate = "Muon trains a new network in far fewer steps than AdamW", "muon", 6e-3
        if draft.config.input.network_dimensions == 2:  # Volumes gained nothing from this.
            rate, decay, schedule = 0.012, 0.08, "trapezoid"
    elif draft.config.network.encoder.startswith("resnet"):
        reason, name, rate = "Muon at a low rate suits a pretrained ResNet", "muon", 1.5e-3
    else:
        reason, name, rate = "AdamW is cheaper than Muon for large matrices", "adamw", 3e-3
    draft.choose(
        reason, optimizer={"name": name, "rate": rate, "weight_decay": decay, "schedule": schedule}
    )


def plan_learning(draft: Draft) -> None:
    _plan_optimizer(draft)
    draft.choose(
        "the schedules end with the budget",
        optimizer={"warmup": 0.03},
        validation={"rounds": 12, "tolerance": 0.02},
    )
    steps = draft.config.budget.steps
    ready = min(READY_STEP, steps * 2 // 3) if steps else READY_STEP
    draft.choose(
        "consistency on unlabelled images only, once the teacher has learned the labels",
        consistency={
            "ramp": (0.2, 0.4),
            "earliest_step": ready,
            "on_labeled": not draft.config.consistency.on_unlabeled,
            "retreat": True,
        },
        teacher={"horizon": 0.03},
    )
