"""The `analyze` kind, and what its stages give."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from cellsift.core.arrays import Table
from cellsift.core.matrix import Matrix
from cellsift.stages.checks import has_columns
from cellsift.stages.stage import Inputs, Stage

PLAIN_NAME = re.compile(r"[A-Za-z0-9_-]+")
"""What a step, table or figure may be called, since each names a file."""


@dataclass(frozen=True, eq=False)
class Findings:
    """One analysis: a folder of files, and a section of the report.

    Example:
        >>> findings = cellsift.Findings("Sizes", "The clusters' sizes.", {"sizes": result.clusters})
    """

    title: str
    """The section's heading."""
    summary: str
    """What was found, in a sentence or two."""
    tables: Mapping[str, Table] = field(default_factory=dict)
    """Written without their index. The report shows each, with its significant rows first."""
    figures: Mapping[str, Callable[[Any], None]] = field(default_factory=dict)
    """Functions that draw on an empty `matplotlib.figure.Figure`."""
    notices: Sequence[str] = ()
    """Filled in from the stage's `notes`."""


class Analyzer(Stage[Findings]):
    """Draws tables and figures from a stored run, under `cellsift analyze` or `cellsift compare`.

    Example:
        >>> @cellsift.register
        ... class Totals(cellsift.Analyzer):
        ...     name = "totals"
        ...
        ...     def run(self, composition):
        ...         table = composition.sum(axis=1).reset_index(name="cells")
        ...         return cellsift.Findings("Totals", f"{len(table)} samples.", {"totals": table})
        >>> cellsift.analyze(result, {"steps": {"totals": {}}})["totals"].summary
        '4 samples.'
    """

    kind = "analyze"
    reads = (
        "states", "labels", "cell_names", "counts", "expression", "embeddings", "earlier",
        "samples", "composition", "groups", "covariates", "clinical",
        "other_states", "other_labels", "other_expression", "other_composition", "shared_cells",
    )  # fmt: skip
    gives = "findings"

    def preflight(self, counts: Matrix | None = None) -> None:
        """Raise `InputError` if the stage cannot run. `counts` is None: no matrix is read yet."""
        super().preflight(counts)  # type: ignore[arg-type]

    def check(self, value: Any, inputs: Inputs) -> Findings:
        self.expect(isinstance(value, Findings), "Findings")
        names = (*value.tables, *value.figures)
        self.expect(all(map(PLAIN_NAME.fullmatch, names)), "names of letters, digits, _ and -")
        self.expect(all(map(has_columns, value.tables.values())), "DataFrames")
        return super().check(value, inputs)
