"""Matching a mask's name to its image's. Sort order plays no part."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence

from fewlabel.io.formats import caseless

Words = tuple[str, ...]

_MASK = (
    r"(?:masks?|labels?|lbl|labelmaps?|seg|segs|segm|segmentations?|segmentationclass|gt|"
    r"ground|truth|groundtruth|annotations?|anno|manual|superpixels?)(?:tr|ts)?"
)
_IMAGE = r"(?:images?|imgs?|jpegimages|volumes?|vol|raw|orig|original|training|test)(?:tr|ts)?"
_MASK_WORD = re.compile(rf"(?<![^\W\d]){_MASK}(?![^\W\d])")
_ROLE_WORD = re.compile(rf"(?<![^\W\d])(?:{_MASK}|{_IMAGE})(?![^\W\d])")


def words(name: str) -> Words:
    return tuple(re.findall(r"[^\W_]+", caseless(name)))


def identity(name_words: Words) -> Words:
    """A name without the words that only say "image" or "mask"."""
    return tuple(rest for word in name_words if (rest := _ROLE_WORD.sub("", word)))


def says_mask(name: str) -> bool:
    return any(_MASK_WORD.search(word) for word in words(name))


def _stem(name: str) -> str:
    return name.rpartition("/")[2]


def _folders(name: str) -> set[str]:
    return set(identity(words(name.rpartition("/")[0])))


class NameIndex:
    """Finds the images that a mask's name can stand for, by the closest rule that gives any."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = names
        self.exact: dict[str, list[int]] = defaultdict(list)
        self.by_path: dict[Words, list[int]] = defaultdict(list)
        self.by_stem: dict[Words, list[int]] = defaultdict(list)
        self.by_start: dict[Words, list[int]] = defaultdict(list)
        self.vocabulary: set[str] = set()
        for number, name in enumerate(names):
            path, stem = identity(words(name)), identity(words(_stem(name)))
            self.exact[name].append(number)
            self.by_path[path].append(number)
            self.by_stem[stem].append(number)
            self.vocabulary.update(stem[1:])
            # A number after the mask's whole name marks another image, unless it is a channel.
            cuts = [n for n in range(1, len(stem)) if not stem[n].isdecimal() or stem[n] == "0000"]
            folders = len(path) - len(stem)
            starts = {path[:n] for n in range(1, folders + 1)}
            starts.update(key for n in cuts for key in (stem[:n], path[: folders + n]))
            for start in starts:
                self.by_start[start].append(number)

    def find(self, name: str) -> list[int]:
        if name in self.exact:
            return self.exact[name]
        return self._by_prefix(name) or self._compatible(name, self._extending(name))

    def _by_prefix(self, name: str) -> list[int]:
        """Images whose name is this one, or this one without a suffix such as `_1stHO`."""
        path, stem = words(name), words(_stem(name))
        for dropped in range(len(stem) + 1):
            if dropped and not self._starts_suffix(stem[-dropped]):
                continue
            whole, short = (
                identity(path[: len(path) - dropped]),
                identity(stem[: len(stem) - dropped]),
            )
            found = self.by_path.get(whole, []) if whole or not dropped else []
            if found := found or self._compatible(
                name, self.by_stem.get(short, []) if short else []
            ):
                return found
        return []

    def _starts_suffix(self, word: str) -> bool:
        """A number, or a word that tells images apart, belongs to the name of a missing image."""
        return not word.isdecimal() and word not in self.vocabulary

    def _extending(self, name: str) -> list[int]:
        """Images whose name goes on where the mask's ends, such as `a_0000` or `a/CT`."""
        keys = identity(words(name)), identity(words(_stem(name)))
        return self.by_start.get(keys[0]) or self.by_start.get(keys[1], [])

    def _compatible(self, name: str, found: list[int]) -> list[int]:
        """`p1/scan` is never the mask of `p2/scan`, but either side may have extra folders."""
        own = _folders(name)
        return [n for n in found if own <= (other := _folders(self.names[n])) or other <= own]


def difference(mask: str, image: str) -> str:
    """What a mask's name adds to its image's: an observer, a structure or a mere `mask`."""
    known = set(words(image))
    spelled = dict.fromkeys(re.findall(r"[^\W_]+", unicodedata.normalize("NFC", mask)))
    added = [word for word in spelled if word.casefold() not in known]
    return "_".join([word for word in added if identity(words(word))] or added)
