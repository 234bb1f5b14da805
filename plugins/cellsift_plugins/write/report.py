from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from pydantic import Field

import cellsift
from cellsift import Column, Files, InputError, Matrix, Writer
from cellsift_plugins._shared.lazy import pd
from cellsift_plugins._shared.quality import mitochondrial_fraction

if TYPE_CHECKING:  # importing it loads pandas
    from cellsift import Result


class Report(Writer):
    """`report.html`: one page in which to explore the run, with no network or server.

    The page is fit to pass on. It names files without their folders, and holds only the metadata
    columns that the run used and those in `color_by`.
    """

    name = "report"
    for_report = True

    color_by: tuple[Column, ...] = ()
    """More metadata columns to colour the cells by. Anyone who gets the page can read them."""
    show_genes: tuple[str, ...] = ()
    """Genes that the page holds before any other. Then come the markers, and as many more as fit."""
    max_cells: int = Field(100_000, ge=100)
    """The page draws a random sample of this many cells."""
    gene_cells: int = Field(30_000, ge=100)
    """The page draws at most this many cells when the colour is a gene."""
    genes: int = Field(25, ge=1)
    """How many of each cluster's markers the page lists."""
    megabytes: float = Field(8, gt=0)
    """The page's room for metadata columns and genes. All else adds 1 to 3."""

    def preflight(self, counts: Matrix) -> None:
        super().preflight(counts)
        found = counts.genes.places_of(self.show_genes) if self.show_genes else []
        if missing := [
            name for name, places in zip(self.show_genes, found, strict=True) if not places
        ]:
            raise InputError(
                f"`show_genes` names genes that the input lacks: {', '.join(missing)}."
            )

    def run(
        self,
        result: Result,
        counts: Matrix,
        rng: np.random.Generator,
        expression: Matrix | None = None,
    ) -> Files:
        page = cellsift.report_page(
            _with_quality(result, counts),
            None if expression is None else _of_every_gene(expression),
            color_by=self.color_by,
            show_genes=self.show_genes,
            markers=self.genes,
            max_cells=self.max_cells,
            gene_cells=self.gene_cells,
            megabytes=self.megabytes,
            rng=rng,
        )
        return {"report.html": page.encode()}


def _of_every_gene(expression: Matrix) -> Matrix:
    """A gene that the filters left out of the clustering is still worth a look."""
    whole = Matrix.whole(expression.source).take(expression.cell_positions)
    return whole.transformed(expression.transform)


def _with_quality(result: Result, counts: Matrix) -> Result:
    """The page shows the cells' quality even if the recipe has no step that scores it."""
    if "n_genes" in result.cells:
        return result
    measures = pd.DataFrame({"n_genes": counts.genes_per_cell}, counts.cell_positions)
    if counts.scale == "counts":
        measures["total_counts"] = counts.totals
    if (fraction := mitochondrial_fraction(counts)) is not None:
        measures["pct_mito"] = 100 * fraction
    return replace(result, cells=result.cells.combine_first(measures))
