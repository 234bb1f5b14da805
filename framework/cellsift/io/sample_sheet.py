"""A run's inputs, given as paths or in a sheet of samples and paths."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from cellsift.core.errors import InputError
from cellsift.io.columns import typed_metadata
from cellsift.io.tables import Layout, read_table
from cellsift.io.text import listed
from cellsift.io.workbooks import is_workbook

_HEADINGS = {
    "sample": r"(sample|library)([ _.-]?(id|name))?|id|name",
    "path": r"(file[ _.-]?)?path|file([ _.-]?name)?|folder|dir(ectory)?",
}
_LARGEST_SHEET = 16 << 20
_WIDEST_SHEET = 300


@dataclass(frozen=True, eq=False)
class Entry:
    path: Path
    sample: str | None = None
    columns: Mapping[str, Any] = field(default_factory=dict)
    """What else the sheet says about the sample."""


def entries_of(paths: list[Path], check: Callable[[Path], object] = bool) -> list[Entry]:
    """`check` may refuse a path, before anything is learnt of it."""
    entries = [
        entry for path in paths for entry in (_sheet(path) if _is_sheet(path) else [Entry(path)])
    ]
    for entry in entries:
        check(entry.path)
        if not entry.path.exists():
            raise InputError(f"{entry.path}: no such file or folder.")
    return entries


def _is_sheet(path: Path) -> bool:
    if not path.is_file() or path.stat().st_size > _LARGEST_SHEET:
        return False
    if is_workbook(path):
        return bool(_headed("path", read_table(path).columns))
    if path.suffix.lower() not in (".csv", ".tsv", ".txt"):
        return False
    header = Layout.of(path).header
    return len(header) <= _WIDEST_SHEET and bool(_headed("path", header))  # a fly gene is `path`


def _headed(role: str, headings: Iterable[str]) -> list[str]:
    """The headings that could mean `role`, or those among them that have the word itself."""
    fitting = [each for each in headings if re.fullmatch(_HEADINGS[role], each, re.IGNORECASE)]
    exact = [each for each in fitting if each.lower() == role]
    return exact or [each for each in fitting if role in each.lower()] or fitting


def _sheet(path: Path) -> list[Entry]:
    """Paths are relative to the sheet."""
    table, keys = read_table(path), []
    for role in _HEADINGS:
        if len(fitting := _headed(role, table.columns)) != 1:
            raise InputError(
                f"{path}: a sheet of samples needs one column called '{role}'. "
                f"This has {listed(fitting or table.columns, 10)}."
            )
        keys += fitting
    if table.empty or table[keys].isna().any(axis=None):
        raise InputError(f"{path}: the sheet needs rows, each with a sample and a path.")
    others = typed_metadata(table.drop(columns=[*keys, ""], errors="ignore"))
    return [
        Entry(
            path.parent / Path(location).expanduser(),
            sample,
            {str(name): column[row] for name, column in others.items()},
        )
        for row, sample, location in table[keys].itertuples()
    ]
