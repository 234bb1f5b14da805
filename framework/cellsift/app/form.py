"""The form of a recipe, from the stages' declarations."""

import json
from collections.abc import Iterator
from typing import Any, Literal, get_args, get_origin

from cellsift.core.errors import RecipeError
from cellsift.page.packing import Json
from cellsift.recipes.load import load_recipe
from cellsift.recipes.recipe import Limits, Recipe, Recursion, Step
from cellsift.stages.build import NONE
from cellsift.stages.reference import Parameter, parameters, summary
from cellsift.stages.registry import StageClass, registry


def recipe_choices() -> Iterator[Json]:
    for name in registry().recipes():
        try:
            recipe = load_recipe(name)
        except RecipeError as error:  # it may need a setting, which the form can then give
            yield {"name": name, "description": str(error)}
        else:
            if not recipe.is_analysis:
                yield {"name": name, "description": recipe.description}


def declarations() -> Json:
    """By kind and name: each stage's summary and parameters, and the kinds of those that are stages."""
    kinds: Json = {kind: {} for kind in registry().kinds}
    for stage in registry().stages():
        kinds[stage.kind][registry().name_of(stage)] = {
            "summary": summary(stage),
            "parameters": [_field(stage, each) for each in parameters(stage)],
        }
    limits = [
        {"name": name, "default": json.dumps(field.default), "description": field.description}
        for name, field in Limits.model_fields.items()
    ]
    return {"stages": kinds, "limits": limits}


def _field(stage: StageClass, parameter: Parameter) -> Json:
    annotation = stage.model_fields[parameter.name].annotation
    options = get_args(annotation) if get_origin(annotation) is Literal else ()
    inner = stage.stage_parameters().get(parameter.name)
    return parameter._asdict() | {
        "kind": inner and inner.kind,
        "choices": [_as_text(each) for each in ((True, False) if annotation is bool else options)]
        or None,
    }


def filled_form(recipe: Recipe) -> Json:
    """The recipe's `steps`, and its `values` as text, under the keys that `--set` takes."""
    steps: list[Json] = []
    values: dict[str, str] = {}

    def add_step(step: Step, key: str) -> None:
        names = [registry().name_of(type(stage)) for stage in step.stages]
        steps.append({"key": key, "kind": step.kind, "stages": names})
        values.update(_flattened(step.describe(), key))

    for step in recipe.steps:
        if isinstance(step, Recursion):
            steps.append({"key": step.id, "isBlock": True})
            values.update(_flattened(step.limits.model_dump(), step.id))
            for inner in step.steps:
                add_step(inner, f"{step.id}.{inner.id}")
        else:
            add_step(step, step.id)
    return {"steps": steps, "values": values}


def _flattened(described: Json, key: str) -> Iterator[tuple[str, str]]:
    for name, value in described.items():
        if name == "use":
            yield key, _as_text(value or NONE)
        elif isinstance(value, dict) and "use" in value:
            yield from _flattened(value, f"{key}.{name}")
        else:
            yield f"{key}.{name}", _as_text(value)


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, default=str)
