"""UMAP (McInnes, Healy and Melville 2018), with one small kernel so that it compiles in a second."""

import numpy as np

from cellsift import Floats, Labels, Neighbors, Positions, Sparse, kernel
from cellsift_plugins._shared.lazy import optimize
from cellsift_plugins._shared.neighbors import search_exact

_REPULSIONS = 5
_LARGEST_MOVE = 4
_DROPPED_BITS = 17
"""Forces are looked up by the leading bits of the squared distance, which give it to within 1%."""


def curve(min_dist: float) -> tuple[float, float]:
    """The a and b with which 1 / (1 + a d^2b) is flat up to `min_dist`, then falls exponentially."""
    distances = np.linspace(0, 3, 300)
    target = np.exp(-np.maximum(distances - min_dist, 0))
    (a, b), _ = optimize.curve_fit(lambda d, a, b: 1 / (1 + a * d ** (2 * b)), distances, target)
    return float(a), float(b)


def layout(
    graph: Sparse, start: Floats, min_dist: float, epochs: int, rng: np.random.Generator
) -> Floats:
    edges = graph.tocoo()
    heads, tails = (ends.astype(np.int32) for ends in edges.coords)
    rates = edges.data / edges.data.max()
    places = 10 * start / max(np.abs(start).max(), 1e-9)
    places = np.ascontiguousarray(places + rng.normal(0, 1e-3, start.shape))
    pulls, pushes = _forces(*curve(min_dist))
    # Each epoch reads another stretch of one list, since drawing anew would take as long as the rest.
    random_points = rng.integers(len(places), size=2 * _REPULSIONS * len(heads), dtype=np.int32)
    for epoch in range(epochs):
        others = random_points[rng.integers(len(random_points) // 2) :]
        _descend(places, heads, tails, rates, others, pulls, pushes, epoch, 1 - epoch / epochs)
    return places


def _forces(a: float, b: float) -> tuple[Floats, Floats]:
    """Attraction and repulsion at each squared distance that `_key` tells apart."""
    keys = np.arange(np.float32(np.inf).view(np.int32) >> _DROPPED_BITS, dtype=np.int32)
    middles = keys << _DROPPED_BITS | 1 << (_DROPPED_BITS - 1)
    squares = middles.view(np.float32).astype(float) + 1e-12
    power = a * squares**b
    return 2 * b * power / (squares * (1 + power)), 2 * b / ((0.001 + squares) * (1 + power))


@kernel
def _key(dx: float, dy: float) -> np.uint32:
    return np.uint32(np.float32(dx * dx + dy * dy).view(np.int32) >> _DROPPED_BITS)


@kernel
def _descend(
    places: Floats,
    heads: np.ndarray,
    tails: np.ndarray,
    rates: Floats,
    others: np.ndarray,
    pulls: Floats,
    pushes: Floats,
    epoch: int,
    step: float,
) -> None:
    """One epoch. An edge takes part in the share of the epochs that its rate gives."""
    for edge in range(len(heads)):
        if int((epoch + 1) * rates[edge]) == int(epoch * rates[edge]):
            continue
        head = np.uint32(heads[edge])  # unsigned indices spare numba its check for negative ones
        tail = np.uint32(tails[edge])
        dx = places[head, 0] - places[tail, 0]
        dy = places[head, 1] - places[tail, 1]
        pull = pulls[_key(dx, dy)]
        dx = step * min(max(pull * dx, -_LARGEST_MOVE), _LARGEST_MOVE)
        dy = step * min(max(pull * dy, -_LARGEST_MOVE), _LARGEST_MOVE)
        places[tail, 0] += dx
        places[tail, 1] += dy
        x = places[head, 0] - dx
        y = places[head, 1] - dy
        # The pushes are all taken from one place, so that the processor can overlap them.
        push_x = push_y = 0.0
        for turn in range(_REPULSIONS):
            other = np.uint32(others[edge * _REPULSIONS + turn])
            dx = x - places[other, 0]
            dy = y - places[other, 1]
            if other != head:
                push = pushes[_key(dx, dy)]
                push_x += min(max(push * dx, -_LARGEST_MOVE), _LARGEST_MOVE)
                push_y += min(max(push * dy, -_LARGEST_MOVE), _LARGEST_MOVE)
        places[head, 0] = x + step * push_x
        places[head, 1] = y + step * push_y


def extended(
    points: Floats, labels: Labels, landmarks: Positions, neighbors: Neighbors, places: Floats
) -> Floats:
    """Every point's place, given the landmarks' `places` and their `neighbors` among each other.

    A point is compared only with its own cluster's landmarks and their neighbours.
    """
    everywhere = np.empty((len(points), 2))
    everywhere[landmarks] = places
    is_left = np.isin(np.arange(len(points)), landmarks, invert=True)
    for label in np.unique(labels[is_left]):
        own = np.flatnonzero(is_left & (labels == label))
        near = np.unique(neighbors.positions[labels[landmarks] == label])
        everywhere[own] = _placed_among(points[own], points[landmarks[near]], places[near])
    return everywhere


def _placed_among(points: Floats, landmarks: Floats, places: Floats) -> Floats:
    """Each point at the mean place of its nearest landmarks, ignoring those on another island."""
    near = places[search_exact(points, landmarks, 3).positions]
    weights = np.exp(-((near - near[:, :1]) ** 2).sum(axis=2, keepdims=True) / 4) * [[3], [2], [1]]
    placed: Floats = (near * weights).sum(axis=1) / weights.sum(axis=1)
    return placed
