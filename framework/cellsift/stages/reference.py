"""Describe stages from their declarations."""

import inspect
import json
from typing import Any, Literal, NamedTuple, get_args, get_origin

from cellsift.registry import StageClass, registry

_BOUNDS = {"ge": ">=", "gt": ">", "le": "<=", "lt": "<"}


class Parameter(NamedTuple):
    name: str
    default: str
    allowed: str
    description: str


def summary(stage: StageClass) -> str:
    return inspect.cleandoc(stage.__doc__ or "").partition("\n")[0]


def parameters(stage: StageClass) -> list[Parameter]:
    described = []
    for name, field in stage.model_fields.items():
        if name in stage.stage_parameters():
            allowed = [f"a {stage.stage_parameters()[name].kind} stage"]
        elif get_origin(field.annotation) is Literal:
            allowed = list(map(str, get_args(field.annotation)))
        else:
            allowed = [
                f"{sign} {getattr(limit, bound)}"
                for limit in field.metadata
                for bound, sign in _BOUNDS.items()
                if hasattr(limit, bound)
            ]
        default = "required" if field.is_required() else _as_yaml(field.get_default())
        text = " ".join((field.description or "").split())
        described.append(Parameter(name, default, ", ".join(allowed), text))
    return described


def stage_text(stage: StageClass) -> str:
    lines = [f"{registry().name_of(stage)} ({stage.kind})", inspect.cleandoc(stage.__doc__ or "")]
    for name, default, allowed, description in parameters(stage):
        lines += [f"  {name} = {default}" + (f"  [{allowed}]" if allowed else "")]
        lines += [f"      {description}"] if description else []
    return "\n".join(lines)


def _as_yaml(value: Any) -> str:
    if isinstance(value, dict) and list(value) == ["use"]:
        value = value["use"]
    return json.dumps(value, default=str).replace('"', "")
