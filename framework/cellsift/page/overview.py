"""All that the page shows of a run, but for the values of single cells."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import yaml

from cellsift.core.arrays import Table
from cellsift.core.hierarchy import STRENGTH
from cellsift.page.cell_columns import QUALITY, categories_of
from cellsift.page.cuts import named_cuts, tier_cuts
from cellsift.page.descriptions import described_groups
from cellsift.page.gene_values import gene_names
from cellsift.page.groups import Groups
from cellsift.page.leaf_sums import LeafSums
from cellsift.page.methods import steps_that_ran
from cellsift.page.packing import Json
from cellsift.page.tables import shown_table
from cellsift.pl.labels import GREY, palette
from cellsift.results.absent import genes_of
from cellsift.results.result import Result

_MOST_SAMPLES = 60
_OF_THE_INPUT = (
    "paths",
    "cells",
    "genes",
    "layer",
    "scale",
    "scale_reason",
    "species",
    "batch_key",
)


@dataclass(frozen=True, eq=False)
class Overview:
    result: Result
    markers: int
    """The most to list for a group."""

    @cached_property
    def groups(self) -> Groups:
        return Groups.of(self.result)

    @cached_property
    def sums(self) -> LeafSums:
        return LeafSums.of(self.result, self.groups)

    @cached_property
    def contents(self) -> Json:
        result, groups, run = self.result, self.groups, self.result.run
        names = gene_names(genes_of(result))
        return {
            "id": run["id"],
            "recipe": run["recipe"],
            "finished": run["finished"][:10],
            "derived": next(
                (each for each in ("curation", "cut", "mapped_onto") if each in run), None
            ),
            "input": {name: run["input"].get(name) for name in _OF_THE_INPUT},
            "fates": list(result.fates().items()),
            "notices": result.notices,
            "groups": described_groups(result, groups, self.sums, names, self.markers),
            "hasLevels": result.levels is not None,
            # `cut` gives any tree levels, but only a graded tree's stand for lineages and types.
            "isGraded": result.levels is not None and STRENGTH in result.nodes,
            "hasSums": len(self.sums.genes) > 0,
            "cuts": named_cuts(result, groups),
            "tiers": tier_cuts(result, groups),
            "taxonomy": self._taxonomy(),
            "samples": self._samples(),
            "tables": [shown_table(table, name, name) for name, table in result.tables.items()],
            "steps": shown_table(_step_times(result), "steps", "steps"),
            "recipeText": yaml.safe_dump(result.recipe, sort_keys=False, allow_unicode=True),
        }

    def _taxonomy(self) -> list[Json] | None:
        """Its nodes, with parents before their children."""
        tree = self.result.taxonomy
        if tree is None:
            return None
        leaves = zip(tree.leaves, self.result.clusters["leaf"], strict=True)
        groups = {leaf: self.groups.at_node.get(node) for leaf, node in leaves}
        return [
            {
                "node": node,
                "parent": parent,
                "depth": tree.places[node][0],
                "group": groups.get(node),
            }
            for node, parent in tree.parents.items()
        ]

    def _samples(self) -> Json | None:
        """Each leaf's cells by sample, counted over every cell, and each sample's quality."""
        key = self.result.run["input"]["sample_key"]
        if key is None:
            return None
        placed = self.groups.leaf_of_cell >= 0
        samples = self.result.column(key)
        names, codes = categories_of(samples, _MOST_SAMPLES)
        codes = codes[placed]
        counts = np.zeros((self.groups.leaf_count, len(names) + 1), int)
        np.add.at(counts, (self.groups.leaf_of_cell[placed], codes), 1)  # -1 is the last column
        has_others = bool(counts[:, -1].any())
        shown = len(names) + has_others
        every_name, every_code = categories_of(samples, len(samples))
        quality = self.result.cells.filter(list(QUALITY))[placed]
        by_sample = quality.groupby(every_code[placed])
        table = by_sample.median().rename(columns=lambda name: f"{QUALITY[name]} (median)")
        table.insert(0, "Cells", by_sample.size())
        table = table.rename(index=dict(enumerate(every_name)) | {-1: "(missing)"})
        return {
            "key": key,
            "hasOthers": has_others,
            "names": [*names, "(others)"][:shown],
            "colours": [*palette(len(names)), GREY][:shown],
            "counts": counts[:, :shown],
            "table": shown_table(table.reset_index(names="Sample"), "samples", "samples"),
        }


def _step_times(result: Result) -> Table:
    columns = ["step", "stage", "seconds", "peak_mb", "cached"]
    steps = pd.DataFrame(steps_that_ran(result), columns=columns)
    totals = steps.groupby(["step", "stage"], sort=False).agg(
        calls=("seconds", "size"),
        seconds=("seconds", "sum"),
        peak_mb=("peak_mb", "max"),
        cached=("cached", "all"),
    )
    return totals.round(2).reset_index()
