"""Make a result from the engine's final state."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from typing import Any

import numpy as np

from cellsift.core.arrays import Floats, Positions, Table
from cellsift.core.cells import Cells
from cellsift.core.digests import long_digest, versions
from cellsift.core.profiles import Profiles
from cellsift.engine import tables
from cellsift.engine.block import Block
from cellsift.engine.known import Known
from cellsift.engine.records import StepRecord
from cellsift.engine.recursion import evidence_by_node
from cellsift.engine.state import State
from cellsift.recipes.recipe import Recipe
from cellsift.results.reference import Reference
from cellsift.results.result import Result
from cellsift.stages.registry import registry


def assemble(
    recipe: Recipe, block: Block, levels: Mapping[str, State], known: Known | None = None
) -> Result:
    """`known` holds what an earlier run said about groups of these cells."""
    state = block.state
    known = known or Known(state.cells.counts.n_cells)
    evidence = {node: dict(numbers) for node, numbers in state.hierarchy.evidence.items()}
    for node, numbers in (block.evidence | evidence_by_node(state["clusters"])).items():
        evidence.setdefault(node, {}).update(numbers)
    nodes = tables.node_table(state, known, block.stops, evidence)
    clusters = tables.cluster_table(state, nodes)
    groups = tables.level_table(levels, known) if levels else None
    cells = tables.cell_table(state, clusters["name"].tolist(), groups)
    header = run_header(recipe.name, block.caller.seed, state.cells, cells)
    added = {"layouts": list(state.get("layouts", ())), "cell_scores": list(state.scores)}
    return Result(
        cells=cells,
        clusters=clusters,
        markers=tables.marker_table(state),
        nodes=nodes,
        taxonomy_nodes=tables.taxonomy_table(state, nodes) if "taxonomy" in state else None,
        levels=groups,
        level_markers=tables.level_marker_table(levels) if levels else None,
        metadata=state.cells.metadata.copy(),
        genes=tables.gene_table(state),
        embeddings=_embeddings(state),
        recipe=recipe.describe(),
        run=header | added | step_log(block),
        reference=_reference(state, levels),
        profiles=_leaf_profiles(state),
        graph=state.get("cell_graph"),
    )


def run_header(recipe: str, seed: int, cells: Cells, table: Table) -> dict[str, Any]:
    """What `run.json` says of a run's identity and its input."""
    groups = [_as_texts(table[column]) for column in ("leaf", "cluster")]
    fingerprint = long_digest(cells.checksum, groups)[:10]
    return {
        "id": f"r{fingerprint}",  # the letter keeps it from being a number
        "finished": datetime.now(UTC).isoformat(timespec="seconds"),
        "recipe": recipe,
        "seed": seed,
        "versions": versions("cellsift"),
        "input": {
            "paths": list(cells.paths),
            "checksum": cells.checksum,
            "cells": cells.counts.n_cells,
            "genes": cells.counts.n_genes,
            "layer": cells.layer,
            "scale": cells.counts.scale,
            "scale_reason": cells.scale_reason,
            "species": cells.counts.genes.species,
            "batch_key": cells.batch_key,
            "sample_key": cells.sample_key,
        },
    }


def _as_texts(column: Any) -> list[str]:
    codes, values = column.factorize()
    texts: list[str] = np.array([*map(str, values), ""], object)[codes].tolist()
    return texts


def step_log(block: Block) -> dict[str, Any]:
    state, records = block.state, block.caller.records
    notices = [*plugin_failures(), *state.cells.notices]
    if state.cells.batch_key and not state.removes_batches:
        notices.append("The batches were not removed: the recipe has no `integrate` stage on.")
    notices += notices_of(records)
    if () in block.stops and state["clusters"].count == 1:
        notices.append(f"All cells form one cluster: {block.stops[()]}.")
    return {"notices": notices, "steps": [asdict(record) for record in records]}


def plugin_failures() -> list[str]:
    return [f"The plugin {name} failed to load: {why}" for name, why in registry().failures.items()]


def notices_of(records: Sequence[StepRecord]) -> list[str]:
    """Each notice once, with the nodes at which it arose."""
    nodes_by_notice = defaultdict(list)
    for record in records:
        for notice in record.notices:
            nodes_by_notice[notice].append(record.node)
    notices = []
    for notice, nodes in nodes_by_notice.items():
        others = f" and {len(nodes) - 1} more" if len(nodes) > 1 else ""
        notices.append(f"{notice} (at {nodes[0]}{others})" if nodes[0] else notice)
    return notices


def _embeddings(state: State) -> dict[str, Floats]:
    def padded(cells: Positions, coordinates: Floats) -> Floats:
        whole = np.full((state.cells.counts.n_cells, coordinates.shape[1]), np.nan, np.float32)
        whole[cells] = coordinates
        return whole

    layouts = state.get("layouts", {})
    found = {name: padded(state.counts.cell_positions, layouts[name]) for name in layouts}
    return found if state.embedded is None else {"X_reduced": padded(*state.embedded), **found}


def _reference(state: State, levels: Mapping[str, State]) -> Reference | None:
    """Cells from every leaf, on the markers of every level, so that it serves any cut."""
    if "expression" not in state or not len(state.get("markers", ())):
        return None
    markers = [each["markers"] for each in (state, *levels.values()) if "markers" in each]
    return Reference.of(state["expression"], state["leaves"], markers)


def _leaf_profiles(state: State) -> Profiles | None:
    """In the order of the leaves' paths, which is how a result keeps them."""
    if "leaf_profiles" not in state:
        return None
    paths, profiles = state.hierarchy.paths, state["leaf_profiles"]
    in_order: Profiles = profiles.of_groups(
        np.array(sorted(range(len(paths)), key=paths.__getitem__))
    )
    return in_order
