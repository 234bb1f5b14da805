"""Tab-separated tables that are safe to open in a spreadsheet."""

import re
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np

from cellsift.core.arrays import Table
from cellsift.core.files import Content
from cellsift.core.lazy import pd
from cellsift.core.parallel import spans
from cellsift.io.factors import factorized

# Text that a spreadsheet would run as a formula gains an apostrophe. So does text that starts
# with one, which makes the step reversible.
_FORMULA = tuple("=+-@\t\r'")
_NEEDS_QUOTES = re.compile('[\t\r\n"]')
_ROWS_AT_ONCE = 2000


def protected(text: str) -> str:
    """Guard text that a spreadsheet would run as a formula.

    Args:
        text: One field of a table.

    Returns:
        The text, after an apostrophe if it needs one.

    Example:
        >>> cellsift.protected("=1+1")
        "'=1+1"
    """
    return "'" + text if text.startswith(_FORMULA) else text


def tsv_bytes(table: Table, header: bool = True) -> bytes:
    r"""Encode a table as tab-separated UTF-8, in which no text is a formula.

    Args:
        table: A DataFrame. Its index is left out.
        header: Whether the first line names the columns.

    Returns:
        The file's contents, as a `write` stage gives them.

    Example:
        >>> import pandas as pd
        >>> cellsift.tsv_bytes(pd.DataFrame({"gene": ["CD4"], "rank": [1]}))
        b'gene\trank\nCD4\t1\n'
    """
    return b"".join(tsv_content(table, header).pieces())


def tsv_content(table: Table, header: bool = True) -> Content:
    """`tsv_bytes` piece by piece. A million cells in a deep tree make a gigabyte."""
    table = numbers_and_text(table)
    blank = b'""' if table.shape[1] == 1 else b""  # readers skip an empty line

    def pieces() -> Iterator[bytes]:
        columns = [_fields(column) for _, column in table.items()]
        if header:
            yield (b"\t".join(map(_field, table.columns)) or blank) + b"\n"
        for rows in spans(len(table), _ROWS_AT_ONCE):
            chosen = (fields[codes[rows]].tolist() for codes, fields in columns)
            lines = [b"\t".join(row) or blank for row in zip(*chosen, strict=True)]
            yield b"\n".join([*lines, b""])

    return Content(pieces)


def _fields(column: Any) -> tuple[Any, Any]:
    """Each row's code, and the codes' fields. The last field, for the code -1, is empty."""
    if column.dtype.kind in "biuf":
        if isinstance(column.dtype, np.dtype):  # a Series refuses big-endian, and widens float16
            column = column.to_numpy(column.dtype.newbyteorder("="))
        codes, numbers = pd.factorize(column)
        numbers = numbers + 0 if column.dtype.kind == "f" else numbers  # -0.0 and 0.0 share a code
        values = np.asarray(numbers)
        # Python's own floats are quicker to print, but would add digits to single precision.
        scalars = values.tolist() if values.dtype == np.float64 else values
        fields = [str(each).encode() for each in scalars]
    else:
        codes, texts = factorized(column)
        fields = list(map(_field, texts))
    return codes, np.array([*fields, b""], object)


def _field(text: str) -> bytes:
    text = protected(text)
    if _NEEDS_QUOTES.search(text):
        text = '"' + text.replace('"', '""') + '"'
    return text.encode(errors="backslashreplace")


def write_tsv(table: Table, path: Path, header: bool = True) -> None:
    """Write a table to a file, as `tsv_bytes` encodes it.

    Args:
        table: A DataFrame. Its index is left out.
        path: The file to write.
        header: Whether the first line names the columns.

    Writes:
        The file at `path`, in place of any that is there.

    Example:
        >>> cellsift.write_tsv(result.markers, Path("markers.tsv"))
    """
    path.write_bytes(tsv_bytes(table, header))


def numbers_and_text(table: Table) -> Table:
    """A shallow copy in which every name is text, and every column that holds no numbers."""
    converted = table.copy(deep=False)
    converted.columns = pd.Index(list(map(str, table.columns)))
    for place, dtype in enumerate(table.dtypes):
        if dtype.kind not in "biuf" and str(dtype) != "string":
            converted.isetitem(place, table.iloc[:, place].astype("string").array)
    return converted


def read_fields(path: Path) -> Table:
    """The text of every field of a table of ours, even after a spreadsheet has saved it."""
    content = path.read_bytes()
    ends_in_line_feeds = b"\r" not in content.partition(b"\n")[0]
    table = pd.read_csv(
        BytesIO(content),
        sep="\t",
        dtype=str,
        na_filter=False,
        lineterminator="\n" if ends_in_line_feeds else None,
    )
    fields = table.rename(columns=_unprotected).map(_unprotected)
    is_blank = (fields == "").all(axis=1)
    return fields[~is_blank]


def _unprotected(text: str) -> str:
    return text.removeprefix("'")
