"""Expression profiles of groups of cells, from one pass over the matrix's blocks."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from cellsift import Clusters, Floats, Labels, Matrix, Positions, Profiles, Sparse, kernel, spans
from cellsift_plugins._shared.groups import crosstab
from cellsift_plugins._shared.scales import as_linear, as_log2
from cellsift_plugins._shared.vectors import standardized_rows

Summand: TypeAlias = Callable[[Floats], Floats]
"""A function of the non-zero values, such as `np.square`, or `np.ones_like` to count them."""

_GROUPS_AT_ONCE = 40
_CACHE_BYTES = 8 << 20
"""Larger tables of sums are filled group by group, so that the processor's cache holds the work."""


def group_sums(
    matrix: Matrix, labels: Labels, count: int, summands: Sequence[Summand] = (np.asarray,)
) -> Floats:
    """Summands by groups by genes: each summand's sum. Cells labelled -1 are left out."""
    sums = np.zeros((len(summands), count, matrix.n_genes))

    def terms_of(block: Sparse, rows: slice) -> tuple[Sparse, slice, list[Floats]]:
        return block, rows, [np.asarray(each(block.data), np.float32) for each in summands]

    labels = labels.astype(np.intp)
    for part, groups in (
        matrix.grouped(labels) if sums.nbytes > _CACHE_BYTES else [(matrix, labels)]
    ):
        for block, rows, terms in part.map_blocks(terms_of, here=True):
            for total, values in zip(sums, terms, strict=True):
                _add_rows(total, groups[rows], block.indptr, block.indices, values)
    return sums


@kernel
def _add_rows(
    sums: Floats,
    labels: Labels,
    starts: NDArray[np.integer],
    genes: NDArray[np.integer],
    values: Floats,
) -> None:
    for cell in range(len(labels)):
        if labels[cell] >= 0:
            total = sums[labels[cell]]
            for entry in range(np.uint64(starts[cell]), np.uint64(starts[cell + 1])):
                total[np.uint32(genes[entry])] += values[entry]


def profiles_of(expression: Matrix, groups: Clusters) -> Profiles:
    """In single precision, as a run folder keeps them."""
    logged = expression.for_testing()
    summands: list[Summand] = [
        lambda values: (values > 0).astype(np.float32),
        lambda values: as_log2(values, logged.scale),
        lambda values: as_log2(values, logged.scale) ** 2,
        lambda values: as_linear(values, logged.scale),
    ]
    tables = np.empty((len(summands), groups.count, logged.n_genes), np.float32)
    # The sums are taken in double precision. Where it costs nothing, only some are held at a time.
    for some in spans(groups.count, _GROUPS_AT_ONCE if logged.in_memory else groups.count):
        cells = (groups.labels >= some.start) & (groups.labels < some.stop)
        labels = groups.labels[cells] - some.start
        tables[:, some] = group_sums(logged.take(cells), labels, some.stop - some.start, summands)
    return Profiles(groups.sizes, logged.genes, logged.gene_positions, *tables)


def detection_counts(matrix: Matrix, labels: Labels, count: int) -> tuple[Floats, Floats]:
    """Groups by genes, the cells with any count; and the groups' sizes as a column."""
    detected = group_sums(matrix.transformed(None), labels, count, [np.ones_like])[0]
    sizes = np.bincount(labels[labels >= 0], minlength=count)
    return detected, sizes.astype(float)[:, None]


def squares_between(sums: Floats, sizes: Floats | Positions) -> Floats:
    """Each gene's sum of squares between groups, from groups-by-genes sums and a column of sizes."""
    mean = sums.sum(axis=0) / sizes.sum()
    return np.asarray(np.einsum("ij,ij,i->j", sums, sums, 1 / sizes[:, 0]) - sizes.sum() * mean**2)


def profile_similarity(sums: Floats, sizes: Floats | Positions) -> Floats:
    """The correlations of groups' mean profiles, each gene centred over the cells; -inf with itself."""
    means = sums / np.maximum(sizes, 1)[:, None]
    profiles = standardized_rows(means - sums.sum(axis=0) / sizes.sum())
    correlations: Floats = profiles @ profiles.T
    np.fill_diagonal(correlations, -np.inf)
    return correlations


def membership_correlations(expression: Matrix, labels: Labels, batch: Labels) -> Floats:
    """Clusters by genes: Pearson's r of expression with membership, both centred within batches."""
    batch = np.unique(batch, return_inverse=True)[1]
    count = int(labels.max()) + 1
    batches = int(batch.max()) + 1
    # Unlabelled cells form one more group, so that the groups add up to all cells.
    groups = np.where(labels < 0, count, labels)
    sums, squares = group_sums(expression, groups, count + 1, [np.asarray, np.square])
    batch_sums = sums.sum(axis=0, keepdims=True)
    if batches > 1:
        batch_sums = group_sums(expression, batch, batches)[0]
    batch_sizes = np.bincount(batch)
    batch_means = batch_sums / batch_sizes[:, None]
    sizes = crosstab(labels, batch, (count, batches))

    gene_squares = squares.sum(axis=0) - (batch_sums * batch_means).sum(axis=0)
    gene_squares[gene_squares < 1e-6 * squares.sum(axis=0)] = 0  # constant, but for rounding
    membership_squares = (sizes * (1 - sizes / batch_sizes)).sum(axis=1)
    scale = np.sqrt(np.outer(membership_squares, gene_squares))
    cross_products = sums[:count] - sizes @ batch_means
    rho: Floats = np.clip(cross_products / np.where(scale > 0, scale, np.inf), -1, 1)
    return rho


def correlations_with(matrix: Matrix, standardized: Floats) -> Floats:
    """Cells by profiles: Pearson's r with each of some `standardized_rows`."""
    axes = np.ascontiguousarray(standardized.T, np.float32)
    pieces = matrix.map_blocks(lambda block, _: block @ axes / _centered_norms(block)[:, None])
    return np.concatenate(list(pieces))


def centered_norms(matrix: Matrix) -> Floats:
    """The norm of each cell's profile about its own mean, which turns a product into a correlation."""
    return np.concatenate(list(matrix.map_blocks(lambda block, _: _centered_norms(block))))


def _centered_norms(block: Sparse) -> Floats:
    squares = block.power(2).sum(axis=1) - block.sum(axis=1) ** 2 / block.shape[1]
    return np.asarray(np.sqrt(np.maximum(squares, 1e-12)))
