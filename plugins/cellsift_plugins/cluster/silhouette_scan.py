from collections.abc import Callable
from copy import deepcopy
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np
from pydantic import Field, PositiveInt

from cellsift import (
    Clusterer,
    Clusters,
    Floats,
    GraphClusterer,
    Labels,
    Notes,
    Positions,
    Sparse,
    parallel_map,
    use,
)
from cellsift_plugins._shared.neighbors import propagate_labels
from cellsift_plugins._shared.vectors import Metric, distance_matrix
from cellsift_plugins.cluster._order import order_by_centroids
from cellsift_plugins.cluster._silhouette import first_in_top_bin, middle_of_plateau, silhouettes

_SCORE_ALL_UP_TO = 500


class _Attempt(NamedTuple):
    resolution: float
    labels: Labels
    silhouette: float


class SilhouetteScan(Clusterer):
    """Clusters at a resolution chosen by mean silhouette, as ARBOL does. One cluster scores 0.

    The defaults are those that change least from seed to seed. `arbol-r` has the R package's.
    """

    name = "silhouette_scan"

    cluster: GraphClusterer = use("louvain")
    """Builds the graph and cuts it. Its own resolution is not used."""
    lowest: float = Field(0.01, gt=0)
    """The first resolution."""
    highest: float = Field(3, gt=0)
    """The last resolution."""
    resolutions: int = Field(40, ge=1, le=1000)
    """How many, in geometric steps."""
    distance: Metric = "euclidean"
    """The silhouette's distance. Only `correlation` changes when a component's sign does."""
    random_signs: bool = False
    """Give each component a random sign before scoring, as R's PCA does in effect. A fixed rule
    for signs biases `correlation`."""
    score_cells: PositiveInt | Literal["tenth"] = 2000
    """The silhouette is taken on at most this many points. `tenth` is ARBOL's rule: all of up to
    500, or else a tenth."""
    winner: Literal["plateau", "best", "top_bin"] = "plateau"
    """The coarsest clustering within `tolerance` of the highest score; the highest score; or the
    R package's lowest resolution within one histogram bar of it."""
    tolerance: float = Field(0.03, ge=0, lt=1)
    """For `plateau`, scores within this fraction of the highest count as equal."""
    patience: int | None = Field(None, ge=2)
    """Stop when this many scores in a row never rise, and the last falls."""
    quick: bool = True
    """Give each resolution a single try of `cluster`."""
    scan_cells: int = Field(7500, ge=100)
    """More points are scanned on a random sample of this many, then clustered at its resolution."""
    graph_cells: int = Field(15_000, ge=100)
    """More points are clustered on a random sample of this many, and the rest follow their neighbours."""

    def run(self, points: Floats, rng: np.random.Generator, notes: Notes) -> Clusters:
        scanned = _at_most(len(points), self.scan_cells, rng)
        graph = self.cluster.graph(points[scanned], rng)
        resolution, labels, _ = self._choose(self._scan(points[scanned], graph, rng), notes)
        if len(scanned) < len(points):
            clustered = _at_most(len(points), self.graph_cells, rng)
            graph = self.cluster.graph(points[clustered], rng)
            labels = self._partition(graph, resolution, int(labels.max()) + 1, rng)
            labels = propagate_labels(points, clustered, labels)
        return Clusters(labels, order_by_centroids(points, labels))

    def _partition(
        self, graph: Sparse, resolution: float, expected: int, rng: np.random.Generator
    ) -> Labels:
        """Two quick tries are enough if they find the very same clusters, as many as the scan did."""
        if self.quick:
            first, second = parallel_map(
                lambda start: self.cluster.partition(graph, resolution, start, quick=True),
                deepcopy(rng).spawn(2),
            )
            if first.max() + 1 == expected and np.array_equal(first, second):
                return first
        return self.cluster.partition(graph, resolution, rng)

    def _scan(self, points: Floats, graph: Sparse, rng: np.random.Generator) -> list[_Attempt]:
        scored = _at_most(len(points), self._scored_count(len(points)), rng)
        if self.random_signs:
            points = np.where(rng.random(points.shape[1]) < 0.5, points, -points)
        distances = distance_matrix(points[scored], self.distance)
        seed = rng.integers(2**63)  # one for all, so that a plateau is not broken by chance

        grid = np.geomspace(self.lowest, self.highest, self.resolutions).tolist()
        scores: dict[bytes, float] = {}

        def attempt_at(resolution: float) -> _Attempt:
            start = np.random.default_rng(seed)
            labels = self.cluster.partition(graph, resolution, start, quick=self.quick)
            if (key := labels.tobytes()) not in scores:
                scores[key] = round(float(silhouettes(distances, labels[scored]).mean()), 6)
            return _Attempt(resolution, labels, scores[key])

        if self.patience is None:
            return _bisected(attempt_at, grid)
        attempts = []
        for attempt in parallel_map(attempt_at, grid):
            attempts.append(attempt)
            if self._has_peaked(attempts):
                break
        return attempts

    def _scored_count(self, count: int) -> int:
        if self.score_cells != "tenth":
            return self.score_cells
        return count if count <= _SCORE_ALL_UP_TO else round(count / 10)

    def _has_peaked(self, attempts: list[_Attempt]) -> bool:
        if self.patience is None or len(attempts) < self.patience:
            return False
        changes = np.diff([attempt.silhouette for attempt in attempts[-self.patience :]])
        return bool((changes <= 0).all() and changes[-1] < 0)

    def _choose(self, attempts: list[_Attempt], notes: Notes) -> _Attempt:
        scores = np.array([attempt.silhouette for attempt in attempts])
        counts = np.array([attempt.labels.max() + 1 for attempt in attempts])
        if self.winner == "plateau":
            chosen = middle_of_plateau(scores, counts, self.tolerance)
        elif self.winner == "top_bin":
            chosen = first_in_top_bin(scores)
        else:
            chosen = int(scores.argmax())
        notes.record(
            resolution=attempts[chosen].resolution,
            resolutions=[round(attempt.resolution, 4) for attempt in attempts],
            silhouettes=scores.tolist(),
            clusters=counts.tolist(),
        )
        return attempts[chosen]


def _bisected(attempt_at: Callable[[float], _Attempt], grid: list[float]) -> list[_Attempt]:
    """An attempt for each resolution. Those between two with the very same clusters take them too."""
    found: dict[int, _Attempt] = {}
    places = sorted({0, len(grid) - 1})
    while places:
        found.update(zip(places, parallel_map(attempt_at, [grid[n] for n in places]), strict=True))
        places = [
            (low + high) // 2
            for low, high in pairwise(sorted(found))
            if high - low > 1 and not np.array_equal(found[low].labels, found[high].labels)
        ]
    attempts = [found[0]]
    for place, resolution in enumerate(grid[1:], 1):
        attempts.append(found.get(place, attempts[-1])._replace(resolution=resolution))
    return attempts


def _at_most(count: int, limit: int, rng: np.random.Generator) -> Positions:
    return np.sort(rng.permutation(count)[:limit])
