"""Why the two sides of each join stand apart."""

from collections import defaultdict

from cellsift.core.hierarchy import LEVELS
from cellsift.core.tree import ROOT
from cellsift.page.groups import Groups
from cellsift.page.methods import steps_that_ran
from cellsift.page.packing import Json, without_nan
from cellsift.page.phrases import phrases, sentences_on
from cellsift.page.telling_genes import TellingGenes
from cellsift.results.result import Result

_DRAWN_DIAGNOSTICS = ("resolution", "resolutions", "silhouettes", "variances", "components")
_GENES_OF_A_SIDE = 4


class Splits:
    """`rows` holds what the run's tables say of each group."""

    def __init__(
        self, result: Result, groups: Groups, rows: list[Json], telling: TellingGenes
    ) -> None:
        self.groups, self.rows, self.telling = groups, rows, telling
        self.words = phrases()["splits"]
        self.levels = {}
        if result.levels is not None:
            self.levels = {level: self._undone_by(groups.level(level)) for level in LEVELS}
        self.recorded: dict[int | None, Json] = defaultdict(dict)
        for step in steps_that_ran(result):  # steps outside `recurse` belong to the root
            self.recorded[groups.at_node.get(step["node"] or ROOT)] |= step["diagnostics"]
        self.nodes = set(groups.at_node.values())

    def of(self, group: int) -> Json:
        first, second = self.groups.sides(group)
        node = group
        while node not in self.nodes:
            node = self.groups.parents[node]
        recorded = self.recorded[node]
        # Both sides of a join carry its numbers. After an edit, they may be of different joins.
        numbers = {name: value for name, value in self.rows[first].items() if name in self.words}
        shared = {
            name: each for name, each in numbers.items() if self.rows[second].get(name) == each
        }
        return {
            "level": next(
                (level for level, undone in self.levels.items() if group in undone), None
            ),
            "ways": self._ways(node),
            "evidence": sentences_on(recorded | shared, self.words),
            "genes": [
                self.telling.between(first, second, _GENES_OF_A_SIDE),
                self.telling.between(second, first, _GENES_OF_A_SIDE),
            ],
            "recorded": {
                name: without_nan(recorded[name])
                for name in _DRAWN_DIAGNOSTICS
                if name in recorded and node == group
            },
        }

    def _ways(self, node: int) -> int:
        """Into how many parts the run split this node at once."""
        ways, waiting = 0, list(self.groups.sides(node))
        while waiting:
            if (group := waiting.pop()) in self.nodes:
                ways += 1
            else:
                waiting += self.groups.sides(group)
        return ways

    def _undone_by(self, cut: list[int]) -> set[int]:
        above = set()
        for group in cut:
            while group in self.groups.parents:
                group = self.groups.parents[group]
                above.add(group)
        return above
