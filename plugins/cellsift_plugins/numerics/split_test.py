"""A test of two-way splits that holds however the split was found.

The sum of squares that any split explains is at most the data's largest eigenvalue. So a split that
beats the largest eigenvalue of one simulated population is significant even if it was the best of
all possible splits (Roy's union-intersection principle).
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from cellsift import Floats, Labels, Mask, Matrix, Positions, parallel_map, spans
from cellsift_plugins.numerics.shuffling import shuffled_top_variance

_NULL_CELLS = 4000
"""The null's top variance falls with the number of cells, so a sample's errs on the safe side."""
_SPREAD = 1.27 * np.sqrt(2)
"""The standard deviation of the difference between two Tracy-Widom draws."""


class Split(NamedTuple):
    left: list[int]
    right: list[int]
    squares: float
    """The sum of squares between the sides, once depth and batch are allowed for."""


class SplitTest:
    """Works on standardised genes, less a quadratic in log depth and each batch's mean."""

    def __init__(self, selected: Matrix, batch: Labels | None) -> None:
        depth = np.log(np.maximum(selected.totals, 1e-3))
        depth = np.round(depth - depth.mean(), 3)  # equal totals differ by rounding alone
        batches = np.ones((len(depth), 1)) if batch is None else batch[:, None] == np.unique(batch)
        self.selected, self.basis = selected, np.column_stack([batches, depth, depth**2])
        variances = selected.gene_moments()[1]
        # The median keeps a gene seen in a cell or two from being blown up into a component.
        self.weights = (1 / np.sqrt(variances + np.median(variances) + 1e-12)).astype(np.float32)

    def splits_from_the_top(self, labels: Labels) -> list[Split]:
        """The splits of a Ward tree of the clusters, parents first."""
        count, basis = int(labels.max()) + 1, self.basis
        shape = count, basis.shape[1], self.selected.n_genes

        def products(rows: slice) -> Floats:
            values, own = self._values(np.arange(rows.start, rows.stop)), labels[rows]
            by_cluster = np.zeros(shape)
            for cluster in np.unique(own):
                by_cluster[cluster] = basis[rows][own == cluster].T @ values[own == cluster]
            return by_cluster

        crossed = sum(parallel_map(products, spans(len(labels), 4096)), np.zeros(shape))
        grams = np.array([basis[labels == n].T @ basis[labels == n] for n in range(count)])
        ones = np.append(np.ones(shape[1] - 2), [0, 0])  # the batches' columns add up to a constant
        sums, sizes, moments = ones @ crossed, np.bincount(labels), grams @ ones

        def adjusted(side: list[int], among: list[int]) -> tuple[Floats, float]:
            """The side's indicator, less its fit by the basis: its products with the genes and itself."""
            moment = moments[side].sum(axis=0)
            fit = np.linalg.lstsq(grams[among].sum(axis=0), moment, rcond=1e-9)[0]
            return sums[side].sum(axis=0) - fit @ crossed[among].sum(axis=0), sizes[
                side
            ].sum() - fit @ moment

        def split(left: list[int], right: list[int]) -> Split:
            contrast, length = adjusted(left, left + right)
            return Split(left, right, float(contrast @ contrast / length) if length > 1e-3 else 0.0)

        centres = np.array([adjusted([n], list(range(count)))[0] / sizes[n] for n in range(count)])
        return [split(*sides) for sides in reversed(_ward_merges(centres, sizes))]

    def null_squares(self, cells: Mask, rng: np.random.Generator) -> float:
        """The largest sum of squares along any direction, with these cells' genes shuffled apart."""
        chosen = np.sort(rng.permutation(np.flatnonzero(cells))[:_NULL_CELLS])
        values, terms = self._values(chosen), self.basis[chosen].astype(np.float32)
        values -= terms @ (np.linalg.pinv(terms, 1e-5) @ values)
        return shuffled_top_variance(values, rng) * (int(cells.sum()) - 1)

    def _values(self, cells: Positions) -> Floats:
        return self.selected.take(cells).dense() * self.weights


def _ward_merges(centres: Floats, sizes: Positions) -> list[tuple[list[int], list[int]]]:
    """SciPy's Ward linkage cannot weigh its points, and would put any small outlying cluster on top."""
    groups, merges = [[n] for n in range(len(sizes))], []
    products = centres @ centres.T
    weights = np.eye(len(sizes))  # each group's centre, as a blend of the clusters'
    while len(groups) > 1:
        inner, cells = (
            weights @ products @ weights.T,
            np.array([sizes[group].sum() for group in groups]),
        )
        costs = (inner.diagonal()[:, None] + inner.diagonal() - 2 * inner) / (
            1 / cells[:, None] + 1 / cells
        )
        np.fill_diagonal(costs, np.inf)
        first, second = sorted(divmod(int(costs.argmin()), len(groups)))
        merges.append((groups[first], groups[second]))
        weights[first] = np.average(
            weights[[first, second]], axis=0, weights=cells[[first, second]]
        )
        groups[first], weights = (
            groups[first] + groups.pop(second),
            np.delete(weights, second, axis=0),
        )
    return merges


def split_p(squares: float, null: float, cells: int, genes: int) -> float:
    roots = np.sqrt([min(cells, _NULL_CELLS), genes])
    scale = (1 / roots).sum() ** (1 / 3) / roots.sum()
    return float(special.ndtr((1 - squares / null) / (_SPREAD * scale))) if null > 0 else 1.0
