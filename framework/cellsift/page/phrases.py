"""The words that plugins offer for their stages. The framework has none: it names no method."""

import math
from collections import defaultdict
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any, TypeAlias

import yaml

from cellsift.stages.registry import registry

Phrases: TypeAlias = Mapping[str, Mapping[str, Any]]
"""By section, and then by key."""


def phrases() -> Phrases:
    book: dict[str, dict[str, Any]] = defaultdict(dict)
    for offered in reversed(
        registry().observers().cellsift_phrases()
    ):  # pluggy lists the last first
        for path in offered:
            for section, entries in _read(Path(path)).items():
                book[section] |= entries
    return book


def sentences_on(values: Mapping[str, Any], section: Mapping[str, Any]) -> list[str]:
    """A sentence for each of the values that the section has words for.

    An entry is a text, or a mapping from lower bounds to texts, of which the first to fit is used.
    """
    said = []
    for name, entry in section.items():
        value = values.get(name)
        if value is None:
            continue
        text = entry
        if isinstance(entry, Mapping):
            text = next((each for bound, each in entry.items() if value >= bound), None)
        if text:
            chance = (1 + math.tanh(value / 2)) / 2 if "{chance" in text else None
            said.append(text.format_map(defaultdict(str, values, chance=chance)))
    return said


@cache
def _read(path: Path) -> dict[str, dict[str, Any]]:
    return dict(yaml.safe_load(path.read_bytes()))
