"""What a stage declares: the one source for validation, help, the schema and the reference."""

import importlib.util
import inspect
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Annotated, Any, ClassVar, Generic, TypeVar, get_args

from pydantic import BaseModel, ConfigDict, Field

from cellsift.core.errors import InputError
from cellsift.core.matrix import Matrix

Output = TypeVar("Output")


class ColumnName(str):
    """Marks a parameter's value as the name of a metadata column."""


Column = Annotated[str, ColumnName]
"""A parameter that names a metadata column. The stage's `metadata` input holds only these."""


def use(name: str, **parameters: Any) -> Any:
    """Give the default of a parameter that is itself a stage.

    Args:
        name: The stage's name, as a recipe would write it.
        **parameters: Its parameters, where they differ from its own defaults.

    Returns:
        A pydantic field. A recipe can replace the stage, or change any of its parameters.

    Example:
        >>> class TwoRounds(cellsift.Refiner):
        ...     cluster: cellsift.Clusterer = cellsift.use("louvain", resolution=0.5)
        >>> TwoRounds.stage_parameters()["cluster"].kind
        'cluster'
    """
    return Field(default={"use": name, **parameters})


class Declaration(BaseModel, Generic[Output]):
    """A stage as the registry and the recipe checker see it. `Stage` adds the means to call it."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        validate_default=True,
        allow_inf_nan=False,
        defer_build=True,
    )

    kind: ClassVar[str]
    """The kind's name in recipes."""
    reads: ClassVar[tuple[str, ...]]
    """The inputs that a stage of this kind may take."""
    gives: ClassVar[str]
    """The name of its output."""
    always_reads: ClassVar[tuple[str, ...]] = ()
    """The inputs that a step of this kind needs even if its stage does not take them."""
    outdates: ClassVar[tuple[str, ...]] = ()
    """Earlier steps' outputs that no longer hold after a step of this kind."""
    finds_clusters: ClassVar[bool] = False
    """Whether it serves to find clusters, and so is skipped where they are settled."""
    removes_batches: ClassVar[bool] = False
    """Whether a recipe with such a step gives its stages `removed_batch`."""
    assigns_cells: ClassVar[bool] = False
    """Whether it extends a sample's clusters to every cell. It sees a tree's leaves as clusters."""
    sees_every_cell: ClassVar[bool] = False
    """Whether its `counts`, `expression`, `samples` and `metadata` go beyond the sample."""
    needs_every_cell: ClassVar[bool] = False
    """Whether it must wait until every cell has a cluster."""
    for_every_level: ClassVar[bool] = False
    """Whether it runs again for each named level of a tree, and when the cut is moved."""
    for_report: ClassVar[bool] = False
    """Whether `--no-report` leaves the step out."""

    name: ClassVar[str]
    """The stage's name in recipes."""
    offers: ClassVar[tuple[str, ...]] = ()
    """Qualities of the output, in plain words, that a later stage may list in `needs`."""
    needs: ClassVar[tuple[str, ...]] = ()
    """Qualities that an earlier stage must offer."""
    needs_any: ClassVar[tuple[str, ...]] = ()
    """Optional inputs of which at least one must be there."""
    needs_assign: ClassVar[bool] = False
    """Whether cells may be left without a cluster, so that an `assign` step must follow."""
    shorthand: ClassVar[str | None] = None
    """The parameter that a bare number sets, when a recipe gives one in place of a stage."""
    extra: ClassVar[tuple[str, str] | None] = None
    """An optional module that the stage imports, and the extra of cellsift that installs it."""

    def run(self, *args: Any, **kwargs: Any) -> Output:
        """Do the work. Each stage defines this, and its arguments name the inputs that it takes."""
        raise NotImplementedError

    def preflight(self, counts: Matrix) -> None:
        """Raise `InputError` if the stage cannot take `counts`. Called before any step runs."""
        self.check_installed()

    def check_installed(self) -> None:
        """Raise `InputError`, with the command that installs it, if the stage's `extra` is missing."""
        if self.extra and importlib.util.find_spec(self.extra[0]) is None:
            module, extra = self.extra
            raise InputError(
                f"the stage '{self.name}' needs {module}. In cellsift's folder, run: "
                f'pip install ".[{extra}]"'
            )

    @classmethod
    def inputs(cls) -> Mapping[str, bool]:
        """The inputs that `run` takes, and whether each is required."""
        return _arguments(cls.run)

    @classmethod
    def required_inputs(cls) -> list[str]:
        """The inputs without which a step of this stage cannot run."""
        own = [name for name, is_required in cls.inputs().items() if is_required]
        return list(dict.fromkeys([*own, *cls.always_reads]))

    @classmethod
    def stage_parameters(cls) -> dict[str, type["Declaration[Any]"]]:
        """The parameters that are themselves stages, with the class that each must belong to."""
        return {
            name: member
            for name, declared in cls.model_fields.items()
            for member in _members(declared.annotation)
            if isinstance(member, type) and issubclass(member, Declaration)
        }

    @classmethod
    def parameters_marked(cls, marker: type) -> list[str]:
        """The parameters whose annotation holds `marker`, such as `Path`."""
        return [
            name
            for name, declared in cls.model_fields.items()
            if marker in (*_members(declared.annotation), *declared.metadata)
        ]

    def family(self) -> Iterator["Declaration[Any]"]:
        """This stage and, at any depth, the stages that are its parameters."""
        yield self
        for name in self.stage_parameters():
            stage = getattr(self, name)
            if stage is not None:
                yield from stage.family()

    def columns(self) -> list[str]:
        """The metadata columns that the parameters name."""
        return self._values_marked(ColumnName)

    def files(self) -> list[Path]:
        """The files that the parameters name."""
        return self._values_marked(Path)

    def _values_marked(self, marker: type) -> list[Any]:
        values: list[Any] = []
        for stage in self.family():
            for name in stage.parameters_marked(marker):
                value = getattr(stage, name)
                values += value if isinstance(value, list | tuple) else [value]
        return [value for value in dict.fromkeys(values) if value is not None]


@cache
def _arguments(method: Callable[..., Any]) -> Mapping[str, bool]:
    _self, *parameters = inspect.signature(method).parameters.values()
    return {parameter.name: parameter.default is parameter.empty for parameter in parameters}


def _members(annotation: Any) -> list[Any]:
    """An annotation and everything nested in it."""
    return [annotation, *(member for part in get_args(annotation) for member in _members(part))]
