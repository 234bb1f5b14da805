"""DataFrames in a NumPy archive, exactly as they were, and with nothing pickled.

Each array is described by a JSON value, and its numbers lie in the archive under a name that
the description gives.
"""

import json
from collections.abc import Callable, Mapping
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cellsift.core.arrays import Table
from cellsift.io.factors import factorized

_MISSING = {"None": None, "<NA>": pd.NA, "NaT": pd.NaT}
_COLLECTIONS = {kind.__name__: kind for kind in (list, tuple, set, frozenset)}

# For each type of value: how it becomes text, and how it comes back. Subclasses come first.
_SCALARS: dict[str, tuple[Any, Callable[[Any], str], Callable[[str], Any]]] = {
    "bool": (bool | np.bool_, str, lambda text: text == "True"),
    "Timedelta": (timedelta | np.timedelta64, lambda span: str(pd.Timedelta(span)), pd.Timedelta),
    "int": (int | np.integer, lambda number: str(int(number)), int),
    "float": (float | np.floating, lambda number: repr(float(number)), float),
    "complex": (complex, str, complex),
    "Decimal": (Decimal, str, Decimal),
    "bytes": (bytes, bytes.hex, bytes.fromhex),
    "Timestamp": (pd.Timestamp | np.datetime64, str, pd.Timestamp),
    "datetime": (datetime, str, datetime.fromisoformat),
    "date": (date, str, date.fromisoformat),
    "time": (time, str, time.fromisoformat),
}


def frames_bytes(frames: Mapping[str, Table]) -> bytes:
    """Raises TypeError for a value that cannot be stored."""
    arrays: dict[str, Any] = {}
    described = {name: _describe_frame(frame, arrays) for name, frame in frames.items()}
    arrays["contents"] = np.frombuffer(json.dumps(described).encode(), np.uint8)
    buffer = BytesIO()
    np.savez(buffer, **arrays)
    return buffer.getvalue()


def read_frames(source: Path | BytesIO) -> dict[str, Table]:
    with np.load(source, allow_pickle=False) as arrays:
        described = json.loads(arrays["contents"].tobytes())
        return {name: _rebuild_frame(frame, arrays) for name, frame in described.items()}


def _describe_frame(frame: Table, arrays: dict[str, Any]) -> dict[str, Any]:
    return {
        "index": _describe(frame.index, arrays),
        "index_name": _tagged(frame.index.name),
        "names": _describe(frame.columns, arrays),
        "columns": [_describe(column, arrays) for _, column in frame.items()],
    }


def _rebuild_frame(described: dict[str, Any], arrays: Any) -> Table:
    columns = [_rebuild(column, arrays) for column in described["columns"]]
    index = _index(_rebuild(described["index"], arrays))
    frame = pd.DataFrame(dict(enumerate(columns)), index=range(len(index)))
    frame.index = index.set_names([_untagged(described["index_name"])])
    frame.columns = _index(_rebuild(described["names"], arrays))
    return frame


def _describe(values: Any, arrays: dict[str, Any]) -> dict[str, Any]:
    """`values` is a Series or an Index."""

    def kept(array: Any) -> str:
        name = str(len(arrays))
        arrays[name] = array
        return name

    dtype, array = values.dtype, values.array
    if isinstance(dtype, np.dtype) and dtype.kind != "O":
        return {"plain": kept(values.to_numpy())}
    if isinstance(dtype, pd.CategoricalDtype):
        categories = _describe(dtype.categories, arrays)
        return {"categories": categories, "codes": kept(array.codes), "ordered": dtype.ordered}
    if isinstance(dtype, pd.IntervalDtype):
        left, right = _describe(array.left, arrays), _describe(array.right, arrays)
        return {"left": left, "right": right, "closed": array.closed}
    if isinstance(dtype, pd.DatetimeTZDtype):
        return {"utc": kept(array.tz_convert(None).to_numpy()), "zone": str(dtype.tz)}
    if isinstance(dtype, pd.PeriodDtype):
        return {"ordinals": kept(array.asi8), "dtype": str(dtype)}
    if isinstance(dtype, pd.SparseDtype):
        return {
            "dense": _describe(pd.Series(array.to_dense()), arrays),
            "fill": _tagged(dtype.fill_value),
        }
    if isinstance(array, pd.arrays.IntegerArray | pd.arrays.FloatingArray | pd.arrays.BooleanArray):
        numbers = array.to_numpy(dtype.numpy_dtype, na_value=0)
        return {"numbers": kept(numbers), "missing": kept(array.isna()), "dtype": str(dtype)}
    if isinstance(dtype, pd.StringDtype) or set(map(type, values.to_numpy(object))) == {str}:
        codes, texts = factorized(array)
        # The code -1 finds the last.
        return {"distinct": [*texts, _tagged(None)], "codes": kept(codes), "dtype": str(dtype)}
    tagged = list(map(_tagged, values.to_numpy(object).tolist()))
    distinct = {each: code for code, each in enumerate(dict.fromkeys(tagged))}
    small = np.fromiter(map(distinct.__getitem__, tagged), np.min_scalar_type(len(distinct)))
    return {"distinct": list(distinct), "codes": kept(small), "dtype": str(dtype)}


def _rebuild(described: dict[str, Any], arrays: Any) -> Any:
    """A Series."""
    match described:
        case {"plain": name}:
            return pd.Series(arrays[name])
        case {"categories": categories, "codes": codes, "ordered": ordered}:
            index = _index(_rebuild(categories, arrays))
            return pd.Series(pd.Categorical.from_codes(arrays[codes], index, ordered))
        case {"left": left, "right": right, "closed": closed}:
            ends = _rebuild(left, arrays), _rebuild(right, arrays)
            return pd.Series(pd.arrays.IntervalArray.from_arrays(*ends, closed))
        case {"utc": name, "zone": zone}:
            return pd.Series(arrays[name]).dt.tz_localize("UTC").dt.tz_convert(zone)
        case {"ordinals": name, "dtype": dtype}:
            return pd.Series(pd.arrays.PeriodArray(arrays[name], dtype=dtype))
        case {"dense": dense, "fill": fill}:
            values = _rebuild(dense, arrays)
            return values.astype(pd.SparseDtype(values.dtype, _untagged(fill)))
        case {"numbers": numbers, "missing": missing, "dtype": dtype}:
            masked: Any = pd.api.types.pandas_dtype(dtype)
            return pd.Series(masked.construct_array_type()(arrays[numbers], arrays[missing]))
    distinct = np.fromiter(map(_untagged, described["distinct"]), object)
    return pd.Series(distinct[arrays[described["codes"]]], dtype=described["dtype"])


def _index(values: Any) -> Any:
    return pd.Index(values.array, dtype=values.dtype, tupleize_cols=False)


def _tagged(value: Any) -> Any:
    """Text as it is, and any other value as its type's name and its contents."""
    if isinstance(value, str):
        return str(value)
    if value is None or value is pd.NA or value is pd.NaT:
        return "missing", str(value)
    for name, (kind, to_text, _) in _SCALARS.items():
        if isinstance(value, kind):
            return name, to_text(value)
    if type(value) in _COLLECTIONS.values():
        return type(value).__name__, tuple(map(_tagged, value))
    if isinstance(value, dict):
        return "dict", tuple(map(_tagged, value.items()))
    if isinstance(value, pd.Interval):
        return "Interval", tuple(map(_tagged, (value.left, value.right, value.closed)))
    raise TypeError(f"it holds a value of the type {type(value).__name__}")


def _untagged(tagged: Any) -> Any:
    if isinstance(tagged, str):
        return tagged
    name, contents = tagged
    if name == "missing":
        return _MISSING[contents]
    if name in _SCALARS:
        return _SCALARS[name][2](contents)
    parts = map(_untagged, contents)
    if name == "Interval":
        return pd.Interval(*parts)
    return dict(parts) if name == "dict" else _COLLECTIONS[name](parts)
