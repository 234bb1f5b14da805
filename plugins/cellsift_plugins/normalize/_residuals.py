"""Pearson residuals of a negative binomial model of counts against depth."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cellsift import (
    Floats,
    InputError,
    Matrix,
    Positions,
    Scale,
    Sparse,
    Transform,
    kernel,
    moments_from_sums,
    spans,
)
from cellsift_plugins.normalize._depth_grid import DepthGrid

_LEAST_DEPTH = 1e-3
_VALUES_IN_CACHE = 1 << 15
"""The model takes several sweeps, which are quickest over so many values at a time."""


def require_counts(counts: Matrix, method: str) -> None:
    if counts.scale != "counts":
        raise InputError(
            f"{method} models raw counts, and these values are on a {counts.scale} scale. Give counts "
            "(--layer, or --scale counts if that is what they are), or take the values as they are "
            "with: --set normalize=log_cp10k"
        )


def log_depths(totals: Floats) -> Floats:
    return np.log(np.maximum(totals, _LEAST_DEPTH))


@dataclass
class Residuals(Transform):
    """ln(mean) = intercept + slope * ln(depth), and variance = mean + overdispersion * mean^2."""

    genes: Positions = field()
    parameters: Floats
    """Three rows (intercept, slope, overdispersion) with a column for each of `genes`."""
    clip: float
    median_log_depth: float
    least_variance: float = 0
    scale: Scale = "residual"

    def apply(self, block: Sparse, totals: Floats, genes: Positions) -> Floats:
        values, depths, parameters = block.toarray(), log_depths(totals)[:, None], self.of(genes)
        for rows in spans(len(values), _VALUES_IN_CACHE // max(len(genes), 1)):
            residuals = self.residuals(values[rows], depths[rows], parameters)
            np.clip(residuals, -self.clip, self.clip, out=values[rows])
        return values

    def gene_moments(self, counts: Matrix) -> tuple[Floats, Floats]:
        """Of residuals clipped at sqrt(cells), which is what both methods rank genes by.

        All counts are first taken as zeros, on the depth grid. Only the others are visited.
        """
        parameters = self.of(counts.gene_positions)
        by_gene = np.ascontiguousarray(parameters.T)
        depths = log_depths(counts.totals)
        limit = float(np.sqrt(counts.n_cells))
        grid = DepthGrid.over(depths)

        def corrections(block: Sparse, rows: slice) -> Floats:
            sums = np.zeros((counts.n_genes, 2))
            for part in spans(block.shape[0], _VALUES_IN_CACHE * block.shape[0] // (block.nnz + 1)):
                starts = block.indptr[part.start : part.stop + 1]
                entries = slice(starts[0], starts[-1])
                genes, values = block.indices[entries], block.data[entries]
                at_entries = np.repeat(depths[rows][part].astype(np.float32), np.diff(starts))
                mean, deviation = self.model(at_entries, by_gene.take(genes, axis=0).T)
                _add_corrections(sums, genes, values, mean, deviation, np.float32(limit))
            return sums.T

        zeros = np.maximum(
            self.residuals(np.zeros(1, np.float32), grid.nodes[:, None], parameters), -limit
        )
        sums = np.array([grid.weights @ zeros, grid.weights @ zeros**2])
        return moments_from_sums(sum(counts.map_blocks(corrections), sums), counts.n_cells)

    def for_testing(self) -> Transform:
        return CorrectedCounts(self, self.genes)

    def of(self, genes: Positions) -> Floats:
        return self.parameters[:, np.searchsorted(self.genes, genes)].astype(np.float32)

    def model(self, log_depth: Floats, parameters: Floats) -> tuple[Floats, Floats]:
        """The mean and the standard deviation of the count."""
        intercept, slope, overdispersion = parameters
        mean = slope * np.asarray(log_depth, np.float32)
        mean += intercept
        np.exp(mean, out=mean)
        variance = mean * overdispersion
        variance += 1
        variance *= mean
        np.maximum(variance, max(self.least_variance, 1e-30), out=variance)
        return mean, np.sqrt(variance, out=variance)

    def residuals(self, counts: Floats, log_depth: Floats, parameters: Floats) -> Floats:
        mean, deviation = self.model(log_depth, parameters)
        return np.divide(np.subtract(counts, mean, out=mean), deviation, out=mean)


@kernel
def _add_corrections(
    sums: Floats,
    genes: NDArray[np.integer],
    values: Floats,
    mean: Floats,
    deviation: Floats,
    limit: Any,
) -> None:
    """Add what each value's residual, and its square, differ by from those of a zero."""
    for entry in range(len(values)):
        actual = min(max((values[entry] - mean[entry]) / deviation[entry], -limit), limit)
        if_zero = max(-mean[entry] / deviation[entry], -limit)
        gene = np.uint32(genes[entry])
        sums[gene, 0] += actual - if_zero
        sums[gene, 1] += actual * actual - if_zero * if_zero


@dataclass
class CorrectedCounts(Transform):
    """ln(1 + the count that would give the same residual at the median depth)."""

    fitted: Residuals
    genes: Positions = field()
    scale: Scale = "ln"

    def apply(self, block: Sparse, totals: Floats, genes: Positions) -> Floats:
        parameters = self.fitted.of(genes)
        mean, deviation = self.fitted.model(np.array(self.fitted.median_log_depth), parameters)
        values = self.fitted.residuals(block.toarray(), log_depths(totals)[:, None], parameters)
        return np.log1p(np.maximum(np.round(mean + values * deviation), 0))
