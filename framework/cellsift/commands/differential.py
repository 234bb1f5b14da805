"""`cellsift.differential`: the genes that differ between clusters, or between conditions."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from cellsift.commands.comparison import Comparison, Group, comparison_of
from cellsift.commands.stored import Run, last_normalizer, normalized
from cellsift.core.arrays import Table
from cellsift.core.errors import InputError
from cellsift.core.parallel import workers
from cellsift.engine.assemble import notices_of
from cellsift.engine.call import calling
from cellsift.io.metadata import with_metadata
from cellsift.recipes.recipe import Recipe
from cellsift.results.absent import cells_without_values
from cellsift.results.reopen import cells_of, opened
from cellsift.stages.build import build_stage
from cellsift.stages.findings import Analyzer, Findings

_FEWEST_CELLS = 10
_SIDES = {
    "cells_b": "cells_group",
    "cells_a": "cells_versus",
    "samples_b": "samples_group",
    "samples_a": "samples_versus",
    "share_b": "share_group",
    "share_a": "share_versus",
    "fdr_overall": "p_adjusted",
}
"""The stages test b over a."""


def differential(
    run: Run,
    group: Group = (),
    versus: Group = (),
    *,
    by: str | None = None,
    within: Group = (),
    level: str = "cluster",
    covariates: str | Sequence[str] = (),
    sample_key: str | None = None,
    metadata: Any = None,
    fold: float = 1.5,
    alpha: float = 0.05,
    data: Any = None,
    jobs: int | None = None,
    observers: Sequence[object] = (),
) -> Table:
    """Test every gene between two groups of clusters, or between two conditions in each cluster.

    Conditions are compared on samples' sums wherever there are replicates, as `analyze` does it.
    Clusters are compared on their cells, unless there are covariates.

    Args:
        run: A result, or a run folder.
        group: Clusters by number, name or predicted type, ids such as `b0` and `s3`, or nodes of
            the tree; or values of the column `by`. It may be left out if that has just two. A mask
            of the input's cells chooses any cells, and is called A, or in `versus` B.
        versus: The same for the other side. By default, all other cells.
        by: A metadata column of conditions.
        within: Clusters to which both sides are limited. They count as one.
        level: With `by`, the cut whose clusters are each tested: `cluster`, `broad` or `state`.
        covariates: Columns to allow for. A paired design names the donor.
        sample_key: The column of samples; by default, the one that the run used.
        metadata: A table of cells or of samples with further columns: a path or a DataFrame.
        fold: The smallest fold change of a significant gene.
        alpha: The largest adjusted p-value of a significant gene.
        data: The run's input, if it was an AnnData or has moved.
        jobs: How many threads to use; all cores by default.
        observers: Objects whose `hookimpl` methods follow the work.

    Returns:
        A row for each gene tested in each cluster, the largest significant changes first.
        `log2fc` is of `group` over `versus`, the column `group` names the higher side, and
        `significant` applies `fold` and `alpha`. `attrs["comparisons"]` lists each cluster's sizes,
        even if it was too small to test, and `attrs["notices"]` holds the notices.

    Reference:
        Samples: limma's voom, Law et al., Genome Biology 15, R29, 2014. Cells: the rank-sum test.

    Example:
        >>> genes = cellsift.differential(result, 0, 1, data=adata)
        >>> sorted(set(genes["group"][genes["significant"]]))
        ['0', '1']
    """
    if not (1 <= fold < np.inf and 0 < alpha <= 1):
        raise InputError("the fold change must be 1 or more, and alpha above 0 and at most 1.")
    result, notices = opened(run), list[str]()
    sample_key = sample_key or result.run["input"]["sample_key"]
    if metadata is not None:
        joined = with_metadata(cells_without_values(result), metadata, sample_key)
        result = replace(result, metadata=joined.metadata)
        notices += joined.notices
    sides = {"group": group, "versus": versus, "by": by, "within": within, "level": level}
    comparison = comparison_of(result, sides, sample_key, covariates, notices)
    test = build_stage(_test_for(comparison), Analyzer, "de")
    normalizers = [last_normalizer(result)] if "expression" in test.inputs() else []
    with workers(jobs):
        cells = cells_of(result, data)
        counts = cells.counts.take(comparison.cells, result.genes["kept"].to_numpy())
        inputs = comparison.inputs | {"counts": counts}
        recipe = Recipe.of("de", *normalizers, test)
        with calling(recipe, cells, result.run["seed"], observers) as caller:
            for normalizer in normalizers:
                inputs["expression"] = normalized(caller, normalizer, counts, cells.metadata)
            findings = caller.call("expression", test, inputs)
            caller.finish(result)
    table = _table(findings, fold, alpha)
    table.attrs["notices"] = notices + notices_of(caller.records)
    return table


def _test_for(comparison: Comparison) -> dict[str, Any]:
    if comparison.has_replicates:
        samples = min(2, *comparison.inputs["groups"].value_counts())
        return {"use": "pseudobulk", "min_cells": _FEWEST_CELLS, "min_samples": samples}
    return {"use": "cell_wilcoxon", "cells_a_side": _FEWEST_CELLS, "min_log2fc": 0, "min_share": 0}


def _table(findings: Findings, fold: float, alpha: float) -> Table:
    genes, sizes = (findings.tables[name].rename(columns=_SIDES) for name in ("genes", "clusters"))
    if genes.empty:
        row = sizes.iloc[int((sizes["cells_group"] + sizes["cells_versus"]).argmax())]
        needs = "replicates with" if "samples_group" in sizes else "at least"
        raise InputError(
            f"the groups are too small to test: {row['group_b']} has {row['cells_group']:,} cells "
            f"and {row['group_a']} has {row['cells_versus']:,}, where each needs {needs} "
            f"{_FEWEST_CELLS} cells."
        )
    passes = (genes["p_adjusted"] <= alpha) & (genes["log2fc"].abs() >= np.log2(fold))
    higher = genes["group_b"].where(genes["log2fc"] >= 0, genes["group_a"])
    table = genes.assign(significant=passes).drop(columns=["group_a", "group_b"])
    table.insert(2, "group", higher)
    table = table.merge(sizes.filter(regex="^cluster$|_group$|_versus$"), on="cluster")
    # Among significant genes, p says more of how abundant they are than of how much they change.
    surely = table.filter(["log2fc", "ci_low", "ci_high"]).abs().min(axis=1)
    order = np.lexsort((table["p"], -surely * table["significant"], table["cluster"]))
    table = table.iloc[order].reset_index(drop=True)
    found = passes.groupby(genes["cluster"]).sum()
    sizes["significant"] = found.reindex(sizes["cluster"], fill_value=0).to_numpy()
    sizes = sizes.rename(columns={"group_b": "group", "group_a": "versus"}).sort_values("cluster")
    if len(sizes) == 1:
        table = table.drop(columns=["cluster", "name"])
    table.attrs["comparisons"] = pd.DataFrame(sizes).to_dict("records")
    return table
