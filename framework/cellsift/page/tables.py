"""A table as the page shows it: with a caption, the meanings of its columns, and findings first."""

import numpy as np

from cellsift.core.arrays import Mask, Table
from cellsift.page.packing import Json, packed_table
from cellsift.page.phrases import phrases

MOST_ROWS = 20_000
"""Beyond these, the page holds only the significant rows. The table's file has them all."""

_ADJUSTED_P = ("fdr", "p_adjusted")
_LEVEL = 0.05


def shown_table(table: Table, name: str, key: str) -> Json:
    """`key` finds its words among the phrases: its name, after its stage's if it is an analysis's."""
    book = phrases()
    words = book["tables"].get(key, {})
    meanings = {**book["columns"], **words.get("columns", {})}
    passed = _significant(table)
    significant = 0 if passed is None else int(passed.sum())
    if passed is not None:
        table = table.iloc[np.argsort(~passed, kind="stable")]
    return packed_table(table.head(max(MOST_ROWS, significant))) | {
        "name": name,
        "title": words.get("title", name.replace("_", " ").capitalize()),
        "caption": words.get("caption"),
        "meanings": [meanings.get(str(column)) for column in table.columns],
        "total": len(table),
        "significant": None if passed is None else significant,
    }


def _significant(table: Table) -> Mask | None:
    """By the stage's own verdict, or else by its adjusted p-value. None if the table has no test."""
    if "significant" in table:
        is_verdict = table["significant"].dtype.kind == "b"  # a summary may count them
        return table["significant"].to_numpy(bool, na_value=False) if is_verdict else None
    for name in _ADJUSTED_P:
        if name in table and table[name].dtype.kind == "f":
            return (table[name] <= _LEVEL).to_numpy(bool, na_value=False)
    return None
