"""What of a run may go in a page that is passed on."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from cellsift.core.privacy import without_folders
from cellsift.recipes.load import load_recipe
from cellsift.results.result import Result


def shareable(result: Result, columns: Sequence[str]) -> Result:
    """The result with no folder in any path, and only `columns` and the metadata that it used."""
    given, recipe = result.run["input"], load_recipe(result.recipe)
    used = {given["batch_key"], given["sample_key"], *columns}
    used.update(name for stage in recipe.stages() for name in stage.columns())
    files = [*given["paths"], *map(str, recipe.files())]
    return replace(
        result,
        metadata=result.metadata[[name for name in result.metadata if name in used]],
        run=redacted(result.run, files),
        recipe=redacted(result.recipe, files),
    )


def redacted(value: Any, files: Sequence[str] = ()) -> Any:
    """`without_folders` for all the text in a value of JSON's types."""
    if isinstance(value, dict):
        return {redacted(key, files): redacted(item, files) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [redacted(item, files) for item in value]
    if isinstance(value, str) and ("/" in value or "\\" in value):
        return without_folders(value, files)
    return value
