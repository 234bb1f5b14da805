"""The kinds of step that lead to clusters: what each reads and gives, and how that is checked."""

from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from cellsift.core.arrays import Floats, Labels, Positions, Sparse
from cellsift.core.dataset import Dataset
from cellsift.core.hierarchy import Hierarchy
from cellsift.core.matrix import Transform
from cellsift.core.values import Clusters, Embedding, Keep, Neighbors
from cellsift.stages.checks import checked_embedding, checked_positions, is_array
from cellsift.stages.stage import Inputs, Stage

ABOUT_CLUSTERS = ("leaf_profiles", "markers", "taxonomy", "annotations", "layouts", "cell_graph")
_ABOUT_CELLS = ("embedding", "clusters", "hierarchy", *ABOUT_CLUSTERS)


class Reader(Stage[Dataset]):
    """Reads one `path`, or at once all the `paths` that it claims for one sample."""

    kind = "read"
    reads = ("path", "paths")
    gives = "dataset"

    @classmethod
    def claims(cls, path: Path) -> bool:
        """Whether this reader is the one for `path`."""
        raise NotImplementedError

    def expand(self, path: Path) -> list[Path]:
        """The inputs that a claimed `path` stands for, such as the samples in a folder."""
        return [path]

    def companions(self, path: Path) -> list[Path]:
        """The files that are read with a claimed `path`, and so are not inputs themselves."""
        return []

    def objection(self, path: Path) -> str | None:
        """Why a claimed `path` that was met in a folder is not an expression matrix, if it is not."""
        return None

    def library(self, path: Path) -> Path | None:
        """For a reader of `paths`: a name that `path` shares with just the files to read with it.

        By default all are read together, unless a sheet gives them different samples.
        """
        return None

    def check(self, value: Any, inputs: Inputs) -> Dataset:
        self.expect(isinstance(value, Dataset), "a Dataset")
        return super().check(value, inputs)


class Filter(Stage[Keep]):
    """Says which cells and genes to keep. Later steps see only those.

    A mask of genes covers those of `counts` or those of `expression`, which may be fewer.
    """

    kind = "filter"
    reads = ("counts", "expression", "samples", "cell_scores")
    gives = "kept"
    outdates = _ABOUT_CELLS

    def check(self, value: Any, inputs: Inputs) -> Keep:
        self.expect(isinstance(value, Keep), "a Keep")
        keep: Keep = value
        shapes = [inputs[name].shape for name in ("counts", "expression") if name in inputs]
        for axis, mask in enumerate((keep.cells, keep.genes)):
            fits = mask is None or any(is_array(mask, "b", shape[axis]) for shape in shapes)
            self.expect(fits, "a mask over cells or genes")
        return replace(keep, reason=self.name) if keep.reason is None else keep


class Normalizer(Stage[Transform]):
    """Fits a transform to the counts. Later steps read its output as `expression`."""

    kind = "normalize"
    reads = ("counts",)
    gives = "transform"

    def check(self, value: Any, inputs: Inputs) -> Transform:
        self.expect(isinstance(value, Transform), "a Transform")
        return super().check(value, inputs)


class Sampler(Stage[Positions]):
    """Chooses cells. Steps see only those until `assign`."""

    kind = "sample"
    reads = ("counts", "expression", "samples", "removed_batch")
    gives = "sampled"
    outdates = _ABOUT_CELLS
    finds_clusters = True
    needs_assign = True

    def check(self, value: Any, inputs: Inputs) -> Positions:
        cells = inputs["expression" if "expression" in inputs else "counts"].n_cells
        return checked_positions(self, value, cells, "cell")


class Selector(Stage[Positions]):
    """Chooses the genes of `expression` that `reduce` reads as `selected`."""

    kind = "select"
    reads = ("expression", "removed_batch")
    always_reads = ("expression",)
    gives = "selection"
    finds_clusters = True

    def check(self, value: Any, inputs: Inputs) -> Positions:
        return checked_positions(self, value, inputs["expression"].n_genes, "gene")


class Reducer(Stage[Embedding]):
    """Embeds the cells in a few dimensions."""

    kind = "reduce"
    reads = (
        "selected",
        "expression",
        "counts",
        "removed_batch",
        "input_embeddings",
        "input_graphs",
        "sample_rows",
    )
    gives = "embedding"
    finds_clusters = True

    def check(self, value: Any, inputs: Inputs) -> Embedding:
        if "sample_rows" in inputs:
            return checked_embedding(self, value, len(inputs["sample_rows"]))
        matrix = next(inputs[name] for name in self.reads if name in inputs)
        return checked_embedding(self, value, matrix.n_cells)


class Rank(Stage[Positions]):
    """Says which components of a matrix to keep, perhaps none. A parameter of `reduce` stages."""

    kind = "rank"
    reads = ("values", "spectrum")
    gives = "dimensions"

    def check(self, value: Any, inputs: Inputs) -> Positions:
        self.expect(is_array(value, "iu") and (value >= 0).all(), "positions of components")
        return np.unique(value)


class Integrator(Stage[Embedding]):
    """Removes the batches from an embedding."""

    kind = "integrate"
    reads = ("embedding", "batch")
    always_reads = ("embedding",)
    gives = "embedding"
    finds_clusters = True
    removes_batches = True

    def check(self, value: Any, inputs: Inputs) -> Embedding:
        return checked_embedding(self, value, len(inputs["embedding"].coordinates))


class NeighborSearch(Stage[Neighbors]):
    """Finds each point's `k` nearest by Euclidean distance. A parameter of other stages."""

    kind = "neighbors"
    reads = ("points", "k")
    always_reads = reads
    gives = "neighbors"

    def check(self, value: Any, inputs: Inputs) -> Neighbors:
        self.expect(isinstance(value, Neighbors), "Neighbors")
        count, found = len(inputs["points"]), value.positions
        self.expect(is_array(found, "iu", count, inputs["k"]), "k positions for each point")
        self.expect(found.min() >= 0 and found.max() < count, "positions among the points")
        self.expect((found[:, 0] == np.arange(count)).all(), "each point as its own nearest")
        return super().check(value, inputs)


def _check_labels(stage: Stage[Any], labels: Labels, items: int, given: Labels | int) -> None:
    """A cell that is unassigned in `given` may stay so."""
    stage.expect(is_array(labels, "iu", items), f"{items:,} integer labels")
    lowest = -1 if stage.needs_assign else np.minimum(given, 0)
    stage.expect((labels >= lowest).all(), "no label below 0, or -1 with `needs_assign`")


class _GivesClusters(Stage[Clusters]):
    gives = "clusters"
    outdates: ClassVar[tuple[str, ...]] = ABOUT_CLUSTERS
    finds_clusters = True

    def _checked_labels(self, value: Any, items: int, given: Labels | int = 0) -> Clusters:
        self.expect(isinstance(value, Clusters), "Clusters")
        clusters: Clusters = value
        labels, score, low_score = clusters.labels, clusters.score, clusters.low_score
        _check_labels(self, labels, items, given)
        self.expect(labels.max() >= 0, "at least one cluster")
        self.expect(score is None or is_array(score, "f", items), "a score for each")
        self.expect(low_score is None or is_array(low_score, "b", items), "`low_score` as a mask")
        complete = all(len(numbers) >= clusters.count for numbers in clusters.evidence.values())
        self.expect(complete, "`evidence` with a number for each cluster")
        named = clusters.names is None or len(clusters.names) >= clusters.count
        self.expect(named, "`names` with one for each cluster")
        return replace(clusters, labels=labels.astype(np.intp))


class Clusterer(_GivesClusters):
    """Groups the rows of `points`, which may be cells or genes.

    It may also give an `order` that puts similar rows side by side. Without one, the rows are
    ordered by their cluster.
    """

    kind = "cluster"
    reads = ("points", "input_graphs", "sample_rows")
    outdates = ("hierarchy", *ABOUT_CLUSTERS)

    def check(self, value: Any, inputs: Inputs) -> Clusters:
        count = len(inputs["points" if "points" in inputs else "metadata"])
        clusters = self._checked_labels(value, count)
        if clusters.order is None:
            return replace(clusters, order=np.argsort(clusters.labels, kind="stable"))
        complete = np.array_equal(np.sort(clusters.order), np.arange(count))
        self.expect(complete, "an `order` that lists every point once")
        return clusters


class GraphClusterer(Clusterer):
    """A clusterer that can cut one graph at many resolutions, as a resolution scan requires.

    Example:
        >>> from scipy import sparse, spatial
        >>> class Components(cellsift.GraphClusterer):
        ...     name = "components"
        ...
        ...     def graph(self, points, rng):
        ...         similarity = 1 / (1 + spatial.distance.pdist(points))
        ...         return sparse.csr_array(spatial.distance.squareform(similarity))
        ...
        ...     def partition(self, graph, resolution, rng, quick=False):
        ...         return sparse.csgraph.connected_components(graph > resolution)[1]
        ...
        ...     def run(self, points, rng):
        ...         return cellsift.Clusters(self.partition(self.graph(points, rng), 0.4, rng))
        >>> Components()(points=np.array([[0.0], [1.0], [9.0]])).labels
        array([0, 0, 1])
    """

    def graph(self, points: Floats, rng: np.random.Generator) -> Sparse:
        """A symmetric, weighted graph of `points`, without self-loops, drawing from `rng`."""
        raise NotImplementedError

    def partition(
        self, graph: Sparse, resolution: float, rng: np.random.Generator, quick: bool = False
    ) -> Labels:
        """The communities of `graph` at `resolution`, drawing from `rng`.

        `quick` asks for a single try, which is enough to score a resolution.
        """
        raise NotImplementedError


class Refiner(_GivesClusters):
    """Merges or drops clusters that the genes do not support."""

    kind = "refine"
    reads = (
        "clusters",
        "expression",
        "counts",
        "selected",
        "points",
        "embedding",
        "samples",
        "removed_batch",
        "cell_scores",
    )
    always_reads = ("clusters",)

    def check(self, value: Any, inputs: Inputs) -> Clusters:
        given = inputs["clusters"].labels
        return self._checked_labels(value, len(given), given)


class TreeBuilder(Stage[Hierarchy]):
    """Joins the clusters into one tree with named levels. Its `type` level becomes `clusters`."""

    kind = "tree"
    reads = Refiner.reads
    always_reads = ("clusters",)
    gives = "hierarchy"
    outdates = ABOUT_CLUSTERS
    finds_clusters = True

    def check(self, value: Any, inputs: Inputs) -> Hierarchy:
        self.expect(isinstance(value, Hierarchy), "a Hierarchy")
        hierarchy: Hierarchy = value
        labels, given = hierarchy.labels, inputs["clusters"].labels
        _check_labels(self, labels, len(given), given)
        self.expect(0 <= labels.max() < len(hierarchy.paths), "a path for each leaf")
        self.expect(hierarchy.has_nested_levels(), "the levels broad, type and state, nested")
        return hierarchy


class Assigner(_GivesClusters):
    """Gives every cell one of the clusters that were found in the sample.

    After a `tree` step, the clusters that it sees are the tree's leaves.
    """

    kind = "assign"
    reads = (
        "clusters",
        "hierarchy",
        "expression",
        "all_expression",
        "embedding",
        "removed_batch",
        "all_removed_batch",
    )
    always_reads = ("clusters", "all_expression")
    assigns_cells = True

    def check(self, value: Any, inputs: Inputs) -> Clusters:
        clusters = self._checked_labels(value, inputs["all_expression"].n_cells)
        self.expect(clusters.count <= inputs["clusters"].count, "only the clusters it was given")
        return clusters
