import math
from typing import NamedTuple

import numpy as np
from pydantic import Field

from cellsift import (
    Clusters,
    Floats,
    Hierarchy,
    Labels,
    Mask,
    Matrix,
    NeighborSearch,
    Notes,
    OnePopulation,
    Positions,
    TreeBuilder,
    use,
)
from cellsift_plugins._shared.marker_test import marker_p
from cellsift_plugins._shared.split_test import SplitTest
from cellsift_plugins._shared.vectors import unit_rows
from cellsift_plugins.tree._agglomerate import (
    agglomerate,
    contrasts_at,
    highest_below,
    leaves_under,
    with_outliers_lifted,
)
from cellsift_plugins.tree._contrasts import Contrast, Group, groups_of

_NEIGHBORS = 15


class _Weighed(NamedTuple):
    """What is known of each join."""

    sizes: Positions
    """The cells on each side."""
    evidence: dict[str, Floats]
    large_enough: Mask
    is_type: Mask


class OnOff(TreeBuilder):
    """Joins small clusters into a tree, by distance and by the genes that are on in one and off in the other.

    A logistic model gives each join the log odds that published labels would tell its sides apart.
    Types part where those are above 0, and broad groups where they are above `broad_odds`. States
    part where a split is more than one population would give. If none is, there is one leaf.

    The model's four numbers are fitted by `benchmarks/refit.py`. docs/auto.md has the method.
    """

    name = "on_off"

    on_off_weight: float = 1.69
    """Log odds for each unit of the logarithm of `on_off`."""
    angle_weight: float = 1.65
    """Log odds for each unit of the logarithm of `angle`."""
    distance_weight: float = 1.41
    """Log odds for each unit of the logarithm of `distance`."""
    intercept: float = 2.56
    """Added to the log odds. Larger values give more and finer types."""
    min_on_off: float = Field(0.35, ge=0, le=1)
    """There are types only if one of their splits has this `on_off`. Distances are relative to the
    cells' spread, so without such a split they make much of little."""
    broad_odds: float = Field(2.2, ge=0)
    """The log odds above which broad groups part. The default is 9 to 1."""
    min_cells: int = Field(7, ge=1)
    """A side with fewer cells is no type or state, unless it has a twentieth of all the cells."""
    alpha: float = Field(0.05, gt=0, lt=1)
    """The chance of any false state. Each join gets a part of it in proportion to its cells."""
    neighbors: NeighborSearch = use("approximate")
    """How neighbours are found. Groups with many between them are joined sooner."""

    def run(
        self,
        expression: Matrix,
        selected: Matrix,
        points: Floats,
        clusters: Clusters,
        rng: np.random.Generator,
        notes: Notes,
        removed_batch: Labels | None = None,
    ) -> Hierarchy:
        if clusters.count == 1:
            raise OnePopulation("there are no clusters to join")
        labels = clusters.labels
        if not (placed := labels >= 0).all():  # the others wait for `assign`
            expression, selected = expression.take(placed), selected.take(placed)
            points, labels = points[placed], labels[placed]
            removed_batch = None if removed_batch is None else removed_batch[placed]
        batch = np.zeros_like(labels) if removed_batch is None else removed_batch
        batch = np.unique(batch, return_inverse=True)[1]
        counts = expression.transformed(None)
        groups = groups_of(counts, points, self._nearest(points, rng), labels, batch)
        joins = agglomerate(groups, _cost)
        weighed = self._weigh(joins, groups)
        joins = with_outliers_lifted(joins, weighed.sizes, weighed.is_type)
        sizes, evidence, large_enough, is_type = self._weigh(joins, groups)
        odds = evidence["log_odds"]

        under = leaves_under(joins)
        test = SplitTest(selected, labels, removed_batch)
        p = np.array([test.p_value(under[first], under[second]) for first, second in joins])
        is_state = large_enough & (p < self.alpha * sizes.sum(axis=1) / len(labels))
        if not is_state.any() and not self._has_markers(counts, labels, batch, joins, is_type):
            raise OnePopulation("no split of them is more than one population would give")
        if not is_type.any():
            notes.notice(
                "The cells are of one type, but they are not one population: they differ by "
                "degrees, as states or a gradient do. `state` has those groups."
            )

        strength = highest_below(joins, np.where(large_enough, odds, odds.min()))
        levels = {
            "broad": highest_below(joins, is_type & (odds > self.broad_odds)),
            "type": highest_below(joins, is_type),
            "state": highest_below(joins, is_type | is_state),
        }
        evidence["split_p"] = p
        return Hierarchy.from_joins(
            clusters.labels, joins, strength=strength, levels=levels, evidence=evidence
        )

    def _weigh(self, joins: Positions, groups: list[Group]) -> _Weighed:
        contrasts = contrasts_at(joins, groups)
        evidence = {
            name: np.array([getattr(each, name) for each in contrasts])
            for name in ("on_off", "angle", "distance")
        }
        weights = np.array([self.on_off_weight, self.angle_weight, self.distance_weight])
        evidence["log_odds"] = weights @ np.log(list(evidence.values())) + self.intercept
        cells = np.array([group.cells.sum() for group in groups], np.intp)
        sizes = np.array([cells[leaves].sum() for leaves in leaves_under(joins)])[joins]
        large_enough = sizes.min(axis=1) >= self.smallest_side(cells.sum())
        is_type = large_enough & (evidence["log_odds"] > 0)
        is_type &= (evidence["on_off"][is_type] >= self.min_on_off).any()
        return _Weighed(sizes, evidence, large_enough, is_type)

    def smallest_side(self, cells: int) -> float:
        return min(self.min_cells, cells / 20)

    def _nearest(self, points: Floats, rng: np.random.Generator) -> Positions:
        """Each cell's nearest others, by cosine."""
        k = 1 + np.clip(len(points) // 8 - 1, 1, _NEIGHBORS)
        directions = unit_rows(points - points.mean(axis=0))
        return self.neighbors(points=directions, k=int(k), rng=rng).positions[:, 1:]

    def _has_markers(
        self, counts: Matrix, labels: Labels, batch: Labels, joins: Positions, tested: Mask
    ) -> bool:
        """Whether a side of the `tested` joins has markers. A few cells explain little variance."""
        under = leaves_under(joins)
        sides = joins[tested].ravel()
        return any(
            marker_p(counts, np.isin(labels, under[side]), batch) < self.alpha / len(sides)
            for side in sides
        )


def _cost(sides: Contrast) -> float:
    """Which pair is joined first. The weight on size keeps a large group from swallowing a gradient."""
    apart = 3 * sides.on_off + sides.one_way + math.log(sides.angle)
    return apart + 0.15 * math.log(sides.size / (sides.links + 0.01))
