import numpy as np
from pydantic import Field

from cellsift import Labels, Mask, Metric


class Coverage(Metric):
    """The share of the types of which the sampler kept enough cells."""

    name = "coverage"
    if_failed = None

    cells: int = Field(5, ge=1)
    """How many cells are enough."""

    def run(self, truth: Labels, sampled: Mask) -> float:
        return float((np.bincount(truth[sampled], minlength=truth.max() + 1) >= self.cells).mean())
