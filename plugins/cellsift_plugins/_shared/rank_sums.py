"""Wilcoxon rank-sum tests on sparse values, with Seurat 4's marker statistics and ARBOL's ranking."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import cast

import numpy as np

from cellsift import (
    Floats,
    Labels,
    Mask,
    Matrix,
    Positions,
    Sparse,
    Table,
    kernel,
    parallel_map,
)
from cellsift_plugins._shared.p_values import normal_log_p

_VALUES_AT_ONCE = 11_000_000
_VALUES_IN_A_CHUNK = 500_000


def gene_batches(matrix: Matrix, detected: Floats) -> Iterator[Sparse]:
    """The matrix a few genes at a time, given how many cells detect each, so that memory is bounded."""
    batch = np.cumsum(detected) // _VALUES_AT_ONCE
    parts = (matrix.take(genes=batch == number) for number in np.unique(batch))
    return (cast(Sparse, part.sparse().tocsc()) for part in parts)  # the tests go gene by gene


def one_against_rest(values: Sparse, labels: Labels, count: int) -> Floats:
    """Groups by genes: z-scores with the tie and continuity corrections."""
    sizes = np.bincount(labels, minlength=count)
    inside = sizes[:, None]

    def test(by_gene: Sparse) -> Floats:
        sums, ties = _rank_sums(*_sorted_entries(by_gene, labels), sizes)
        u = sums.T - inside * (inside + 1) / 2
        return _z_scores(u, inside, len(labels) - inside, ties)

    chunks = parallel_map(test, _gene_chunks(values, 256))
    return np.concatenate([np.zeros((count, 0)), *chunks], axis=1)


def all_pairs(values: Sparse, labels: Labels, count: int) -> Iterator[Floats]:
    """Chunks of genes by pairs of groups (in `np.triu_indices` order): z-scores as above."""
    sizes = np.bincount(labels, minlength=count)
    (first, second) = np.triu_indices(count, 1)

    def test(part: Sparse) -> Floats:
        u, ties = _pair_sums(*_sorted_entries(part, labels), sizes)
        return _z_scores(u, sizes[first], sizes[second], ties)

    return parallel_map(test, _gene_chunks(values, min(256, 500_000 // len(first) + 1)))


def by_rank_score(markers: Table, genes: int) -> Table:
    """By descending -ln(adjusted p) x log2 fold change x ratio of detection, if the table has them."""
    if not {"z", "log2fc", "share_in", "share_out"} <= set(markers.columns):
        return markers
    significance = np.maximum(-normal_log_p(markers["z"].to_numpy()) - np.log(genes), 0)
    # The 0.01 keeps a gene that no other cell detects from swamping the other two terms.
    score = markers["log2fc"] * significance * markers["share_in"] / (markers["share_out"] + 0.01)
    return markers.iloc[np.argsort(-score.to_numpy(), kind="stable")]


def passes_prefilter(
    log2fc: Floats, pct: Iterable[Floats], min_log2fc: float, min_pct: float
) -> Mask:
    """The genes that Seurat would test. `pct` is the fraction of cells detecting them on each side."""
    first, second = pct
    passes: Mask = (log2fc >= min_log2fc) & (np.maximum(first, second) >= min_pct)
    return passes


def _z_scores(u: Floats, first: Positions, second: Positions, ties: Floats) -> Floats:
    cells = (first + second).astype(float)
    pairs = first * second.astype(float)
    variance = pairs / 12 * (cells + 1 - ties / (cells * (cells - 1)))
    excess = u - pairs / 2
    z: Floats = (excess - 0.5 * np.sign(excess)) / np.sqrt(np.maximum(variance, 1e-9))
    return z


def _gene_chunks(values: Sparse, size: int) -> Iterator[Sparse]:
    by_gene = values.T.tocsr()
    for_memory = np.searchsorted(by_gene.indptr, np.arange(0, by_gene.nnz, _VALUES_IN_A_CHUNK))
    ends = np.unique([*range(0, by_gene.shape[0], size), *for_memory, by_gene.shape[0]])
    return (by_gene[start:stop] for start, stop in pairwise(ends.tolist()))


def _sorted_entries(by_gene: Sparse, labels: Labels) -> tuple[Positions, Positions]:
    """Each entry as (value's bits, label) in one integer, sorted within genes, and the genes' starts.

    Positive floats sort as their bits do, and NumPy sorts integers with vector instructions.
    """
    keys = by_gene.data.view(np.int32).astype(np.int64)
    keys <<= 32
    keys |= labels.take(by_gene.indices)
    for start, stop in pairwise(by_gene.indptr.tolist()):
        keys[start:stop].sort()
    return keys, by_gene.indptr.astype(np.intp)


@kernel
def _rank_sums(keys: Positions, starts: Positions, sizes: Positions) -> tuple[Floats, Floats]:
    """Genes by groups, the sums of mid-ranks; and for each gene the sum of t^3 - t over ties."""
    genes = len(starts) - 1
    cells = sizes.sum()
    sums = np.zeros((genes, len(sizes)))
    ties = np.zeros(genes)
    for gene in range(genes):
        entry = starts[gene]
        end = starts[gene + 1]
        below = float(cells - (end - entry))
        zero_rank = (below + 1) / 2
        ties[gene] = below**3 - below
        for group in range(len(sizes)):
            sums[gene, group] = sizes[group] * zero_rank
        while entry < end:
            stop = entry + 1
            while stop < end and keys[stop] >> 32 == keys[entry] >> 32:
                stop += 1
            tied = float(stop - entry)
            for each in range(entry, stop):
                sums[gene, keys[each] & 0xFFFFFFFF] += below + (tied + 1) / 2 - zero_rank
            ties[gene] += tied**3 - tied
            below += tied
            entry = stop
    return sums, ties


@kernel
def _pair_sums(keys: Positions, starts: Positions, sizes: Positions) -> tuple[Floats, Floats]:
    """Genes by pairs: Mann and Whitney's U of the first group, and the sum of t^3 - t over ties."""
    genes = len(starts) - 1
    count = len(sizes)
    u = np.zeros((genes, count * (count - 1) // 2))
    ties = np.zeros_like(u)
    for gene in range(genes):
        beats = np.zeros((count, count))
        cubes = np.zeros((count, count))  # sums of a^2 b over the runs of ties
        below = np.zeros(count)
        tied = np.zeros(count)
        present = np.zeros(count + 1, np.intp)
        for group in range(count):
            tied[group] = sizes[group]
        entry = starts[gene]
        end = starts[gene + 1]
        for each in range(entry, end):
            tied[keys[each] & 0xFFFFFFFF] -= 1
        for a in range(count):  # the zeros, which tie with one another
            for b in range(count):
                beats[a, b] = tied[a] * tied[b] / 2
                cubes[a, b] = tied[a] * tied[a] * tied[b]
            below[a] = tied[a]
        tied[:] = 0
        while entry < end:  # each run of equal values, whose groups come in order
            value = keys[entry] >> 32
            found = 0
            while entry < end and keys[entry] >> 32 == value:
                group = keys[entry] & 0xFFFFFFFF
                present[found] = group
                found += tied[group] == 0
                tied[group] += 1
                entry += 1
            for i in range(found):
                a = present[i]
                times = tied[present[i]]
                for b in range(count):
                    beats[a, b] += times * below[b]
                for j in range(found):
                    beats[a, present[j]] += times * tied[present[j]] / 2
                    cubes[a, present[j]] += times * times * tied[present[j]]
            for i in range(found):
                below[present[i]] += tied[present[i]]
                tied[present[i]] = 0
        pair = 0
        for a in range(count):
            for b in range(a + 1, count):
                cubed = cubes[a, a] + cubes[b, b] + 3 * (cubes[a, b] + cubes[b, a])
                u[gene, pair] = beats[a, b]
                ties[gene, pair] = cubed - sizes[a] - sizes[b]
                pair += 1
    return u, ties
