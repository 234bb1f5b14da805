import numpy as np

from cellsift import Clusterer, Clusters, Floats


class TopFactor(Clusterer):
    """Each cell goes with the factor that weighs most in it."""

    name = "top_factor"
    needs = ("non-negative factors",)

    def run(self, points: Floats) -> Clusters:
        labels = points.argmax(axis=1)
        return Clusters(labels, np.lexsort((-points.max(axis=1), labels)))
