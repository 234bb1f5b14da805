"""What a run stored of each leaf's expression, which describes any group without the matrix."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cellsift.core.arrays import Floats, Positions
from cellsift.core.lazy import sparse
from cellsift.page.groups import Groups
from cellsift.page.packing import Json, packed_numbers
from cellsift.results.result import Result

_STEPS = 4000


@dataclass(frozen=True, eq=False)
class LeafSums:
    """The tables are leaves by genes."""

    cells: Floats
    """How many cells each leaf's sums stand for."""
    genes: Positions
    """Where the columns stand in the input."""
    detected: Floats
    sums: Floats
    """Of log2 values."""

    @classmethod
    def of(cls, result: Result, groups: Groups) -> "LeafSums":
        """From the run's profiles, or else from the sample of cells that it keeps for its markers."""
        sizes = groups.sizes[: groups.leaf_count].astype(np.float32)
        profiles, reference = result.profiles, result.reference
        if profiles is not None and np.array_equal(profiles.cells, sizes):
            return cls(sizes, profiles.gene_positions, profiles.detected, profiles.sums)
        if reference is None:
            nothing = np.zeros((len(sizes), 0))
            return cls(sizes, np.zeros(0, np.intp), nothing, nothing)
        rows = np.flatnonzero(groups.leaf_of_cell[reference.cells] >= 0)
        leaves = groups.leaf_of_cell[reference.cells[rows]]
        sampled = np.bincount(leaves, minlength=len(sizes))
        shape = len(sizes), len(reference.cells)
        weights = sparse.csr_array((sizes[leaves] / sampled[leaves], (leaves, rows)), shape)
        detected = (weights @ (reference.values > 0)).toarray()
        sums = (weights @ reference.values).toarray() * to_log2(reference.scale)
        return cls(sizes * (sampled > 0), reference.genes, detected, sums)

    def packed(self, genes: Sequence[int] | Positions) -> Json:
        """For a dot plot: the fraction of cells and the mean, of those `genes` that it has."""
        columns = np.flatnonzero(np.isin(self.genes, genes))
        cells = np.where(self.cells > 0, self.cells, np.nan)[:, None]
        return {
            "genes": self.genes[columns],
            "fractions": packed_numbers((self.detected[:, columns] / cells).T.ravel(), _STEPS),
            "means": packed_numbers((self.sums[:, columns] / cells).T.ravel(), _STEPS),
        }


def to_log2(scale: str) -> float:
    """The factor that brings logged values to the one base that the page shows."""
    return 1 / math.log(2) if scale == "ln" else 1
