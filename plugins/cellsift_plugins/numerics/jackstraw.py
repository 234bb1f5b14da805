"""The JackStraw null, from one eigendecomposition."""

import numpy as np
from scipy import special

from cellsift import Floats, Positions
from cellsift_plugins.numerics.vectors import gram

_CONTENDERS = 32


def genes_beyond_the_null(
    centred: Floats, components: int, shuffles: int, rng: np.random.Generator
) -> Positions:
    """For each component, how many genes load on it more than every shuffled gene."""
    eigenvalues, vectors = np.linalg.eigh(gram(centred))
    eigenvalues, vectors = (
        eigenvalues[::-1].astype(np.float64),
        np.ascontiguousarray(vectors[:, ::-1]),
    )
    usable = np.count_nonzero(eigenvalues[:components] > 1e-5 * eigenvalues[0])
    shuffled = rng.permuted(centred.T[rng.integers(centred.shape[1], size=shuffles)], axis=1)
    squares = (shuffled @ vectors) ** 2
    loadings = (vectors[:, :usable].T @ centred) ** 2 / eigenvalues[:usable, None]
    beyond = np.zeros(components, np.intp)
    for k in range(usable):
        # A loading can be large only if the gene already leans on this component or the one above.
        leaning = squares[:, max(k - 1, 0) : k + 1].sum(axis=1)
        contenders = squares[np.argpartition(-leaning, _CONTENDERS)[:_CONTENDERS]]
        beyond[k] = np.count_nonzero(loadings[k] > added_loadings(eigenvalues, contenders, k).max())
    return beyond


def added_loadings(eigenvalues: Floats, squares: Floats, k: int) -> Floats:
    """The squared loading on component `k` of each gene, were it added to the data.

    `squares` holds the genes' squared projections z^2 on the old eigenvectors. The new eigenvalue m
    solves sum(z^2 / (m - eigenvalues)) = 1 between the old one and the one above it.
    """
    gaps, squares = (eigenvalues[k] - eigenvalues).astype(np.float32), squares.astype(np.float32)
    high = np.minimum(squares.sum(axis=1), -gaps[k - 1] if k else np.inf)
    with np.errstate(
        divide="ignore", invalid="ignore", over="ignore"
    ):  # equal eigenvalues give NaN
        logit, step = np.zeros(len(squares), np.float32), 8.0
        for _ in range(14):
            rise = high * special.expit(logit)
            logit += np.where((squares / (rise[:, None] + gaps)).sum(axis=1) > 1, step, -step)
            step /= 2
        slopes = (squares / (rise[:, None] + gaps) ** 2).sum(axis=1)
        loadings: Floats = np.nan_to_num(1 / ((eigenvalues[k] + rise) * slopes))
    return loadings


def proportion_p(hits: Positions, genes: int) -> Floats:
    """Yates's chi-square test of `hits` against none, each out of `genes`."""
    statistic = np.maximum(hits - 1, 0) ** 2 / np.maximum(hits * (1 - hits / (2 * genes)), 1e-9)
    p: Floats = special.chdtrc(1, statistic)
    return p
