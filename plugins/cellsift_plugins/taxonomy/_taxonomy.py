"""Linkage of cluster profiles, and its multiscale bootstrap (Shimodaira 2002, as in pvclust)."""

from typing import Literal

import numpy as np

from cellsift import Floats, Labels, Matrix, Positions, parallel_map
from cellsift_plugins._shared.groups import group_members
from cellsift_plugins._shared.lazy import hierarchy, special
from cellsift_plugins._shared.profiles import detection_counts
from cellsift_plugins._shared.rank_sums import all_pairs, gene_batches
from cellsift_plugins._shared.top_k import TopK
from cellsift_plugins._shared.vectors import Metric, distance_matrix

_LEAST_SHARE = 0.1  # Seurat tests no gene that is rarer than this in both groups


def pairwise_markers(logged: Matrix, labels: Labels, per_pair: int, alpha: float) -> Positions:
    """The union of each pair of groups' most significant genes."""
    count = int(labels.max()) + 1
    detected, sizes = detection_counts(logged, labels, count)
    common = detected / sizes >= _LEAST_SHARE
    genes = np.flatnonzero(common.any(axis=0))
    (first, second) = np.triu_indices(count, 1)
    best = TopK(len(first), per_pair)
    done = 0
    pieces = gene_batches(logged.take(genes=genes), detected.sum(axis=0)[genes])
    for z in (z for piece in pieces for z in all_pairs(piece, labels, count)):
        chunk = genes[done : done + len(z)]
        done = done + len(z)
        here = common[:, chunk]
        strength = np.abs(z.T, dtype=np.float32, order="C") * (here[first] | here[second])
        best.push(np.arange(len(first)), chunk, strength)
    return np.unique(best.positions[best.scores > -special.ndtri(alpha / logged.n_genes / 2)])


def profiles(logged: Matrix, labels: Labels, center: Literal["median", "mean"]) -> Floats:
    """Groups by genes."""

    def profile(cells: Positions) -> Floats:
        values = logged.take(cells).dense()
        middle = values.mean(axis=0, dtype=np.float64)
        if center == "median":
            common = 2 * np.count_nonzero(values, axis=0) >= len(cells)
            middle[common], middle[~common] = np.median(values[:, common], axis=0), 0
        return np.asarray(middle)

    return np.array(list(parallel_map(profile, group_members(labels, int(labels.max()) + 1))))


def linkage(profiles: Floats, metric: Metric) -> Floats:
    distances = distance_matrix(profiles, metric)[np.triu_indices(len(profiles), 1)]
    merges: Floats = hierarchy.linkage(distances, "complete")
    return merges


def clade_counts(
    profiles: Floats, metric: Metric, bootstraps: int, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Merges by scales: how many trees of resampled genes hold each clade. Also the scales."""
    genes = profiles.shape[1]
    clades = _clades(linkage(profiles, metric))
    sizes = np.maximum(np.arange(5, 15) * genes // 10, 2)

    def count(pair: tuple[int, np.random.Generator]) -> Floats:
        size, draws = pair
        found = np.zeros(len(clades))
        for _ in range(bootstraps):
            again = set(_clades(linkage(profiles[:, draws.integers(genes, size=size)], metric)))
            found += [clade in again for clade in clades]
        return found

    counts = parallel_map(count, zip(sizes, rng.spawn(len(sizes)), strict=True))
    return np.transpose(list(counts)), sizes / genes


def multiscale_support(counts: Floats, scales: Floats, bootstraps: int) -> tuple[float, float]:
    """A clade's approximately unbiased probability, and its fitted bootstrap probability."""
    frequencies = counts / bootstraps
    usable = (frequencies > 0.001) & (frequencies < 0.999)
    if usable.sum() < 3:
        return (float(frequencies.mean() >= 0.5),) * 2
    frequencies = frequencies[usable]
    roots = np.sqrt(scales[usable])
    z = -special.ndtri(frequencies)
    weights = np.exp(-(z**2) / 2) / np.sqrt(frequencies * (1 - frequencies))
    distance, curvature = np.linalg.lstsq((weights * [roots, 1 / roots]).T, weights * z)[0]
    return float(special.ndtr(curvature - distance)), float(special.ndtr(-distance - curvature))


def _clades(merges: Floats) -> list[int]:
    """Each merge's leaves, as the bits of an integer."""
    members = [1 << leaf for leaf in range(len(merges) + 1)]
    for left, right in merges[:, :2].astype(int).tolist():
        members.append(members[left] | members[right])
    return members[len(merges) + 1 :]
