"""The outcome of a run."""

import html
import json
import os
import re
import warnings
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from cellsift.core.arrays import Floats, Labels, Table
from cellsift.core.errors import InputError, unknown
from cellsift.core.files import Files
from cellsift.core.genes import shown_name
from cellsift.core.lazy import anndata, lazy_import
from cellsift.core.profiles import Profiles
from cellsift.core.tree import Tree, node_path
from cellsift.core.values import CellGraph
from cellsift.io.factors import factorized
from cellsift.io.folder import claimed
from cellsift.results.h5ad import Annotations, obs_names
from cellsift.results.metadata import check_storable
from cellsift.results.reference import Reference
from cellsift.results.storing import run_files

# `Result.cut` is a short way to a command, which lies above this layer.
_public = lazy_import("cellsift")


@dataclass(frozen=True, repr=False, eq=False)
class Result:
    """What `run`, `curate`, `map_cells` and `load` return: the clusters, and how they were found.

    It holds no expression matrix. Its tables are those of the run folder.

    Example:
        >>> result = cellsift.run(adata, "auto", report=False)
        >>> len(result.cells)
        400
    """

    cells: Table
    """One row for every input cell, in input order, as in `cells.tsv`."""
    clusters: Table
    """One row for each cluster, numbered from 0, as in `clusters.tsv`."""
    markers: Table
    """Each cluster's marker genes, best first, as in `markers.tsv`."""
    nodes: Table
    """One row for each node of the whole tree, above and below the clusters."""
    taxonomy_nodes: Table | None
    """One row for each node of the taxonomy, or None if the recipe has no such step."""
    metadata: Table
    """The input's own columns about cells."""
    genes: Table
    """One row for every input gene: its `symbol`, its `type`, and whether the filters `kept` it."""
    embeddings: dict[str, Floats]
    """One row per input cell, NaN for the cells that an embedding does not hold."""
    recipe: dict[str, Any]
    """The resolved recipe. Passing it to `cellsift.run` repeats the run."""
    run: dict[str, Any]
    """The contents of `run.json`."""
    reference: Reference | None = None
    """Some cells' expression of the markers, as in `model/`. None if there are no markers."""
    files: Files = field(default_factory=dict)
    """What the `write` steps made, such as `report.html`."""
    levels: Table | None = None
    """One row for each group of the levels `broad`, `type` and `state`, if the tree names them."""
    level_markers: Table | None = None
    """Those groups' marker genes, by `level` and `id`."""
    profiles: Profiles | None = None
    """Each leaf's sums of expression, if the recipe has a `profile` step."""
    graph: CellGraph | None = None
    """The neighbours of the cells that have a cluster, from a `graph` step. It is not saved."""

    @property
    def tree(self) -> Tree:
        """The clustering tree, down to the clusters."""
        clusters = self.clusters["leaf"]
        above = Tree.from_paths(map(node_path, clusters)).parents
        return _tree_of(self.nodes[self.nodes["node"].isin(list(above))])

    @property
    def whole_tree(self) -> Tree:
        """The clustering tree down to its finest leaves, as in `tree.nwk`."""
        nodes = self.nodes["node"]
        return Tree.from_paths(map(node_path, nodes[~nodes.isin(self.nodes["parent"].dropna())]))

    @property
    def taxonomy(self) -> Tree | None:
        """The tree of the clusters by similarity, or None if the recipe has no such step."""
        return None if self.taxonomy_nodes is None else _tree_of(self.taxonomy_nodes)

    @property
    def notices(self) -> list[str]:
        """What the run had to say that bears on its result."""
        return list(self.run["notices"])

    @property
    def tables(self) -> dict[str, Table]:
        """The tables that stages kept, by names that are fit for files."""
        rows: dict[str, list[Any]] = defaultdict(list)
        for step in self.run["steps"]:
            place = {"node": step["node"]} if step["node"] else {}
            for name, own in step["diagnostics"].get("tables", {}).items():
                rows[re.sub(r"\W", "_", name)] += [place | row for row in own]
        return {name: pd.DataFrame(own) for name, own in rows.items()}

    @property
    def layout(self) -> Floats | None:
        """The first two-dimensional layout, such as a UMAP, if the run made one."""
        return next((self.embeddings[name] for name in self.run["layouts"]), None)

    @property
    def cluster_codes(self) -> Labels:
        """Each input cell's cluster, or -1."""
        return np.asarray(self.cells["cluster"].fillna(-1), np.intp)

    @property
    def cluster_order(self) -> list[int]:
        """The clusters as figures list them: along the taxonomy, the tree, or else by similarity."""
        tree = self.taxonomy or self.tree
        if self.taxonomy is None and "tier2" not in self.cells and self.reference:
            return self.reference.order(self.cluster_codes)
        return tree.clusters[tree.root]

    def cut(
        self, level: str | None = None, clusters: int | None = None, **options: Any
    ) -> "Result":
        """Give the same run at another level of its tree, or with another number of clusters.

        Args:
            level: `broad`, `type` or `state`.
            clusters: In place of a level, how many clusters to make, up to the number of leaves.
            **options: The other arguments of `cellsift.cut`, such as `output`.

        Returns:
            A new result, whose `cluster` is that cut, with its own markers and names.

        Example:
            >>> len(result.cut(clusters=2).clusters)
            2
        """
        moved: Result = _public.cut(self, level=level, clusters=clusters, **options)
        return moved

    def top_markers(self, count: int) -> list[list[str]]:
        """List each cluster's best markers.

        Args:
            count: The most genes to give for a cluster.

        Returns:
            A list of genes for each cluster, best first. It is empty if there is none. They have
            the input's names, or their symbols where those names are ids.

        Example:
            >>> len(result.top_markers(3)[0])
            3
        """
        top = self.markers[self.markers["rank"] <= count]
        top = top.assign(shown=list(map(shown_name, top["gene"], top["symbol"])))
        best = top.groupby("cluster")["shown"].agg(list)
        return [best.get(cluster, []) for cluster in self.clusters["cluster"]]

    def column(self, name: str) -> Any:
        """Look up a column of the input's metadata.

        Args:
            name: The column's name.

        Returns:
            A Series with a value for each input cell, indexed by the cells' names.

        Raises:
            InputError: There is no such column. The message suggests the closest.

        Example:
            >>> result.column("batch").nunique()
            4
        """
        if name not in self.metadata:
            raise InputError(unknown("metadata column", name, self.metadata.columns))
        return self.metadata[name]

    def per_cell(self, name: str) -> Any:
        """Look up a column of `cells`, or else of the metadata, or else of `clusters`.

        Args:
            name: The column's name.

        Returns:
            A Series with a value for each input cell, in the input's order.

        Raises:
            InputError: None of the three has such a column.

        Example:
            >>> adata.obs["name"] = result.per_cell("name").to_numpy()
        """
        if name in self.cells:
            return self.cells[name]
        if name in self.clusters and name not in self.metadata:
            return self.clusters[name].reindex(self.cluster_codes)
        return self.column(name)

    def values_of(self, names: Sequence[str], *, data: Any = None) -> Table:
        """Look up columns as `per_cell` does, and take any other name for a gene.

        Args:
            names: Columns, and genes by any of their names.
            data: The run's input, if genes are named and it was an AnnData or has moved.

        Returns:
            A row for each input cell and a column for each name. Genes are normalised.

        Example:
            >>> result.values_of(["name", "gene1"], data=adata).shape
            (400, 2)
        """
        known = {*self.cells, *self.metadata, *self.clusters}
        genes = [name for name in names if name not in known]
        table: Table = pd.DataFrame(index=self.metadata.index)
        if genes:
            table = _public.expression(self, genes, data=data)
        for name in (name for name in names if name in known):
            table[name] = self.per_cell(name).array
        return table[list(names)]

    def composition(self, column: str | None = None, most: int | None = None) -> Table:
        """Count each cluster's cells by sample, or by another metadata column.

        Args:
            column: A metadata column. By default, the run's column of samples.
            most: How many of the commonest values to keep apart. The rest count as `(others)`.

        Returns:
            Counts of cells, with a row for each cluster and a column for each value. Cells without
            a value count as `(missing)`, and those without a cluster are left out.

        Raises:
            InputError: There is no such column, or none was named and the run has no samples.

        Example:
            >>> table = result.composition("batch")
        """
        column = column or self.run["input"]["sample_key"]
        if column is None:
            raise InputError("the run has no sample column. Name a metadata column.")
        values = self.column(column).astype("string").fillna("(missing)")
        values = values.where(values.isin(values.value_counts().index[:most]), "(others)")
        return pd.crosstab(self.cluster_codes, values.to_numpy()).reindex(
            range(len(self.clusters)), fill_value=0
        )

    def summary(self) -> Table:
        """Describe each cluster in one row.

        Returns:
            The columns `cluster`, `name`, `cells`, `cell_type` and `caution` (if the recipe gives
            them) and `markers`, the five best.

        Example:
            >>> text = result.summary()
        """
        table = self.clusters.filter(["cluster", "name", "cells", "cell_type", "caution"])
        return table.assign(markers=[" ".join(genes) for genes in self.top_markers(5)])

    def fates(self) -> dict[str, int]:
        """Count what became of the input's cells, in words.

        Returns:
            The cells in clusters, how many of those have a low score, and the rest by status.

        Example:
            >>> result.fates()["in clusters"]
            400
        """
        counts = self.cells["status"].value_counts().to_dict()
        doubtful = int(counts.pop("low_score", 0))
        fates = {"in clusters": int(counts.pop("ok", 0)) + doubtful}
        if doubtful:
            fates["of them with a low score"] = doubtful
        for status, count in counts.items():
            word, _, reason = str(status).replace("_", " ").partition(":")
            fates[f"{word} ({reason})" if reason else word] = int(count)
        return fates

    def labels(self) -> Table:
        """Give `cells` in the form that scanpy expects of `obs`.

        Returns:
            A row for each input cell, indexed by its name. `cluster` and all text are categories,
            and a flag such as `doublet` is False where it is missing.

        Example:
            >>> adata.obs["cluster"] = result.labels()["cluster"]
        """
        check_row_order(self)
        table = self.cells.copy(deep=False)
        del table["cell"]
        table.index = self.metadata.index
        numbers = [str(cluster) for cluster in self.clusters["cluster"]]
        for name in table.select_dtypes(exclude=["number", "bool"]).columns:
            table[name] = _categorical(table[name])
        for name in table.select_dtypes("boolean").columns:  # scanpy takes no mask with gaps
            table[name] = table[name].to_numpy(bool, na_value=False)
        return table.assign(
            cluster=pd.Categorical.from_codes(self.cluster_codes, pd.Index(numbers))
        )

    def to_anndata(self) -> Any:
        """Gather the labels, metadata, genes and embeddings in an AnnData without a matrix.

        Returns:
            An AnnData whose `obs` holds the metadata and `labels()`. An input column whose name is
            taken gains `input_`. `uns["cellsift"]` holds the run's record and recipe as JSON.

        Example:
            >>> result.to_anndata().obsm["X_umap"].shape
            (400, 2)
        """
        obs, var, uns, obsm = self._annotations()
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # repeated cell names
            return anndata.AnnData(None, obs, var.copy(), uns, obsm=obsm)

    def _annotations(self) -> Annotations:
        labels = self.labels()
        names = obs_names(self.metadata.columns, taken=list(labels.columns))
        obs = self.metadata.set_axis(names, axis=1)
        obs = obs.assign(**{str(name): column.array for name, column in labels.items()})
        columns = dict(zip(names, map(str, self.metadata.columns), strict=True))
        record = {"run": self.run, "recipe": self.recipe, "input_columns": columns}
        uns = {"cellsift": {name: json.dumps(value) for name, value in record.items()}}
        return Annotations(obs, self.genes, uns, dict(self.embeddings))

    def save(self, folder: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write a run folder, which `cellsift.load` reads. It appears whole or not at all.

        Args:
            folder: Where to write. It is made if need be.
            overwrite: Whether to replace an earlier run there, or to write among other files.
                Files that cellsift did not write are never replaced.

        Raises:
            InputError: The folder is taken or in use, or a metadata column cannot be stored.

        Example:
            >>> result.save("copy")
        """
        check_storable(self.metadata)
        inputs = self.run["input"]["paths"]
        with claimed(folder, "run", overwrite=overwrite, protect=inputs) as target:
            target.write(run_files(self))

    def __repr__(self) -> str:
        clustered = int(self.cells["cluster"].notna().sum())
        return (
            f"<cellsift.Result of {self.run['recipe']}: {len(self.clusters)} clusters holding "
            f"{clustered:,} of {len(self.cells):,} cells; {len(self.notices)} notices>"
        )

    def _repr_html_(self) -> str:
        lines = "".join(f"<p>{html.escape(line)}</p>" for line in [repr(self)[1:-1], *self.notices])
        return lines + str(self.summary().to_html(index=False, max_rows=60))


def check_row_order(result: Result) -> None:
    """In memory, rows are matched by position. So a table that was sorted in place is refused."""
    keys = {
        "cells": (result.cells["cell"], result.metadata.index.astype("string")),
        "clusters": (result.clusters["cluster"], range(len(result.clusters))),
    }
    for name, (found, wanted) in keys.items():
        if found.tolist() != list(wanted):
            raise InputError(
                f"the rows of `result.{name}` were sorted, removed or renamed in place. "
                "Make such changes to a copy."
            )


def _categorical(column: Any) -> Any:
    if not isinstance(column.dtype, pd.StringDtype):
        return column.astype(object).astype("category")
    codes, texts = factorized(column)
    found = pd.Categorical.from_codes(codes, pd.Index(texts, dtype=object))
    return found.reorder_categories(pd.Index(sorted(texts), dtype=object))


def _tree_of(nodes: Table) -> Tree:
    table = nodes.set_index("node")
    parents = {
        str(node): None if pd.isna(parent) else parent for node, parent in table["parent"].items()
    }
    leaves = table["cluster"].dropna().sort_values().index.tolist()
    attributes = {
        str(name): {str(node): value for node, value in column.dropna().items()}
        for name, column in table.select_dtypes(float).items()
    }
    return Tree(parents, leaves, attributes)
