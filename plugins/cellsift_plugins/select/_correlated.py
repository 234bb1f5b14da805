"""ICGS's search for modules of correlated genes."""

import numpy as np

from cellsift import Floats, Mask, Positions, parallel_map, spans
from cellsift_plugins._shared.top_k import TopK
from cellsift_plugins.select._gene_profiles import GeneProfiles

_PARTNERS_COUNTED = 30
_BLOCK = 256
_MODULE = 6
_CLEARLY = 1.5  # times, on Fisher's scale


def correlated_genes(
    genes: GeneProfiles, rho: float, most: int, test_artefacts: bool, rng: np.random.Generator
) -> tuple[Positions, float]:
    """The genes in modules, and the cut-off, raised in steps of 0.1 until `most` or fewer remain."""
    best = genes.strongest_within(_PARTNERS_COUNTED)
    if not _beats_chance(genes, best, rho, rng):
        return np.zeros(0, np.intp), rho
    needed = 5 if len(genes) >= 110 else 4 if len(genes) >= 70 else 0
    while True:
        partners = best.scores > rho
        seeds = np.flatnonzero(partners.sum(axis=1) > needed)
        reach = len(np.unique(best.positions[seeds][partners[seeds]]))
        if reach < _PARTNERS_COUNTED:
            seeds = np.flatnonzero(partners.sum(axis=1) > 1)
        if reach <= most:
            found = _modules(genes, seeds, rho, test_artefacts)
            if len(found) <= most:
                return found, rho
        rho = round(rho + 0.1, 10)


def _beats_chance(genes: GeneProfiles, best: TopK, rho: float, rng: np.random.Generator) -> bool:
    """Whether six genes have five partners that are clearly better than after shuffling their cells.

    Among thousands of rarely detected genes, many pairs pass any fixed cut-off by sharing a cell.
    """
    needed = min(_MODULE, len(genes) // 10 + 2)
    if len(genes) < needed:
        return False
    real = best.scores[:, needed - 1]
    shuffle = rng.permutation(genes.scaled.shape[1])
    clear = 0
    contenders = np.argsort(-real, kind="stable")[: np.count_nonzero(real > rho)]
    for rows in spans(len(contenders), _BLOCK // 2):
        shuffled = genes.standardized(contenders[rows]).take(shuffle, axis=1)
        chance = genes.strongest_partners(shuffled, needed - 1).scores[:, -1]
        ceiling = np.tanh(_CLEARLY * np.arctanh(np.clip(chance, 0, 0.999)))
        if (clear := clear + int((real[contenders[rows]] > ceiling).sum())) >= needed:
            return True
    return False


def _modules(genes: GeneProfiles, seeds: Positions, rho: float, test_artefacts: bool) -> Positions:
    """Seeds with the most partners come first, and each that is new brings all its partners."""

    def examine(rows: slice) -> tuple[Mask, Positions]:
        correlations = genes.products(genes.standardized(seeds[rows])).T
        partners = correlations > rho
        if not test_artefacts:
            return partners, partners.sum(axis=1) - 1
        return partners, _robust_hits(genes, seeds[rows], correlations, partners, rho)

    chosen = np.zeros(len(genes), bool)
    if len(seeds):
        partners, hits = map(
            np.concatenate, zip(*parallel_map(examine, spans(len(seeds), _BLOCK)), strict=True)
        )
        for row in np.argsort(-hits, kind="stable")[: np.count_nonzero(hits > 0)]:
            if not chosen[seeds[row]]:
                chosen |= partners[row]
    return np.flatnonzero(chosen)


def _robust_hits(
    genes: GeneProfiles, seeds: Positions, correlations: Floats, partners: Mask, rho: float
) -> Positions:
    """How many partners each seed keeps without its highest cell; 0 if its module falls apart.

    Leaving out a cell where standardized rows hold `a` and `b` takes `a b n / (n - 1)` from their
    dot product, so nothing has to be correlated again.
    """
    involved = np.flatnonzero(partners.any(axis=0))
    rows, own = genes.standardized(involved), genes.standardized(seeds)
    partners = partners[:, involved]
    top = own.argmax(axis=1)
    factor = rows.shape[1] / (rows.shape[1] - 1)
    own = own.max(axis=1, keepdims=True)
    theirs = rows[:, top].T

    def inverse_length(dropped: Floats) -> Floats:
        squared = 1 - factor * dropped**2
        return np.where(squared > 1e-5, 1 / np.sqrt(np.maximum(squared, 1e-5)), 0)

    weights = partners * inverse_length(theirs)
    after = (correlations[:, involved] - factor * own * theirs) * weights * inverse_length(own)
    hits = (np.abs(after) > rho).sum(axis=1) - 1
    sizes = np.maximum(partners.sum(axis=1), 1)
    # The mean of a module's correlation matrix is the squared length of its mean row.
    summed = weights @ rows
    cohesion = ((summed**2).sum(axis=1) - factor * summed[np.arange(len(top)), top] ** 2) / sizes**2
    return np.where((2 * (hits + 1) >= sizes) & (cohesion >= rho), hits, 0)
