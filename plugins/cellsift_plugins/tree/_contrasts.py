"""How far apart two groups of cells stand, from sums that add up when groups are joined."""

from dataclasses import dataclass
from itertools import repeat
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cellsift import Floats, Labels, Matrix, Positions, Sparse, kernel, spans
from cellsift_plugins._shared.gene_lists import identity_weights
from cellsift_plugins._shared.groups import centroids, crosstab
from cellsift_plugins._shared.lazy import sparse
from cellsift_plugins._shared.profiles import detection_counts, squares_between
from cellsift_plugins._shared.vectors import distance_matrix, unit_rows

_GENES = 4000
"""How many are compared: those whose detection differs most between the leaves."""
_BEST_GENES = 5
_Z = 3
"""Standard errors off a gene's detection rate. The best of thousands of genes is that lucky."""
_FOLD = 3
"""A gene is half on-and-off if one side detects it this many times as often as the other."""
_FLOOR = 0.05
"""Or if only one side detects it, in this fraction of its cells."""
_MIN_RATIO = 1.25
"""A gene counts only if one side surely detects it this many times as often as the other."""
_NO_GENE = 0.1
"""The score that stands in where too few genes count."""
_UNMATCHED_CELLS = 3
"""Batches that only one side has weigh as much as this many cells from shared ones."""
_RARE_GENE = 0.02
"""A gene in a smaller fraction of the cells than this gains little more weight by it."""
_RARE_TYPE = 0.05
"""Likewise a type, or a few cells that lie far out would set the radius."""


class Contrast(NamedTuple):
    on_off: float
    """From 0 to 1: how fully the best genes are on in one side and off in the other, both ways."""
    one_way: float
    """The same for the stronger side alone. A state often turns genes on and none off."""
    angle: float
    """The distance between the sides' mean directions from the centre. Noise shortens it."""
    distance: float
    """That between their centroids, over the radius of all the cells."""
    links: float
    """The fraction of the smaller side's edges to nearest neighbours that lead to the other."""
    size: float
    """1 / (1 / a + 1 / b) for sides of a and b cells: Ward's weight."""


@dataclass(frozen=True)
class Group:
    cells: Floats
    """How many it has in each batch."""
    detected: Sparse
    """Batches by genes: how many of them detect the gene."""
    gene_weights: Floats
    centroid: Floats
    direction: Floats
    """The mean of its points, each scaled to length 1."""
    leaves: Floats
    """1 for each leaf that it holds."""
    edges: Floats
    """How many edges to nearest neighbours it has with each leaf."""

    def __add__(self, other: "Group") -> "Group":
        sizes = [self.cells.sum(), other.cells.sum()]
        return Group(
            self.cells + other.cells,
            self.detected + other.detected,
            self.gene_weights,
            np.average([self.centroid, other.centroid], axis=0, weights=sizes),
            np.average([self.direction, other.direction], axis=0, weights=sizes),
            self.leaves + other.leaves,
            self.edges + other.edges,
        )


def groups_of(
    counts: Matrix, points: Floats, neighbors: Positions, labels: Labels, batch: Labels
) -> list[Group]:
    """One for each label. Every label and batch, from 0, must have a cell."""
    count, batches = int(labels.max()) + 1, int(batch.max()) + 1
    counts = counts.take(genes=_telling_genes(counts, labels))
    detected = _detections(counts, labels * batches + batch, count * batches)
    centred = points - points.mean(axis=0)
    own = np.repeat(labels, neighbors.shape[1])
    edges = crosstab(own, labels[neighbors].ravel(), (count, count))
    return list(
        map(
            Group,
            crosstab(labels, batch, (count, batches)),
            [sparse.csr_array(detected[rows]) for rows in spans(count * batches, batches)],
            repeat(identity_weights(counts.genes)),
            centroids(centred, labels) / radius(centred, labels),
            centroids(unit_rows(centred), labels),
            np.eye(count),
            edges + edges.T,
        )
    )


def _telling_genes(counts: Matrix, labels: Labels) -> Positions:
    """The genes with the highest chi-squared of detection by leaf."""
    if counts.n_genes <= _GENES:
        return np.arange(counts.n_genes)
    detected, sizes = detection_counts(counts, labels, int(labels.max()) + 1)
    pct = detected.sum(axis=0) / len(labels)
    chi_squared = squares_between(detected, sizes) / (pct * (1 - pct) + _RARE_GENE)
    return np.sort(np.argsort(-chi_squared, kind="stable")[:_GENES])


def _detections(counts: Matrix, strata: Labels, count: int) -> Sparse:
    """Strata by genes: how many cells detect the gene."""
    seen = counts.sparse()
    seen.data = (seen.data > 0).astype(np.float32)
    cells = np.arange(len(strata))
    ones = np.ones(len(cells), np.float32)
    return sparse.csr_array((ones, (strata, cells)), (count, len(cells))) @ seen


def radius(centred: Floats, labels: Labels) -> float:
    """The mean distance from their centre that the cells would have if every type were as common.

    Otherwise a type that holds most of the cells would set the scale, and its own gradients would
    seem long. So each cell weighs by the inverse of the number near its leaf.
    """
    plain = np.square(centred).sum(axis=1).mean() or 1
    distances = distance_matrix(centroids(centred, labels), "euclidean")
    near = np.exp(-(distances**2) / plain) @ np.bincount(labels)
    weights = 1 / (near[labels] + _RARE_TYPE * len(labels))
    offsets = centred - np.average(centred, axis=0, weights=weights)
    return float(np.average(np.linalg.norm(offsets, axis=1), weights=weights)) or 1


def contrast(first: Group, second: Group) -> Contrast:
    shared = first.cells * second.cells / np.maximum(first.cells + second.cells, 1)
    pct_first, cells_first = _detection_rates(first, shared)
    pct_second, cells_second = _detection_rates(second, shared)
    on_off, one_way = sorted(
        [
            _on_and_off(pct_first, pct_second, cells_first, first.gene_weights),
            _on_and_off(pct_second, pct_first, cells_second, first.gene_weights),
        ]
    )
    angle = np.linalg.norm(first.direction - second.direction)
    distance = np.linalg.norm(first.centroid - second.centroid)
    links = first.edges @ second.leaves / max(min(first.edges.sum(), second.edges.sum()), 1)
    size = 1 / (1 / first.cells.sum() + 1 / second.cells.sum())
    # Each has a logarithm.
    return Contrast(
        *(max(float(each), 1e-9) for each in (on_off, one_way, angle, distance, links, size))
    )


def _detection_rates(group: Group, shared: Floats) -> tuple[Floats, float]:
    """Each gene's rate with the batches mixed as `shared` is, and the effective number of cells."""
    mix = shared + _UNMATCHED_CELLS * group.cells / group.cells.sum()
    weights = mix / mix.sum() / np.maximum(group.cells, 1)
    rates = np.zeros(group.detected.shape[1], np.float32)
    _add_weighted(
        rates, weights, group.detected.indptr, group.detected.indices, group.detected.data
    )
    return rates, float(1 / (weights**2 @ group.cells))


@kernel
def _add_weighted(
    total: Floats,
    weights: Floats,
    starts: NDArray[np.integer],
    genes: NDArray[np.integer],
    values: Floats,
) -> None:
    for row in range(len(weights)):
        for entry in range(starts[row], starts[row + 1]):
            total[np.uint32(genes[np.uint32(entry)])] += weights[row] * values[np.uint32(entry)]


def _on_and_off(pct_in: Floats, pct_out: Floats, cells: float, weights: Floats) -> float:
    """The mean of the best genes' scores, each with Wilson's lower bound on its `pct_in`."""
    best = np.full(_BEST_GENES, _NO_GENE)
    _keep_best(best, pct_in, pct_out, cells, weights)
    return float(best.sum()) / _BEST_GENES


@kernel
def _keep_best(
    best: Floats, pct_in: Floats, pct_out: Floats, cells: float, weights: Floats
) -> None:
    """`best` is kept in ascending order."""
    spread = _Z**2 / cells
    for gene in range(len(pct_in)):
        pct = pct_in[gene]
        scale = (pct + _FOLD * pct_out[gene] + _FLOOR) / weights[gene]
        needed = max(best[0] * scale, _MIN_RATIO * pct_out[gene])
        if pct <= needed:
            continue
        error = np.sqrt(spread * (max(pct * (1 - pct), 0.0) + spread / 4))
        lower = (pct + spread / 2 - error) / (1 + spread)
        if lower > needed:
            best[0] = lower / scale
            for place in range(1, len(best)):
                if best[place - 1] > best[place]:
                    best[place - 1], best[place] = best[place], best[place - 1]
