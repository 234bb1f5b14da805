"""Tell one sample's doublets from its single cells, by learning on simulated doublets."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cellsift import Floats, Mask, Matrix, Positions, Sparse, kernel, parallel_map, spans
from cellsift_plugins._shared.lazy import sparse, special
from cellsift_plugins._shared.neighbors import search_exact
from cellsift_plugins._shared.scales import as_linear
from cellsift_plugins.score._doublet_space import DoubletSpace, Placed

_FEWEST_SIMULATED = 1500
_NEIGHBORHOODS = (0.1, 0.4, 1.5)
"""In square roots of the number of cells, halved."""
_ROUNDS = 4
_ALIKE = 0.3
"""The fraction of the simulated doublets, those of the closest pairs, that is not learnt from."""
_HIGHEST_RATE = 0.2
_SUSPECT_LOG_RATIO = 1
_POINTS_AT_ONCE = 2048


class Pairing(NamedTuple):
    """The cells that stand for a sample, and the pairs of those that are added up."""

    chosen: Positions
    pairs: Positions

    @classmethod
    def draw(cls, cells: int, most: int, rng: np.random.Generator) -> "Pairing":
        chosen = np.sort(rng.permutation(cells)[:most])
        count = max(len(chosen), min(_FEWEST_SIMULATED, most))
        first = rng.integers(len(chosen), size=count)
        second = (first + rng.integers(1, len(chosen), count)) % len(chosen)
        return cls(chosen, np.array([first, second]))


def doublet_probabilities(
    logged: Matrix, placed: Placed, space: DoubletSpace, expected_rate: float, pairing: Pairing
) -> Floats:
    """`placed` is where the cells of `logged` lie in `space`."""
    (real, detected), (chosen, pairs) = placed, pairing
    has_depth = logged.source.scale == "counts"
    depth = (logged.totals if has_depth else logged.genes_per_cell) + 1.0
    simulated = _added_up(space.on_its_genes(logged).take(chosen), depth[chosen], pairs)

    points = np.concatenate([real, space.place(simulated)]) - real.mean(axis=0)
    # Where totals were normalised away, a doublet still detects more genes.
    depths = np.concatenate([detected, np.diff(simulated.indptr)]) + 1.0
    if has_depth:
        depths = np.concatenate([depth, depth[chosen][pairs].sum(axis=0)])
    depths = np.log(depths / np.median(depths[: len(real)]))
    known = np.concatenate([chosen, len(real) + np.arange(pairs.shape[1])])
    is_simulated = known >= len(real)

    # A doublet of two like cells looks like either, and would teach that all cells are doublets.
    apart = np.linalg.norm(real[chosen[pairs[0]]] - real[chosen[pairs[1]]], axis=1)
    training = np.append(np.ones(len(chosen), bool), apart > np.quantile(apart, _ALIKE))
    around = _Neighborhoods.of(points, known, chosen[pairs])
    for _ in range(_ROUNDS):
        features = around.features(depths, training & ~is_simulated)
        weights = _logistic_fit(features[known[training]], is_simulated[training])
        log_ratios = features @ weights - special.logit(is_simulated[training].mean())
        rate = _fitted_rate(log_ratios[: len(real)], expected_rate)
        log_odds = log_ratios + special.logit(rate)
        # The real cells hold doublets too, which would vouch for each other. Learn again without.
        suspect = max(np.quantile(log_ratios[chosen], 1 - 2 * rate), _SUSPECT_LOG_RATIO)
        training[: len(chosen)] = log_ratios[chosen] < suspect
    return np.asarray(special.expit(log_odds[: len(real)]))


def _fitted_rate(log_ratios: Floats, expected: float) -> float:
    """The mean probability, which is raised above the `expected` rate if the cells bear that out."""
    rate = expected
    for _ in range(10):
        found = special.expit(log_ratios + special.logit(rate)).mean()
        rate = float(np.clip(found, expected, _HIGHEST_RATE))
    return rate


def _added_up(logged: Matrix, depth: Floats, pairs: Positions) -> Sparse:
    """What each pair's sum would be once normalised: their mean on the linear scale, by depth."""
    linear = logged.sparse()
    linear.data = as_linear(linear.data, logged.scale)
    shares = (depth[pairs] / depth[pairs].sum(axis=0)).astype(np.float32)
    rows = np.tile(np.arange(pairs.shape[1]), 2)
    mixing = sparse.csr_array((shares.ravel(), (rows, pairs.ravel())), (pairs.shape[1], len(depth)))
    mixed: Sparse = mixing @ linear
    mixed.data = np.log1p(mixed.data) / np.float32(np.log(2) if logged.scale == "log2" else 1)
    return mixed


@dataclass(frozen=True)
class _Neighborhoods:
    """Every point's nearest among the `known` points, real and simulated, other than itself."""

    known: Positions
    sizes: Positions
    nearest: NDArray[np.int32]
    blends: NDArray[np.int32]
    """For each size, how many neighbours are simulated from cells unlike the point. Those made from
    its own type would make any rare type look like doublets."""
    outward: Floats
    """How much farther from the centre than its neighbours each point lies. A rare type has few
    real neighbours, as a doublet has, but it lies beyond the blends that are made of it."""

    @classmethod
    def of(cls, points: Floats, known: Positions, parents: Positions) -> "_Neighborhoods":
        """`parents` are the pairs of points that were added up to make the last of `known`."""
        sizes = np.array([max(3, round(each * np.sqrt(len(known)) / 2)) for each in _NEIGHBORHOODS])
        radii = np.log(np.linalg.norm(points, axis=1) + 1e-6)
        candidates, halves = points[known], (points**2).sum(axis=1) / 2
        nearest = np.empty((len(points), sizes[-1]), np.int32)
        blends = np.empty((len(points), len(sizes)), np.int32)
        outward = np.empty(len(points), radii.dtype)

        def fill(rows: slice) -> None:
            found = search_exact(points[rows], candidates, sizes[-1] + 1).positions
            is_self = known[found] == np.arange(rows.start, rows.stop)[:, None]
            is_self[~is_self.any(axis=1), -1] = True
            nearest[rows] = found = found[~is_self].reshape(len(found), -1)
            outward[rows] = radii[rows] - radii[known[found[:, : sizes[1]]]].mean(axis=1)
            is_blend = np.zeros(found.shape, bool)
            _mark_blends(points[rows], found, points, halves, known, parents, is_blend)
            blends[rows] = np.column_stack([is_blend[:, :k].sum(axis=1) for k in sizes])

        list(parallel_map(fill, spans(len(points), _POINTS_AT_ONCE)))
        return cls(known, sizes, nearest, blends, outward.clip(-1, 1))

    def features(self, log_depths: Floats, trusted: Mask) -> Floats:
        """How far blends outnumber each point's `trusted` neighbours, and how deep it is beside those."""
        real, summed_depths = np.empty(self.blends.shape), np.empty(len(self.nearest))
        _tally(self.nearest, self.sizes, trusted, log_depths[self.known], real, summed_depths)
        ratios = np.log((self.blends + 0.5) / (real + 0.5))
        usual = summed_depths / (real[:, -1] + 1)
        columns = [ratios, self.outward, np.maximum(self.outward, 0) * ratios[:, -1]]
        columns += [np.ones(len(real)), (log_depths - usual).clip(-1, 1)]
        return np.column_stack([*columns, log_depths.clip(-1.5, 1.5)])


@kernel(reorder_sums=True)
def _mark_blends(
    queries: Floats,
    nearest: Positions,
    points: Floats,
    half_squares: Floats,
    known: Positions,
    parents: Positions,
    is_blend: Mask,
) -> None:
    """Mark each simulated neighbour that is nearer the query than both of its parents are."""
    first_simulated = len(known) - parents.shape[1]
    for row in range(len(queries)):
        for column in range(nearest.shape[1]):
            pair = nearest[row, column] - first_simulated
            if pair < 0:
                continue
            blend, one, other = known[nearest[row, column]], parents[0, pair], parents[1, pair]
            to_blend, to_one, to_other = (
                -half_squares[blend],
                -half_squares[one],
                -half_squares[other],
            )
            for axis in range(points.shape[1]):
                to_blend += queries[row, axis] * points[blend, axis]
                to_one += queries[row, axis] * points[one, axis]
                to_other += queries[row, axis] * points[other, axis]
            is_blend[row, column] = (to_blend >= to_one) & (to_blend >= to_other)


@kernel
def _tally(
    nearest: NDArray[np.int32],
    sizes: Positions,
    trusted: Mask,
    depths: Floats,
    counts: Floats,
    summed_depths: Floats,
) -> None:
    """Count the trusted neighbours within each size, and add up the depths of them all."""
    for row in range(len(nearest)):
        count, total, start = 0, 0.0, 0
        for size in range(len(sizes)):
            for column in range(start, sizes[size]):
                neighbor = np.uint32(nearest[row, column])
                count += trusted[neighbor]
                total += trusted[neighbor] * depths[neighbor]
            counts[row, size], start = count, sizes[size]
        summed_depths[row] = total


def _logistic_fit(features: Floats, outcomes: Mask) -> Floats:
    """By Newton's method, with a slight ridge for when the classes do not overlap."""
    weights = np.zeros(features.shape[1])
    for _ in range(12):
        p = special.expit(features @ weights)
        curvature = (features.T * (p * (1 - p))) @ features + np.eye(len(weights))
        weights += np.linalg.solve(curvature, features.T @ (outcomes - p) - weights)
    return weights
