"""What `cellsift inspect` prints."""

import argparse

import numpy as np

from cellsift.commands.inspection import column_facts, inspected, sample_sizes, some
from cellsift.recipes.load import reader_from_settings


def show_inputs(options: argparse.Namespace) -> None:
    cells = inspected(
        options.inputs,
        metadata=options.metadata,
        sample_key=options.sample_key,
        scale=options.scale,
        layer=options.layer,
        reader=reader_from_settings(options.set),
    )
    counts = cells.counts
    print(cells.describe())
    print(
        f"total: {counts.totals.sum():,.10g}; median per cell: {np.median(counts.totals):,.6g} "
        f"in {np.median(counts.genes_per_cell):,.0f} genes"
    )
    print(f"cells: {some(cells.metadata.index.tolist())}")
    print(f"genes: {some(counts.genes.names.tolist())}")
    if samples := sample_sizes(cells):
        print(f"samples ({len(samples)}): {some(samples, 50)}")
    for name, values, missing in column_facts(cells):
        print(f"column {name}: {len(values):,} values ({some(values)}), {missing:,} missing")
    for name, held in cells.embeddings.items():
        print(
            f"embedding {name}: {held.shape[1]} dimensions (--set reduce=given --set reduce.key={name})"
        )
    for name in cells.graphs:
        print(f"graph {name} (--set cluster=graph --set cluster.key={name})")
    for decision in cells.decisions:
        print(decision)
    for notice in cells.notices:
        print(f"Notice: {notice}")
