"""An open run's matrix, which is read once, when it is first needed."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from cellsift.app.folders import Folders
from cellsift.commands.stored import logged_values
from cellsift.core.arrays import Mask, Positions, Sparse
from cellsift.core.cells import Cells
from cellsift.core.errors import InputError
from cellsift.core.lazy import sparse
from cellsift.core.matrix import Matrix
from cellsift.core.parallel import workers
from cellsift.core.rows import Rows
from cellsift.io.packing import MOST_VALUES_HELD
from cellsift.io.scan import held_if_small
from cellsift.page.cell_columns import shuffled_cells
from cellsift.page.gene_values import packed_genes, read_genes
from cellsift.page.packing import Json
from cellsift.results.absent import why_no_input
from cellsift.results.reopen import cells_of
from cellsift.results.result import Result

_VALUES_IN_A_SAMPLE = MOST_VALUES_HELD // 2


@dataclass(frozen=True)
class Values:
    cells: Cells
    logged: Matrix
    """Every detected gene of the cells that have a cluster."""
    quick: Matrix
    """The same, but of a matrix that stays on disk, it can read only the `coloured` cells."""
    coloured: Positions
    """The cells that a gene colours: all, or the first in the page's order."""


class RunMatrix:
    def __init__(
        self,
        result: Result,
        data: Sequence[Path] | None,
        folders: Folders,
        related: Sequence["RunMatrix"] = (),
    ) -> None:
        """If one of the `related` has read the same input, that is not read again."""
        self._result = result
        self._lock = threading.Lock()
        self._values: Values | None = None
        self._data: Sequence[Path] | Cells | None = data or None
        self.order = shuffled_cells(result, np.random.default_rng(0))
        """The order in which the page has the cells."""
        for other in related:
            if other._values and _input_of(other._result) == _input_of(result):
                self._data = self._data or other._values.cells
        self.lack = self._why_unavailable(folders)
        """Why it cannot be read, and what the page must then do without."""

    def values(self) -> Values:
        with self._lock:
            if self.lack:
                raise InputError(self.lack)
            if self._values is None:
                with workers():
                    self._values = self._read()
            return self._values

    def gene(self, position: int) -> Json:
        values, genes = self.values(), np.array([position])
        if position not in values.logged.gene_positions:
            return packed_genes(sparse.csr_array((1, len(values.coloured))), genes)
        with workers():
            return packed_genes(read_genes(values.quick, values.coloured, genes), genes)

    def _why_unavailable(self, folders: Folders) -> str | None:
        unavailable = "Without it there are no genes on the map, no comparisons and no edits."
        if why := why_no_input(self._result, self._data):
            return f"The run's input {why}. {unavailable} Give it with cellsift view --input."
        if isinstance(self._data, Cells):
            return None
        paths = self._data or self._result.run["input"]["paths"]
        try:
            folders.checked_inputs(paths, self._result.recipe["steps"].get("read", {}))
        except InputError as error:
            return f"The run's input is not read: {error} {unavailable}"
        return None

    def _read(self) -> Values:
        cells = cells_of(self._result, self._data)
        source = cells.counts.source
        logged = logged_values(self._result, cells, source.cells_per_gene > 0)
        fitting = np.cumsum(source.genes_per_cell[self.order]) <= _VALUES_IN_A_SAMPLE
        if fitting.all() or logged.in_memory:
            return Values(cells, logged, logged, self.order)
        sample = self.order[fitting]
        wanted = np.isin(np.arange(len(source.totals)), sample)
        held = replace(source, rows=held_if_small(_SomeRows(source.rows, wanted)))
        return Values(cells, logged, replace(logged, source=held), sample)


def _input_of(result: Result) -> list[object]:
    return [result.run["input"][name] for name in ("checksum", "scale", "layer")]


@dataclass(frozen=True)
class _SomeRows:
    """Rows of which all but the `wanted` are empty."""

    rows: Rows
    wanted: Mask

    @property
    def shape(self) -> tuple[int, int]:
        return self.rows.shape

    @property
    def stored(self) -> int:
        return min(self.rows.stored, _VALUES_IN_A_SAMPLE)

    def read(self, cells: Positions) -> Sparse:
        kept = self.wanted[cells]
        block = self.rows.read(cells[kept])
        starts = block.indptr[np.concatenate([[0], np.cumsum(kept)])]
        return sparse.csr_array((block.data, block.indices, starts), (len(cells), self.shape[1]))
