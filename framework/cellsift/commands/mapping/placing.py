"""Place each new cell at the deepest node of the reference's tree that it is sure of."""

from dataclasses import replace

import numpy as np
import pandas as pd

from cellsift.core.arrays import Floats, Positions, Table
from cellsift.core.cells import Cells
from cellsift.core.hierarchy import is_under
from cellsift.core.tree import Tree, node_id, node_path
from cellsift.core.values import Clusters, Matches
from cellsift.results.result import Result

OK, COARSE, UNASSIGNED = "ok", "coarse", "unassigned"
_NAMES_LISTED = 3
_OF_A_PLACE = r"cluster|name|leaf|(broad|state)(_name)?|tier\d+"


def with_a_tree(parent: Result) -> Result:
    """Clusters that lie side by side are given a taxonomy, so that a cell can stop between them."""
    count = len(parent.clusters)
    if parent.taxonomy or not _is_flat(parent.tree) or count < 3 or parent.reference is None:
        return parent
    nodes = [*parent.clusters["leaf"], *(f"M{number}" for number in range(1, count))]
    joins = parent.reference.linkage(parent.cluster_codes)
    parents: dict[str, str | None] = {nodes[-1]: None}
    for node, join in zip(nodes[: count - 1 : -1], joins[::-1], strict=True):
        parents |= {nodes[int(child)]: node for child in join[:2]}
    table = pd.DataFrame({"node": list(parents), "parent": list(parents.values())}, dtype="string")
    clusters = parent.clusters.filter(["leaf", "cluster", "name"]).set_index("leaf")
    table = table.join(clusters.astype({"cluster": "Int64"}), on="node")
    table["height"] = table["node"].map(dict(zip(nodes[count:], joins[:, 2], strict=True)))
    return replace(parent, taxonomy_nodes=table)


def cell_table(
    parent: Result, cells: Cells, matches: Matches, leaf_rows: Positions, min_confidence: float
) -> Table:
    """`leaf_rows` holds a row of the parent's `cells` for each column of the matches' `support`."""
    matched = parent.cells.iloc[matches.rows].reset_index(drop=True)
    tree = parent.taxonomy if parent.taxonomy and _is_flat(parent.tree) else parent.tree
    nodes, confidence = matched["leaf"].to_numpy(object), np.full(len(matched), np.nan)
    if matches.support is not None:
        nodes, confidence = _deepest(parent, tree, matches.support, leaf_rows, min_confidence)
    inner = np.isin(nodes, [node for node, children in tree.children.items() if children])
    placed = matches.accepted & ~(inner & (nodes == tree.root))
    ok, coarse = placed & ~inner, placed & inner
    status = np.select([ok, coarse], [OK, COARSE], UNASSIGNED)

    table = matched.filter(regex=f"^({_OF_A_PLACE})$").where(pd.Series(ok), axis=0)
    for node in np.unique(nodes[coarse]):
        for column, value in _of_an_inner_node(parent, tree, node).items():
            table.loc[coarse & (nodes == node), column] = value
    table.insert(0, "cell", cells.metadata.index.astype("string").array)
    table.insert(4, "score", matches.score.astype(float).round(4))
    table.insert(5, "status", pd.Series(status, dtype="string"))
    groups = np.full(len(table), -1) if matches.groups is None else matches.groups
    groups = Clusters(groups).by_size().labels if (groups >= 0).any() else groups
    ids = pd.array([f"u{group}" for group in range(groups.max() + 1)], "string")
    return table.assign(
        node=pd.Series(nodes, dtype="string").where(placed),
        confidence=np.where(placed, confidence.astype(float).round(4), np.nan),
        group=ids.take(groups, allow_fill=True),
        reference_cell=matched["cell"].where(placed),
    )


def _is_flat(tree: Tree) -> bool:
    return len(tree.parents) <= len(tree.leaves) + 1


def _deepest(
    parent: Result, tree: Tree, support: Floats, leaf_rows: Positions, min_confidence: float
) -> tuple[np.ndarray, Floats]:
    """Each cell's node, in `tree` or below its clusters, and its probability of lying under it."""
    clusters = parent.cluster_codes[leaf_rows]
    under = {node: np.isin(clusters, members) for node, members in tree.clusters.items()}
    paths = [node_path(leaf) for leaf in parent.cells["leaf"].iloc[leaf_rows]]
    down_to_clusters = parent.tree.parents
    for node in parent.whole_tree.parents:
        if node not in down_to_clusters:
            above = node_path(node)
            under[node] = np.array([is_under(path, above) for path in paths])
    deepest, confidence = np.zeros(len(support), np.intp), np.ones(len(support), np.float32)
    # Parents come first, and the nodes that hold over half of a cell's probability lie on one line.
    for number, leaves in enumerate(under.values()):
        probability = np.minimum(support @ leaves.astype(np.float32), 1)
        sure = probability >= min_confidence
        deepest[sure], confidence[sure] = number, probability[sure]
    return np.array(list(under), object)[deepest], confidence


def _of_an_inner_node(parent: Result, tree: Tree, node: str) -> dict[str, str]:
    """Its name, and those columns of `cells` on which all its clusters agree."""
    clusters = sorted(tree.clusters[node])
    inside = parent.cells[parent.cells["cluster"].isin(clusters)]
    columns = inside.filter(regex=r"^(broad|broad_name|tier\d+)$").drop_duplicates()
    shared = {str(name): each.iloc[0] for name, each in columns.items() if each.nunique() == 1}
    names = parent.clusters["name"][clusters].tolist()
    if parent.levels is not None:
        names = parent.levels["name"][parent.levels["node"] == node].tolist()[:1] or names
    if len(names) > _NAMES_LISTED:
        names = [*names[: _NAMES_LISTED - 1], f"{len(names) - _NAMES_LISTED + 1} others"]
    return shared | {"name": " or ".join(names)}


def node_sizes(parent: Result, table: Table) -> dict[str, int]:
    """How many of the new cells lie at or under each node of either tree."""
    sizes: dict[str, int] = {}
    tree, taxonomy = parent.tree, parent.taxonomy
    above = {} if taxonomy is None else taxonomy.parents
    for place, size in table["leaf"].fillna(table["node"]).value_counts().items():
        holders = set()
        if place not in above or place in tree.parents:
            path = node_path(str(place))
            holders = {node_id(path[:tier]) for tier in range(len(path) + 1)}
        node = next(iter(above.keys() & {*holders, place}), None)
        while node:
            holders.add(node)
            node = above[node]
        for holder in holders | {tree.root}:
            sizes[holder] = sizes.get(holder, 0) + size
    return sizes
