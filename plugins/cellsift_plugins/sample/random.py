import numpy as np
from pydantic import Field

from cellsift import Matrix, Positions, Sampler


class Random(Sampler):
    """Cells drawn with equal chance."""

    name = "random"

    size: int = Field(2500, ge=10)
    """How many cells to keep."""

    def run(self, counts: Matrix, rng: np.random.Generator) -> Positions:
        return rng.choice(counts.n_cells, min(self.size, counts.n_cells), replace=False)
