"""The genes that one group of cells detects and another does not. These describe: they test nothing."""

import numpy as np

from cellsift.core.arrays import Floats, Texts
from cellsift.page.groups import Groups
from cellsift.page.leaf_sums import LeafSums
from cellsift.page.packing import Json

_LEAST_GAIN = 0.1
_COMMON_IN_A_LEAF = 0.25
_SOFTENING = 0.1
"""Added to the other side's fraction, so that a gene which is off there leads, but a rare one does not."""


class TellingGenes:
    def __init__(self, groups: Groups, sums: LeafSums, names: Texts) -> None:
        common = sums.detected >= _COMMON_IN_A_LEAF * np.maximum(sums.cells, 1)[:, None]
        columns = np.flatnonzero(common.any(axis=0))
        self._names = names[sums.genes[columns]]
        self._cells = groups.summed(sums.cells)
        self._detected = groups.summed(sums.detected[:, columns].astype(np.float32))

    def between(self, group: int, other: int, count: int) -> list[Json]:
        return self._best(self._fractions(group), self._fractions(other), count)

    def against_the_rest(self, group: int, count: int) -> list[Json]:
        others = self._cells[-1] - self._cells[group]
        if others < 1:
            return []
        rest = (self._detected[-1] - self._detected[group]) / others
        return self._best(self._fractions(group), rest, count)

    def _fractions(self, group: int) -> Floats:
        known = self._cells[group] > 0
        return np.asarray(self._detected[group] / (self._cells[group] if known else np.nan))

    def _best(self, inside: Floats, outside: Floats, count: int) -> list[Json]:
        genes = np.flatnonzero(inside - outside >= _LEAST_GAIN)
        gain = inside[genes] - outside[genes]
        scores = gain * np.log2((inside[genes] + _SOFTENING) / (outside[genes] + _SOFTENING))
        return [
            {
                "gene": self._names[gene],
                "share_in": round(float(inside[gene]), 3),
                "share_out": round(max(float(outside[gene]), 0), 3),
            }
            for gene in genes[np.argsort(-scores, kind="stable")[:count]]
        ]
