"""Masks over the genes, from lists of their names."""

import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path

import numpy as np

from cellsift import Floats, Genes, InputError, Mask, Matrix

CELL_CYCLE = Path(__file__).with_name("cell_cycle.txt")
_STATES = Path(__file__).with_name("state_genes.txt")


def listed_in(path: Path, genes: Genes) -> Mask:
    """Which genes a file names. Words that name no gene, such as a header, do no harm."""
    try:
        words = re.split(r"""[\s,;"']+""", path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    listed = genes.among([word for word in words if word])
    if not listed.any():
        raise InputError(f"{path} names none of the input's genes, such as {genes.names[0]}.")
    return listed


def matching(patterns: Path, genes: Genes) -> Mask:
    """The genes whose symbols match a built-in file of regular expressions."""
    matches = _pattern_in(patterns).fullmatch
    return np.array([matches(symbol) is not None for symbol in genes.symbols], bool)


@cache
def _pattern_in(path: Path) -> re.Pattern[str]:
    patterns = re.sub("#.*", "", path.read_text(encoding="utf-8")).split()
    return re.compile("|".join(patterns), re.IGNORECASE)


def identity_weights(genes: Genes) -> Floats:
    """How far each gene speaks of a cell's type, rather than of its donor, platform or passing state.

    Genes of states count a third, so that cells in one state still lie together. So do noncoding
    genes: which of them are seen depends much on the platform and the aligner.
    """
    lesser = genes.of_type("noncoding", "ribosomal", "mitochondrial")
    lesser |= matching(CELL_CYCLE, genes) | matching(_STATES, genes)
    # A study of such genes alone has nothing better to go by.
    return np.where(lesser & ~lesser.all(), 1 / 3, 1).astype(np.float32)


def marker_mask(matrix: Matrix, markers: Iterable[str]) -> Mask:
    """Which genes are these markers; all of them if there are none."""
    names = set(markers)
    return np.array([name in names or not names for name in matrix.genes.names])
