from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import Field, FilePath

from cellsift import (
    Clusterer,
    Genes,
    Mask,
    Matrix,
    Notes,
    OnePopulation,
    Positions,
    Selector,
    Table,
    parallel_map,
    use,
)
from cellsift_plugins._shared.gene_lists import CELL_CYCLE, listed_in, matching
from cellsift_plugins._shared.lazy import pd
from cellsift_plugins._shared.vectors import standardized_rows
from cellsift_plugins.select._correlated import correlated_genes
from cellsift_plugins.select._gene_profiles import GeneProfiles
from cellsift_plugins.select._guides import NEIGHBORHOOD, HeatMap, choose_guides

TRANSCRIPTION_FACTORS = Path(__file__).with_name("transcription_factors.txt")


class GuideGenes(Selector):
    """ICGS's iterative choice: modules of correlated genes, their guides, and what follows those.

    Genes and cells are clustered, each block of correlated genes gives guides (transcription
    factors first), and the genes that correlate with the guides are clustered in the next round.
    The guides are listed in `tables/guide_genes.tsv`.
    """

    name = "guide_genes"

    cluster: Clusterer = use("hopach", metric="cosine")
    """Orders the genes and the cells. Genes come standardised, so their cosine is their correlation."""
    rho: float = Field(0.2, gt=0, lt=1)
    """The least correlation between partners. It rises by 0.1 while too many genes pass."""
    max_genes: int = Field(5000, ge=30)
    """How many correlated genes are too many."""
    min_cells: int = Field(4, ge=1)
    """A guide must be high in this many adjacent cells. 1 also turns off the test for one-cell artefacts."""
    rounds: int = Field(2, ge=1, le=10)
    """How many times guides are chosen."""
    exclude_cell_cycle: Literal["no", "conservative", "stringent"] | Literal[False] = "no"
    """`conservative` takes no guide from a block of cycle genes; `stringent` also none that follows them."""
    transcription_factors: FilePath | None = None
    """Your own list, one gene per line, in place of the built-in one for human and mouse."""
    cell_cycle_genes: FilePath | None = None
    """Your own list, likewise."""

    def run(self, expression: Matrix, rng: np.random.Generator, notes: Notes) -> Positions:
        expression, genes = expression.for_testing(), expression.genes
        is_factor, is_cycle = self._gene_lists(genes, notes)
        profiles = GeneProfiles.of(expression.sparse().T.tocsr())
        correlated, rho = correlated_genes(
            profiles, self.rho, self.max_genes, self.min_cells > 1, rng
        )
        if len(correlated) < 3:
            raise OnePopulation("no genes are more correlated than chance makes them")

        def expanded(guides: Positions) -> Positions:
            best = profiles.strongest_partners(profiles.standardized(guides), NEIGHBORHOOD)
            return np.union1d(guides, best.positions[best.scores > rho])

        current = self._heat_map(expression, correlated, rng).thinned(self.min_cells)
        guides = vetoed = np.zeros(0, np.intp)
        for _ in range(self.rounds):
            candidates = self._heat_map(expression, current, rng).candidates(self.min_cells)
            rule = self.exclude_cell_cycle or "no"
            chosen, cycling = choose_guides(candidates, genes.names, is_factor, is_cycle, rule)
            guides = np.union1d(guides, chosen)
            vetoed = np.union1d(vetoed, cycling)
            if not len(chosen):
                break
            current = expanded(chosen)
        if not len(guides := np.setdiff1d(guides, vetoed)):
            raise OnePopulation("only cell-cycle genes are correlated")
        notes.record(rho=rho, correlated_genes=len(correlated), guides=genes.names[guides])
        notes.table("guide_genes", _guide_table(guides, profiles, genes, is_factor, rho))
        return expanded(guides)

    def _heat_map(self, expression: Matrix, genes: Positions, rng: np.random.Generator) -> HeatMap:
        values = np.ascontiguousarray(expression.take(genes=genes).dense().T)
        values -= np.median(values, axis=1, keepdims=True)
        sides = zip([standardized_rows(values), values.T], rng.spawn(2), strict=True)
        rows, columns = parallel_map(
            lambda side: self.cluster(points=side[0], rng=side[1]).order, sides
        )
        return HeatMap(genes[rows], values[rows][:, columns])

    def _gene_lists(self, genes: Genes, notes: Notes) -> tuple[Mask, Mask]:
        factors = self.transcription_factors
        cycle = self.cell_cycle_genes
        if genes.species is None and not factors:
            notes.notice(
                "Without human or mouse genes, transcription factors were not favoured as guides."
            )
        if genes.species is None and not cycle and self.exclude_cell_cycle not in ("no", False):
            notes.notice("Without human or mouse genes, the cell cycle could not be excluded.")
        return (
            listed_in(factors, genes) if factors else _built_in_list(TRANSCRIPTION_FACTORS, genes),
            listed_in(cycle, genes) if cycle else _built_in_list(CELL_CYCLE, genes),
        )


def _guide_table(
    guides: Positions, profiles: GeneProfiles, genes: Genes, is_factor: Mask, rho: float
) -> Table:
    """Each guide, with how many genes follow it and the closest of them."""
    best = profiles.strongest_partners(profiles.standardized(guides), NEIGHBORHOOD)
    follows = (best.scores > rho) & (best.positions != guides[:, None])
    partners = [
        genes.take(row[own][:10]).shown for row, own in zip(best.positions, follows, strict=True)
    ]
    return pd.DataFrame(
        {
            "gene": genes.names[guides],
            "symbol": genes.symbols[guides],
            "transcription_factor": is_factor[guides],
            "correlated_genes": follows.sum(axis=1),
            "closest": [" ".join(names) for names in partners],
        }
    )


def _built_in_list(patterns: Path, genes: Genes) -> Mask:
    return matching(patterns, genes) & genes.protein_coding
