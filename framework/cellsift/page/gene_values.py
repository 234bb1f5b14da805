"""Genes for the page: what they are called, and their values in single cells."""

import numpy as np

from cellsift.core.arrays import Positions, Sparse, Texts
from cellsift.core.genes import Genes, made_unique, other_names
from cellsift.core.matrix import Matrix
from cellsift.page.leaf_sums import to_log2
from cellsift.page.packing import Json, packed_codes, packed_json

_STEPS = 48


def gene_names(genes: Genes) -> Texts:
    """What the page calls each gene. No two are called the same."""
    return np.array(made_unique(genes.shown.tolist()), object)


def packed_catalogue(genes: Genes) -> str:
    """For each gene, what the page calls it, and then its other names."""
    pairs = zip(gene_names(genes), other_names(genes), strict=True)
    return packed_json(
        [[name, *(each for each in others if each != name)] for name, others in pairs]
    )


def read_genes(logged: Matrix, cells: Positions, genes: Positions) -> Sparse:
    """Genes by cells, in log2. Both are positions in the input, and `logged` must hold them."""
    rows = np.searchsorted(logged.cell_positions, cells)
    ascending, places = np.unique(rows, return_inverse=True)  # a file is read in its own order
    values = logged.take(ascending, np.searchsorted(logged.gene_positions, genes)).sparse()
    by_gene: Sparse = values[places].T.tocsr()
    by_gene.data *= to_log2(logged.scale)
    return by_gene


def packed_genes(by_gene: Sparse, genes: Positions) -> Json:
    """For each gene, the gaps between the cells that detect it, and its values as steps to its highest."""
    counts = np.diff(by_gene.indptr)
    starts = by_gene.indptr[:-1][counts > 0]
    gaps = np.diff(by_gene.indices, prepend=0)
    gaps[starts] = by_gene.indices[starts]
    highest = np.zeros(len(genes), np.float32)
    highest[counts > 0] = np.maximum.reduceat(by_gene.data, starts)
    step = np.maximum(highest, 1e-6) / _STEPS
    return {
        "genes": genes,
        "cells": by_gene.shape[1],
        "counts": counts,
        "steps": [float(f"{each:.4g}") for each in step.tolist()],
        "gaps": packed_codes(gaps),
        "codes": packed_codes(np.maximum(np.round(by_gene.data / np.repeat(step, counts)), 1)),
    }
