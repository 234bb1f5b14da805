"""A map for a stored run that was made without one."""

import numpy as np

from cellsift.core.arrays import Floats
from cellsift.core.cells import Cells
from cellsift.core.matrix import Matrix
from cellsift.core.values import Clusters
from cellsift.engine.call import Caller
from cellsift.recipes.load import load_clustering
from cellsift.results.result import Result
from cellsift.stages.describing import Embedder
from cellsift.stages.registry import registry


def new_layout(result: Result, cells: Cells, logged: Matrix) -> Floats:
    """Of the cells of `logged`, by the recipe's `embed` stage or else the first that is installed."""
    recipe = load_clustering(result.recipe)
    own = (stage for stage in recipe.stages() if stage.kind == Embedder.kind)
    stage = next(own, None) or registry().stages(Embedder.kind)[0]()
    assert isinstance(stage, Embedder)
    placed = logged.cell_positions
    inputs = {
        "expression": logged,
        "clusters": Clusters(np.unique(result.cluster_codes[placed], return_inverse=True)[1]),
        "metadata": cells.metadata[stage.columns()].iloc[placed],
    }
    if cells.batch_key and recipe.removes_batches:
        inputs["removed_batch"] = cells.codes(cells.batch_key)[placed]
    layouts = Caller(result.run["seed"]).call(Embedder.kind, stage, inputs)
    layout = np.full((len(result.cells), 2), np.nan)
    layout[placed] = next(iter(layouts.values()))
    return layout
