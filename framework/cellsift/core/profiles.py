"""Sums of expression over groups of cells."""

import json
from dataclasses import dataclass, replace
from functools import cached_property
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np

from cellsift.core.arrays import Floats, Labels, Positions
from cellsift.core.genes import Genes

_TABLES = ("detected", "sums", "squares", "linear")
_REMEMBERED = 2


@dataclass(frozen=True, eq=False)
class Profiles:
    """What a comparison of groups needs of their cells. Each table is groups by genes.

    Sums add up, so those of a tree's leaves give those of any node, exactly and without the matrix.

    Example:
        >>> ones = np.ones((2, 1))
        >>> genes = cellsift.identify(["CD3E"])
        >>> two = cellsift.Profiles(np.array([4, 6]), genes, np.array([0]), ones, ones, ones, ones)
        >>> two.merged(np.array([0, 0])).cells
        array([10])
    """

    cells: Positions
    """How many cells each group has."""
    genes: Genes
    """What the columns are."""
    gene_positions: Positions
    """Where those genes stand in the input."""
    detected: Floats
    """How many of the cells detect the gene."""
    sums: Floats
    """The sum of the logged, normalised values, in log2."""
    squares: Floats
    """The sum of their squares."""
    linear: Floats
    """The sum of the normalised values with the logarithm undone."""

    def merged(self, groups: Labels) -> "Profiles":
        """Read-only profiles of larger groups. `groups` gives each row's new one, or -1 for none."""
        if len(groups) != len(self.cells):
            raise ValueError(f"{len(groups)} groups were given for {len(self.cells)} profiles")
        key = np.asarray(groups, np.intp).tobytes()
        found = self._recent.pop(key, None) or self._merge(groups)
        self._recent[key] = found
        for old in list(self._recent)[:-_REMEMBERED]:
            self._recent.pop(old, None)
        return found

    @cached_property
    def _recent(self) -> dict[bytes, "Profiles"]:
        """One stage after another asks for the same groups."""
        return {}

    def _merge(self, groups: Labels) -> "Profiles":
        rows = np.flatnonzero(groups >= 0)
        cells = np.bincount(groups[rows], self.cells[rows], int(groups.max()) + 1).astype(np.intp)
        tables = np.zeros((len(self._tables), len(cells), len(self.genes)))
        for merged, table in zip(tables, self._tables, strict=True):
            for row in rows:
                merged[groups[row]] += table[row]
        tables.flags.writeable = False
        return Profiles(cells, self.genes, self.gene_positions, *tables)

    def of_groups(self, groups: Positions) -> "Profiles":
        """Only the rows at `groups`."""
        if np.array_equal(groups, np.arange(len(self.cells))):
            return replace(self)
        tables = (table[groups] for table in self._tables)
        return Profiles(self.cells[groups], self.genes, self.gene_positions, *tables)

    def of_genes(self, genes: Positions) -> "Profiles":
        """The same groups, with only the columns at `genes`."""
        tables = (table[:, genes] for table in self._tables)
        return Profiles(self.cells, self.genes.take(genes), self.gene_positions[genes], *tables)

    @property
    def _tables(self) -> tuple[Floats, ...]:
        return tuple(getattr(self, name) for name in _TABLES)

    def to_bytes(self) -> bytes:
        """The contents of `model/profiles.npz`, which leaves out the genes that a group lacks."""
        genes, is_detected = self.genes, self.detected > 0
        for table in self._tables[1:]:  # values below zero are summed, but not counted as detected
            is_detected |= table != 0
        places = np.flatnonzero(is_detected)
        values: dict[str, Any] = {
            name: getattr(self, name).take(places).astype(np.float32, copy=False)
            for name in _TABLES
        }
        described = [genes.names.tolist(), genes.symbols.tolist(), genes.types.tolist()]
        buffer = BytesIO()
        np.savez(
            buffer,
            cells=self.cells,
            genes=np.frombuffer(json.dumps(described).encode(), np.uint8),
            species=genes.species or "",
            gene_positions=self.gene_positions,
            is_detected=np.packbits(is_detected),
            **values,
        )
        return buffer.getvalue()

    @classmethod
    def read(cls, path: Path) -> "Profiles":
        """Read the file at `path`, which holds what `to_bytes` gave."""
        with np.load(path, allow_pickle=False) as stored:
            names, symbols, types = np.array(json.loads(stored["genes"].tobytes()), object)
            genes = Genes(names, symbols, types, stored["species"].item() or None)
            cells = stored["cells"]
            places = np.flatnonzero(np.unpackbits(stored["is_detected"]).view(bool))
            tables = np.zeros((len(_TABLES), len(cells), len(genes)), np.float32)
            for table, name in zip(tables, _TABLES, strict=True):
                table.reshape(-1)[places] = stored[name]
            return cls(cells, genes, stored["gene_positions"], *tables)
