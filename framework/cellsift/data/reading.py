"""Find the reader for an input, and read it."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from cellsift.data.cells import Cells, prepare
from cellsift.data.dataset import Dataset
from cellsift.data.scale import InputScale
from cellsift.errors import InputError
from cellsift.recipes.build import build_stage
from cellsift.registry import registry
from cellsift.stages.kinds import Reader
from cellsift.stages.stage import Notes


def read_cells(
    data: Any,
    *,
    scale: InputScale | None = None,
    layer: str | None = None,
    reader: Mapping[str, Any] | None = None,
) -> Cells:
    """Read a path, an AnnData or a `Dataset`. `reader` is a recipe's `read` step."""
    if isinstance(data, Cells):
        return data
    if isinstance(data, Sequence) and not isinstance(data, str):
        if len(data) != 1:
            raise InputError("give one input.")
        data = data[0]
    if not isinstance(data, str | os.PathLike):
        dataset = data if isinstance(data, Dataset) else Dataset.from_anndata(data)
        return prepare(dataset, scale, layer)
    path, notes = Path(data), Notes()
    if not path.exists():
        raise InputError(f"{path}: no such file or folder.")
    try:
        cells = prepare(_reader_for(path, reader or {})(path=path, notes=notes), scale, layer)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    return replace(cells, paths=(str(path.resolve()),), notices=(*notes.notices, *cells.notices))


def _reader_for(path: Path, spec: Mapping[str, Any]) -> Reader:
    if "use" not in spec:
        readers = [stage for stage in registry().stages("read") if issubclass(stage, Reader)]
        chosen = next((stage for stage in readers if stage.claims(path)), None)
        if chosen is None:
            known = ", ".join(stage.name for stage in readers)
            raise InputError(f"not a format that cellsift reads ({known}).")
        spec = {**spec, "use": registry().name_of(chosen)}
    return build_stage(spec, Reader, "read")
