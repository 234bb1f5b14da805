"""The one view of expression values that stages get."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias, TypeVar

import numpy as np

from cellsift.core.arrays import Floats, Mask, Positions, Sparse
from cellsift.core.genes import Genes
from cellsift.core.lazy import sparse
from cellsift.core.parallel import parallel_map, spans, spread_map
from cellsift.core.rows import Rows, SparseRows
from cellsift.core.submatrix import pick

Scale: TypeAlias = Literal["counts", "linear", "log2", "ln", "residual"]
"""What values are: counts, normalised but not logged, log2(1 + x), ln(1 + x), or Pearson residuals."""

Value = TypeVar("Value")

BLOCK_VALUES = 1 << 20
"""About how many values a block holds."""
_BLOCKS_LOADED = 14


class Transform(ABC):
    """A fitted normalisation, applied block by block. A `normalize` stage returns one.

    Example:
        >>> class Log1p(cellsift.Transform):
        ...     scale = "ln"
        ...
        ...     def apply(self, block, totals, genes):
        ...         return block.log1p()
        >>> counts.transformed(Log1p()).scale
        'ln'
    """

    scale: Scale
    """The scale of the values that come out. Only `residual` values are dense."""

    genes: Positions | None = None
    """The input's genes (`Matrix.gene_positions`) that it covers, or None for all."""

    @abstractmethod
    def apply(self, block: Sparse, totals: Floats, genes: Positions) -> Sparse | Floats:
        """Normalise some cells. It is called from several threads at once.

        Args:
            block: Their input values, as a float32 CSR array that it may change in place.
            totals: Each of these cells' sum over all the input's genes.
            genes: Where the block's columns stand in the input.

        Returns:
            Values of the block's shape: a CSR array, or a dense one if the scale is `residual`.
        """

    def gene_moments(self, counts: "Matrix") -> tuple[Floats, Floats] | None:
        """Override this if there is a short cut to `Matrix.gene_moments`.

        Args:
            counts: The cells and genes in question, before the transform.

        Returns:
            Each gene's mean and variance after the transform, or None to have them computed.
        """
        return None

    def for_testing(self) -> "Transform":
        """Override this if the values do not suit tests between groups, as residuals do not.

        Returns:
            The sparse, logged form of this normalisation.
        """
        return self


@dataclass(frozen=True)
class Source:
    """A whole input matrix, with what one pass over it established."""

    rows: Rows
    scale: Scale
    genes: Genes
    totals: Floats
    genes_per_cell: Positions
    cells_per_gene: Positions
    block_values: int = BLOCK_VALUES


@dataclass(frozen=True)
class Matrix:
    """Cells by genes, in single precision: a lazy, read-only view of the input.

    Stages get one as `counts`, `expression` or `selected`. Cutting it with `take` copies nothing.
    Values are read, and normalised, block by block, so the whole is never in memory twice.

    Example:
        >>> counts.shape, counts.scale
        ((400, 600), 'counts')
    """

    source: Source
    """The whole input, which all views share."""
    cell_positions: Positions
    """Where these cells stand in the input."""
    gene_positions: Positions
    """Where these genes stand in the input."""
    transform: Transform | None = None
    """The normalisation that is applied as values are read."""

    def __post_init__(self) -> None:
        self.cell_positions.flags.writeable = self.gene_positions.flags.writeable = False

    @classmethod
    def whole(cls, source: Source) -> "Matrix":
        """The view of every cell and gene of the input, without normalisation.

        Args:
            source: Any view's `source`.
        """
        return cls(source, np.arange(source.rows.shape[0]), np.arange(source.rows.shape[1]))

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of cells and genes."""
        return len(self.cell_positions), len(self.gene_positions)

    @property
    def n_cells(self) -> int:
        """The number of rows."""
        return len(self.cell_positions)

    @property
    def n_genes(self) -> int:
        """The number of columns."""
        return len(self.gene_positions)

    @property
    def scale(self) -> Scale:
        """The scale of the values as they are read, after any normalisation."""
        return (self.transform or self.source).scale

    @property
    def genes(self) -> Genes:
        """The names, symbols and types of these genes."""
        return self.source.genes.take(self.gene_positions)

    @property
    def totals(self) -> Floats:
        """Each cell's sum of input values, over all the input's genes."""
        return self.source.totals[self.cell_positions]

    @property
    def genes_per_cell(self) -> Positions:
        """How many of all the input's genes each cell detects."""
        return self.source.genes_per_cell[self.cell_positions]

    @property
    def in_memory(self) -> bool:
        """Whether the input is, so that scattered cells are as quick to read as neighbours."""
        return isinstance(self.source.rows, SparseRows) and self.source.rows.in_memory

    def take(
        self, cells: Positions | Mask | None = None, genes: Positions | Mask | None = None
    ) -> "Matrix":
        """Choose cells and genes, without reading or copying values.

        Args:
            cells: Positions in this matrix, in any order, or a mask; None for all.
            genes: Likewise.

        Returns:
            A narrower view, under the same normalisation.

        Example:
            >>> counts.take(cells=np.arange(10), genes=np.array([4, 2])).gene_positions
            array([4, 2])
        """
        return replace(
            self,
            cell_positions=self.cell_positions if cells is None else self.cell_positions[cells],
            gene_positions=self.gene_positions if genes is None else self.gene_positions[genes],
        )

    def transformed(self, transform: Transform | None) -> "Matrix":
        """Put another normalisation in place of this view's.

        Args:
            transform: The normalisation, or None for the input's own values.

        Returns:
            A view of the same cells, on those of its genes that the transform covers.
        """
        view = replace(self, transform=transform)
        if transform is None or transform.genes is None:
            return view
        return view.take(genes=np.isin(self.gene_positions, transform.genes))

    def for_testing(self) -> "Matrix":
        """The form in which genes are compared between groups.

        Returns:
            A view of sparse, logged values: this one, unless it holds residuals.
        """
        return self.transformed(self.transform and self.transform.for_testing())

    def map_blocks(
        self, function: Callable[[Sparse, slice], Value], *, here: bool = False
    ) -> Iterator[Value]:
        """Compute on each block of rows, in parallel.

        Args:
            function: Called with a CSR block and the slice of this view's rows that it holds. It may
                run on another machine, so it must return its findings and change nothing.
            here: Never use other machines, as is best if the results are as large as the blocks.

        Yields:
            The function's results, in the order of the rows.

        Example:
            >>> sums = counts.map_blocks(lambda block, rows: block.sum(axis=1))
            >>> np.allclose(np.concatenate(list(sums)), counts.totals)
            True
        """
        mapping = parallel_map if here else spread_map
        return mapping(lambda rows: function(self._read_sparse(rows), rows), self._spans())

    def grouped(self, labels: Positions) -> Iterator[tuple["Matrix", Positions]]:
        """Go through the cells so that those with one label mostly come together.

        A file is quick to read only in order, so its cells are loaded and sorted a part at a time.

        Args:
            labels: A number for each cell.

        Yields:
            Views that together hold each cell once, and their cells' labels, ascending.

        Example:
            >>> [part.n_cells for part, _ in counts.grouped(np.arange(400) % 3)]
            [400]
        """
        size = self.n_cells if self.in_memory else _BLOCKS_LOADED * self._spans()[0].stop
        for span in spans(self.n_cells, size):
            order = span.start + np.argsort(labels[span], kind="stable")
            part = self.take(order)
            yield part if self.in_memory else part._loaded(), labels[order]

    def blocks(self) -> Iterator[Sparse]:
        """Read the values piece by piece.

        Yields:
            CSR blocks of about a million values, in the order of the rows.

        Example:
            >>> sum(block.shape[0] for block in counts.blocks())
            400
        """
        return parallel_map(self._read_sparse, self._spans())

    def sparse(self) -> Sparse:
        """Read all of this view. Cut it down with `take` first.

        Returns:
            A new CSR array of cells by genes.

        Example:
            >>> counts.take(genes=np.arange(5)).sparse().shape
            (400, 5)
        """
        return sparse.vstack(list(self.blocks()), format="csr")

    def dense(self) -> Floats:
        """Read all of this view, at 4 bytes a value. Cut it down with `take` first.

        Returns:
            A new array of cells by genes.

        Example:
            >>> counts.take(cells=np.arange(3)).dense().shape
            (3, 600)
        """
        values = np.empty(self.shape, np.float32)

        def fill(rows: slice) -> None:
            block = self._read(rows)
            if isinstance(block, np.ndarray):
                values[rows] = block
            else:
                block.toarray(out=values[rows])

        list(parallel_map(fill, self._spans()))
        return values

    def project(self, axes: Floats) -> Floats:
        """Multiply by a matrix, block by block. Nothing is centred.

        Args:
            axes: Genes by dimensions.

        Returns:
            Cells by dimensions.

        Example:
            >>> counts.project(np.ones((600, 2))).shape
            (400, 2)
        """
        pieces = spread_map(lambda rows: _times(self._read(rows), axes), self._spans())
        return np.concatenate(list(pieces))

    def cells_per_gene(self) -> Positions:
        """Count where each gene is detected.

        Returns:
            For each gene, the number of these cells whose input value is not zero.
        """
        if self.genes_per_cell.sum() == self.source.cells_per_gene.sum():
            return self.source.cells_per_gene[self.gene_positions]
        detected = self.transformed(None).map_blocks(
            lambda block, _: np.bincount(block.indices, minlength=self.n_genes)
        )
        return sum(detected, np.zeros(self.n_genes, np.intp))

    def gene_moments(self) -> tuple[Floats, Floats]:
        """Summarise each gene over these cells, in one pass.

        Returns:
            The means, and the variances with the denominator n - 1.

        Example:
            >>> means, variances = counts.gene_moments()
            >>> np.allclose(variances, counts.dense().var(axis=0, ddof=1), rtol=1e-3)
            True
        """
        if self.transform and (moments := self.transform.gene_moments(self.transformed(None))):
            return moments

        sums = sum(self.map_blocks(_sums_and_squares), np.zeros((2, self.n_genes)))
        return moments_from_sums(sums, self.n_cells)

    def _spans(self) -> list[slice]:
        per_cell = self.genes_per_cell.mean() if self.n_cells else 1
        if self.scale == "residual":
            per_cell = max(per_cell, self.n_genes)
        cells_per_block = int(self.source.block_values / max(per_cell, 1))
        return spans(self.n_cells, cells_per_block) or [slice(0, 0)]

    def _read_sparse(self, rows: slice) -> Sparse:
        block = self._read(rows)
        return block if isinstance(block, sparse.csr_array) else sparse.csr_array(block)

    def _read(self, rows: slice) -> Sparse | Floats:
        cells, genes = self.cell_positions[rows], self.gene_positions
        block = self._cut(cells, genes)
        if self.transform is None:
            return block
        return self.transform.apply(block, self.source.totals[cells], genes)

    def _rows_of(self, ascending: Positions) -> SparseRows:
        """These cells of the input, in memory."""
        rows = self.source.rows
        if isinstance(rows, SparseRows) and rows.canonical:
            return rows.loaded(ascending)
        return replace(SparseRows.from_csr(rows.read(ascending)), canonical=True)

    def _loaded(self) -> "Matrix":
        """The same view, of an input in memory in which all other cells are empty."""
        cells = np.unique(self.cell_positions)
        rows = self._rows_of(cells)
        lengths = np.zeros(len(self.source.totals) + 1, np.intp)
        lengths[cells + 1] = np.diff(rows.starts)
        rows = replace(rows, starts=np.cumsum(lengths))
        return replace(self, source=replace(self.source, rows=rows))

    def _cut(self, cells: Positions, genes: Positions) -> Sparse:
        rows = self.source.rows
        if not (isinstance(rows, SparseRows) and rows.in_memory and rows.canonical):
            ascending, cells = np.unique(cells, return_inverse=True)
            rows = self._rows_of(ascending)
        if np.bincount(genes, minlength=1).max() < 2:
            return pick(rows, cells, genes)
        distinct, columns = np.unique(genes, return_inverse=True)
        return pick(rows, cells, distinct)[:, columns]


def _times(block: Sparse | Floats, axes: Floats) -> Floats:
    """SciPy is quicker with a few vectors one by one."""
    if axes.ndim == 2 and 0 < axes.shape[1] < 4:
        return np.column_stack([block @ axis for axis in np.ascontiguousarray(axes.T)])
    return np.asarray(block @ axes)


def _sums_and_squares(block: Sparse, rows: slice) -> Floats:
    values = block.astype(np.float64)
    ones = np.ones(values.shape[0])
    sums = ones @ values
    values.data *= values.data
    return np.array([sums, ones @ values])


def moments_from_sums(sums: Floats, count: int) -> tuple[Floats, Floats]:
    """Turn sums that were gathered block by block into means and variances.

    Args:
        sums: Two rows: each gene's sum, and its sum of squares.
        count: The number of cells that were summed.

    Returns:
        The means, and the variances with the denominator n - 1.

    Example:
        >>> cellsift.moments_from_sums(np.array([[1 + 3], [1 + 9]]), 2)
        (array([2.]), array([2.]))
    """
    mean = sums[0] / count
    return mean, np.maximum(sums[1] - count * mean**2, 0) / max(count - 1, 1)
