import numpy as np

from cellsift import Clusters, Floats, Labels, Matrix, Sparse
from cellsift_plugins.numerics.centroid_assigner import CentroidAssigner
from cellsift_plugins.numerics.vectors import standardized_rows


class NearestCentroid(CentroidAssigner):
    """Each cell goes to the centroid with which it correlates best. The score is that correlation."""

    name = "nearest_centroid"

    def classifier(self, centroids: Floats) -> tuple[Floats, Floats]:
        return standardized_rows(centroids).T, np.zeros(len(centroids))

    def assigned(self, labels: Labels, scores: Floats, features: Matrix) -> Clusters:
        def centred_lengths(block: Sparse, _: slice) -> Floats:
            squares = block.power(2).sum(axis=1) - block.sum(axis=1) ** 2 / features.n_genes
            lengths: Floats = np.sqrt(np.maximum(squares, 1e-12))
            return lengths

        rho = scores / np.concatenate(list(features.map_blocks(centred_lengths)))
        return Clusters(labels, score=np.clip(rho, -1, 1), low_score=rho <= 0)
