"""What the commands that examine a stored run take from it."""

import os
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from cellsift.core.arrays import Mask, Positions, Table
from cellsift.core.cells import Cells
from cellsift.core.errors import InputError, unknown
from cellsift.core.genes import Genes
from cellsift.core.matrix import Matrix
from cellsift.engine.call import Caller
from cellsift.io.tables import read_table
from cellsift.results.absent import genes_of
from cellsift.results.result import Result
from cellsift.stages.build import build_stages
from cellsift.stages.kinds import Normalizer

Run: TypeAlias = Result | str | os.PathLike[str]
GeneTable: TypeAlias = Table | str | os.PathLike[str] | None


def last_normalizer(result: Result) -> Normalizer:
    """Only this step is built, so the run's other plugins need not be installed."""
    stages: list[Normalizer] = [
        stage
        for step_id, step in result.recipe["steps"].items()
        if step.get("kind", step_id) == Normalizer.kind
        for stage in build_stages(step, Normalizer.kind, step_id)
    ]
    if not stages:
        raise InputError("the run's recipe has no `normalize` step outside `recurse`.")
    return stages[-1]


def normalized(caller: Caller, stage: Normalizer, counts: Matrix, metadata: Table) -> Matrix:
    """`metadata` has a row for each cell of the input."""
    stage.preflight(counts)
    for column in stage.columns():
        if column not in metadata:
            raise InputError(unknown("metadata column", column, metadata.columns))
    inputs = {"counts": counts, "metadata": metadata[stage.columns()].iloc[counts.cell_positions]}
    return counts.transformed(caller.call(stage.kind, stage, inputs))


def logged_values(result: Result, cells: Cells, genes: Mask) -> Matrix:
    """These genes in the cells that have a cluster, normalised as the run's were."""
    counts = cells.counts.take(result.cluster_codes >= 0, genes)
    caller = Caller(result.run["seed"])
    return normalized(caller, last_normalizer(result), counts, cells.metadata).for_testing()


def kept_genes(result: Result) -> Genes:
    """The genes that passed the run's filters: those that could have been markers."""
    return genes_of(result).take(result.genes["kept"].to_numpy())


class GeneList(NamedTuple):
    """Positions in `kept_genes`."""

    members: Positions
    background: Positions
    """The genes that could have been members."""


def gene_lists(result: Result, table: GeneTable) -> dict[str, GeneList]:
    """One for each `group` or `cluster` of a table with a column `gene`.

    A table from `de` lists every gene tested. Those are the background of the significant ones.
    """
    if table is None:
        table = result.markers
    elif isinstance(table, str | os.PathLike):
        table = read_table(Path(table)).rename(columns=str.lower)
    if "gene" not in table:
        columns = ", ".join(map(str, table.columns))
        raise InputError(f"the table of genes needs a column 'gene'. Its columns are: {columns}.")
    table = table.dropna(subset="gene")
    texts = table.filter(["gene", "cluster", "group", "significant"]).astype("string")
    # Our own tables protect text with a quote.
    texts = texts.fillna("(missing)").map(lambda each: str(each).removeprefix("'"))
    keys = [key for key in ("cluster", "group") if key in texts]
    genes = kept_genes(result)
    background, lists = np.arange(len(genes)), {}
    for _, rows in texts.groupby("cluster", sort=False) if "cluster" in keys else [("", texts)]:
        if "significant" in rows:
            passed = rows["significant"].str.lower().isin(["true", "1"])
            tested = np.flatnonzero(genes.among(rows["gene"].tolist()))
            # A table that was cut down to its significant rows no longer says what was tested.
            background = np.arange(len(genes)) if passed.all() else tested
            rows = rows[passed]
        for name, members in rows.groupby(keys, sort=False) if keys else [(("genes",), rows)]:
            found = np.flatnonzero(genes.among(members["gene"].tolist()))
            lists[": ".join(map(str, name))] = GeneList(found, background)
    if not any(len(each.members) for each in lists.values()):
        what = "is significant" if "significant" in texts and not lists else "is listed"
        raise InputError(f"there are no genes to test: none of the run's genes {what}.")
    return lists


def parent_record(run: Run, parent: Result) -> dict[str, Any]:
    """What a run made from another says of it, with the steps that first found the clusters."""
    path = None if isinstance(run, Result) else str(Path(run).resolve())
    derivation = parent.run.get("curation") or parent.run.get("cut") or {}
    steps = [*derivation.get("earlier_steps", ()), *parent.run["steps"]]
    return {"parent": {"id": parent.run["id"], "path": path}, "earlier_steps": steps}
