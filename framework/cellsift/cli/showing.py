"""What the terminal shows when a command has finished."""

import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cellsift.core.arrays import Table
from cellsift.core.genes import shown_name
from cellsift.results.result import Result

if TYPE_CHECKING:
    from cellsift.commands.cohort.execute import Analysis

_CLUSTERS_SHOWN = 25


def say_notices(notices: Iterable[str], indent: str = "") -> None:
    for notice in notices:
        print(f"{indent}Notice: {notice}", file=sys.stderr)


def summarise(result: Result, folder: Path) -> None:
    say_notices(result.notices)
    shown = result.summary().head(_CLUSTERS_SHOWN)
    if "caution" in shown:
        shown["name"] += (" [" + shown["caution"] + "]").fillna("")
    width = shown["name"].str.len().max()
    print(f"\ncluster    cells  {'name':{width}}  top markers")
    for row in shown.itertuples():
        print(f"{row.cluster:7} {row.cells:8,}  {row.name:{width}}  {row.markers}")
    if hidden := len(result.clusters) - len(shown):
        print(f"    ... and {hidden} more")
    tally = ", ".join(f"{count:,} {fate}" for fate, count in result.fates().items())
    print(
        f"\nClusters: {len(result.clusters)}. Cells: {tally}. Run {result.run['id']} is in {folder}"
    )
    if result.levels is not None:
        sizes = result.levels.groupby("level", sort=False).size()
        counts = ", ".join(f"{level} {count}" for level, count in sizes.items())
        print(f"Groups at each level: {counts}. `cellsift cut` moves between them.")
    for page in (name for name in result.files if name.endswith(".html")):
        print(f"Open {folder / page}")


def summarise_differences(genes: Table, path: Path) -> None:
    say_notices(genes.attrs["notices"])
    significant = genes[genes["significant"]]
    for row in genes.attrs["comparisons"]:
        sizes = " against ".join(_side(row, side) for side in ("group", "versus"))
        print(f"{row['name']}: {sizes}" + ("" if row["tested"] else ": too small to test"))
        own = significant
        if "cluster" in genes:
            own = significant[significant["cluster"] == row["cluster"]]
        for group, rows in own.groupby("group", sort=False):
            leading = " ".join(map(shown_name, rows["gene"][:8], rows["symbol"]))
            print(f"  Higher in {group}: {len(rows):,} genes, led by {leading}")
    print(f"{len(significant):,} of {len(genes):,} tests are significant. All are in {path}")


def _side(row: Mapping[str, Any], side: str) -> str:
    samples = f"{row[f'samples_{side}']} samples, " if f"samples_{side}" in row else ""
    return f"{row[side]} ({samples}{row[f'cells_{side}']:,} cells)"


def summarise_analysis(analysis: "Analysis", folder: Path) -> None:
    say_notices(analysis.notices)
    for step, findings in analysis.items():
        print(f"{step}: {findings.summary}", flush=True)
        say_notices(findings.notices, indent="  ")
    print(f"\n{analysis.record['title']}. The report is {folder / 'report.html'}")
