"""How an analysis is shown: its figures as files, and one offline page."""

from collections.abc import Mapping

from cellsift import pl
from cellsift.commands.cohort.execute import Analysis
from cellsift.core.arrays import Table
from cellsift.core.files import Files
from cellsift.core.privacy import without_folders
from cellsift.io.tsv import numbers_and_text
from cellsift.page.document import document
from cellsift.page.packing import Json, packed_json
from cellsift.page.shareable import redacted
from cellsift.page.tables import shown_table

_DPI = 150


def report_files(analysis: Analysis, page: str) -> Files:
    """Each figure as PDF and PNG, and the page, under the name `page`."""
    files: dict[str, bytes] = {}
    sections = []
    for step, findings in analysis.items():
        drawings = {}
        for name, draw in findings.figures.items():
            figure = pl.chart(draw)
            files |= figure.files(f"{step}/{name}", _DPI)
            drawings[name] = figure.svg()
        sections.append(_section(analysis, step, drawings))
    about = {
        name: analysis.record[name] for name in ("title", "runs", "seed", "options", "notices")
    }
    data = {"about": redacted(about), "sections": sections}
    return files | {page: document("analysis.js", about["title"], data).encode()}


def _section(analysis: Analysis, step: str, drawings: Mapping[str, str]) -> Json:
    findings, stage = analysis[step], analysis.recipe["steps"][step]["use"]
    words = {"title": findings.title, "summary": findings.summary, "notices": findings.notices}
    of_cells = [name for name, table in findings.tables.items() if "cell" in table]
    return {
        "step": step,
        **redacted(words),
        "figures": [{"name": name, "svg": packed_json(svg)} for name, svg in drawings.items()],
        "tables": [
            shown_table(_without_folders(table), name, f"{stage}.{name}")
            for name, table in findings.tables.items()
            if name not in of_cells
        ],
        "tablesOfCells": of_cells,  # the page is passed on, so it holds no cell's name
    }


def _without_folders(table: Table) -> Table:
    safe = numbers_and_text(table)
    for name, column in safe.items():
        if column.dtype == "string":
            texts = column.dropna().unique()
            safe[name] = column.map(dict(zip(texts, map(without_folders, texts), strict=True)))
    return safe.rename(columns=without_folders)
