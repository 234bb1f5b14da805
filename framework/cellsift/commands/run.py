"""`cellsift.run`: the Python entry point, which the CLI also uses."""

import os
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from cellsift.core.errors import InputError
from cellsift.core.heap import release_freed_blocks
from cellsift.core.parallel import workers
from cellsift.engine.cache import StepCache
from cellsift.engine.call import seed_from
from cellsift.engine.remote import dask_executor
from cellsift.engine.run import execute, preflight, runnable
from cellsift.engine.sharing import shared
from cellsift.io.folder import Folder, FolderName, claimed_if
from cellsift.io.metadata import with_metadata
from cellsift.io.reading import read_cells
from cellsift.io.scale import InputScale
from cellsift.recipes.load import RecipeSource, Settings, load_clustering
from cellsift.recipes.recipe import Recipe
from cellsift.results.metadata import check_storable
from cellsift.results.result import Result
from cellsift.results.storing import expected_files, run_files


def run(
    data: Any,
    recipe: RecipeSource,
    *,
    set: Settings | None = None,
    rng: int | np.random.Generator = 0,
    scale: InputScale | None = None,
    layer: str | None = None,
    metadata: Any = None,
    batch_key: str | None = None,
    sample_key: str | None = None,
    jobs: int | None = None,
    scheduler: Any = None,
    work_dir: FolderName | None = None,
    output: FolderName | None = None,
    overwrite: bool = False,
    cache: FolderName | bool = True,
    report: bool = True,
    observers: Sequence[object] = (),
) -> Result:
    """Cluster cells with a recipe. `data` is left unchanged.

    Args:
        data: An AnnData, a path, or a list of paths.
        recipe: A recipe's name, a YAML file, or a mapping of the same form.
        set: Changes to the recipe, such as `{"sample": "random", "sample.size": 5000}`.
        rng: The seed, or a generator to draw it from.
        scale: The scale of the values. By default it is established from them.
        layer: The matrix to use: a layer's name, `raw` or `X`. By default, the counts.
        metadata: A table of cells or of samples to join: a path or a DataFrame.
        batch_key: The metadata column that an `integrate` step removes.
        sample_key: The metadata column of samples. By default the first of `sample`,
            `batch_key`, `sample_id`, `batch` and `orig.ident` that there is.
        jobs: How many threads to use; all cores by default. It does not affect the result.
        scheduler: A Dask scheduler's address or a client, for subtrees and row blocks.
        work_dir: A folder that its workers share, for input that they cannot open by path.
        output: A run folder to write. An unfinished run there is resumed.
        overwrite: Whether to replace an earlier run in `output`.
        cache: A folder for steps' results; True for one inside `output`; False for none.
        report: Whether to run the steps that only serve a report.
        observers: Objects whose `hookimpl` methods follow the run.

    Returns:
        The clusters, their markers and names, and the tree. With `output`, the same is written
        there, and `cellsift.load` reads it back.

    Reference:
        Each stock recipe's page in the manual cites its method, and so does the run's report.

    Example:
        >>> result = cellsift.run(adata, "leiden", set={"cluster.resolution": 0.5}, report=False)
        >>> list(result.cells["cell"][:2])
        ['cell0', 'cell1']
    """
    plan, seed = load_clustering(recipe, set), seed_from(rng)
    claim = claimed_if(
        output,
        "run",
        overwrite=overwrite,
        expect=files_of(plan, report),
        protect=[data, metadata, plan.files()],
    )
    with (
        claim as folder,
        workers(jobs) as pool,
        dask_executor(scheduler) as remote,
        ExitStack() as stack,
    ):
        cells = read_cells(data, scale=scale, layer=layer, reader=plan.reader)
        if metadata is not None:
            cells = with_metadata(cells, metadata, sample_key)
        if folder:
            check_storable(cells.metadata)
        cells = cells.keyed(batch_key, sample_key)
        preflight(runnable(plan, cells, report), cells)
        if remote:
            cells = stack.enter_context(shared(cells, Path(work_dir) if work_dir else None))
            pool.remote = remote
        result = execute(
            plan,
            cells,
            remote or pool,
            seed=seed,
            cache=_step_cache(cache, folder),
            report=report,
            observers=observers,
        )
        del cells  # the matrix makes room for the files
        release_freed_blocks()
        if folder:
            folder.write(run_files(result))
    return result


def files_of(recipe: Recipe, report: bool) -> list[str]:
    """The files that a run of this recipe is known to write."""
    stages = list(recipe.stages())
    has_report = any(stage.kind == "write" and stage.for_report for stage in stages)
    has_taxonomy = any(stage.kind == "taxonomy" for stage in stages)
    return expected_files(has_taxonomy, report and has_report)


def _step_cache(cache: FolderName | bool, folder: Folder | None) -> StepCache | None:
    if isinstance(cache, str | os.PathLike):
        if Path(cache).is_file():
            raise InputError(f"{cache} is a file. The cache must be a folder.")
        return StepCache(Path(cache).resolve())
    return StepCache(folder.private.resolve() / "cache") if cache and folder else None
