"""Nearest neighbours by matrix products: exact, or through an inverted file index (IVF)."""

import numpy as np

from cellsift import Floats, Neighbors, Positions, parallel_map, spans
from cellsift_plugins._shared.groups import centroids, group_members
from cellsift_plugins._shared.top_k import TopK

_RECALL_SAMPLE = 500


def _half_squares(points: Floats) -> Floats:
    """`q.c` less this of `c` rises, for one query `q`, as Euclidean distance falls."""
    halves: Floats = np.einsum("ij,ij->i", points, points) / 2
    return halves


def search_exact(queries: Floats, candidates: Floats, k: int) -> TopK:
    """Each query's `k` nearest candidates, by brute force."""
    best = TopK(len(queries), k)
    halves = _half_squares(candidates)

    def search(rows: slice) -> None:
        for columns in spans(len(candidates), 8192):
            products = queries[rows] @ candidates[columns].T
            best.push(_range(rows), _range(columns), products, less=halves[columns])

    list(parallel_map(search, spans(len(queries), max(256, 2**19 // max(len(candidates), 1)))))
    return best


def exact_neighbors(points: Floats, k: int) -> Neighbors:
    points = np.asarray(points - points.mean(axis=0), np.float32)
    return _as_neighbors(search_exact(points, points, k), points)


def ivf_neighbors(
    points: Floats, k: int, probes: int, recall: float | None, rng: np.random.Generator
) -> Neighbors:
    """Group the points into inverted lists by k-means, and search each point's nearest lists.

    It searches `probes` of them, or as many more as it takes to reach `recall`.
    """
    points = np.asarray(points, np.float32)
    lists = max(probes, len(points) // max(400, 3 * k))
    centers = quick_kmeans(points, lists, rng)
    if recall:
        probes = max(probes, _probes_for(recall, points, centers, k, rng))
    if probes > max(8, len(centers) // 2):  # comparing every pair is then as quick
        return exact_neighbors(points, k)
    probed = search_exact(points, centers, probes).positions
    members = group_members(probed[:, 0], len(centers))
    halves = _half_squares(points)
    best = TopK(len(points), k)

    def search(pair: tuple[Positions, Positions]) -> None:
        queries, listed = pair
        candidates = points[listed]
        for rows in spans(len(queries), 1024):
            products = points[queries[rows]] @ candidates.T
            best.push(queries[rows], listed, products, less=halves[listed])

    for probe in probed.T:
        queries_by_list = group_members(probe, len(centers))
        list(parallel_map(search, zip(queries_by_list, members, strict=True)))
    incomplete = np.flatnonzero(np.isinf(best.scores[:, -1]))
    if len(incomplete):
        exact = search_exact(points[incomplete], points, k)
        best.scores[incomplete] = exact.scores
        best.positions[incomplete] = exact.positions
    return _as_neighbors(best, points)


def _probes_for(
    recall: float, points: Floats, centers: Floats, k: int, rng: np.random.Generator
) -> int:
    """How many lists hold this fraction of the true neighbours, found exactly for a sample."""
    queries = points[rng.choice(len(points), min(len(points), _RECALL_SAMPLE), replace=False)]
    neighbors = search_exact(queries, points, k + 1).positions[:, 1:]
    homes = search_exact(points[neighbors.ravel()], centers, 1).positions.reshape(neighbors.shape)
    order = np.argsort(_half_squares(centers) - queries @ centers.T, axis=1)
    ranks = np.take_along_axis(np.argsort(order, axis=1), homes, axis=1)
    return int(np.quantile(ranks, recall, method="higher")) + 1


def propagate_labels(
    points: Floats, known: Positions, labels: Positions, voters: int = 5
) -> Positions:
    """Give every other point the commonest label of its nearest known points; the nearer wins a tie."""
    others = np.setdiff1d(np.arange(len(points)), known)
    nearest = search_exact(points[others], points[known], min(voters, len(known)))
    votes = labels[nearest.positions]
    support = (votes[:, :, None] == votes[:, None, :]).sum(axis=2)
    propagated = np.empty(len(points), np.intp)
    propagated[known] = labels
    propagated[others] = votes[np.arange(len(votes)), support.argmax(axis=1)]
    return propagated


def self_first(positions: Positions, distances: Floats) -> Neighbors:
    """Put each point first among its own neighbours, even where it has identical twins."""
    own = np.arange(len(positions))
    is_own = positions == own[:, None]
    is_own[~is_own.any(axis=1), -1] = True
    order = np.argsort(~is_own, axis=1, kind="stable")
    positions = np.take_along_axis(positions, order, axis=1)
    distances = np.take_along_axis(distances, order, axis=1)
    positions[:, 0] = own
    distances[:, 0] = 0
    return Neighbors(positions, distances)


def quick_kmeans(points: Floats, count: int, rng: np.random.Generator) -> Floats:
    """`count` rough centroids, from a few steps of Lloyd's algorithm on a sample."""
    training = points[rng.choice(len(points), min(len(points), 40 * count), replace=False)]
    centers = training[:count]
    for _ in range(4):
        centers = centroids(training, search_exact(training, centers, 1).positions[:, 0])
    return np.concatenate([centers, training[len(centers) : count]])  # in place of empty ones


def _as_neighbors(best: TopK, points: Floats) -> Neighbors:
    squares = 2 * (_half_squares(points)[:, None] - best.scores)
    return self_first(best.positions, np.sqrt(np.maximum(squares, 0)))


def _range(span: slice) -> Positions:
    return np.arange(span.start, span.stop)
