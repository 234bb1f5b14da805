"""How much variance a component can have by chance."""

import numpy as np
from scipy.sparse.linalg import LinearOperator, eigsh

from cellsift import Floats, parallel_map

_STRATUM = 20
"""Cells of like depth among which a gene is shuffled."""


def noise_ceiling(
    values: Floats, totals: Floats, shuffles: int, margin: float, rng: np.random.Generator
) -> float:
    strata = np.array_split(np.argsort(totals, kind="stable"), max(1, len(totals) // _STRATUM))
    tops = [_top_variance(_shuffled(values, strata, rng), rng) for _ in range(shuffles)]
    roots = np.sqrt(values.shape)
    relative_scale = (1 / roots).sum() ** (1 / 3) / roots.sum()
    return float(np.mean(tops) * (1 + margin * relative_scale))


def _shuffled(values: Floats, strata: list[np.ndarray], rng: np.random.Generator) -> Floats:
    shuffled = np.empty_like(values)
    for cells in strata:
        shuffled[cells] = rng.permuted(values[cells], axis=0)
    shuffled -= shuffled.mean(axis=0)
    return shuffled


def _top_variance(centred: Floats, rng: np.random.Generator) -> float:
    size = centred.shape[1]
    covariance = LinearOperator(
        (size, size), lambda v: (centred @ v) @ centred, dtype=centred.dtype
    )
    start = rng.standard_normal(size).astype(centred.dtype)
    return float(eigsh(covariance, 1, which="LA", v0=start, tol=1e-2)[0][0]) / (len(centred) - 1)
