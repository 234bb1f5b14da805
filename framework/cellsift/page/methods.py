"""A methods paragraph, made from the steps that ran."""

from collections.abc import Iterator
from typing import Any

from cellsift.core.errors import RecipeError
from cellsift.page.packing import Json
from cellsift.page.phrases import phrases
from cellsift.recipes.load import load_recipe
from cellsift.recipes.recipe import Recursion, Step
from cellsift.results.result import Result
from cellsift.stages.stage import Stage

_VALUES = {"counts": "Counts", "linear": "Normalised expression values"}
_LOGGED_VALUES = "Log-normalised expression values"
_UNMENTIONED_KINDS = ("graph", "profile", "write")


def steps_that_ran(result: Result) -> list[Json]:
    """With those of the runs that it was made from."""
    origin = result.run.get("curation") or result.run.get("cut") or {}
    return [*origin.get("earlier_steps", ()), *result.run["steps"]]


def methods(result: Result) -> Json:
    """The `paragraph`, and the `references` that its numbers in brackets cite."""
    try:
        steps = load_recipe(result.recipe).steps
    except RecipeError as error:
        return {"paragraph": f"The recipe cannot be described here: {error}", "references": []}
    writer = _Writer(result)
    sentences = [writer.opening()]
    for step in steps:
        sentences += writer.on_block(step) if isinstance(step, Recursion) else writer.on_step(step)
    sentences += writer.closing()
    return {"paragraph": " ".join(sentences), "references": writer.cited}


class _Writer:
    def __init__(self, result: Result) -> None:
        self.result = result
        self.book = phrases()
        self.records = steps_that_ran(result)
        self.placed = int(result.clusters["cells"].sum())
        self.cited: list[str] = []
        self.said: set[str] = set()

    def opening(self) -> str:
        run, given = self.result.run, self.result.run["input"]
        family = run["recipe"].partition("-")[0]
        return (
            f"{_VALUES.get(given['scale'], _LOGGED_VALUES)} of {given['genes']:,} genes in "
            f"{given['cells']:,} cells were analysed with cellsift {run['versions']['cellsift']}, "
            f"using the {run['recipe']} recipe{self._citing(f'recipe.{family}')} and random seed "
            f"{run['seed']}."
        )

    def on_block(self, block: Recursion) -> Iterator[str]:
        if not any(record["node"] for record in self.records):
            return
        cite = self._citing("recurse")
        start = (
            "Cells were then clustered" if block.changes_clusters else "Each cluster was divided"
        )
        yield (
            f"{start} recursively{cite}: the following steps were repeated within every group of "
            f"{block.limits.min_cells} or more cells, for up to {block.limits.max_depth} tiers."
        )
        for step in block.steps:
            yield from self.on_step(step)
        yield f"The leaves of this tree were the {'clusters' if block.changes_clusters else 'states'}."

    def on_step(self, step: Step) -> Iterator[str]:
        for stage in step.stages:
            if self._had_effect(step, stage):
                unknown = f"The {stage.kind} step used the method “{stage.name}”{{cite}}."
                sentence = self._filled(stage, self.book["methods"].get(_key(stage), unknown))
                if sentence and sentence not in self.said:
                    self.said.add(sentence)
                    yield sentence

    def closing(self) -> Iterator[str]:
        run, count = self.result.run, len(self.result.clusters)
        if "mapped_onto" in run:
            yield f"Cells took their labels from the reference run {run['mapped_onto']['id']}."
        if "curation" in run:
            kinds = (next(iter(edit)) for edit in run["curation"]["edits"])
            yield f"The clusters were then curated by hand ({', '.join(dict.fromkeys(kinds))})."
        if "cut" in run:
            level = run["cut"].get("level")
            yield f"The tree was then cut {f'at the {level} level' if level else 'again'}."
        yield f"This gave {count} cluster{'s' * (count != 1)}, holding {self.placed:,} cells."

    def _had_effect(self, step: Step, stage: Stage[Any]) -> bool:
        """A stage may be skipped, or run and find nothing to work on."""
        own = [
            each for each in self.records if (each["step"], each["stage"]) == (step.id, stage.name)
        ]
        if not own or step.kind in _UNMENTIONED_KINDS:
            return False
        if len(own[0]["diagnostics"].get("sampled", ())) >= self.placed:
            return False
        column = self.book["leaves_a_column"].get(_key(stage))
        return column is None or column in self.result.clusters or column in self.result.cells

    def _filled(self, stage: Stage[Any], phrase: str | dict[str, str]) -> str:
        text = phrase if isinstance(phrase, str) else phrase[self.result.run["input"]["scale"]]
        values = dict(stage) | {"batch_key": self.result.run["input"]["batch_key"]}
        if stage.kind == "select" and "genes" in values:
            values["genes"] = min(values["genes"], int(self.result.genes["kept"].sum()))
        if "{cite}" in text:
            values["cite"] = self._citing(_key(stage))
        for name in stage.stage_parameters():
            inner = getattr(stage, name)
            if inner and f"{{{name}}}" in text:  # or it would cite what goes unmentioned
                values[name] = self._filled(inner, self.book["parts"].get(_key(inner), inner.name))
        return text.format(**values)

    def _citing(self, key: str) -> str:
        work = self.book["references"].get(key)
        if work is None:
            return ""
        if work not in self.cited:
            self.cited.append(work)
        return f" [{self.cited.index(work) + 1}]"


def _key(stage: Stage[Any]) -> str:
    return f"{stage.kind}.{stage.name}"
