"""Correlations between genes, in a time that follows how many values are not zero."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cellsift import Floats, Positions, Sparse, kernel, parallel_map, spans
from cellsift_plugins._shared.top_k import TopK

_TILE = 64
"""So many genes, dense over a few thousand cells, stay in the processor's cache."""


@dataclass(frozen=True)
class GeneProfiles:
    """A centred row's product with any other is the same whether or not the other is centred.

    So only one side of a correlation is made dense.
    """

    scaled: Sparse
    """Genes by cells, each with a length of 1 about its mean."""

    @classmethod
    def of(cls, by_gene: Sparse) -> "GeneProfiles":
        values = by_gene.astype(np.float64)
        squares = values.power(2).sum(axis=1)
        about_mean = squares - values.sum(axis=1) ** 2 / values.shape[1]
        lengths = np.sqrt(np.where(about_mean > 1e-10 * squares, about_mean, np.inf))
        values.data /= np.repeat(lengths, np.diff(values.indptr))
        return cls(values.astype(np.float32))

    def __len__(self) -> int:
        return self.scaled.shape[0]

    def standardized(self, genes: Positions) -> Floats:
        """Rows whose dot products are their correlations."""
        rows: Floats = self.scaled[genes].toarray()
        rows -= rows.mean(axis=1, keepdims=True)
        return rows

    def products(self, centred: Floats, genes: Positions | None = None) -> Floats:
        """`genes`, or all, by the rows of `centred`: their correlations, if those are standardized."""
        genes = np.arange(len(self)) if genes is None else genes
        scaled, tiles = self.scaled, []
        for rows in spans(len(centred), _TILE):
            tiles.append(np.zeros((len(genes), rows.stop - rows.start), np.float32))
            by_cell = np.ascontiguousarray(centred[rows].T, np.float32)
            _multiply(genes, scaled.indptr, scaled.indices, scaled.data, by_cell, tiles[-1])
        return tiles[0] if len(tiles) == 1 else np.hstack(tiles)

    def strongest_partners(self, standardized: Floats, count: int) -> TopK:
        """For each row, the genes that are most correlated with it."""
        best = TopK(len(standardized), min(count, len(self)))

        def search(rows: slice) -> None:
            correlations = self.products(standardized[rows]).T
            best.push(np.arange(rows.start, rows.stop), np.arange(len(self)), correlations)

        list(parallel_map(search, spans(len(standardized), _TILE)))
        return best

    def strongest_within(self, count: int) -> TopK:
        """Each gene's strongest partners. A pair is correlated once, over the scarcer one's values."""
        best = TopK(len(self), min(count, len(self)))
        order = np.argsort(np.diff(self.scaled.indptr), kind="stable")

        def correlate(tile: slice) -> Floats:
            correlations = self.products(self.standardized(order[tile]), order[: tile.stop])
            # No other tile's results come to these genes until this one's have been taken.
            best.push(order[tile], order[: tile.stop], correlations.T)
            return correlations[: tile.start]

        tiles = spans(len(self), _TILE)
        for tile, correlations in zip(tiles, parallel_map(correlate, tiles), strict=True):
            best.push(order[: tile.start], order[tile], correlations)
        return best


@kernel(reorder_sums=True)
def _multiply(
    genes: Positions,
    starts: NDArray[np.integer],
    cells: NDArray[np.integer],
    values: Floats,
    dense: Floats,
    product: Floats,
) -> None:
    """Some rows of a CSR array times `dense`, four values at a time. SciPy's takes one."""
    for row in range(len(genes)):
        entry, end = starts[genes[row]], starts[genes[row] + 1]
        while entry + 4 <= end:
            a, b, c, d = values[entry], values[entry + 1], values[entry + 2], values[entry + 3]
            i, j = np.uint32(cells[entry]), np.uint32(cells[entry + 1])
            k, m = np.uint32(cells[entry + 2]), np.uint32(cells[entry + 3])
            for n in range(dense.shape[1]):
                product[row, n] += (
                    a * dense[i, n] + b * dense[j, n] + c * dense[k, n] + d * dense[m, n]
                )
            entry += 4
        for rest in range(entry, end):
            a, i = values[rest], np.uint32(cells[rest])
            for n in range(dense.shape[1]):
                product[row, n] += a * dense[i, n]
