"""Regressions of many genes' counts on depth at once, on the depth grid."""

import numpy as np

from cellsift import Floats, Sparse
from cellsift_plugins._shared.lazy import special
from cellsift_plugins.normalize._depth_grid import DepthGrid

_COX_REID = 0.99  # glmGamPoi's damping of the adjustment
_LOG_THETA_RANGE = -12.0, 14.0


class CountRegression:
    """ln(mean) = intercept + slope * ln(depth) for each column of `counts`.

    With `offset`, the slope is 1. Parameters are three rows: intercept, slope, overdispersion.
    """

    def __init__(self, counts: Sparse, log_depths: Floats, offset: bool) -> None:
        self.counts = counts
        self.offset = offset
        self.cells, self.genes = counts.shape
        self.centre = log_depths.mean()
        self.depths = log_depths - self.centre
        grid = DepthGrid.over(self.depths)
        self.nodes = grid.nodes
        self.weights = grid.weights
        self.powers = np.vander(self.nodes, 3, increasing=True)
        self.at_nodes = counts.T @ grid.basis
        self.means = self.at_nodes.sum(axis=1) / self.cells
        # The gamma-function terms need only how often each gene has each count. Most counts are 1.
        others = np.flatnonzero(counts.data != 1)
        gene_of = counts.indices[others].astype(np.int64)
        packed = gene_of << 32 | counts.data[others].astype(np.float32).view(np.int32)
        distinct, repeats = np.unique(packed, return_counts=True)
        ones = np.bincount(counts.indices, minlength=self.genes) - np.bincount(
            gene_of, minlength=self.genes
        )
        self.owner = np.append(np.arange(self.genes), distinct >> 32)
        self.value: Floats = np.append(
            np.ones(self.genes), distinct.astype(np.int32).view(np.float32)
        )
        self.repeats = np.append(ones, repeats)

    def poisson(self) -> Floats:
        """Poisson regression, then theta by Newton's method with the means held fixed."""
        line = self._fit_line(np.zeros(self.genes))
        mean = self._mean(line)
        genes = self.counts.indices.astype(np.intp)
        depths = np.repeat(self.depths, np.diff(self.counts.indptr))
        ratios = self.counts.data / np.exp(line[0].take(genes) + line[1].take(genes) * depths)
        theta = self.cells / (self.cells + np.bincount(genes, ratios * (ratios - 2), self.genes))
        moving = np.ones(self.genes, bool)
        for _ in range(9):
            theta = np.where(moving, np.abs(theta), theta)
            step = np.where(moving, self._score(theta, mean) / self._information(theta, mean), 0)
            theta = theta + step
            moving = np.abs(step) > 1.22e-4
        return self._parameters(line, 1 / np.maximum(theta, 1e-7))

    def gamma_poisson(self) -> Floats:
        """As glmGamPoi: a rough fit, Cox-Reid overdispersion, and a refit at the genes' trend."""
        variances = (
            self.counts.power(2).sum(axis=0, dtype=np.float64) - self.cells * self.means**2
        ) / (self.cells - 1)
        expected = self.means * (
            np.exp(-self.centre) / np.exp(self.depths).mean() if self.offset else 1
        )
        line = self._fit_line(np.maximum((variances - expected) / self.means**2, 0))
        overdispersion = self._adjusted_overdispersion(self._mean(line))
        line = self._fit_line(_running_median(overdispersion, self.means), line)
        if not self.offset:
            overdispersion = np.maximum(
                overdispersion, 1e-4 * self.cells / (self._mean(line) @ self.weights)
            )
        return self._parameters(line, overdispersion)

    def _parameters(self, line: Floats, overdispersion: Floats) -> Floats:
        return np.array([line[0] - line[1] * self.centre, line[1], overdispersion])

    def _mean(self, line: Floats) -> Floats:
        mean: Floats = np.exp(line[0, :, None] + line[1, :, None] * self.nodes)
        return mean

    def _fit_line(self, overdispersion: Floats, start: Floats | None = None) -> Floats:
        """Newton's method, with steps cut short while far from the optimum."""
        level = np.log(self.means / np.exp(self.depths).mean())
        line = np.array([level, np.ones(self.genes)]) if start is None else start.copy()
        genes = np.arange(self.genes)
        for _ in range(25):
            mean = self._mean(line[:, genes])
            observed = self.at_nodes[genes]
            alpha = overdispersion[genes, None]
            damping = 1 / (1 + alpha * mean)
            g0, g1, _ = ((observed - self.weights * mean) * damping @ self.powers).T
            h0, h1, h2 = (mean * (self.weights + alpha * observed) * damping**2 @ self.powers).T
            if self.offset or np.ptp(self.depths) < 1e-3:
                step = np.array([g0 / h0, np.zeros_like(g0)])
            else:
                step = np.array([h2 * g0 - h1 * g1, h0 * g1 - h1 * g0]) / (h0 * h2 - h1**2)
            length = np.abs(step).max(axis=0)
            line[:, genes] += step / np.maximum(length, 1)
            genes = genes[length > 1e-5]
            if not len(genes):
                break
        return line

    def _score(self, theta: Floats, mean: Floats) -> Floats:
        """The derivative of the log-likelihood in theta."""
        rises = special.digamma(self.value + theta[self.owner]) - special.digamma(theta)[self.owner]
        column = theta[:, None]
        residuals = (self.weights * mean - self.at_nodes) / (column + mean)
        smooth = residuals - self.weights * np.log1p(mean / column)
        by_gene = np.bincount(self.owner, self.repeats * rises, self.genes)
        score: Floats = by_gene + smooth.sum(axis=1)
        return score

    def _information(self, theta: Floats, mean: Floats) -> Floats:
        falls = _trigamma(theta)[self.owner] - _trigamma(self.value + theta[self.owner])
        column = theta[:, None]
        smooth = (self.weights * mean**2 / column + self.at_nodes) / (column + mean) ** 2
        by_gene = np.bincount(self.owner, self.repeats * falls, self.genes)
        information: Floats = by_gene - smooth.sum(axis=1)
        return information

    def _adjusted_overdispersion(self, mean: Floats) -> Floats:
        """Bisect on the Cox-Reid adjusted score. Where it never turns, the gene is Poisson."""
        low, high = (np.full(self.genes, end) for end in _LOG_THETA_RANGE)
        for _ in range(12):
            theta = np.exp((low + high) / 2)
            fraction = mean / (theta[:, None] + mean)
            w0, w1, w2 = (self.weights * fraction * theta[:, None] @ self.powers).T
            d0, d1, d2 = (self.weights * fraction**2 @ self.powers).T
            one_parameter = self.offset or np.ptp(self.depths) < 1e-3
            adjustment = (
                d0 / w0 if one_parameter else (w2 * d0 - 2 * w1 * d1 + w0 * d2) / (w0 * w2 - w1**2)
            )
            rising = self._score(theta, mean) > _COX_REID / 2 * adjustment
            low = np.where(rising, np.log(theta), low)
            high = np.where(rising, high, np.log(theta))
        return np.where(high == _LOG_THETA_RANGE[1], 0, np.exp(-(low + high) / 2))


def _trigamma(x: Floats) -> Floats:
    """By recurrence and the asymptotic series. SciPy's goes through zeta, many times slower."""
    total = sum(1 / (x + shift) ** 2 for shift in range(6))
    inverse = 1 / (x + 6)
    square = inverse**2
    series = (
        1 + inverse / 2 + square * (1 / 6 - square * (1 / 30 - square * (1 / 42 - square / 30)))
    )
    trigamma: Floats = total + inverse * series
    return trigamma


def _running_median(values: Floats, along: Floats) -> Floats:
    """The median of the nearest tenth of the genes, at a few places and interpolated between."""
    order = np.argsort(along, kind="stable")
    half = max(len(values) // 20, 50) * 2 // 3
    places = np.linspace(0, len(values) - 1, 40).astype(int)
    medians = [
        np.median(values[order[max(0, place - half) : place + half + 1]]) for place in places
    ]
    return np.interp(np.argsort(order), places, medians)
