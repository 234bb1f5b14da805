from dataclasses import replace

import numpy as np
from pydantic import Field

from cellsift import Clusters, Labels, MarkerTest, Matrix, Refiner, use
from cellsift_plugins._shared.gene_lists import marker_mask
from cellsift_plugins._shared.groups import subsample
from cellsift_plugins._shared.lazy import optimize, special
from cellsift_plugins._shared.profiles import correlations_with, group_sums
from cellsift_plugins._shared.vectors import standardized_rows

_FIT_CELLS = 20_000


class Confidence(Refiner):
    """Changes no cluster, but scores each cell with the probability that it belongs to its own.

    The probabilities are a softmax of the cell's correlations with the clusters' centroids over their
    markers, at the one temperature that predicts the labels best. Under 0.5 is `low_score`.
    """

    name = "confidence"
    finds_clusters = False

    markers: MarkerTest = use("markerfinder", top=30)
    """The genes on which cells are compared."""
    max_cells: int = Field(1000, ge=10)
    """A larger cluster's markers and centroid come from a random sample of this many cells."""

    def run(
        self,
        expression: Matrix,
        clusters: Clusters,
        rng: np.random.Generator,
        removed_batch: Labels | None = None,
    ) -> Clusters:
        if clusters.count == 1:
            return clusters
        cells = subsample(clusters.labels, self.max_cells, rng)
        logged = expression.for_testing()
        sample = Clusters(clusters.labels[cells])
        batch = None if removed_batch is None else removed_batch[cells]
        table = self.markers(
            expression=logged.take(cells), clusters=sample, removed_batch=batch, rng=rng
        )
        logged = logged.take(genes=marker_mask(logged, table["gene"]))
        centroids = standardized_rows(
            group_sums(logged.take(cells), sample.labels, clusters.count)[0]
        )
        rho = correlations_with(logged, centroids)

        def own_log_probability(log_sharpness: float, rows: Labels) -> np.ndarray:
            logs = special.log_softmax(np.exp(log_sharpness) * rho[rows], axis=1)
            return np.asarray(logs[np.arange(len(rows)), clusters.labels[rows]])

        fitted = rng.permutation(len(rho))[:_FIT_CELLS]
        best = optimize.minimize_scalar(
            lambda x: -own_log_probability(x, fitted).mean(), bounds=(-3, 5)
        )
        pieces = np.array_split(np.arange(len(rho)), len(rho) // _FIT_CELLS + 1)
        score = np.exp(np.concatenate([own_log_probability(best.x, rows) for rows in pieces]))
        return replace(clusters, score=score, low_score=score < 0.5)
