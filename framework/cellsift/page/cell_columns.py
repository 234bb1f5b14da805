"""The values of single cells, other than genes: their places, their leaves and their columns."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from cellsift.core.arrays import Floats, Labels, Positions
from cellsift.page.groups import Groups
from cellsift.page.packing import Json, packed_codes, packed_numbers
from cellsift.page.phrases import phrases
from cellsift.pl.labels import palette
from cellsift.results.result import Result

QUALITY = {
    "n_genes": "Genes detected",
    "total_counts": "Total counts",
    "pct_mito": "Mitochondrial %",
}

_MOST_CATEGORIES = 1000
_FEW_VALUES = 12
_NUMBER_STEPS = 65_000
_PLACE_STEPS = 8000


def shuffled_cells(result: Result, rng: np.random.Generator) -> Positions:
    """The cells that have a cluster. In this order no sample hides another, and any start is a sample."""
    return rng.permutation(np.flatnonzero(result.cluster_codes >= 0))


def packed_leaves(groups: Groups, cells: Positions) -> Json:
    """From 1, with 0 for a cell that an edit has dropped."""
    return packed_codes(groups.leaf_of_cell[cells] + 1)


def packed_layout(layout: Floats, cells: Positions) -> list[Json]:
    return [packed_numbers(axis, _PLACE_STEPS) for axis in layout[cells].T]


def tier_layouts(result: Result) -> dict[int, Floats]:
    """The layouts in which each node of a tier has a map of its own."""
    tiers = {name.partition("_tier")[2]: name for name in result.run["layouts"]}
    return {int(tier): result.embeddings[name] for tier, name in tiers.items() if tier.isdigit()}


@dataclass(frozen=True, eq=False)
class CellColumn:
    name: str
    section: str
    values: Any
    """A series with a row for each of the input's cells."""
    is_key: bool = False
    """Whether it names samples or batches, even by numbers."""

    @property
    def is_numeric(self) -> bool:
        kind = self.values.dtype.kind
        if self.is_key or kind not in "fiu":
            return False
        return self.section == "Quality" or self.values.nunique() > _FEW_VALUES

    def heading(self) -> Json:
        values = None if self.is_numeric else self.values.nunique()
        return {"name": self.name, "section": self.section, "values": values}

    def packed(self, cells: Positions) -> Json:
        if self.is_numeric:
            numbers = self.values.iloc[cells].to_numpy(float, na_value=np.nan)
            return packed_numbers(numbers, _NUMBER_STEPS)
        names, codes = categories_of(self.values, _MOST_CATEGORIES)
        return {
            "categories": names,
            "colours": palette(len(names)),
            "codes": packed_codes(codes[cells] + 1),
        }


def categories_of(values: Any, most: int) -> tuple[list[str], Labels]:
    """The commonest values as text, in their natural order, and each row's place among them, or -1."""
    has_order = values.dtype.kind in "fiub" or getattr(values.dtype, "ordered", False)
    codes, distinct = values.array.factorize()
    counts = np.bincount(codes[codes >= 0], minlength=len(distinct))
    common = pd.Series(distinct).iloc[np.argsort(-counts, kind="stable")[:most]]
    texts = (common.sort_values() if has_order else common).astype("string")
    if not has_order:
        texts = texts.sort_values(key=lambda each: each.map(_with_padded_numbers))
    return texts.tolist(), texts.index.get_indexer(codes)


def _with_padded_numbers(text: str) -> str:
    """So that P2 sorts before P10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), text)


def _hashable(values: Any) -> Any:
    """A column of objects may hold lists."""
    return values.astype("string") if values.dtype == object else values


def cell_columns(result: Result) -> list[CellColumn]:
    """The samples and the measures of quality come first, since a page may have no room for the last."""
    cells, given = result.cells, result.run["input"]
    keys = given["sample_key"], given["batch_key"]
    titles = {**phrases()["scores"], "score": "Assignment score", "status": "Status"}
    scored = [name for name in result.run.get("cell_scores", ()) if name not in QUALITY]
    metadata = [
        CellColumn(str(name), "Metadata", _hashable(values), name in keys)
        for name, values in result.metadata.items()
    ]
    quality = [
        CellColumn(QUALITY[name], "Quality", cells[name]) for name in QUALITY if name in cells
    ]
    scores = [
        CellColumn(titles.get(name, name), "Scores", cells[name])
        for name in (*scored, "score", "status")
        if cells[name][cells["cluster"].notna()].nunique() > 1
    ]
    samples = [column for column in metadata if column.is_key]
    return [*samples, *quality, *(column for column in metadata if not column.is_key), *scores]
