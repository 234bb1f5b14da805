"""HOPACH (van der Laan and Pollard 2003), with the default options of the Bioconductor package."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import median
from typing import NamedTuple, TypeAlias

import numpy as np

from cellsift import Floats, Labels, Positions, parallel_map
from cellsift_plugins.cluster._pam import pam_series

MOST_CHILDREN = 9
MOST_LEVELS = 15

_WORTH_A_THREAD = 200


class Cluster(NamedTuple):
    label: tuple[int, ...]
    """One digit per level: the child's number from 1, or 0 where it was not split."""
    members: Positions
    medoid: int


Level: TypeAlias = list[Cluster]


@dataclass(frozen=True)
class Splits:
    """PAM's partitions of one set, for k = 2, 3 and so on."""

    members: Positions
    medoid_of: Positions
    mean_silhouettes: Floats
    silhouette: float
    """The median silhouette of the best partition. Low means homogeneous."""

    def parts(self, k: int) -> Level:
        """Unlabelled, in the order of their first members."""
        medoid_of = self.medoid_of[k - 2]
        return [
            Cluster((), self.members[medoid_of == medoid], int(self.members[medoid]))
            for medoid in dict.fromkeys(medoid_of.tolist())
        ]


class Hopach:
    """Builds the levels of the tree from a matrix of distances between three or more items."""

    def __init__(self, distances: Floats) -> None:
        self.distances = np.ascontiguousarray(distances, np.float32)
        self._splits: dict[bytes, Splits] = {}

    def splits(self, members: Positions) -> Splits:
        """Remembered, because a set is judged as a candidate child before it is split."""
        key = members.tobytes()
        if key not in self._splits:
            most = min(MOST_CHILDREN, len(members) - 1)
            medoid_of, widths = pam_series(self.distances, members, most)
            means = widths.mean(axis=1)
            best = len(means) - 1 - np.argmax(means[::-1])
            self._splits[key] = Splits(members, medoid_of, means, median(widths[best].tolist()))
        return self._splits[key]

    def mss(self, level: Level) -> float:
        """The median split silhouette: over siblings, then over parents. Infinite if undefined."""
        by_parent = defaultdict(list)
        for label, members, _ in level:
            if len(members) > 2:
                by_parent[label[:-1]].append(self.splits(members).silhouette)
        return median(map(median, by_parent.values())) if by_parent else np.inf

    def first_level(self) -> Level:
        parts = self._least_mss(np.arange(len(self.distances)), may_stay_whole=False)
        return _labelled((), self._order_by_medoids(parts))

    def main_level(self) -> Level:
        """Collapse and split in turn, until nothing splits."""
        level = self.first_level()
        if all(len(cluster.members) < 3 for cluster in level):
            return level
        levels = [level]
        for _ in range(MOST_LEVELS - 1):
            level = self._collapsed(level)
            levels.append(level)
            parts = [
                self._least_mss(members) if len(members) > 2 else [] for _, members, _ in level
            ]
            if not any(parts):
                return level
            level = self._next_level(level, parts)
        return min([*levels, self._collapsed(level)], key=self.mss)

    def final_level(self, level: Level) -> Level:
        """Split everything down to clusters of three at most."""
        while (
            max(len(members) for _, members, _ in level) > 3 and len(level[0].label) < MOST_LEVELS
        ):
            self._prepare(level)
            level = self._next_level(level, [self._best_silhouette(each.members) for each in level])
        return level

    def order(self, level: Level) -> Positions:
        """By cluster, and within one by distance to its medoid."""
        return np.concatenate(
            [
                members[np.argsort(self.distances[medoid, members], kind="stable")]
                if len(members) > 2
                else members
                for _, members, medoid in level
            ]
        )

    def _prepare(self, clusters: Iterable[Cluster]) -> None:
        large = {
            c.members.tobytes(): c.members for c in clusters if len(c.members) > _WORTH_A_THREAD
        }
        list(parallel_map(self.splits, large.values()))

    def _least_mss(self, members: Positions, may_stay_whole: bool = True) -> Level:
        """The partition with the lowest MSS, or nothing if the set is better left whole."""
        splits = self.splits(members)
        options = [splits.parts(k) for k in range(2, len(splits.medoid_of) + 2)]
        self._prepare(part for parts in options for part in parts)
        best = min(options, key=self.mss)
        return [] if may_stay_whole and splits.silhouette <= self.mss(best) else best

    def _best_silhouette(self, members: Positions) -> Level:
        if len(members) < 3:
            return []
        splits = self.splits(members)
        return splits.parts(2 + int(np.argmax(splits.mean_silhouettes)))

    def _order_by_medoids(self, parts: Level) -> Level:
        """Swap neighbours while that makes distance in the order follow the medoids' distance."""
        if len(parts) < 3:
            return parts
        rows, columns = np.triu_indices(len(parts), 1)
        apart = (columns - rows) - np.mean(columns - rows)

        def agreement(arrangement: Level) -> float:
            medoids = np.array([part.medoid for part in arrangement])
            return float(apart @ self.distances[medoids[rows], medoids[columns]])

        seen: set[tuple[int, ...]] = set()  # ties can make the sweeps go round in a circle
        while (medoids := tuple(part.medoid for part in parts)) not in seen:
            seen.add(medoids)
            for i in range(len(parts) - 1):
                swapped = [*parts[:i], parts[i + 1], parts[i], *parts[i + 2 :]]
                parts = swapped if agreement(swapped) >= agreement(parts) else parts
        return parts

    def _collapsed(self, level: Level) -> Level:
        """Merge the clusters with the closest medoids for as long as the MSS does not rise."""
        score = self.mss(level)
        while len(level) > 2:
            medoids = [cluster.medoid for cluster in level]
            between = self.distances[np.ix_(medoids, medoids)]
            np.fill_diagonal(between, np.inf)
            first, second = sorted(divmod(int(between.argmin()), len(level)))
            members = np.union1d(level[first].members, level[second].members)
            *parent, digit = level[first].label
            merged = level[:second] + level[second + 1 :]
            merged[first] = Cluster((*parent, digit or 1), members, int(members[0]))
            new_score = self.mss(merged)
            if score != 0 and not (score - new_score) / score >= 0:
                break
            level = merged
            score = new_score
        return level

    def _next_level(self, level: Level, parts_of: list[Level]) -> Level:
        """Children lie so that those nearest to the next cluster come last."""
        children = []
        for place, (cluster, parts) in enumerate(zip(level, parts_of, strict=True)):
            if not parts:
                children.append(cluster._replace(label=(*cluster.label, 0)))
                continue
            step = 1 if place + 1 < len(level) else -1
            neighbors = level[place + step].members[:, None]
            closeness = [
                -step * self.distances[neighbors, part.members].mean(dtype=np.float64)
                for part in parts
            ]
            children += _labelled(
                cluster.label, [parts[i] for i in np.argsort(closeness, kind="stable")]
            )
        return children


def labels_of(level: Level) -> Labels:
    labels = np.empty(sum(len(cluster.members) for cluster in level), np.intp)
    for number, cluster in enumerate(level):
        labels[cluster.members] = number
    return labels


def _labelled(parent: tuple[int, ...], parts: Level) -> Level:
    return [part._replace(label=(*parent, digit)) for digit, part in enumerate(parts, 1)]
