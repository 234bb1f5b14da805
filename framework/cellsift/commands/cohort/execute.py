"""Run a recipe's analyses in turn."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from cellsift.commands.cohort.atlas import Atlas
from cellsift.commands.stored import normalized
from cellsift.core.cells import Cells
from cellsift.core.digests import versions
from cellsift.core.errors import InputError
from cellsift.core.parallel import workers
from cellsift.engine.assemble import notices_of, plugin_failures
from cellsift.engine.call import Caller, calling, seed_from
from cellsift.recipes.load import RecipeSource, Settings, load_analyses
from cellsift.recipes.recipe import Recipe, plain_steps
from cellsift.results.absent import cells_without_values, why_no_input
from cellsift.results.reopen import cells_of
from cellsift.stages.findings import Analyzer, Findings
from cellsift.stages.kinds import Normalizer
from cellsift.stages.wiring import UNIVERSAL_INPUTS

InputMakers: TypeAlias = dict[str, Callable[[], Any]]
"""For each input that a command gives, what makes a stage's own copy of it."""

_MATRICES = ("counts", "expression")


@dataclass(frozen=True, eq=False, repr=False)
class Analysis(Mapping[str, Findings]):
    """Each step's findings, by its id."""

    findings: Mapping[str, Findings]
    """The same, as a plain mapping."""
    recipe: dict[str, Any]
    """The recipe that ran, spelled out."""
    record: dict[str, Any]
    """The contents of `analysis.json`."""

    @property
    def notices(self) -> list[str]:
        """Those that concern the whole analysis. Each step's findings have their own."""
        return list(self.record["notices"])

    def __getitem__(self, step: str) -> Findings:
        return self.findings[step]

    def __iter__(self) -> Iterator[str]:
        return iter(self.findings)

    def __len__(self) -> int:
        return len(self.findings)

    def __repr__(self) -> str:
        return f"<cellsift analysis: {', '.join(self)}>"


@dataclass(frozen=True)
class Side:
    """A run that is analysed, and the way to its matrix."""

    atlas: Atlas
    data: Any
    option: str
    """How the user gives the input, if it has moved."""
    prefix: str = ""
    """What the names of its inputs start with."""

    def makers(self) -> InputMakers:
        return {self.prefix + name: make for name, make in self.atlas.makers().items()}

    def lacks(self) -> dict[str, str]:
        why = why_no_input(self.atlas.result, self.data)
        lack = f"the run's input, which {why}. Give it with {self.option}"
        return {self.prefix + name: lack for name in _MATRICES} if why else {}

    def cells(self, taken: set[str]) -> Cells:
        """The matrix is read only if a stage takes it."""
        if self.lacks() or taken.isdisjoint(self.prefix + name for name in _MATRICES):
            return cells_without_values(self.atlas.result)
        return cells_of(self.atlas.result, self.data)


@dataclass
class Study:
    """What a command has for its analyses."""

    sides: Sequence[Side]
    about: dict[str, Any]
    """What `analysis.json` says of it."""
    notices: list[str]
    makers: InputMakers
    lacks: dict[str, str]
    """For each input that it could give but cannot this time, what that would take."""


def analyses_of(recipe: Recipe) -> dict[str, Analyzer]:
    steps = plain_steps(recipe.steps)
    return {step.id: each for step in steps for each in step.stages if isinstance(each, Analyzer)}


def load_and_preflight(source: RecipeSource, set: Settings | None) -> Recipe:
    recipe = load_analyses(source, set)
    for stage in analyses_of(recipe).values():
        stage.preflight()
    return recipe


def execute(
    recipe: Recipe,
    study: Study,
    rng: int | np.random.Generator,
    jobs: int | None,
    observers: Sequence[object],
) -> Analysis:
    """A step that lacks an input is skipped with a notice, unless that leaves none."""
    seed, found = seed_from(rng), dict[str, Findings]()
    study.makers["earlier"] = found.copy
    for side in study.sides:
        study.makers |= side.makers()
        study.lacks |= side.lacks()
    analyses = _possible(analyses_of(recipe), study)
    taken = {name for stage in analyses.values() for name in stage.inputs()}
    with workers(jobs):
        inputs = [side.cells(taken) for side in study.sides]
        with calling(recipe, inputs[0], seed, observers) as caller:
            for side, cells in zip(study.sides, inputs, strict=True):
                study.makers |= _matrices(side, cells, recipe, taken, caller)
            notices = [*plugin_failures(), *study.notices, *notices_of(caller.records)]
            for step, stage in analyses.items():
                findings = caller.call(step, stage, _inputs(stage, study.makers))
                found[step] = replace(findings, notices=tuple(caller.records[-1].notices))
            caller.finish(study.sides[0].atlas.result)
    record = study.about | {"seed": seed, "versions": versions("cellsift"), "notices": notices}
    return Analysis(found, recipe.describe(), record | {"steps": list(map(asdict, caller.records))})


def _possible(analyses: dict[str, Analyzer], study: Study) -> dict[str, Analyzer]:
    matrices = [side.prefix + name for side in study.sides for name in _MATRICES]
    given = {*study.makers, *matrices, *UNIVERSAL_INPUTS} - ({"metadata"} - set(study.makers))
    lacks = {}
    for step, stage in analyses.items():
        for name in reversed(stage.required_inputs()):  # the first that it lacks is named
            if name in study.lacks or name not in given:
                lacks[step] = study.lacks.get(name, f"`{name}`, which this command does not give")
    if len(lacks) == len(analyses):
        raise InputError(" ".join(f"'{step}' needs {lack}." for step, lack in lacks.items()))
    for lack in dict.fromkeys(lacks.values()):
        skipped = ", ".join(step for step in lacks if lacks[step] == lack)
        study.notices.append(f"Skipped {skipped}, for want of {lack}.")
    return {step: stage for step, stage in analyses.items() if step not in lacks}


def _matrices(
    side: Side, cells: Cells, recipe: Recipe, taken: set[str], caller: Caller
) -> InputMakers:
    if not cells.has_values:
        return {}
    counts = cells.counts.take(side.atlas.used, side.atlas.result.genes["kept"].to_numpy())
    makers: InputMakers = {f"{side.prefix}counts": lambda: counts}
    stages = [stage for step in recipe.steps for stage in step.stages]
    normalizers = [stage for stage in stages if isinstance(stage, Normalizer)]
    if normalizers and f"{side.prefix}expression" in taken:
        expression = normalized(caller, normalizers[-1], counts, cells.metadata)
        makers[f"{side.prefix}expression"] = lambda: expression
    return makers


def _inputs(stage: Analyzer, makers: InputMakers) -> dict[str, Any]:
    inputs = {name: makers[name]() for name in stage.inputs() if name in makers}
    if "metadata" in inputs:
        inputs["metadata"] = inputs["metadata"][stage.columns()]
    return inputs
