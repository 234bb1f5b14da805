"""Write docs/api.md from the docstrings of the public names. `make docs` runs it."""

import re
import textwrap
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import griffe
import jinja2

import cellsift
import cellsift.testing

ROOT = Path(__file__).parents[1]
PAGE = ROOT / "docs/api.md"
TEMPLATES = ROOT / "framework/cellsift/commands/templates/kinds"

SETUP = """\
from pathlib import Path

import numpy as np
import pandas as pd

import cellsift
import cellsift.testing

adata = cellsift.simulate(400, 4, genes=600, batches=4, batch_effect=0.05)
adata.obs["arm"] = np.where(adata.obs["batch"].isin(["batch0", "batch1"]), "control", "treated")
adata.write_h5ad("cells.h5ad")
result = cellsift.run("cells.h5ad", "auto", output="out", sample_key="batch")
counts = cellsift.testing.matrix_of(adata)
"""

INTRODUCTION = f"""\
# Python API

Generated from the docstrings by `make docs`. These names are public, and every other module is
private. [Writing plugins](plugins.md) shows how they fit together, and [Stages](stages.md) lists the
stages and their parameters.

Each example runs after this:

```python
{SETUP}```"""

# A name goes to the task with the longest prefix of the path where it is defined, in this order.
TASKS = {
    "Cluster cells": ["commands.run", "tl", "results", "recipes", "core.simulation"],
    "Work with a run": ["commands", "page"],
    "Draw figures": ["pl.scatter", "pl.clusters", "pl.graphs", "pl.style.Figure"],
    "Compare methods": ["commands.bench"],
    "Handle errors": ["core.errors"],
    "Write a stage": ["stages.stage", "stages.registry", "core.parallel", "core.lazy", "core.jit"],
    "Choose a kind of stage": ["stages"],
    "Read the matrix in a stage": ["core.matrix", "core.genes"],
    "Take and return values in a stage": ["core"],
    "Read and write files in a stage": [
        "io",
        "core.dataset",
        "core.rows",
        "core.files",
        "core.privacy",
    ],
    "Draw in a stage": ["pl"],
    "Test a stage": ["testing", "stages.registry.isolated_registry"],
    "Hooks": ["stages.hooks"],
}

# What public functions hand over, though nobody needs to import it.
UNEXPORTED = "commands.bench.bench.Benchmark", "commands.cohort.execute.Analysis"

_LINE_LENGTH = 100


def public_objects() -> dict[str, griffe.Object]:
    """Each name as users write it, with its definition."""
    package = griffe.load(
        "cellsift",
        search_paths=[ROOT / "framework"],
        docstring_parser="google",
        docstring_options={
            "warnings": False,
            "returns_multiple_items": False,
            "returns_named_value": False,
        },
        allow_inspection=False,
    )
    found = {
        f"{module.__name__}.{name}": package.modules_collection[module.__name__].members[name]
        for module in (cellsift, cellsift.pl, cellsift.tl, cellsift.testing)
        for name in module.__all__
    }
    hooks = package["stages.hooks"].functions
    found |= {name: hook for name, hook in hooks.items() if name.startswith("cellsift_")}
    found |= {package[path].name: package[path] for path in UNEXPORTED}
    definitions = {
        name: each.final_target if each.is_alias else each for name, each in found.items()
    }
    return {name: each for name, each in definitions.items() if not each.is_module}


def page() -> str:
    by_task = defaultdict(list)
    for name, definition in public_objects().items():
        task, rank = _task_of(definition)
        by_task[task].append((rank, definition.module.path, definition.lineno, name, definition))
    contents = []
    entries = []
    for task in TASKS:
        members = [(name, definition) for *_, name, definition in sorted(by_task[task])]
        links = [f"[`{name.removeprefix('cellsift.')}`](#{_anchor(name)})" for name, _ in members]
        contents.append(f"| [{task}](#{_anchor(task)}) | {', '.join(links)} |")
        entries.append(f"## {task}")
        for name, definition in members:
            entries += _entry(name, definition)
    table = "\n".join(["| task | names |", "|---|---|", *contents])
    return "\n\n".join([INTRODUCTION, table, *entries]) + "\n"


def _task_of(definition: griffe.Object) -> tuple[str, int]:
    matches = [
        (len(prefix), task, rank)
        for task, prefixes in TASKS.items()
        for rank, prefix in enumerate(prefixes)
        if f"{definition.path}.".startswith(f"cellsift.{prefix}.")
    ]
    if not matches:
        raise SystemExit(f"Add a prefix of {definition.path} to TASKS in {Path(__file__).name}.")
    _, task, rank = max(matches)
    return task, rank


def _anchor(heading: str) -> str:
    return heading.lower().replace(".", "").replace(" ", "-")


def _entry(name: str, definition: griffe.Object, level: str = "###") -> Iterator[str]:
    yield f"{level} `{name}`"
    if definition.is_function:
        yield _code(_signature(definition))
    elif definition.is_class and definition.bases:
        yield _code(f"class {definition.name}({', '.join(map(str, definition.bases))})")
    elif definition.is_attribute and str(definition.annotation) == "TypeAlias":
        yield _code(f"{definition.name} = {definition.value}")
    if definition.docstring:
        for section in definition.docstring.parsed:
            yield _section(section, definition.docstring.value)
    if definition.is_class:
        yield from _kind(definition)
        yield from _members(definition)


def scaffold(definition: griffe.Object) -> Path | None:
    """The stage that `cellsift new-plugin` writes for a kind, which serves as its example."""
    kind = vars(getattr(cellsift, definition.name, object)).get("kind")
    template = TEMPLATES / f"{kind}.py.j2"
    return template if template.exists() else None


def _kind(definition: griffe.Object) -> Iterator[str]:
    base = getattr(cellsift, definition.name, object)
    if base is cellsift.Stage or not issubclass(base, cellsift.Stage):
        return
    reads = ", ".join(f"`{name}`" for name in base.reads)
    yield f"The kind [`{base.kind}`](stages.md#{base.kind}) may read {reads}, and gives `{base.gives}`."
    template = scaffold(definition)
    if template:
        yield f"`cellsift new-plugin mine --kind {base.kind}` starts from this:"
        yield _code(jinja2.Template(template.read_text("utf-8")).render(name="mine", title="Mine"))


def _members(owner: griffe.Class) -> Iterator[str]:
    """Fields, and the properties and methods that have a docstring."""
    declared = dict(owner.members)
    if owner.name == "Stage":  # whose base is private
        declared = {name: each.target for name, each in owner.inherited_members.items()} | declared
    members = [each for name, each in declared.items() if name[0] != "_" or name == "__call__"]
    attributes = [
        each for each in members if each.is_attribute and (each.docstring or _is_field(each))
    ]
    if attributes:
        rows = [_row(each.name, each.annotation, _text(each)) for each in attributes]
        yield "\n".join(["| attribute | type | meaning |", "|---|---|---|", *rows])
    for method in members:
        if method.is_function and method.docstring:
            yield from _entry(f"{owner.name}.{method.name}", method, "####")


def _is_field(attribute: griffe.Attribute) -> bool:
    return attribute.annotation is not None and "instance-attribute" in attribute.labels


def _text(definition: griffe.Object) -> str:
    return definition.docstring.value if definition.docstring else ""


def _row(name: str, annotation: object, meaning: str) -> str:
    cells = [f"`{name}`", f"`{annotation}`" if annotation else "", _one_line(meaning)]
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def _signature(function: griffe.Function) -> str:
    """With defaults but no types, which the table of arguments gives."""
    words = []
    for parameter in function.parameters:
        if parameter.kind is griffe.ParameterKind.var_positional:
            words.append(f"*{parameter.name}")
        elif parameter.kind is griffe.ParameterKind.var_keyword:
            words.append(f"**{parameter.name}")
        elif parameter.name not in ("self", "cls"):
            has_star = any(word.startswith("*") for word in words)
            if parameter.kind is griffe.ParameterKind.keyword_only and not has_star:
                words.append("*")
            default = "" if parameter.required else f"={parameter.default}"
            words.append(f"{parameter.name}{default}")
    call = f"{function.name}({', '.join(words)})"
    return textwrap.fill(call, _LINE_LENGTH, subsequent_indent="    ")


def _section(section: griffe.DocstringSection, docstring: str) -> str:
    match section:
        case griffe.DocstringSectionText():
            return section.value
        case griffe.DocstringSectionParameters():
            rows = [_row(each.name, each.annotation, each.description) for each in section.value]
            return "\n".join(["| argument | type | meaning |", "|---|---|---|", *rows])
        case griffe.DocstringSectionAttributes():
            rows = [_row(each.name, each.annotation, each.description) for each in section.value]
            return "\n".join(["| attribute | type | meaning |", "|---|---|---|", *rows])
        case griffe.DocstringSectionReturns() | griffe.DocstringSectionYields():
            # griffe would take the words before a colon for a type, and drop them.
            title = section.kind.value.title()
            (text,) = re.findall(rf"^{title}:\n((?:    .*\n?|\n)+)", docstring, re.MULTILINE)
            return f"**{title}:** {textwrap.dedent(text).strip()}"
        case griffe.DocstringSectionRaises():
            lines = [
                f"**Raises** `{each.annotation}`: {each.description}" for each in section.value
            ]
            return "\n\n".join(lines)
        case griffe.DocstringSectionAdmonition(title="Example"):
            return _code(section.value.description, "pycon")
        case griffe.DocstringSectionAdmonition():
            return f"**{section.title}:** {section.value.description}"
    raise SystemExit(f"The page has no form for a docstring's '{section.kind.value}' section.")


def _one_line(text: str) -> str:
    return " ".join(text.split())


def _code(text: str, language: str = "python") -> str:
    return f"```{language}\n{text}\n```"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8", newline="\n")
