"""A configuration, and the record of how it was chosen."""

from dataclasses import dataclass
from typing import Any

from fewlabel.config import Config, merge_settings, parse_config


@dataclass(frozen=True)
class Choice:
    settings: dict[str, Any]
    reason: str

    def __str__(self) -> str:
        return ", ".join(f"{key} = {_show(value)}" for key, value in self.settings.items())


def _show(value: Any) -> str:
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_show, value))}]"
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value:.4g}" if isinstance(value, float) else str(value)


@dataclass(frozen=True)
class Plan:
    config: Config
    choices: list[Choice]


class Draft:
    """A plan in the making. The user's settings always win, and later choices see them."""

    def __init__(self, given: dict[str, Any]) -> None:
        self.given = given
        self.chosen: dict[str, Any] = {}
        self.choices: list[Choice] = []

    @property
    def config(self) -> Config:
        return parse_config(merge_settings(self.chosen, self.given))

    def is_given(self, section: str, *keys: str) -> bool:
        return any(key in self.given.get(section, {}) for key in keys)

    def choose(self, reason: str, **sections: dict[str, Any]) -> None:
        self.chosen = merge_settings(self.chosen, sections)
        own = {
            f"{section}.{key}": value
            for section, values in sections.items()
            for key, value in values.items()
            if not self.is_given(section, key)
        }
        if own:
            self.choices.append(Choice(own, reason))

    def insist(self, reason: str, **sections: dict[str, Any]) -> None:
        """A choice that later ones cannot undo."""
        self.choose(reason, **sections)
        self.given = merge_settings(sections, self.given)

    def finish(self) -> Plan:
        return Plan(self.config, self.choices)
