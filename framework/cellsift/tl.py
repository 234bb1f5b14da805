"""Tools that follow scanpy's conventions."""

from typing import Any

from cellsift.api import run
from cellsift.recipes.load import RecipeSource


def cluster(
    adata: Any,
    recipe: RecipeSource,
    *,
    key_added: str = "cellsift",
    copy: bool = False,
    **options: Any,
) -> Any:
    """Cluster `adata` in place, or return a clustered copy. `options` go to `cellsift.run`.

    Sets `obs[key_added]` to the clusters; `obs[f"{key_added}_name"]` and likewise the other columns
    of `cells.tsv`; and `uns[key_added]` to the recipe's name, the seed and the markers.
    """
    result = run(adata, recipe, **options)
    adata = adata.copy() if copy else adata
    for name, column in result.labels().items():
        adata.obs[key_added if name == "cluster" else f"{key_added}_{name}"] = column.array
    adata.uns[key_added] = {
        "params": {"recipe": result.run["recipe"], "seed": result.run["seed"]},
        "markers": result.markers,
    }
    return adata if copy else None
