"""The cuts that have names, the colourings that follow the tree, and each group's colour."""

from collections.abc import Iterable
from itertools import count

from cellsift.core.hierarchy import LEVELS
from cellsift.core.tree import node_id
from cellsift.page.groups import Groups
from cellsift.page.packing import Json
from cellsift.pl.labels import color
from cellsift.results.result import Result

_TITLES = {"broad": "Broad", "type": "Types", "state": "States"}
_TITLES_WITHOUT_LEVELS = {"broad": "Tier 1", "type": "Clusters", "state": "Leaves"}


def named_cuts(result: Result, groups: Groups) -> list[Json]:
    """From coarse to fine, without repeats. The run's own clusters are among them."""
    titles = _TITLES_WITHOUT_LEVELS if result.levels is None else _TITLES
    clusters = groups.cut(result.clusters["leaf"])
    cuts: dict[frozenset[int], Json] = {}
    for level in sorted(LEVELS, key=lambda level: level != "type"):  # of equal cuts, it is named
        members = groups.level(level)
        cut = {"title": titles[level], "level": level, "groups": members, "ids": {}, "own": False}
        if result.levels is not None:
            rows = result.levels[result.levels["level"] == level]
            cut["ids"] = _by_group(groups, rows["node"], rows["id"])
        cuts.setdefault(frozenset(members), cut)
    own = cuts.setdefault(frozenset(clusters), {"title": "This run", "groups": clusters})
    own["ids"] = _by_group(groups, result.clusters["leaf"], result.clusters["cluster"])
    own["own"] = True
    return sorted(cuts.values(), key=lambda cut: len(cut["groups"]))


def tier_cuts(result: Result, groups: Groups) -> list[Json]:
    """Each tier of a tree that names no levels."""
    paths = groups.hierarchy.paths
    deepest = max(map(len, paths)) if result.levels is None else 0
    return [
        {"title": f"Tier {tier}", "groups": groups.cut(sorted({node_id(p[:tier]) for p in paths}))}
        for tier in range(2, deepest)
    ]


def group_colours(result: Result, groups: Groups) -> list[str]:
    """Clusters have the figures' colours. As the cut moves, the larger side keeps its group's."""
    clusters = _by_group(groups, result.clusters["leaf"], result.clusters["cluster"])
    numbers = {group: int(cluster) for group, cluster in clusters.items()}
    joins = list(enumerate(groups.joins, groups.leaf_count))
    for group, (larger, _) in joins:
        if group not in numbers and larger in numbers:
            numbers[group] = numbers[larger]
    unused = count(len(result.clusters))
    for group, (larger, smaller) in reversed(joins):
        numbers.setdefault(larger, numbers.setdefault(group, 0))
        if smaller not in numbers:
            numbers[smaller] = next(unused)
    return [color(numbers.get(group, 0)) for group in range(len(groups))]


def _by_group(groups: Groups, nodes: Iterable[str], ids: Iterable[object]) -> dict[int, str]:
    pairs = zip(nodes, ids, strict=True)
    return {groups.at_node[node]: str(each) for node, each in pairs if node in groups.at_node}
