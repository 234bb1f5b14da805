"""Run a whole recipe on prepared cells."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from cellsift.core.arrays import Labels, Positions
from cellsift.core.cells import Cells
from cellsift.core.digests import digest
from cellsift.core.errors import InputError
from cellsift.core.heap import release_freed_blocks
from cellsift.engine.assemble import assemble, step_log
from cellsift.engine.block import Block
from cellsift.engine.cache import StepCache
from cellsift.engine.call import Caller, calling
from cellsift.engine.levels import describe_levels
from cellsift.engine.recursion import grow_tree
from cellsift.engine.state import State
from cellsift.io.tsv import tsv_bytes
from cellsift.recipes.recipe import Recipe, Step, Steps, only, reads_result, top_level
from cellsift.results.result import Result
from cellsift.stages.declaration import Declaration
from cellsift.stages.stage import Stage
from cellsift.stages.wiring import WIRES


def runnable(recipe: Recipe, cells: Cells, report: bool = True) -> Recipe:
    """The recipe with just the stages that are to run on these cells."""

    def wanted(step: Step, stage: Stage[Any]) -> bool:
        if step.skip_if_missing and _missing_key(stage, cells):
            return False
        return report or not stage.for_report

    return replace(recipe, steps=tuple(only(recipe.steps, wanted)))


def preflight(recipe: Recipe, cells: Cells) -> None:
    """Refuse, before any computing, a `runnable` recipe that cannot work on these cells."""
    for stage in recipe.stages():
        stage.preflight(cells.counts)
        for column in stage.columns():
            cells.column(column)
    for stage in (stage for step in recipe.steps for stage in step.stages):
        if key := _missing_key(stage, cells):
            option = "--" + key.replace("_", "-")
            columns = ", ".join(map(str, cells.metadata.columns)) or "there are none"
            raise InputError(f"'{stage.name}' needs {option}, a metadata column ({columns}).")
        for name in stage.required_inputs():
            if name in WIRES and WIRES[name].only_if_integrating and not recipe.removes_batches:
                raise InputError(f"'{stage.name}' needs `{name}`, and so an `integrate` step.")


def execute(
    recipe: Recipe,
    cells: Cells,
    executor: Executor,
    *,
    seed: int = 0,
    cache: StepCache | None = None,
    report: bool = True,
    observers: Sequence[object] = (),
) -> Result:
    """Run `recipe`, which has passed `preflight`."""
    plan = runnable(recipe, cells, report)
    steps = only(plan.steps, lambda _, stage: not reads_result(stage))
    start = State(cells, cells.counts, plan.removes_batches)
    with calling(recipe, cells, seed, observers) as caller:
        caller.cache, caller.key = cache, _first_key(cells, seed)
        block = Block(start.updated(recluster=partial(_recluster, steps, start, executor)), caller)
        block.run(steps, partial(grow_tree, executor=executor))
        release_freed_blocks()
        levels = describe_levels(block, steps)
        result = with_files(assemble(recipe, block, levels), plan, block)
        caller.finish(result)
    return result


def with_files(result: Result, plan: Recipe, block: Block) -> Result:
    """Run the `write` steps. They are never cached, since they show this run's times."""
    block.state, block.caller.key = block.state.updated(result=result), None
    block.run(top_level(plan.steps, reads_result))
    tables = {f"tables/{name}.tsv": tsv_bytes(table) for name, table in result.tables.items()}
    files = tables | block.state.get("files", {})
    return replace(result, files=files, run=result.run | step_log(block))


def cluster_afresh(steps: Steps, start: State, seed: int, executor: Executor) -> Block:
    """Run the steps up to the last that finds clusters, unseen by the hooks and the cache."""
    finding = [n for n, step in enumerate(steps) if any(s.finds_clusters for s in step.stages)]
    block = Block(start, Caller(seed))
    block.run(steps[: max(finding, default=len(steps)) + 1], partial(grow_tree, executor=executor))
    return block


def _recluster(
    steps: Steps, start: State, executor: Executor, chosen: Positions, seed: int
) -> Labels:
    """The clusters of these cells of the input on their own, with -1 for any that are filtered."""
    state = cluster_afresh(steps, start.afresh(start.counts.take(chosen)), seed, executor).state
    labels = np.full(start.counts.n_cells, -1)
    labels[state.counts.cell_positions] = state["clusters"].labels
    return labels[chosen]


def _missing_key(stage: Declaration[Any], cells: Cells) -> str | None:
    keys = [WIRES[name].key for name in stage.required_inputs() if name in WIRES]
    return next((key for key in keys if key and getattr(cells, key) is None), None)


def _first_key(cells: Cells, seed: int) -> str:
    genes = cells.counts.genes
    return digest(cells.checksum, cells.counts.scale, genes.species, genes.symbols.tolist(), seed)
