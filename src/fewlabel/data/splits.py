"""Keeping each patient, and each set of identical pixels, on one side of the split."""

import hashlib
import math
import re
from collections.abc import Collection, Sequence
from pathlib import Path, PureWindowsPath

from fewlabel.errors import FewlabelError
from fewlabel.io.formats import caseless, without_extension
from fewlabel.io.tables import IMAGE_TITLES, read_table
from fewlabel.options import DataOptions

VAL_FRACTION = 0.15
FEWEST_TO_SPLIT = 8

_NAME_RULES = (
    re.compile(r"(?<![a-z])((?:patient|subject|sub|pat|case|p)[-_ ]?\d+)(?=\D.*\w)", re.IGNORECASE),
    re.compile(r"(.*\d)[-_ ]?(?:l|r|left|right|od|os)$", re.IGNORECASE),
)
_NO_ONE = re.compile(r"anon[a-z]*|none|unknown|0*|-", re.IGNORECASE)
_PATIENT_TITLES = ("patient", "patientid", "subject", "subjectid", "participantid", "group", "pid")


class Patients:
    """Who an image shows: by the user's table or pattern, else by its header or its name."""

    def __init__(self, options: DataOptions) -> None:
        self.table = _read_table(Path(options.patients)) if options.patients else None
        try:
            self.pattern = options.patient_pattern and re.compile(options.patient_pattern)
        except re.error as error:
            raise FewlabelError(f"--patient-pattern is no regular expression: {error}.") from None

    def problems(self, names: Collection[str]) -> list[str]:
        """A rule that misses the labelled images would let patients leak in silence."""
        if self.pattern and not any(map(self.pattern.search, names)):
            return ["--patient-pattern matches no labelled image's name."]
        unlisted = [name for name in names if self.table is not None and not self._listed(name)]
        return [
            f"{name}: it has no patient in the table of --patients. Add one." for name in unlisted
        ]

    def of(self, name: str, in_header: str) -> str | None:
        if listed := self._listed(name):
            return listed
        if self.pattern:
            match = self.pattern.search(name)
            # A pattern that takes the whole name says that every image stands alone.
            alone = match is None or (match[0] == name and not match.lastindex)
            return match[match.lastindex or 0] if match and not alone else None
        if not _NO_ONE.fullmatch(in_header):
            return in_header
        found = next((match for rule in _NAME_RULES if (match := rule.search(name))), None)
        return found[1].casefold() if found else None

    def _listed(self, name: str) -> str | None:
        table, name = self.table or {}, caseless(name)
        return table.get(name) or table.get(name.rpartition("/")[2])


def _read_table(path: Path) -> dict[str, str]:
    """Images may be listed with or without their folder and extension."""
    table: dict[str, str] = {}
    stems: dict[str, set[str]] = {}
    sheet = read_table(path, IMAGE_TITLES, _PATIENT_TITLES)
    columns = [sheet.find(titles)[0] for titles in (IMAGE_TITLES, _PATIENT_TITLES)]
    for image, patient in ([row[column] for column in columns] for row in sheet.rows):
        name = caseless(PureWindowsPath(image).as_posix())
        name, patient = without_extension(name), patient.casefold()
        if image and patient:
            if table.setdefault(name, patient) != patient:
                raise FewlabelError(f"{path} gives {image} two different patients.")
            stems.setdefault(name.rpartition("/")[2], set()).add(patient)
    return {stem: found.pop() for stem, found in stems.items() if len(found) == 1} | table


def find_groups(links: Sequence[Sequence[str]]) -> list[int]:
    """Number the cases so that any two which share a link, even through others, are equal."""
    parent = list(range(len(links)))

    def root(case: int) -> int:
        while parent[case] != case:
            parent[case] = parent[parent[case]]
            case = parent[case]
        return case

    first: dict[str, int] = {}
    for case, own in enumerate(links):
        for link in own:
            parent[root(case)] = root(first.setdefault(link, case))
    return [root(case) for case in range(len(links))]


def hold_out(groups: dict[int, str], fraction: float | None) -> set[int]:
    """Choose validation groups by a hash of their keys, so that adding masks moves none.

    Only when the hash would pick none, or far too many, does the choice depend on the others.
    """
    if fraction is None:
        fraction = VAL_FRACTION if len(groups) >= FEWEST_TO_SPLIT else 0
    if not fraction or len(groups) < 2:
        return set()
    draws = {
        group: int.from_bytes(hashlib.sha256(key.encode(errors="replace")).digest()[:8]) / 2**64
        for group, key in groups.items()
    }
    most = min(math.ceil(2 * fraction * len(groups)), len(groups) - 1)
    count = min(max(sum(draw < fraction for draw in draws.values()), 1), most)
    return set(sorted(draws, key=draws.__getitem__)[:count])
