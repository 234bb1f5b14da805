"""Turn a result into the files of a run folder.

To store another field of `Result`, name it in `TABLES` (core/files.py) or in `MODELS`.
"""

import json
from collections.abc import Mapping
from typing import Any, Protocol

import pandas as pd
import yaml

from cellsift.core.arrays import Table
from cellsift.core.files import (
    ANNDATA,
    EXACT_TABLES,
    OWN_FILES,
    RECIPE,
    RECORD,
    TABLES,
    TAXONOMY_FILES,
    TAXONOMY_TREE,
    TREE,
    Content,
    Files,
)
from cellsift.core.profiles import Profiles
from cellsift.core.tree import Tree
from cellsift.io.frames import frames_bytes
from cellsift.io.tsv import numbers_and_text, tsv_content
from cellsift.results.h5ad import Annotations, content_digests
from cellsift.results.reference import Reference

FORMAT_VERSION = 2

MODELS: dict[str, type[Reference | Profiles]] = {"reference": Reference, "profiles": Profiles}
"""The fields that are kept in `model/`, and their classes, which have `to_bytes` and `read`."""


class Storable(Protocol):
    """What storing needs of a `Result`, beside the fields in `TABLES` and `MODELS`."""

    @property
    def metadata(self) -> Table: ...
    @property
    def genes(self) -> Table: ...
    @property
    def recipe(self) -> dict[str, Any]: ...
    @property
    def run(self) -> dict[str, Any]: ...
    @property
    def files(self) -> Files: ...
    @property
    def whole_tree(self) -> Tree: ...
    @property
    def taxonomy(self) -> Tree | None: ...
    def _annotations(self) -> Annotations: ...


def model_file(field: str) -> str:
    return f"model/{field}.npz"


def expected_files(taxonomy: bool, report: bool = False) -> list[str]:
    """The names in a run folder that are known before the run."""
    names = [name for name in OWN_FILES if taxonomy or name not in TAXONOMY_FILES]
    names += map(model_file, MODELS)
    return [*names, "report.html"] if report else names


def run_files(result: Storable) -> Mapping[str, bytes | Content]:
    """Every file of the run folder. The record marks a whole run, so it comes last."""
    tables = {
        field: _as_stored(table)
        for field in TABLES
        if (table := getattr(result, field)) is not None
    }
    checked = {TABLES[field]: tsv_content(table) for field, table in tables.items()}
    frames = tables | {"metadata": result.metadata, "genes": result.genes}
    checked[EXACT_TABLES] = Content.from_call(lambda: frames_bytes(frames))
    for field in MODELS:
        if (model := getattr(result, field)) is not None:
            checked[model_file(field)] = Content.from_call(model.to_bytes)

    adata = result._annotations().writable()
    texts = {TREE: result.whole_tree.newick()}
    if taxonomy := result.taxonomy:
        names = dict(zip(tables["clusters"]["leaf"], tables["clusters"]["name"], strict=True))
        texts[TAXONOMY_TREE] = taxonomy.newick(names)
    texts[RECIPE] = yaml.safe_dump(result.recipe, sort_keys=False, allow_unicode=True)

    def record() -> bytes:
        fields = {
            "format_version": FORMAT_VERSION,
            **result.run,
            "tables": list(tables),
            "files": list(result.files),
            "checksums": {name: each.sha256 for name, each in checked.items()},
            "anndata": content_digests(adata),
        }
        return json.dumps(fields, indent=1).encode()

    encoded = {name: text.encode() for name, text in texts.items()}
    return {
        **result.files,
        **checked,
        ANNDATA: Content.from_call(adata.to_bytes),
        **encoded,
        RECORD: Content.from_call(record),
    }


def _as_stored(table: Table) -> Table:
    stored = numbers_and_text(table)
    stored.index = pd.RangeIndex(len(table))
    return stored
