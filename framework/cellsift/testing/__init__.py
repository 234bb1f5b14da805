"""A conformance suite for stages of any kind: `check_stage(MyStage())`."""

import io
import pickle
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stdout, suppress
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

import cloudpickle
import numpy as np
import pandas as pd

from cellsift.core.errors import InputError, OnePopulation
from cellsift.core.parallel import workers
from cellsift.stages.notes import Notes
from cellsift.stages.reference import parameters
from cellsift.stages.stage import Stage
from cellsift.testing.examples import example_inputs, matrix_of

__all__ = ["check_stage", "matrix_of"]


def check_stage(stage: Stage[Any], **inputs: Any) -> None:
    """Test a stage against the contract, on small simulated data.

    Args:
        stage: The stage, with its parameters.
        **inputs: Inputs to add or replace. A reader needs a `path`, and a new kind whatever only
            it reads.

    Raises:
        AssertionError: If the stage breaks a rule. The message names it.

    Example:
        >>> class FirstGenes(cellsift.Selector):
        ...     "Takes the first ten genes."
        ...
        ...     name = "first_genes"
        ...
        ...     def run(self, expression):
        ...         return np.arange(10)
        >>> cellsift.testing.check_stage(FirstGenes())
    """
    with tempfile.TemporaryDirectory() as scratch, workers(1):

        def example(**options: Any) -> dict[str, Any]:
            made = example_inputs(stage, **options) | inputs
            return {
                name: value for name, value in made.items() if name in (*stage.reads, "metadata")
            }

        with _rule("it is documented"):
            assert type(stage).__doc__, "the class has no docstring"
            bare = [each.name for each in parameters(type(stage)) if not each.description]
            assert not bare, f"these parameters have no docstring: {bare}"
        given = example()
        before = cloudpickle.dumps(given)
        with (
            _rule("it gives valid output, and prints nothing"),
            redirect_stdout(io.StringIO()) as printed,
        ):
            first = _outcome(stage, given)
            assert not printed.getvalue(), "use `notes.notice` in place of print"
        with _rule("it leaves its inputs untouched"):
            _assert_alike(given, pickle.loads(before))
        with _rule("the same seed gives the same answer, for any number of jobs"), workers(2):
            _assert_alike(_outcome(stage, example()), first)
        with _rule("it and its output can be pickled"):
            _assert_alike(_outcome(pickle.loads(cloudpickle.dumps(stage)), example()), first)
            cloudpickle.dumps(first)
        with _rule("dense and on-disk input give the same answer as sparse"):
            _assert_alike(_outcome(stage, example(dense=True)), first)
            _assert_alike(_outcome(stage, example(file=Path(scratch, "cells.h5"))), first, 1e-3)
        with (
            _rule("tiny input gives valid output, OnePopulation or InputError"),
            suppress(InputError),
        ):
            _outcome(stage, example(cells=10))


@contextmanager
def _rule(rule: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise AssertionError(
            f"The stage breaks the rule that {rule}. {type(error).__name__}: {error}"
        ) from error


def _outcome(stage: Stage[Any], inputs: Mapping[str, Any]) -> Any:
    try:
        return stage(**inputs, rng=np.random.default_rng(7), notes=Notes())
    except OnePopulation as finding:
        return str(finding)


def _assert_alike(left: Any, right: Any, tolerance: float = 0) -> None:
    if isinstance(left, pd.DataFrame | pd.Series):
        pd.testing.assert_frame_equal(
            pd.DataFrame(left), pd.DataFrame(right), rtol=tolerance, atol=tolerance
        )
    elif isinstance(left, np.ndarray | float) and np.asarray(left).dtype.kind == "f":
        np.testing.assert_allclose(left, right, tolerance, tolerance)
    elif isinstance(left, np.ndarray):
        np.testing.assert_array_equal(left, right)
    elif hasattr(left, "toarray"):
        _assert_alike(left.toarray(), right.toarray(), tolerance)
    elif isinstance(left, Mapping):
        _assert_alike(list(left.items()), list(right.items()), tolerance)
    elif isinstance(left, list | tuple):
        for one, other in zip(left, right, strict=True):
            _assert_alike(one, other, tolerance)
    elif is_dataclass(left):
        for field in fields(left):
            _assert_alike(getattr(left, field.name), getattr(right, field.name), tolerance)
    elif hasattr(left, "__dict__") and left != right:  # perhaps only for want of an __eq__
        _assert_alike(vars(left), vars(right), tolerance)
    else:
        assert left == right, f"{left!r} differs from {right!r}"
