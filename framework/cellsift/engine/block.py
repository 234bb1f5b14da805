"""Run a block of steps on one set of cells."""

import hashlib
from collections import ChainMap
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from cellsift.core.errors import OnePopulation
from cellsift.core.heap import release_freed_blocks
from cellsift.core.values import Clusters, NodePath
from cellsift.engine.call import Caller, blamed_on
from cellsift.engine.outputs import after
from cellsift.engine.state import State
from cellsift.recipes.recipe import Recursion, Step, Steps
from cellsift.stages.kinds import Clusterer, Sampler
from cellsift.stages.stage import Inputs, Stage
from cellsift.stages.wiring import UNIVERSAL_INPUTS, WIRES


@dataclass
class Block:
    """A block of steps in progress: the recipe's top level, or one node of the tree."""

    state: State
    caller: Caller
    stops: dict[NodePath, str] = field(default_factory=dict)
    """Why each leaf was not split."""
    evidence: dict[NodePath, dict[str, float]] = field(default_factory=dict)
    """Why each node stands apart from its siblings."""

    def run(
        self, steps: Steps, recurse: Callable[["Block", Recursion], None] | None = None
    ) -> None:
        """Once a stage finds one population, the rest of the clustering is skipped."""
        clustering = [position for position, step in enumerate(steps) if step.changes_clusters]
        undivided = False
        for position, step in enumerate(steps):
            if isinstance(step, Step):
                undivided = self._run_step(step, undivided)
            elif recurse and not undivided:
                recurse(self, step)
            if undivided and position >= max(clustering, default=-1):
                whole = self.state.widened().without(Clusterer.outdates)
                self.state = whole.updated(clusters=Clusters.single(whole.counts.n_cells))
                undivided = False

    def run_what_can(self, steps: Sequence[Step]) -> None:
        """Run those stages whose inputs are there."""
        for step in steps:
            for stage in step.stages:
                needed = set(stage.required_inputs()) - set(UNIVERSAL_INPUTS)
                if needed <= set(self.state):
                    self._run_stage(step.id, stage)

    def _run_step(self, step: Step, undivided: bool) -> bool:
        for stage in step.stages:
            if undivided and (stage.finds_clusters or "clusters" in stage.always_reads):
                continue
            try:
                self._run_stage(step.id, stage)
            except OnePopulation as finding:
                self.stops[self.caller.path or ()] = str(finding)
                undivided = True
        return undivided

    def _run_stage(self, step_id: str, stage: Stage[Any]) -> None:
        if {"input_embeddings", "input_graphs"} & set(stage.inputs()):
            self.caller.key = None  # the input's checksum does not cover them
        if stage.gives == "leaf_profiles" and "hierarchy" in self.state:
            # A result keeps these large tables in that order, and so need not copy them.
            self.state = self.state.updated(hierarchy=self.state.hierarchy.in_order())
            release_freed_blocks()
        columns = self._column_digests(stage) if self.caller.cache else []
        value = self.caller.call(step_id, stage, self._inputs(stage), columns)
        record = self.caller.records[-1]
        with blamed_on(record):
            self.state = after(stage, self.state, value)
        if isinstance(stage, Sampler) and stage.needs_assign and self.caller.path is None:
            record.diagnostics["sampled"] = self.state.counts.cell_positions.tolist()

    def _inputs(self, stage: Stage[Any]) -> Inputs:
        state = self.state
        seen = state.widened() if stage.sees_every_cell else state
        own = {"metadata": state.cells.metadata[stage.columns()].iloc[seen.counts.cell_positions]}
        if seen is not state:
            own |= {
                name: seen[name] for name in ("counts", "expression", "samples") if name in seen
            }
        if stage.assigns_cells and "hierarchy" in state:
            own["clusters"] = state["leaves"]
        return ChainMap(own, state)  # type: ignore[arg-type]  # it is only read

    def _column_digests(self, stage: Stage[Any]) -> list[str]:
        """Hashes of the metadata that the stage can see."""
        cells, columns = self.state.cells, stage.columns()
        for name in stage.inputs():
            key = WIRES[name].key if name in WIRES else None
            if key and name in self.state:
                columns.append(getattr(cells, key))
        rows = self.state.all_counts.cell_positions
        seen = (cells.column(name).iloc[rows] for name in columns)
        hashes = (pd.util.hash_pandas_object(each, index=False) for each in seen)
        return [hashlib.sha256(each.to_numpy().tobytes()).hexdigest() for each in hashes]
