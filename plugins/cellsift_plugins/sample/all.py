import numpy as np

from cellsift import Matrix, Positions, Sampler


class AllCells(Sampler):
    """Every cell."""

    name = "all"
    needs_assign = False

    def run(self, counts: Matrix) -> Positions:
        return np.arange(counts.n_cells)
