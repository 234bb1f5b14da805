"""Read a run folder, and refuse one that is damaged."""

import json
import os
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from pathlib import Path
from typing import Any

import yaml

from cellsift.core.digests import file_digest
from cellsift.core.errors import InputError
from cellsift.core.files import ANNDATA, EXACT_TABLES, RECIPE, RECORD, TABLES, is_plain_name
from cellsift.io.frames import read_frames
from cellsift.io.tsv import read_fields
from cellsift.results.comparing import check_same_rows
from cellsift.results.format_1 import read_format_1
from cellsift.results.h5ad import Annotations, check_same_contents, read_h5ad
from cellsift.results.result import Result
from cellsift.results.stored_folder import StoredFolder
from cellsift.results.storing import FORMAT_VERSION, MODELS, model_file

_ABOUT_FILES = {
    1: {"format_version": int, "tables": dict, "files": list, "has_reference": bool},
    2: {"format_version": int, "tables": list, "files": list, "checksums": dict, "anndata": dict},
}
"""For each format, the keys of the record that describe the folder rather than the run."""


def load(folder: str | os.PathLike[str]) -> Result:
    """Read a run folder of this or any earlier version.

    Its tables may have been sorted, given more columns, or saved by a spreadsheet. Nothing in the
    folder is changed or unpickled.

    Args:
        folder: What `run`, `curate`, `map_cells` or `Result.save` wrote.

    Returns:
        The result as it was saved, with its cells in the input's order.

    Raises:
        InputError: The folder holds no finished run, or a file in it is missing, cut, edited or
            from another run. The message names the file.

    Example:
        >>> cellsift.load("out").run["recipe"]
        'auto'
    """
    stored = StoredFolder(Path(folder))
    record = _record(stored)
    version = record["format_version"]
    run = {key: value for key, value in record.items() if key not in _ABOUT_FILES[version]}
    with stored.reading(ANNDATA) as path:
        adata = read_h5ad(path)
        copies = {key: json.loads(adata.uns["cellsift"][key]) for key in ("run", "recipe")}
    with stored.reading(RECORD):
        _check_same_run(run, copies["run"])
    with stored.reading(RECIPE) as path:
        recipe = yaml.safe_load(path.read_bytes())
        if not _is_same(recipe, copies["recipe"]):
            raise ValueError(f"it is not the recipe that ran, which {ANNDATA} holds in `uns`")
    read = read_format_1 if version == 1 else _read_format_2
    fields: dict[str, Any] = dict.fromkeys(TABLES) | read(stored, record, adata)
    return Result(
        **fields,
        recipe=recipe,
        run=run,
        files=_written_files(stored, record["files"]),
    )


def _record(stored: StoredFolder) -> dict[str, Any]:
    if not stored.has(RECORD):
        raise InputError(f"{stored.path} is not a finished cellsift run: it has no {RECORD}.")
    with stored.reading(RECORD) as path:
        record: dict[str, Any] = json.loads(path.read_bytes())
        if (version := record["format_version"]) > FORMAT_VERSION:
            raise InputError(f"{stored.path} has format {version}, which needs a newer cellsift.")
        for key, kind in _ABOUT_FILES[version].items():
            if not isinstance(record[key], kind):
                raise ValueError(f"'{key}' is not a {kind.__name__}")
        if version > 1:
            wanted = [EXACT_TABLES, *(TABLES[field] for field in record["tables"])]
            if lost := set(wanted) - set(record["checksums"]):
                raise ValueError(f"it lacks the checksum of {min(lost)}")
    return record


def _check_same_run(run: dict[str, Any], copy: dict[str, Any]) -> None:
    """Only the paths may have been edited, as someone does who moves the input or passes a run on."""
    paths = run["input"]["paths"]
    if not isinstance(paths, list) or not all(isinstance(path, str) for path in paths):
        raise ValueError("the input's paths are not a list of texts")
    run, copy = _without_paths(run), _without_paths(copy)
    for key, value in copy.items():
        if json.dumps(run[key], sort_keys=True) != json.dumps(value, sort_keys=True):
            raise ValueError(f"'{key}' was edited, or {ANNDATA} is from another run")


def _without_paths(run: dict[str, Any]) -> dict[str, Any]:
    run = run | {key: deepcopy(run[key]) for key in ("input", "curation", "cut") if key in run}
    run["input"]["paths"] = None
    for key in run.keys() & {"curation", "cut"}:
        run[key]["parent"]["path"] = None
    return run


def _is_same(value: Any, copy: Any) -> bool:
    """Whether both have the same JSON. It stops at a difference, since YAML's aliases can be vast."""
    pieces = json.JSONEncoder().iterencode
    return all(ours == theirs for ours, theirs in zip(pieces(value), pieces(copy), strict=False))


def _read_format_2(
    stored: StoredFolder, record: dict[str, Any], adata: Annotations
) -> dict[str, Any]:
    """The tables, models and embeddings, by their names in `Result`."""
    with ThreadPoolExecutor(1) as helper:  # reading these mostly releases the GIL
        models = helper.submit(_models, stored, record)
        fields = _tables(stored, record) | models.result()
    with stored.reading(ANNDATA):
        check_same_contents(adata, record["anndata"])
        fields["embeddings"] = {name: adata.obsm[name] for name in record["anndata"]["obsm"]}
    return fields


def _tables(stored: StoredFolder, record: dict[str, Any]) -> dict[str, Any]:
    with stored.reading(EXACT_TABLES) as path:
        _check_unchanged(path, record, EXACT_TABLES)
        frames = read_frames(path)
        fields: dict[str, Any] = {name: frames[name] for name in ("metadata", "genes")}
    for field, name in TABLES.items():
        if field in frames:
            fields[field] = frames[field]
            with stored.reading(name) as path:
                if file_digest(path) != record["checksums"].get(name):
                    check_same_rows(read_fields(path), frames[field])
    return fields


def _models(stored: StoredFolder, record: dict[str, Any]) -> dict[str, Any]:
    models = {}
    for field, model in MODELS.items():
        if (name := model_file(field)) in record["checksums"]:
            with stored.reading(name) as path:
                _check_unchanged(path, record, name)
                models[field] = model.read(path)
    return models


def _check_unchanged(path: Path, record: dict[str, Any], name: str) -> None:
    if file_digest(path) != record["checksums"][name]:
        raise ValueError(f"it was changed, or it is not from the run that {RECORD} describes")


def _written_files(stored: StoredFolder, names: list[Any]) -> dict[str, bytes]:
    """The user may have sent the report or a figure elsewhere, which does the run no harm."""
    files = {}
    for name in names:
        if is_plain_name(name) and stored.has(name):
            with stored.reading(name) as path:
                files[name] = path.read_bytes()
    return files
