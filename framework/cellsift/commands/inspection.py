"""What would be read from some inputs, for `cellsift inspect` and for `cellsift view`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from cellsift.core.cells import Cells
from cellsift.core.parallel import workers
from cellsift.io.metadata import with_metadata
from cellsift.io.reading import read_cells
from cellsift.io.scale import InputScale


class ColumnFacts(NamedTuple):
    name: str
    values: Sequence[object]
    """Each distinct one."""
    missing: int


def inspected(
    inputs: Sequence[Path],
    *,
    metadata: Path | None = None,
    sample_key: str | None = None,
    scale: InputScale | None = None,
    layer: str | None = None,
    reader: Mapping[str, Any] | None = None,
) -> Cells:
    """The cells as a run would read them, however few they are."""
    with workers():
        cells = read_cells(inputs, scale=scale, layer=layer, reader=reader, fewest=0)
    if metadata:
        cells = with_metadata(cells, metadata, sample_key)
    return cells.keyed(None, sample_key)


def sample_sizes(cells: Cells) -> list[str]:
    """Such as `control (1,400)`."""
    if cells.sample_key is None:
        return []
    sizes = cells.column(cells.sample_key).value_counts(sort=False, dropna=False)
    return [f"{name} ({count:,})" for name, count in sizes.items()]


def column_facts(cells: Cells) -> list[ColumnFacts]:
    return [
        ColumnFacts(str(name), column.dropna().drop_duplicates().tolist(), int(column.isna().sum()))
        for name, column in cells.metadata.items()
    ]


def some(names: Sequence[object], most: int = 4) -> str:
    return ", ".join(map(str, names[:most])) + (" ..." if len(names) > most else "")
