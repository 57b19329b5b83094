"""Tb and Te for the default recipe."""

from fewlabel.planning.plan import Draft
from fewlabel.planning.profile import Profile

SCAN_OPERATIONS = ("equalize", "gamma", "bias", "blur", "contrast", "brightness", "noise")
# None of these swaps dark and light, which a label's meaning can depend on.
GENTLE_OPERATIONS = (*SCAN_OPERATIONS, "autocontrast", "color")


def plan(draft: Draft, profile: Profile, *, fine: bool, lines: bool = False) -> None:
    _plan_geometry(draft)
    if draft.config.input.network_dimensions == 2:
        draft.choose(
            "every unlabelled patch gets a large piece with true labels",
            extreme={"mix_chance": 1.0, "mix_size": (0.3, 0.7)},
        )
    else:
        draft.choose(
            "harsher changes of intensity make the teacher's structures swell",
            extreme={"intensity_count": 1},
        )
    _plan_colors(draft, profile, lines)
    settings = draft.config.input
    if settings.dimensions == 3 or not settings.color:
        draft.choose("Te imitates a scanner's faults", extreme={"intensity": SCAN_OPERATIONS})
    elif not profile.shifted or len(profile.survey.sizes) > 2:
        draft.choose(
            "Te keeps dark and light apart, since the classes may depend on them",
            extreme={"intensity": GENTLE_OPERATIONS},
        )
    if not fine and not settings.windows:
        draft.choose(
            "wide structures survive harsher changes of the labelled images",
            mild={"intensity": GENTLE_OPERATIONS},
        )


def _plan_colors(draft: Draft, profile: Profile, lines: bool) -> None:
    settings = draft.config.input
    if settings.windows:
        reason, amounts = "CT values have a fixed meaning", (0.0, 0.0, 0.1)
    elif not settings.color:
        reason, amounts = "contrast varies by scanner", (0.0, 0.0, 0.25)
    elif profile.shifted:
        reason, amounts = "the target's camera may differ in any way", (0.1, 0.4, 0.5)
    elif lines:
        reason, amounts = "a change of hue would hide thin, faint structures", (0.015, 0.12, 0.35)
    else:
        reason, amounts = "a few labels show few of the possible colours", (0.06, 0.4, 0.35)
    changes = dict(zip(("hue", "saturation", "lighting"), amounts, strict=True))
    draft.choose(reason, mild=changes | {"shuffle_channels": False})


def _plan_geometry(draft: Draft) -> None:
    config = draft.config
    flat, side = config.input.network_dimensions == 2, min(config.sampling.patch)
    free = flat and config.input.color and len(config.mild.flips) == 2
    zoom = (0.85, 1.15) if not flat or config.input.spacing else (0.7, 1.4)
    draft.choose(
        "colour photographs have no top" if free else "the subject keeps roughly one pose",
        mild={
            "rotation": 180.0 if free else 15.0,
            "scale": zoom,
            "shift": float(side // 10 if config.sampling.whole else 0),
            "exact": 0.5,
        },
        extreme={"shift": float(side // 10)} | ({} if flat else {"scale": zoom}),
    )
