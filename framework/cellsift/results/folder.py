"""The run folder: claiming it, writing it whole, and reading it back."""

import json
import os
import shutil
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from cellsift.errors import InputError
from cellsift.results.result import Result
from cellsift.results.tsv import read_tsv, write_tsv

FORMAT_VERSION = 1

_TABLES = {
    "cells": "cells.tsv",
    "clusters": "clusters.tsv",
    "markers": "markers.tsv",
    "nodes": "nodes.tsv",
    "taxonomy_nodes": "taxonomy.tsv",
}
_OWN_FILES = (
    *_TABLES.values(),
    "tree.nwk",
    "taxonomy.nwk",
    "result.h5ad",
    "recipe.yaml",
    "run.json",
)


@dataclass(frozen=True)
class RunFolder:
    path: Path
    overwrite: bool = False

    @property
    def private(self) -> Path:
        """Holds the cache, files being written, and the mark of an unfinished run."""
        return self.path / ".cellsift"

    @property
    def _unfinished(self) -> Path:
        return self.private / "unfinished"

    def refuse_if_taken(self, run_key: str | None = None) -> None:
        """Without `run_key`, any unfinished run is given the benefit of the doubt."""
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"{self.path} is a file. The output must be a folder.")
        if not self.path.exists() or not any(self.path.iterdir()):
            return
        if self._unfinished.exists() and run_key in (None, self._unfinished.read_text()):
            return
        if not self.overwrite:
            raise InputError(
                f"{self.path} is not empty. Choose another folder, or add --overwrite."
            )
        foreign = [name for name in _OWN_FILES if (self.path / name).exists()]
        if foreign and not self._unfinished.exists() and not _is_run(self.path):
            raise InputError(
                f"{self.path / foreign[0]} was not written by cellsift, and --overwrite replaces "
                "only cellsift's own files. Move it, or choose another folder."
            )

    def claim(self, run_key: str) -> None:
        self.refuse_if_taken(run_key)
        self.private.mkdir(parents=True, exist_ok=True)
        self._unfinished.write_text(run_key)

    def store(self, result: Result) -> None:
        """Write everything aside, then move it in. `run.json` marks a whole run, so it goes last."""
        staging = self.private / "staging"
        shutil.rmtree(staging, ignore_errors=True)
        staging.mkdir()
        try:
            _write_files(result, staging)
            (self.path / "run.json").unlink(missing_ok=True)
            for name in _OWN_FILES:
                if (staging / name).exists():
                    (staging / name).replace(self.path / name)
                else:
                    (self.path / name).unlink(missing_ok=True)
        finally:
            shutil.rmtree(staging)
        self._unfinished.unlink()


def load(folder: str | os.PathLike[str]) -> Result:
    """Read a run folder."""
    import anndata

    path = Path(folder)
    if not _is_run(path):
        raise InputError(f"{path} is not a finished cellsift run: it has no run.json of ours.")
    run = json.loads((path / "run.json").read_bytes())
    if (version := run.pop("format_version")) > FORMAT_VERSION:
        raise InputError(f"{path} has format {version}, which needs a newer cellsift.")
    types = run.pop("tables")
    try:
        tables = {name: read_tsv(path / _TABLES[name], types[name]) for name in types}
        recipe = yaml.safe_load((path / "recipe.yaml").read_bytes())
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # repeated cell names
            adata = anndata.read_h5ad(path / "result.h5ad")
    except (OSError, ValueError, yaml.YAMLError) as error:
        raise InputError(f"{path} is damaged: {error}") from error
    columns = json.loads(adata.uns["cellsift"]["input_columns"])
    return Result(
        **{"taxonomy_nodes": None} | tables,
        metadata=adata.obs[list(columns)].rename(columns=columns),
        genes=adata.var,
        embeddings=dict(adata.obsm),
        recipe=recipe,
        run=run,
    )


def _is_run(path: Path) -> bool:
    try:
        return {"format_version", "tables"} <= set(json.loads((path / "run.json").read_bytes()))
    except (FileNotFoundError, NotADirectoryError, ValueError, TypeError):
        return False


def _write_files(result: Result, folder: Path) -> None:
    types = {
        name: write_tsv(table, folder / file)
        for name, file in _TABLES.items()
        if (table := getattr(result, name)) is not None
    }
    texts = {
        "tree.nwk": result.tree.newick(),
        "recipe.yaml": yaml.safe_dump(result.recipe, sort_keys=False, allow_unicode=True),
        "run.json": json.dumps(
            {"format_version": FORMAT_VERSION, **result.run, "tables": types}, indent=1
        ),
    }
    if result.taxonomy:
        names = dict(zip(result.clusters["leaf"], result.clusters["name"], strict=True))
        texts["taxonomy.nwk"] = result.taxonomy.newick(names)
    for name, text in texts.items():
        (folder / name).write_text(text, encoding="utf-8")
    _write_h5ad(result, folder / "result.h5ad")


def _write_h5ad(result: Result, path: Path) -> None:
    import anndata

    with warnings.catch_warnings(action="ignore", category=UserWarning):  # repeated cell names
        adata: Any = result.to_anndata()
    adata.obs.index.name = None  # HDF5 cannot hold an index named like a column
    for name in adata.obs.select_dtypes(object, exclude="string"):  # nor mixed types
        adata.obs[name] = adata.obs[name].map(str, na_action="ignore").astype("category")
    with anndata.settings.override(allow_write_nullable_strings=True):
        adata.write_h5ad(path)
