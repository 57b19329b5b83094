"""The choices of the default recipe that every task makes in the same way."""

from fewlabel.networks.encoders import is_transformer
from fewlabel.planning.plan import Draft


def plan_pretrained_encoder(draft: Draft, reason: str) -> None:
    if draft.is_given("network", "weights") and draft.config.network.weights == "none":
        draft.choose(
            "without pretraining, a plain network learns fastest", network={"encoder": "plain"}
        )
    else:
        draft.choose(reason, network={"encoder": "convnext_atto.d2_in1k", "weights": "hub"})


def plan_depth(draft: Draft, halvings: int, reason: str) -> None:
    """For whichever encoder was settled on, since the user may have named another."""
    network = draft.config.network
    if is_transformer(network.encoder):
        stages, rate = 12, 0.02
    elif network.encoder.startswith("convnext"):
        stages, rate = halvings - 1, 0.07
    else:
        stages, rate = halvings, 0.3
    draft.choose(reason, network={"stages": stages})
    if _is_pretrained(draft):
        draft.choose(
            "a full rate would undo the pretraining, and depthwise filters are slow to learn",
            optimizer={"encoder_rate": rate, "freeze_depthwise": True},
        )


def _is_pretrained(draft: Draft) -> bool:
    network = draft.config.network
    return network.encoder != "plain" and bool(network.weights != "none" or draft.config.start_from)


def plan_learning(draft: Draft) -> None:
    if _is_pretrained(draft):
        draft.choose("AdamW is gentle with pretrained weights", optimizer={"rate": 3e-3})
    else:
        draft.choose(
            "Muon trains a new network in far fewer steps than AdamW",
            optimizer={"name": "muon", "rate": 6e-3},
        )
    draft.choose(
        "a cosine that ends with the budget",
        optimizer={"weight_decay": 0.01, "warmup": 0.03, "schedule": "cosine"},
        validation={"rounds": 12, "tolerance": 0.02},
    )
    draft.choose(
        "consistency on unlabelled images only, once the teacher has learned the labels",
        consistency={
            "ramp": (0.2, 0.4),
            "earliest_step": 300,
            "on_labeled": not draft.config.consistency.on_unlabeled,
            "retreat": True,
        },
        teacher={"horizon": 0.03},
    )
