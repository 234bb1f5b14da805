from __future__ import annotations

from typing import TYPE_CHECKING

from cellsift import Files, Writer, pl

if TYPE_CHECKING:  # importing it loads pandas
    from cellsift import Result


class Figures(Writer):
    """`figures/`: the map, dot plot, heat map, levels, trees and composition, as PDF and PNG."""

    name = "figures"
    for_report = True

    def run(self, result: Result) -> Files:
        possible = {
            "umap": result.layout is not None,
            "dotplot": result.reference is not None,
            "levels": result.levels is not None,
            "heatmap": result.reference is not None,
            "tree": "tier2" in result.cells or result.taxonomy is not None,
            "taxonomy": result.taxonomy is not None,
            "composition": result.run["input"]["sample_key"] is not None,
        }
        files: dict[str, bytes] = {}
        for name in filter(possible.get, possible):
            files |= getattr(pl, name)(result).files(f"figures/{name}")
        return files
