"""Where a matrix's values lie: in memory or on disk, sparse or dense."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol, Self

import numpy as np

from cellsift.core.arrays import Positions, Sparse
from cellsift.core.lazy import sparse

# Reading this many unwanted values from a file costs about as much as starting another read.
_GAP_WORTH_READING = 20_000


class Rows(Protocol):
    """A cells-by-genes matrix that hands out rows. Readers may bring their own.

    One that pickles as a path sets `on_disk`, which spares a copy for Dask's workers.

    Example:
        >>> cellsift.rows_of(adata.X).read(np.array([0, 7])).shape
        (2, 600)
    """

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of cells and genes."""

    @property
    def stored(self) -> int:
        """How many values are stored."""

    def read(self, cells: Positions) -> Sparse:
        """Read some cells. It is called from several threads at once.

        Args:
            cells: Their positions, in ascending order.

        Returns:
            A new float32 CSR array, sorted within rows, without duplicates or explicit zeros.
        """


@dataclass(frozen=True)
class SparseRows:
    """`Rows` over CSR arrays. `indices` and `values` need only slicing, so they may lie in a file.

    Example:
        >>> rows = cellsift.SparseRows(adata.X.indptr, adata.X.indices, adata.X.data, adata.n_vars)
        >>> rows.read(np.array([0, 7])).shape
        (2, 600)
    """

    starts: Positions
    """Where each cell's values start, and then where the last one's end: SciPy's `indptr`."""
    indices: Any
    """Each value's gene."""
    values: Any
    """The stored values, cell by cell."""
    genes: int
    """The number of genes."""
    canonical: bool = False
    """Known to be sorted within rows, without duplicates or explicit zeros."""

    @classmethod
    def from_csr(cls, matrix: Sparse) -> Self:
        return cls(matrix.indptr.astype(np.intp), matrix.indices, matrix.data, matrix.shape[1])

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.starts) - 1, self.genes

    @property
    def stored(self) -> int:
        return int(self.starts[-1])

    @property
    def in_memory(self) -> bool:
        return isinstance(self.values, np.ndarray)

    def loaded(self, cells: Positions) -> Self:
        """These cells, given in ascending order, in new arrays of the same types."""
        first, last = self.starts[cells], self.starts[cells + 1]
        return replace(
            self,
            starts=np.concatenate([[0], np.cumsum(last - first)]),
            indices=_gather(self.indices, first, last),
            values=_gather(self.values, first, last),
        )

    def read(self, cells: Positions) -> Sparse:
        part = self.loaded(cells)
        arrays = (
            part.values.astype(np.float32, copy=False),
            part.indices.astype(np.int32, copy=False),
            part.starts.astype(np.int32),
        )
        block = sparse.csr_array(arrays, shape=(len(cells), self.genes))
        if self.canonical:
            block.has_canonical_format = True
        else:
            block.check_format()  # SciPy's kernels trust the indices, and a damaged file's are wild
            block.sum_duplicates()
            block.eliminate_zeros()
        return block


@dataclass(frozen=True)
class DenseRows:
    """`Rows` over a dense array, which may lie in a file.

    Example:
        >>> cellsift.DenseRows(np.ones((600, 20)), transposed=True).shape
        (20, 600)
    """

    values: Any
    """A NumPy array, an HDF5 data set or the like."""
    transposed: bool = False
    """Whether the array is genes by cells."""

    @property
    def shape(self) -> tuple[int, int]:
        rows, columns = map(int, self.values.shape)
        return (columns, rows) if self.transposed else (rows, columns)

    @property
    def stored(self) -> int:
        return self.shape[0] * self.shape[1]

    def read(self, cells: Positions) -> Sparse:
        consecutive = len(cells) and cells[-1] - cells[0] + 1 == len(cells)
        chosen = slice(cells[0], cells[-1] + 1) if consecutive else cells
        rows = self.values[:, chosen].T if self.transposed else self.values[chosen]
        return sparse.csr_array(np.asarray(rows, dtype=np.float32))


@dataclass(frozen=True)
class JoinedRows:
    """Matrices one below another, with their genes moved to common columns."""

    parts: Sequence[Rows]
    columns: Sequence[Positions]
    """For each part, the column of each of its genes, or -1 for one that is left out."""
    genes: int

    @property
    def on_disk(self) -> bool:
        return all(getattr(part, "on_disk", False) for part in self.parts)

    @cached_property
    def _starts(self) -> Positions:
        return np.cumsum([0, *(part.shape[0] for part in self.parts)])

    @property
    def shape(self) -> tuple[int, int]:
        return int(self._starts[-1]), self.genes

    @property
    def stored(self) -> int:
        return sum(part.stored for part in self.parts)

    def read(self, cells: Positions) -> Sparse:
        bounds = np.searchsorted(cells, self._starts)
        blocks: list[Sparse] = [sparse.csr_array(np.empty((0, self.genes), np.float32))]
        for part in np.flatnonzero(np.diff(bounds)).tolist():
            own = cells[bounds[part] : bounds[part + 1]] - self._starts[part]
            blocks.append(self._moved(self.parts[part].read(own), self.columns[part]))
        block: Sparse = sparse.vstack(blocks, format="csr")
        block.sort_indices()
        return block

    def _moved(self, block: Sparse, columns: Positions) -> Sparse:
        indices = columns[block.indices].astype(np.int32)
        kept = indices >= 0
        starts = block.indptr - np.searchsorted(np.flatnonzero(~kept), block.indptr)
        arrays = block.data[kept], indices[kept], starts.astype(np.int32)
        return sparse.csr_array(arrays, shape=(block.shape[0], self.genes))


def rows_of(matrix: Any) -> Rows:
    """Wrap a matrix for a `Layer`. CSR and dense values are not copied.

    Args:
        matrix: Cells by genes, as a NumPy array or a SciPy sparse matrix.

    Returns:
        `SparseRows` or `DenseRows`.

    Example:
        >>> cellsift.rows_of(adata.X).shape
        (400, 600)
    """
    if hasattr(matrix, "to_memory"):  # AnnData's backed sparse matrices
        matrix = matrix.to_memory()
    is_sparse: bool = sparse.issparse(matrix)
    return SparseRows.from_csr(matrix.tocsr()) if is_sparse else DenseRows(matrix)


def _gather(array: Any, first: Positions, last: Positions) -> Any:
    """Join `array[first[i]:last[i]]` over i, with one read for each group of nearby ranges."""
    if not len(first):
        return np.array(array[:0])
    first, last = _join_ranges(first, last, 0)
    gap = len(array) if isinstance(array, np.ndarray) else _GAP_WORTH_READING
    stretches = zip(*(ends.tolist() for ends in _join_ranges(first, last, gap)), strict=True)
    pieces, stop = [], -1
    for begin, end in zip(first.tolist(), last.tolist(), strict=True):
        if begin > stop:
            start, stop = next(stretches)
            stretch = array[start:stop]
        pieces.append(stretch[begin - start : end - start])
    is_a_fresh_copy = len(pieces) == 1 and not isinstance(array, np.ndarray)
    return pieces[0] if is_a_fresh_copy else np.concatenate(pieces)


def _join_ranges(first: Positions, last: Positions, gap: int) -> tuple[Positions, Positions]:
    apart = first[1:] - last[:-1] > gap
    return first[np.r_[True, apart]], last[np.r_[apart, True]]
