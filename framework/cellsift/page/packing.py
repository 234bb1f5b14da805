"""Arrays and tables as the page takes them. `assets/data/unpack.js` is the other half."""

import base64
import json
from typing import Any, TypeAlias

import numpy as np
from isal import isal_zlib

from cellsift.core.arrays import Floats, Table

Json: TypeAlias = dict[str, Any]


def packed_codes(codes: Any) -> Json:
    """Whole numbers from 0, in the fewest bytes. Each byte has a plane, which compresses better."""
    codes = np.asarray(codes).ravel()
    width = np.min_scalar_type(int(codes.max(initial=0))).itemsize
    planes = codes.astype(f"<u{width}").view(np.uint8).reshape(-1, width).T
    return {"width": width, "bytes": _deflated(planes.tobytes())}


def packed_numbers(values: Floats, steps: int) -> Json:
    """Code 0 is a missing value, and code n stands for `low + (n - 1) * step`."""
    known = np.isfinite(values)
    present = values[known].astype(float)
    low, high = (present.min(), present.max()) if len(present) else (0, 0)
    step = (high - low) / steps or 1
    if np.array_equal(present, present.round()):  # counts stay whole
        step = np.ceil(step)
    codes = np.zeros(len(values), np.uint32)
    codes[known] = np.round((present - low) / step) + 1
    return {"low": float(low), "step": float(step), "codes": packed_codes(codes)}


def packed_json(value: Any) -> str:
    return _deflated(as_json(value).encode())


def packed_table(table: Table) -> Json:
    """Its rows are unpacked only when they are looked at."""
    rows = table.astype(object).where(table.notna(), None).to_numpy().tolist()
    return {
        "columns": list(map(str, table.columns)),
        "count": len(table),
        "rows": packed_json([[_field(value) for value in row] for row in rows]),
    }


def as_json(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"), allow_nan=False, default=_plain)


def without_nan(value: Any) -> Any:
    """With None for the numbers that JSON lacks, which a stage may have recorded."""
    return json.loads(json.dumps(value, default=_plain), parse_constant=lambda _: None)


def size_of(value: Any) -> int:
    return len(as_json(value))


def _field(value: Any) -> Any:
    """JSON has no infinity."""
    if isinstance(value, float):
        return float(f"{value:.6g}") if np.isfinite(value) else str(value)
    return value


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else str(value)


def _deflated(content: bytes) -> str:
    return base64.b64encode(isal_zlib.compress(content)).decode()
