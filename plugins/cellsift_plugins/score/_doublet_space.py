"""The run's embedding as a map from genes, so that simulated cells can be placed in it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cellsift import Floats, Matrix, Positions, Sparse

_CLIP = 10


class Placed(NamedTuple):
    points: Floats
    detected: Positions
    """How many of the space's genes each cell detects."""

    def take(self, cells: Positions) -> "Placed":
        return Placed(self.points[cells], self.detected[cells])


@dataclass(frozen=True)
class DoubletSpace:
    genes: Positions
    """By their place in the input."""
    ceilings: Floats
    axes: Floats

    @classmethod
    def of(cls, selected: Matrix, points: Floats) -> "DoubletSpace":
        """The axes are how the standardised genes vary with `points`, whatever made those."""
        mean, variance = selected.gene_moments()
        deviations = np.sqrt(variance + 0.1 * np.median(variance) + 1e-12)
        basis = np.linalg.qr(points - points.mean(axis=0, dtype=np.float64))[0]
        products = sum(selected.map_blocks(lambda block, rows: block.T @ basis[rows]))
        axes = np.linalg.svd(products / deviations[:, None], full_matrices=False)[0]
        weights = np.ascontiguousarray(axes / deviations[:, None], np.float32)
        return cls(selected.gene_positions, (mean + _CLIP * deviations).astype(np.float32), weights)

    def on_its_genes(self, logged: Matrix) -> Matrix:
        return logged.take(genes=np.isin(logged.gene_positions, self.genes))

    def place(self, logged: Sparse) -> Floats:
        """`logged` holds just these genes, and is clipped in place."""
        np.minimum(logged.data, self.ceilings.take(logged.indices), out=logged.data)
        return np.asarray(logged @ self.axes)

    def place_all(self, logged: Matrix) -> Placed:
        pieces = self.on_its_genes(logged).map_blocks(
            lambda block, _: (self.place(block), np.diff(block.indptr))
        )
        return Placed(*map(np.concatenate, zip(*pieces, strict=True)))
