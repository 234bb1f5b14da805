"""Which cells `de` compares, in which clusters, and with what as their samples."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from cellsift.commands.cohort.atlas import Atlas, counted
from cellsift.commands.cohort.design import (
    as_covariates,
    covariate_names,
    divided,
    pairs_the_groups,
)
from cellsift.commands.cohort.samples import has_order
from cellsift.core.arrays import Labels, Mask, Table
from cellsift.core.errors import InputError, unknown
from cellsift.io.columns import as_text
from cellsift.io.metadata import per_sample
from cellsift.io.text import listed
from cellsift.results.levels import cells_under, hierarchy_of, nodes_called
from cellsift.results.result import Result

Group: TypeAlias = str | int | Sequence[str | int] | Mask


@dataclass(frozen=True)
class Comparison:
    cells: Mask
    """Which of the input's cells take part."""
    inputs: dict[str, Any]
    """What an analysis needs to know of them. Its group a is `versus`."""

    @property
    def has_replicates(self) -> bool:
        return len(self.inputs["groups"]) > 2


def comparison_of(
    result: Result,
    asked: Mapping[str, Any],
    sample_key: str | None,
    covariates: str | Sequence[str],
    notices: list[str],
) -> Comparison:
    """`asked` has the arguments `group`, `versus`, `by`, `within` and `level` of `differential`."""
    by, within = asked["by"], _words(asked["within"])
    names = covariate_names(covariates, by)
    if asked["level"] != "cluster" and (by is None or within):
        raise InputError(
            "--level goes with --by and without --within. Name a group of another level by its id, "
            "such as b0 or s3."
        )
    sides = _sides(result, asked["group"], asked["versus"], by, within, notices)
    if by is None and not names:
        sample_key = None
    elif sample_key is None and names:
        sample_key = names[0]
    samples = as_text(sides) if sample_key is None else _samples(result, sample_key, sides, notices)
    if sample_key not in (None, *names) and pairs_the_groups(samples, sides):
        names.append(str(sample_key))
    columns = pd.DataFrame({name: result.column(name).array for name in names}, sides.index)
    samples = divided(samples, pd.concat([sides, columns], axis=1), notices)

    used = samples.notna().to_numpy()
    labels, states = _clusters(result, used, by is not None and not within, asked["level"], within)
    codes, composition = counted(samples[used], labels, len(states))
    sample_names = composition.index
    groups = per_sample(sides, samples).reindex(sample_names).astype(sides.dtype)
    table = pd.DataFrame({name: per_sample(columns[name], samples) for name in names}, sample_names)
    if by is not None and len(groups) == 2:
        notices.append(
            "Each condition is one sample, so its cells stand in for replicates. If it holds "
            "several, name their column with --sample-key, or the donors with --covariate."
        )
    inputs = {
        "labels": labels,
        "states": states,
        "samples": codes,
        "composition": composition,
        "groups": groups,
        "covariates": as_covariates(table, groups, sample_key, notices),
    }
    return Comparison(used, inputs)


def _sides(
    result: Result,
    group: Group,
    versus: Group,
    by: str | None,
    within: list[str],
    notices: list[str],
) -> Any:
    """Each input cell's side, as a category: `versus` first. Missing for a cell on neither."""
    scope = _members(result, within, None) if within else result.cluster_codes >= 0
    if not _is_given(group):
        group, versus = _default_group(result, by, _words(versus))
    first = _members(result, group, by) & scope
    second = (_members(result, versus, by) if _is_given(versus) else ~first) & scope
    if by is not None and (unknown_cells := scope & result.column(by).isna().to_numpy()).any():
        notices.append(f"{unknown_cells.sum():,} cells have no '{by}': left out.")
        second &= ~unknown_cells
    titles = _title(versus, "B") or "the rest", _title(group, "A")
    if shared := np.count_nonzero(first & second):
        raise InputError(f"{shared:,} cells are in both groups.")
    for title, side in zip(titles, (second, first), strict=True):
        if not side.any():
            raise InputError(f"{title} has 0 cells.")
    codes = np.select([second, first], [0, 1], -1)
    return pd.Series(pd.Categorical.from_codes(codes, pd.Index(titles)), name=by or "side")


def _default_group(
    result: Result, by: str | None, versus: list[str]
) -> tuple[list[str], list[str]]:
    """Of a column's two values, the later against the earlier."""
    if by is None:
        raise InputError("name the clusters to test with --group, or a column with --by.")
    column = result.column(by).dropna()
    in_order = as_text(column.sort_values()) if has_order(column) else as_text(column).sort_values()
    values = in_order.dropna().unique().tolist()
    versus = versus or values[:1]
    others = [value for value in values if value not in versus]
    if len(others) != 1:
        raise InputError(f"say with --group which value of '{by}' to test: {listed(values)}.")
    return others, versus


def _samples(result: Result, key: str, sides: Any, notices: list[str]) -> Any:
    samples = as_text(result.column(key)).set_axis(sides.index).rename(key)
    if nameless := int((samples.isna() & sides.notna()).sum()):
        notices.append(f"{nameless:,} cells have no '{key}': left out.")
    return samples.where(sides.notna())


def _clusters(
    result: Result, used: Mask, each: bool, level: str, within: list[str]
) -> tuple[Labels, Table]:
    """The clusters that are tested one by one, or else a single one of all the cells."""
    if each:
        atlas = Atlas.of(result, used, level, None)
        return atlas.labels, atlas.states
    states = pd.DataFrame({"cluster": [0], "name": " + ".join(within) or "all cells"})
    return np.zeros(used.sum(), np.intp), states


def _words(group: Group) -> list[str]:
    return [str(group)] if isinstance(group, str | int | np.integer) else list(map(str, group))


def _is_mask(group: Group) -> bool:
    return np.asarray(group).dtype.kind == "b"


def _is_given(group: Group) -> bool:
    return _is_mask(group) or bool(_words(group))


def _title(group: Group, of_a_mask: str) -> str:
    return of_a_mask if _is_mask(group) else " + ".join(_words(group))


def _members(result: Result, group: Group, by: str | None) -> Mask:
    if _is_mask(group):
        if np.shape(group) != (len(result.cells),):
            raise InputError(f"a mask needs an entry for each of the {len(result.cells):,} cells.")
        return np.asarray(group, bool)
    words = _words(group)
    if by is None:
        nodes = [node for word in words for node in nodes_called(result, word)]
        return cells_under(hierarchy_of(result), nodes)
    values = as_text(result.column(by))
    for word in words:
        if not (values == word).any():
            raise InputError(unknown(f"value of {by}", word, values.dropna().unique()))
    return np.asarray(values.isin(words), bool)
