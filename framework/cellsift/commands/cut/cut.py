"""`cellsift.cut`: a stored run at another level of its tree, or with another number of clusters."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any

from cellsift.commands.cut.stored_sums import without_the_matrix
from cellsift.commands.run import files_of
from cellsift.commands.stored import Run, parent_record
from cellsift.core.errors import InputError, unknown
from cellsift.core.hierarchy import LEVELS, STRENGTH
from cellsift.core.parallel import workers
from cellsift.core.values import Clusters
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
from cellsift.engine.state import State
from cellsift.io.folder import FolderName, claimed_if
from cellsift.recipes.load import load_clustering
from cellsift.recipes.recipe import top_level
from cellsift.results.absent import cells_without_values
from cellsift.results.counting import cut_into, leaf_centroids, with_named_levels
from cellsift.results.levels import hierarchy_of
from cellsift.results.reopen import cells_of, opened
from cellsift.results.result import Result
from cellsift.results.storing import run_files


def cut(
    run: Run,
    *,
    level: str | None = None,
    clusters: int | None = None,
    data: Any = None,
    output: FolderName | None = None,
    overwrite: bool = False,
    report: bool = False,
    jobs: int | None = None,
    observers: Sequence[object] = (),
) -> Result:
    """Move the cut of a run's tree. Nothing is clustered again.

    Markers and names come from the sums that the run stored. The input is read only if it is
    given, for a report, or if the recipe had no `profile` step.

    Args:
        run: A result, or a run folder, which is left as it is.
        level: `broad`, `type` or `state`. In a tree that names no levels, these are tier 1, the
            clusters and the leaves.
        clusters: In place of a level, how many clusters to make, up to the number of leaves.
        data: The run's input, for the recipe's stages that need the matrix.
        output: A new run folder to write.
        overwrite: Whether to replace an earlier run in `output`.
        report: Whether to make a report and figures.
        jobs: How many threads to use; all cores by default.
        observers: Objects whose `hookimpl` methods follow the work.

    Returns:
        A run like any other, with the same tree, whose `cluster` is the new cut.

    Example:
        >>> len(cellsift.cut(result, clusters=2).clusters)
        2
    """
    parent = opened(run)
    _check_request(parent, level, clusters)
    recipe = load_clustering(parent.recipe)
    claim = claimed_if(
        output,
        "run",
        overwrite=overwrite,
        expect=files_of(recipe, report),
        protect=[data, parent.run["input"]["paths"], recipe.files()],
        made_from=[run],
    )
    with claim as folder, workers(jobs):
        needs_matrix = report or data is not None or parent.profiles is None
        cells = cells_of(parent, data) if needs_matrix else cells_without_values(parent)
        plan = runnable(recipe, cells, report)
        if not needs_matrix:
            plan, notices = without_the_matrix(plan)
            cells = replace(cells, notices=(*cells.notices, *notices))
        with calling(recipe, cells, parent.run["seed"], observers) as caller:
            block = restored(parent, plan, cells, caller)
            block.state = with_labels_of(parent, _cut(block.state, parent, level, clusters))
            # The cells stay where they are on the parent's map.
            steps = top_level(
                describing_steps(plan),
                lambda stage: stage.gives != "layouts" or parent.layout is None,
            )
            block.run_what_can(steps)
            known = Known.of(parent, recipe)
            result = derived_result(parent, recipe, steps, block, known)
            request = {"level": level} if level else {"clusters": len(result.clusters)}
            names = {"names": known.given_names_in(result)}
            result.run["cut"] = parent_record(run, parent) | request | names
            result = finished(result, plan, block)
        if folder:
            folder.write(run_files(result))
    return result


def _check_request(parent: Result, level: str | None, clusters: int | None) -> None:
    if "mapped_onto" in parent.run:
        raise InputError(
            "these cells were mapped. Cut the run that they were mapped onto, and map again."
        )
    if (level is None) == (clusters is None):
        raise InputError("give either a level or a number of clusters.")
    if level is not None and level not in (*LEVELS, "cluster"):
        raise InputError(unknown("level", level, LEVELS))
    leaves = parent.cells["leaf"].nunique()
    if clusters is not None and not (isinstance(clusters, Integral) and 1 <= clusters <= leaves):
        raise InputError(
            f"the number of clusters must be from 1 to {leaves}, which is how many leaves the tree "
            "has. To go finer, `split` a cluster with `curate`."
        )


def _cut(state: State, parent: Result, level: str | None, wanted: int | None) -> State:
    before: Clusters = state["clusters"]
    placed = parent.cluster_codes >= 0
    whole = with_named_levels(hierarchy_of(parent), before.leaves())
    hierarchy = replace(whole, labels=whole.labels[placed])
    if wanted is None:
        nodes = list(hierarchy.level("type" if level == "cluster" else str(level)))
    else:
        if parent.reference is None and len(whole.paths) > 2 and STRENGTH not in parent.nodes:
            raise InputError("this run has no markers, so nothing says which clusters are alike.")
        hierarchy, nodes = cut_into(hierarchy, wanted, leaf_centroids(whole, parent.reference))
    clusters = replace(hierarchy.cut(nodes), score=before.score, low_score=before.low_score)
    changed = clusters.sizes[clusters.labels] != before.sizes[before.labels]
    state = state.updated(hierarchy=hierarchy, clusters=clusters.unscored(changed))
    return state if parent.profiles is None else state.updated(leaf_profiles=parent.profiles)
