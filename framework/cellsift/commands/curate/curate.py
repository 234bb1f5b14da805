"""`cellsift.curate`: a new run from a stored one and a list of edits."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from cellsift.commands.curate.editor import Editor
from cellsift.commands.curate.edits import Edits, load_edits
from cellsift.commands.run import files_of
from cellsift.commands.stored import Run, parent_record
from cellsift.core.errors import InputError
from cellsift.core.parallel import workers
from cellsift.engine.call import calling
from cellsift.engine.known import Known
from cellsift.engine.resuming import (
    derived_result,
    describing_steps,
    finished,
    restored,
    with_labels_of,
)
from cellsift.engine.run import runnable
from cellsift.io.folder import FolderName, claimed_if
from cellsift.recipes.load import load_clustering
from cellsift.recipes.recipe import top_level
from cellsift.results.reopen import cells_of, opened
from cellsift.results.result import Result
from cellsift.results.storing import run_files


def curate(
    run: Run,
    edits: str | os.PathLike[str] | Mapping[str, Any],
    *,
    data: Any = None,
    output: FolderName | None = None,
    overwrite: bool = False,
    jobs: int | None = None,
    report: bool = True,
    observers: Sequence[object] = (),
) -> Result:
    """Merge, split, drop or rename a run's clusters, and bring all that describes them up to date.

    Args:
        run: A result, or a run folder, which is left as it is.
        edits: A YAML file, or a mapping of the same form: the run's id as `run`, and `edits`.
        data: The run's input, if it was an AnnData or has moved.
        output: A new run folder to write.
        overwrite: Whether to replace an earlier run in `output`.
        jobs: How many threads to use; all cores by default.
        report: Whether to run the steps that only serve a report.
        observers: Objects whose `hookimpl` methods follow the work.

    Returns:
        The new run. A cluster that keeps its cells keeps its name and evidence.

    Example:
        >>> edits = {"run": result.run["id"], "edits": [{"merge": [0, 1]}, {"rename": {0: "both"}}]}
        >>> cellsift.curate(result, edits, data=adata, report=False).clusters["name"][0]
        'both'
    """
    wanted, parent = load_edits(edits), opened(run)
    if "mapped_onto" in parent.run:
        raise InputError("these cells were mapped. Curate the run that they were mapped onto.")
    if wanted.run != parent.run["id"]:
        raise InputError(
            f"these edits belong to run {wanted.run}, and this is run {parent.run['id']}. "
            "Numbers and ids mean different cells in different runs."
        )
    recipe = load_clustering(parent.recipe)
    others = [Path(edit.recipe) for edit in wanted.edits if edit.recipe]
    claim = claimed_if(
        output,
        "run",
        overwrite=overwrite,
        expect=files_of(recipe, report),
        protect=[edits, data, parent.run["input"]["paths"], recipe.files(), others],
        made_from=[run],
    )
    with claim as folder, workers(jobs) as pool:
        cells = cells_of(parent, data)
        plan = runnable(recipe, cells, report)
        with calling(recipe, cells, parent.run["seed"], observers) as caller:
            block = restored(parent, plan, cells, caller)
            editor = Editor(parent, block, recipe, pool)
            _apply(wanted, editor)
            noticed = replace(cells, notices=(*cells.notices, *editor.notices))
            block.state = with_labels_of(parent, replace(block.state, cells=noticed))
            # The cells stay where they are on the parent's map, unless its nodes have maps too.
            has_one_map = len(parent.run["layouts"]) == 1
            steps = top_level(
                describing_steps(plan), lambda stage: stage.gives != "layouts" or not has_one_map
            )
            block.run(steps)
            known = _with_given_names(Known.of(parent, recipe), editor)
            result = derived_result(parent, recipe, steps, block, known)
            _refuse_repeats(result)
            result.run["curation"] = parent_record(run, parent) | {
                "edits": wanted.model_dump(mode="json", exclude_none=True)["edits"],
                "names": known.given_names_in(result),
            }
            result = finished(result, plan, block)
        if folder:
            folder.write(run_files(result))
    return result


def _apply(wanted: Edits, editor: Editor) -> None:
    for number, edit in enumerate(wanted.edits, 1):
        try:
            editor.apply(edit)
        except InputError as error:
            raise InputError(f"edit {number}: {error}") from error


def _with_given_names(known: Known, editor: Editor) -> Known:
    remaining = editor.block.state.counts.cell_positions
    for cells, name in editor.names:
        known.given_names[known.fingerprint(remaining[np.flatnonzero(cells[remaining])])] = name
    return known


def _refuse_repeats(result: Result) -> None:
    cuts = [result.clusters["name"]]
    if result.levels is not None:
        cuts += [names for _, names in result.levels.groupby("level")["name"]]
    for names in cuts:
        if len(repeated := names[names.duplicated()]):
            raise InputError(
                f"two clusters would be called '{repeated.iloc[0]}'. Merge them instead."
            )
