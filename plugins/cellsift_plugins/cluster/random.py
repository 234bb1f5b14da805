import numpy as np
from pydantic import Field

from cellsift import Clusterer, Clusters, Floats


class RandomLabels(Clusterer):
    """A control: labels drawn at random."""

    name = "random"

    clusters: int = Field(10, ge=1)
    """How many labels there are."""

    def run(self, points: Floats, rng: np.random.Generator) -> Clusters:
        labels = rng.integers(self.clusters, size=len(points))
        return Clusters(labels, np.argsort(labels, kind="stable"))
