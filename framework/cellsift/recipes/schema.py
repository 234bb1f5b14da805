"""A JSON Schema of recipes, made from the stages' declarations."""

from typing import Annotated, Any

from pydantic import TypeAdapter

from cellsift.recipes.recipe import Limits
from cellsift.stages.build import NONE
from cellsift.stages.reference import description, summary
from cellsift.stages.registry import StageClass, registry

Schema = dict[str, Any]

_TEXT = {"type": "string"}
_STEP_KEYS = {
    "kind": _TEXT,
    "after": _TEXT,
    "before": _TEXT,
    "skip_if_missing": {"type": "boolean"},
}


def recipe_schema() -> Schema:
    kinds = list(registry().kinds)
    limits = Limits.model_json_schema()
    block = {"properties": {"recurse": limits, "steps": _ref("steps")}}
    own_id = [
        {
            "if": {"type": "object", "required": ["kind"], "properties": {"kind": {"const": kind}}},
            "then": _ref(kind),
        }
        for kind in kinds
    ]
    steps = {
        "type": "object",
        "properties": {
            kind: {"if": {"type": "object", "required": ["kind"]}, "else": _ref(kind)}
            for kind in kinds
        },
        "patternProperties": {
            "": {"allOf": [block, {"properties": {"kind": {"enum": kinds}}}, *own_id]}
        },
    }
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "cellsift recipe",
        "type": "object",
        "properties": {
            "name": _TEXT,
            "description": _TEXT,
            "extends": _TEXT,
            "steps": _ref("steps"),
        },
        "additionalProperties": False,
        "$defs": {"steps": steps} | {kind: _kind(kind) for kind in kinds},
    }


def _ref(name: str) -> Schema:
    return {"$ref": f"#/$defs/{name}"}


def _kind(kind: str) -> Schema:
    """A name, a list of names, a mapping, nothing, or where a stage has a shorthand a number."""
    stages = {registry().name_of(stage): stage for stage in registry().stages(kind)}
    name = {"enum": [*stages, NONE]}
    named = [name, {"type": "array", "items": {"anyOf": [name, {"type": "object"}]}}]
    mapping = {
        "type": "object",
        "properties": {"use": {"anyOf": named}},
        "allOf": [
            {
                "if": {"required": ["use"], "properties": {"use": {"const": each}}},
                "then": _stage(stage),
            }
            for each, stage in stages.items()
        ],
    }
    number = [{"type": "number"}] if any(stage.shorthand for stage in stages.values()) else []
    return {"anyOf": [*named, mapping, {"type": "null"}, *number]}


def _stage(stage: StageClass) -> Schema:
    properties: Schema = {"use": _TEXT, **_STEP_KEYS}
    for name, field in stage.model_fields.items():
        if name in stage.stage_parameters():
            described = _ref(stage.stage_parameters()[name].kind)
        else:
            annotation: Any = field.annotation
            described = TypeAdapter(Annotated[annotation, None, *field.metadata]).json_schema()
        properties[name] = described | {"description": description(stage, name)}
    return {"description": summary(stage), "properties": properties, "additionalProperties": False}
