"""Principal components of dense matrices, and how much variance one can have by chance."""

from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from cellsift import Floats, kernel, parallel_map, spans
from cellsift_plugins._shared.lazy import sparse_linalg
from cellsift_plugins._shared.vectors import gram, product, unit_rows

_BEYOND_CACHE = 1200
_MANY_CELLS = 300
_GENES_PER_ORDER = 48


class Components(NamedTuple):
    scores: Floats
    """Rows by components: U S."""
    squares: Floats
    """The squared singular values, descending."""
    loadings: Floats
    """Components by columns."""


def smaller_gram(values: Floats) -> Floats:
    """Whichever of the two Gram matrices is smaller. They share their non-zero eigenvalues."""
    return gram(values if len(values) <= values.shape[1] else values.T)


def leading_eigenpairs(symmetric: Floats, count: int) -> tuple[Floats, Floats]:
    size = len(symmetric)
    if size <= 8 * count + 20 or not symmetric.any():
        values, vectors = np.linalg.eigh(symmetric)
    else:
        start = np.random.default_rng(0).standard_normal(size).astype(symmetric.dtype)
        operator = sparse_linalg.LinearOperator(
            symmetric.shape, partial(_symmetric_product, symmetric), dtype=symmetric.dtype
        )
        values, vectors = sparse_linalg.eigsh(operator, count, which="LA", v0=start, tol=1e-4)
    leading = np.argsort(-values)[:count]
    return np.maximum(values[leading], 0), np.ascontiguousarray(vectors[:, leading])


def _symmetric_product(symmetric: Floats, vector: Floats) -> Floats:
    if len(symmetric) < _BEYOND_CACHE:
        return symmetric @ vector
    result = np.zeros(len(symmetric), symmetric.dtype)
    _add_product(symmetric, np.ascontiguousarray(vector.ravel()), result)
    return result


@kernel(reorder_sums=True)
def _add_product(symmetric: Floats, vector: Floats, result: Floats) -> None:
    """Reads only the lower triangle. BLAS can too, but SciPy holds the GIL while it does."""
    for row in range(len(vector)):
        factor = vector[row]
        total = symmetric[row, row] * factor
        for column in range(row):
            total += symmetric[row, column] * vector[column]
            result[column] += symmetric[row, column] * factor
        result[row] += total


def truncated_svd(values: Floats, count: int) -> Components:
    """Each component's largest loading is made positive."""
    squares, vectors = leading_eigenpairs(smaller_gram(values), count)
    if len(values) <= values.shape[1]:
        scores = vectors * np.sqrt(squares)
        loadings = unit_rows(vectors.T @ values)
    else:
        scores = product(values, vectors)
        loadings = vectors.T
    largest = np.take_along_axis(loadings, np.abs(loadings).argmax(axis=1)[:, None], axis=1)
    signs = np.where(largest < 0, -1, 1).astype(values.dtype)
    return Components(scores * signs.T, squares, loadings * signs)


def top_variance(values: Floats) -> float:
    """The variance of the first component of centred values, to within a percent."""
    if not (values[0].any() or values.any()):
        return 0.0
    wide = values if len(values) <= values.shape[1] else values.T
    scatter = sparse_linalg.LinearOperator(
        (len(wide), len(wide)), lambda vector: wide @ (vector @ wide), dtype=values.dtype
    )
    start = np.random.default_rng(0).standard_normal(len(wide)).astype(values.dtype)
    eigenvalues = sparse_linalg.eigsh(
        scatter,
        1,
        which="LA",
        v0=start,
        ncv=min(len(wide), 10),
        tol=1e-2,
        return_eigenvectors=False,
    )
    return float(eigenvalues[0]) / (len(values) - 1)


def shuffled_top_variance(values: Floats, rng: np.random.Generator) -> float:
    """The variance of the first component once each gene is shuffled across the cells."""
    cells, genes = values.shape
    shuffled = np.empty((genes, cells), np.float32)

    def shuffle(task: tuple[slice, np.random.Generator]) -> None:
        columns, generator = task
        rows = _shuffled_columns(values[:, columns], generator)
        np.subtract(rows, rows.mean(axis=1, keepdims=True), out=shuffled[columns])

    blocks = spans(genes, 500 if cells < _MANY_CELLS else _GENES_PER_ORDER)
    list(parallel_map(shuffle, zip(blocks, rng.spawn(len(blocks)), strict=True)))
    return top_variance(shuffled.T)


def _shuffled_columns(values: Floats, rng: np.random.Generator) -> Floats:
    """As rows. Many cells get one random order, which each gene turns by its own number of places.

    That parts any two genes as well as an order for each does, at a tenth of the cost.
    """
    cells, genes = values.shape
    if cells < _MANY_CELLS:
        return rng.permuted(np.ascontiguousarray(values.T), axis=1)
    reordered = np.ascontiguousarray(values)[rng.permutation(cells)]
    turned = sliding_window_view(np.concatenate([reordered, reordered]), cells, axis=0)
    return np.asarray(turned[rng.choice(cells, genes, replace=False), np.arange(genes)])
