"""The outcome of a run."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from cellsift.arrays import Floats, Table
from cellsift.results.tree import Tree


@dataclass(frozen=True, repr=False, eq=False)
class Result:
    cells: Table
    """One row for every input cell, in input order, as in `cells.tsv`."""
    clusters: Table
    markers: Table
    nodes: Table
    """One row for each node of the clustering tree."""
    taxonomy_nodes: Table | None
    metadata: Table
    """The input's own columns about cells."""
    genes: Table
    embeddings: dict[str, Floats]
    """One row per input cell, NaN for the cells that an embedding does not hold."""
    recipe: dict[str, Any]
    """The resolved recipe. Passing it to `cellsift.run` repeats the run."""
    run: dict[str, Any]
    """The contents of `run.json`."""

    @property
    def tree(self) -> Tree:
        return _tree_of(self.nodes)

    @property
    def taxonomy(self) -> Tree | None:
        return None if self.taxonomy_nodes is None else _tree_of(self.taxonomy_nodes)

    @property
    def notices(self) -> list[str]:
        return list(self.run["notices"])

    def labels(self) -> Table:
        """`cells` indexed by cell, with categories of text as scanpy expects."""
        table = self.cells.drop(columns="cell").set_axis(self.metadata.index)
        numbers = [str(cluster) for cluster in self.clusters["cluster"]]
        codes = table["cluster"].fillna(-1).astype(int)
        texts = table.columns.difference(["cluster", "score"])
        table[texts] = table[texts].astype(object).astype("category")
        return table.assign(cluster=pd.Categorical.from_codes(codes, numbers))

    def to_anndata(self) -> Any:
        """An AnnData without a matrix. An input column whose name is taken gains `input_`."""
        import anndata

        labels, renamed = self.labels(), {}
        for name in self.metadata.columns:
            renamed[name] = str(name)
            while renamed[name] in labels or (
                renamed[name] != name and renamed[name] in self.metadata
            ):
                renamed[name] = f"input_{renamed[name]}"
        obs = self.metadata.rename(columns=renamed).assign(**labels)
        columns = {new: str(old) for old, new in renamed.items()}
        record = {"run": self.run, "recipe": self.recipe, "input_columns": columns}
        uns = {"cellsift": {name: json.dumps(value) for name, value in record.items()}}
        return anndata.AnnData(obs=obs, var=self.genes.copy(), obsm=dict(self.embeddings), uns=uns)

    def save(self, folder: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write a run folder, which `cellsift.load` reads."""
        from cellsift.results.folder import RunFolder

        target = RunFolder(Path(folder), overwrite)
        target.claim(self.run["id"])
        target.store(self)

    def __repr__(self) -> str:
        clustered = int(self.cells["cluster"].notna().sum())
        return (
            f"<cellsift.Result of {self.run['recipe']}: {len(self.clusters)} clusters holding "
            f"{clustered:,} of {len(self.cells):,} cells; {len(self.notices)} notices>"
        )


def _tree_of(nodes: Table) -> Tree:
    table = nodes.set_index("node")
    parents = {
        node: None if pd.isna(parent) else parent for node, parent in table["parent"].items()
    }
    leaves = table["cluster"].dropna().sort_values().index.tolist()
    attributes = {name: table[name].dropna().to_dict() for name in table.select_dtypes(float)}
    return Tree(parents, leaves, attributes)
