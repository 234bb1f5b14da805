from typing import NamedTuple

import numpy as np
from pydantic import Field

from cellsift import (
    Assigner,
    Clusters,
    Embedding,
    Floats,
    Hierarchy,
    Labels,
    Matrix,
    Positions,
    spans,
)
from cellsift_plugins._shared.groups import group_members
from cellsift_plugins._shared.pca import truncated_svd
from cellsift_plugins._shared.profiles import group_sums, squares_between
from cellsift_plugins.assign._batch_centroids import centroids_by_batch

_SHRINKAGE = 0.1
"""Of the covariance towards a sphere, which keeps it invertible."""
_TYPE_SHRINKAGE = 1.0
"""The same for types, whose shapes have less in common than those of leaves."""
_MANY_AXES = 30


class Discriminant(Assigner):
    """Linear discriminant analysis, which suits many small clusters such as a tree's leaves.

    A small cluster's centroid is mostly noise, so cells are compared only along the axes on which the
    centroids differ most, and mostly by direction. After a `tree` step, a cell gets its type first and
    then a leaf of that type, so that the border between two types is smooth. If the recipe removes
    batches, each batch has its own centroids. An embedding that came with the input stands in for the
    genes.
    """

    name = "discriminant"

    genes: int = Field(2000, ge=2)
    """How many genes to use: those that differ most between the clusters."""
    dimensions: int = Field(50, ge=1)
    """The largest number of axes."""

    def run(
        self,
        expression: Matrix,
        clusters: Clusters,
        all_expression: Matrix,
        removed_batch: Labels | None = None,
        all_removed_batch: Labels | None = None,
        embedding: Embedding | None = None,
        hierarchy: Hierarchy | None = None,
    ) -> Clusters:
        if clusters.count == 1:
            return Clusters.single(all_expression.n_cells)
        if all_removed_batch is None:
            all_removed_batch = np.zeros(all_expression.n_cells, np.intp)
        points = None if embedding is None else embedding.of_all_cells
        if points is None:
            genes, axes = self._axes(expression.for_testing(), clusters)
            points = all_expression.for_testing().take(genes=genes).project(axes)
            points = _towards_directions(points - points.mean(axis=0))
        labels = np.full(len(points), -1)
        labels[np.isin(all_expression.cell_positions, expression.cell_positions)] = clusters.labels
        if hierarchy is None:
            return Clusters(_classify(points, labels, all_removed_batch, _SHRINKAGE))
        leaf_types = hierarchy.owners(hierarchy.level("type"))
        known_types = np.append(leaf_types, -1)[labels]  # the spare keeps -1 as it is
        types = _classify(points, known_types, all_removed_batch, _TYPE_SHRINKAGE)
        # The tree found each type, so none may lose all its cells here.
        lost = (known_types >= 0) & ~np.isin(known_types, types)
        types[lost] = known_types[lost]
        leaves = _classify(points, labels, all_removed_batch, _SHRINKAGE, _Types(types, leaf_types))
        return Clusters(leaves)

    def _axes(self, logged: Matrix, clusters: Clusters) -> tuple[Positions, Floats]:
        """The genes, and their weights: the principal components of the standardised centroids."""
        sums, squares = group_sums(logged, clusters.labels, clusters.count, [np.asarray, np.square])
        sizes = np.maximum(clusters.sizes, 1)[:, None]
        mean = sums.sum(axis=0) / sizes.sum()
        variance = np.maximum(squares.sum(axis=0) / sizes.sum() - mean**2, 0)
        # The floor keeps a gene that is seen in a cell or two from counting in full.
        deviations = np.sqrt(variance + 0.1 * variance.mean() + 1e-12)
        between = squares_between(sums, sizes)
        genes = np.sort(np.argsort(-between / deviations**2, kind="stable")[: self.genes])
        offsets = np.sqrt(sizes) * (sums[:, genes] / sizes - mean[genes]) / deviations[genes]
        count = min(self.dimensions, clusters.count - 1, len(genes))
        loadings = truncated_svd(offsets, count).loadings
        return genes, np.ascontiguousarray((loadings / deviations[genes]).T, np.float32)


class _Types(NamedTuple):
    of_points: Labels
    of_labels: Labels


def _towards_directions(centred: Floats) -> Floats:
    """Scale the points to about one length, since a cell with fewer counts lies nearer the centre.

    That is safe only with many axes. With few, length is what sets a rare type apart.
    """
    if centred.shape[1] < _MANY_AXES:
        return centred
    squares = np.einsum("ij,ij->i", centred, centred)
    centred /= np.sqrt(squares + np.median(squares) + 1e-12)[:, None]
    return centred


def _classify(
    points: Floats,
    labels: Labels,
    batch: Labels,
    shrinkage: float,
    types: _Types | None = None,
) -> Labels:
    """Each point's likeliest label, learnt from the points whose label is not -1.

    With `types`, a point gets a label of its own type.
    """
    known = labels >= 0
    sample, labels = points[known], labels[known]

    def sum_by(groups: Labels, count: int) -> Floats:
        return np.array([np.bincount(groups, column, count) for column in sample.T], float).T

    by_batch = centroids_by_batch(sum_by, labels, batch[known], int(batch.max()) + 1)
    residuals = sample - by_batch[batch[known], labels]
    covariance = residuals.T @ residuals / len(residuals)
    ridge = shrinkage * covariance.diagonal().mean() + 1e-9
    precision = np.linalg.inv(covariance + ridge * np.eye(len(covariance)))
    sizes = np.bincount(labels)
    log_priors = np.log(sizes, out=np.full(len(sizes), -np.inf), where=sizes > 0)

    found = np.empty(len(points), np.intp)
    for centers, cells in zip(by_batch, group_members(batch, len(by_batch)), strict=True):
        weights = centers @ precision
        offsets = log_priors - (weights * centers).sum(axis=1) / 2
        for rows in spans(len(cells), 4096):
            scores = points[cells[rows]] @ weights.T + offsets
            if types:
                label_types = types.of_labels[: len(sizes)]  # the last labels may have no point
                scores[types.of_points[cells[rows], None] != label_types] = -np.inf
            found[cells[rows]] = scores.argmax(axis=1)
    return found
