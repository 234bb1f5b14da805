"""The names in a run folder, and which are left for `write` steps."""

import hashlib
import re
import tempfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import TypeAlias

Files: TypeAlias = Mapping[str, bytes]
"""Contents by relative path, with `/` between folders."""

RECORD = "run.json"
RECIPE = "recipe.yaml"
ANNDATA = "result.h5ad"
REFERENCE = "model/reference.npz"
PROFILES = "model/profiles.npz"
EXACT_TABLES = "model/tables.npz"
TREE = "tree.nwk"
TAXONOMY_TREE = "taxonomy.nwk"
TABLES = {
    "cells": "cells.tsv",
    "clusters": "clusters.tsv",
    "markers": "markers.tsv",
    "nodes": "nodes.tsv",
    "taxonomy_nodes": "taxonomy.tsv",
    "levels": "levels.tsv",
    "level_markers": "level_markers.tsv",
}
"""The fields of `Result` that are stored as tables. The first column of each is its key."""
TAXONOMY_FILES = (TABLES["taxonomy_nodes"], TAXONOMY_TREE)
OWN_FILES = (
    *TABLES.values(),
    EXACT_TABLES,
    REFERENCE,
    PROFILES,
    TREE,
    TAXONOMY_TREE,
    ANNDATA,
    RECIPE,
    RECORD,
)

_PART = r"[\w+-]([\w.+-]*[\w+-])?"  # Windows drops a dot at the end of a name


class Content:
    """A file's bytes, which are made as they are written and need not be in memory all at once."""

    def __init__(self, make: Callable[[], Iterable[bytes]]) -> None:
        self._make = make
        self._sha256: str | None = None

    @classmethod
    def of(cls, content: "bytes | Content") -> "Content":
        return content if isinstance(content, Content) else cls(lambda: [content])

    @classmethod
    def from_call(cls, make: Callable[[], bytes]) -> "Content":
        return cls(lambda: [make()])

    def pieces(self) -> Iterator[bytes]:
        running = hashlib.sha256()
        for piece in self._make():
            running.update(piece)
            yield piece
        self._sha256 = running.hexdigest()

    @property
    def sha256(self) -> str:
        """It costs nothing once the file is written."""
        if self._sha256 is None:
            deque(self.pieces(), maxlen=0)
        return str(self._sha256)


def is_plain_name(name: object) -> bool:
    """Whether a relative path stays inside its folder, and out of hidden ones, on any system."""
    return isinstance(name, str) and re.fullmatch(f"{_PART}(/{_PART})*", name) is not None


def is_free_name(name: object) -> bool:
    """Whether a path stays inside the run folder, and clear of the files that every run writes."""
    top = str(name).partition("/")[0].lower()  # many file systems ignore case
    return is_plain_name(name) and not {top, str(name).lower()} & set(OWN_FILES)


def write_whole(path: Path, *pieces: bytes | memoryview, mode: int | None = None) -> None:
    """Write aside and rename, so that the file appears whole or not at all."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        with Path(scratch, path.name).open("wb") as file:
            file.writelines(pieces)
        if mode is not None:
            Path(scratch, path.name).chmod(mode)
        Path(scratch, path.name).replace(path)
