"""The kinds of step: what each may read, what it gives, and how its output is checked."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from cellsift.arrays import Floats, Labels, Positions, Sparse, Table
from cellsift.data.dataset import Dataset
from cellsift.data.matrix import Transform
from cellsift.results.files import Files, is_free_name
from cellsift.results.tree import Tree
from cellsift.stages.stage import Stage
from cellsift.stages.values import Clusters, Embedding, Keep, Matches, Neighbors

if TYPE_CHECKING:
    from cellsift.runner.state import State

Inputs = Mapping[str, Any]

_ABOUT_CLUSTERS = ("markers", "taxonomy", "annotations", "layouts")
_ABOUT_CELLS = ("embedding", "clusters", *_ABOUT_CLUSTERS)


class Reader(Stage[Dataset]):
    """Reads one `path`, or at once all the `paths` that it claims for one sample."""

    kind, reads, gives = "read", ("path", "paths"), "dataset"

    @classmethod
    def claims(cls, path: Path) -> bool:
        raise NotImplementedError

    def expand(self, path: Path) -> list[Path]:
        """The inputs that a claimed path stands for, such as the samples in a folder."""
        return [path]

    def check(self, value: Any, inputs: Inputs) -> Dataset:
        self.expect(isinstance(value, Dataset), "a Dataset")
        return super().check(value, inputs)


class Filter(Stage[Keep]):
    """Says which cells and genes to keep. Later steps see only those."""

    kind, reads, gives = "filter", ("counts", "expression", "samples"), "kept"
    outdates = _ABOUT_CELLS

    def check(self, value: Any, inputs: Inputs) -> Keep:
        self.expect(isinstance(value, Keep), "a Keep")
        seen = inputs["expression" if "expression" in self.inputs() else "counts"]
        for mask, size in zip((value.cells, value.genes), seen.shape, strict=True):
            self.expect(mask is None or _is_array(mask, "b", size), "a mask over cells or genes")
        return replace(super().check(value, inputs), reason=_first(value.reason, self.name))

    def apply(self, state: State, value: Keep) -> State:
        return state.filtered(
            value, state["expression" if "expression" in self.inputs() else "counts"]
        )


class Normalizer(Stage[Transform]):
    """Fits a transform to the counts. Later steps read its output as `expression`."""

    kind, reads, gives = "normalize", ("counts",), "transform"

    def check(self, value: Any, inputs: Inputs) -> Transform:
        self.expect(isinstance(value, Transform), "a Transform")
        return super().check(value, inputs)


class Sampler(Stage[Positions]):
    """Chooses cells. Steps see only those until `assign`."""

    kind, reads, gives = "sample", ("counts", "expression", "samples"), "sampled"
    outdates, finds_clusters, needs_assign = _ABOUT_CELLS, True, True

    def check(self, value: Any, inputs: Inputs) -> Positions:
        cells = inputs["expression" if "expression" in inputs else "counts"].n_cells
        return _checked_positions(self, value, cells, "cell")

    def apply(self, state: State, value: Positions) -> State:
        return state.narrowed(value)


class Selector(Stage[Positions]):
    """Chooses the genes of `expression` that `reduce` reads as `selected`."""

    kind, reads, gives = "select", ("expression",), "selection"
    finds_clusters = True

    def check(self, value: Any, inputs: Inputs) -> Positions:
        return _checked_positions(self, value, inputs["expression"].n_genes, "gene")

    def apply(self, state: State, value: Positions) -> State:
        return state.updated(selection=state["expression"].gene_positions[value])


class Reducer(Stage[Embedding]):
    """Embeds the cells in a few dimensions."""

    kind, reads, gives = "reduce", ("selected", "expression"), "embedding"
    finds_clusters = True

    def check(self, value: Any, inputs: Inputs) -> Embedding:
        cells = inputs["selected" if "selected" in inputs else "expression"].n_cells
        return _checked_embedding(self, value, cells)


class Rank(Stage[Positions]):
    """Says which components of a matrix to keep, perhaps none. A parameter of `reduce` stages.

    `values` is dense, cells by genes; `spectrum` holds its leading components' variances.
    """

    kind, reads, gives = "rank", ("values", "spectrum"), "dimensions"

    def check(self, value: Any, inputs: Inputs) -> Positions:
        self.expect(_is_array(value, "iu") and (value >= 0).all(), "positions of components")
        return np.unique(value)


class Integrator(Stage[Embedding]):
    """Removes the batches from an embedding."""

    kind, reads, gives = "integrate", ("embedding", "batch"), "embedding"
    finds_clusters = True

    def check(self, value: Any, inputs: Inputs) -> Embedding:
        return _checked_embedding(self, value, len(inputs["embedding"].coordinates))


class NeighborSearch(Stage[Neighbors]):
    """Finds each point's `k` nearest by Euclidean distance. A parameter of other stages."""

    kind, reads, gives = "neighbors", ("points", "k"), "neighbors"

    def check(self, value: Any, inputs: Inputs) -> Neighbors:
        self.expect(isinstance(value, Neighbors), "Neighbors")
        count, found = len(inputs["points"]), value.positions
        self.expect(_is_array(found, "iu", count, inputs["k"]), "k positions for each point")
        self.expect(found.min() >= 0 and found.max() < count, "positions among the points")
        self.expect((found[:, 0] == np.arange(count)).all(), "each point as its own nearest")
        return super().check(value, inputs)


class _GivesClusters(Stage[Clusters]):
    gives, outdates, finds_clusters = "clusters", _ABOUT_CLUSTERS, True

    def check_labels(self, value: Any, items: int) -> Clusters:
        self.expect(isinstance(value, Clusters), "Clusters")
        self.expect(_is_array(value.labels, "iu", items), f"{items:,} integer labels")
        lowest = -1 if self.needs_assign else 0
        self.expect(value.labels.min() >= lowest, "no label below 0, or -1 with `needs_assign`")
        self.expect(value.labels.max() >= 0, "at least one cluster")
        self.expect(value.score is None or _is_array(value.score, "f", items), "a score for each")
        flags = value.low_score
        self.expect(flags is None or _is_array(flags, "b", items), "`low_score` as a mask")
        complete = all(len(each) >= value.count for each in value.evidence.values())
        self.expect(complete, "`evidence` with a number for each cluster")
        checked: Clusters = replace(value, labels=value.labels.astype(np.intp))
        return checked

    def apply(self, state: State, value: Clusters) -> State:
        return state.updated(clusters=value.by_size())


class Clusterer(_GivesClusters):
    """Groups and orders the rows of `points`, which may be cells or genes."""

    kind, reads = "cluster", ("points",)

    def check(self, value: Any, inputs: Inputs) -> Clusters:
        count = len(inputs["points"])
        clusters = self.check_labels(value, count)
        order = clusters.order
        complete = order is not None and np.array_equal(np.sort(order), np.arange(count))
        self.expect(complete, "an `order` that lists every point once")
        return clusters


class GraphClusterer(Clusterer):
    """A clusterer that can cut one graph at many resolutions, as a resolution scan requires."""

    def graph(self, points: Floats, rng: np.random.Generator) -> Sparse:
        """A symmetric, weighted graph of the points, without self-loops."""
        raise NotImplementedError

    def partition(
        self, graph: Sparse, resolution: float, rng: np.random.Generator, quick: bool = False
    ) -> Labels:
        """The graph's communities. `quick` asks for a single try, fit for scoring a resolution."""
        raise NotImplementedError


class Refiner(_GivesClusters):
    """Merges or drops clusters that the genes do not support."""

    kind = "refine"
    reads = ("clusters", "expression", "counts", "selected", "points", "samples", "removed_batch")

    def check(self, value: Any, inputs: Inputs) -> Clusters:
        return self.check_labels(value, len(inputs["clusters"].labels))

    def apply(self, state: State, value: Clusters) -> State:
        return super().apply(state, _on_the_same_tree(state, value))


class Assigner(_GivesClusters):
    """Gives every cell one of the clusters that were found in the sample."""

    kind = "assign"
    reads = ("clusters", "expression", "all_expression", "removed_batch", "all_removed_batch")

    def check(self, value: Any, inputs: Inputs) -> Clusters:
        clusters = self.check_labels(value, inputs["all_expression"].n_cells)
        self.expect(clusters.count <= inputs["clusters"].count, "only the clusters it was given")
        return clusters

    def apply(self, state: State, value: Clusters) -> State:
        return super().apply(state.widened(), _on_the_same_tree(state, value))


class MarkerTest(Stage[Table]):
    """Lists each cluster's markers, best first: `cluster`, `gene`, `score` and any statistics."""

    kind, reads, gives = "markers", ("clusters", "expression", "removed_batch"), "markers"
    columns_required: ClassVar[set[str]] = {"cluster", "gene", "score"}

    def check(self, value: Any, inputs: Inputs) -> Table:
        complete = self.columns_required <= set(getattr(value, "columns", ()))
        self.expect(complete, "a DataFrame with the columns cluster, gene and score")
        self.expect(value["cluster"].isin(range(inputs["clusters"].count)).all(), "known clusters")
        return value


class Taxonomist(Stage[Tree]):
    """Arranges the clusters by likeness, in a tree with the same leaves as `tree`."""

    kind, reads, gives = "taxonomy", ("clusters", "expression", "tree", "markers"), "taxonomy"

    def check(self, value: Any, inputs: Inputs) -> Tree:
        self.expect(isinstance(value, Tree), "a Tree")
        same = value.leaves == inputs["tree"].leaves
        self.expect(same, "a Tree with the leaves of the clustering tree")
        return super().check(value, inputs)


class Annotator(Stage[Table]):
    """Describes nodes, in a table indexed by their ids. A column `name` names the clusters.

    `recluster(cells, seed)` gives the labels from running the recipe again on these cells of the input.
    """

    kind, gives = "annotate", "annotations"
    reads = (
        "clusters",
        "expression",
        "counts",
        "tree",
        "taxonomy",
        "markers",
        "samples",
        "recluster",
    )

    def check(self, value: Any, inputs: Inputs) -> Table:
        trees = [inputs[name] for name in ("tree", "taxonomy") if name in inputs]
        nodes = {node for tree in trees for node in tree.parents}
        fits = hasattr(value, "columns") and value.index.is_unique and set(value.index) <= nodes
        self.expect(fits, "a DataFrame indexed by node ids")
        return value

    def apply(self, state: State, value: Table) -> State:
        return state.updated(annotations=(*state.get("annotations", ()), value))


class Embedder(Stage[Mapping[str, Floats]]):
    """Lays the cells out in two dimensions, under names such as `X_umap`. NaN leaves a cell out.

    The report draws the first. One whose name ends in `_tier2` lays out each node of tier 2 alone.
    """

    kind, gives, for_report = "embed", "layouts", True
    reads = ("clusters", "expression", "points", "markers", "removed_batch")

    def check(self, value: Any, inputs: Inputs) -> Mapping[str, Floats]:
        cells = len(inputs["clusters"].labels)
        fits = isinstance(value, Mapping) and all(
            _is_array(v, "f", cells, 2) for v in value.values()
        )
        self.expect(fits, "a mapping from names to two coordinates for each cell")
        return super().check(value, inputs)

    def apply(self, state: State, value: Mapping[str, Floats]) -> State:
        return state.updated(layouts={**state.get("layouts", {}), **value})


class Writer(Stage[Files]):
    """Makes files for the run folder: their bytes, by relative path. These steps come last.

    `expression`, `counts` and `clusters` hold the cells of `result` that have a cluster.
    """

    kind, reads, gives = "write", ("result", "clusters", "expression", "counts"), "files"

    def check(self, value: Any, inputs: Inputs) -> Files:
        fits = isinstance(value, Mapping) and all(isinstance(v, bytes) for v in value.values())
        self.expect(fits, "a mapping from paths to bytes")
        for name in value:
            self.expect(is_free_name(name), f"plain relative paths of its own, not {name!r}")
        return super().check(value, inputs)

    def apply(self, state: State, value: Files) -> State:
        return state.updated(files={**state.get("files", {}), **value})


class Enricher(Stage[Table]):
    """Tests lists of genes against `gene_sets`, for `cellsift enrich` or another stage.

    `lists` maps names to positions in `genes`, the background. Gives `list`, `set` and
    `p_adjusted` for each hit, with each list's best first.
    """

    kind, reads, gives = "enrich", ("lists", "genes", "gene_sets"), "enrichment"

    def check(self, value: Any, inputs: Inputs) -> Table:
        complete = {"list", "set", "p_adjusted"} <= set(getattr(value, "columns", ()))
        self.expect(complete, "a DataFrame with the columns list, set and p_adjusted")
        return value


class Matcher(Stage[Matches]):
    """Finds each cell of `query` a like row of `reference`, for `cellsift map`.

    `reference` is dense, with the same genes. `labels` holds the clusters of the reference's rows.
    """

    kind, reads, gives = "match", ("query", "reference", "labels"), "matches"

    def check(self, value: Any, inputs: Inputs) -> Matches:
        self.expect(isinstance(value, Matches), "Matches")
        cells = inputs["query"].n_cells
        parts = (value.rows, "iu"), (value.score, "f"), (value.accepted, "b")
        self.expect(all(_is_array(*part, cells) for part in parts), "one entry for each cell")
        inside = value.rows.min() >= 0 and value.rows.max() < len(inputs["labels"])
        self.expect(inside, "rows of the reference")
        return super().check(value, inputs)


KINDS: tuple[type[Stage[Any]], ...] = (
    Reader, Filter, Normalizer, Sampler, Selector, Reducer, Rank, Integrator, NeighborSearch,
    Clusterer, Refiner, Assigner, MarkerTest, Taxonomist, Annotator, Embedder, Writer, Enricher,
    Matcher,
)  # fmt: skip


def _first(value: Any, default: Any) -> Any:
    return default if value is None else value


def _is_array(value: Any, dtype_kinds: str, *shape: int) -> bool:
    if not isinstance(value, np.ndarray) or value.dtype.kind not in dtype_kinds:
        return False
    return value.shape == shape if shape else value.ndim == 1


def _checked_positions(stage: Stage[Any], value: Any, size: int, what: str) -> Positions:
    stage.expect(_is_array(value, "iu") and len(value), f"an array of one or more {what} positions")
    positions: Positions = np.unique(value).astype(np.intp)
    stage.expect(len(positions) == len(value), f"each {what} at most once")
    stage.expect(positions[0] >= 0 and positions[-1] < size, f"positions from 0 to {size - 1}")
    return positions


def _checked_embedding(stage: Stage[Any], value: Any, cells: int) -> Embedding:
    stage.expect(isinstance(value, Embedding), "an Embedding")
    embedding: Embedding = value
    shape = np.shape(embedding.coordinates)
    stage.expect(len(shape) == 2 and shape[0] == cells and shape[1], "one row for each cell")
    stage.expect(np.isfinite(embedding.coordinates).all(), "finite coordinates")
    return embedding


def _on_the_same_tree(state: State, value: Clusters) -> Clusters:
    """Labels that keep the old numbers keep the old leaves."""
    before: Clusters = state["clusters"]
    if value.paths is None and value.count <= before.count:
        return replace(value, paths=before.paths, evidence={**before.evidence, **value.evidence})
    return value
