"""A run as the server holds it, and the parts of it that the page asks for."""

import threading
from functools import cached_property
from pathlib import Path

import numpy as np

from cellsift.app.comparing import compared
from cellsift.app.draft import Draft
from cellsift.app.folders import Folders, unused_name
from cellsift.app.run_matrix import RunMatrix
from cellsift.commands.layout import new_layout
from cellsift.core.arrays import Floats
from cellsift.core.parallel import workers
from cellsift.page.cell_columns import cell_columns, packed_layout, packed_leaves, tier_layouts
from cellsift.page.gene_values import packed_catalogue
from cellsift.page.methods import methods
from cellsift.page.packing import Json
from cellsift.results.absent import genes_of
from cellsift.results.result import Result

_TRIAL_CELLS = 40


class OpenRun:
    """Its cells keep their order and places through any edits. Only their leaves change."""

    def __init__(self, folder: Path, result: Result, matrix: RunMatrix, folders: Folders) -> None:
        self.folder, self.result, self.matrix = folder, result, matrix
        self.columns = cell_columns(result)
        self._beside = folders.beside(folder)
        name = f"{folder.name}-edits-{result.run['id']}.yaml"
        # An earlier sitting may have been started with other folders.
        places = [place / name for place in (self._beside, *folders.roots, folder)]
        edits_file = next((place for place in places if place.exists()), places[0])
        self.draft = Draft(result, matrix, edits_file, folders)
        self._new_layout: Floats | None = None
        self._lock = threading.Lock()

    def overview(self) -> Json:
        with self.draft.lock:
            shown = self.draft.shown()
            return self.draft.contents(shown) | {
                "id": self.result.run["id"],
                "name": self.folder.name,
                "methods": methods(shown.result),
                "columns": [column.heading() for column in self.columns],
                "hasMap": self.result.layout is not None or not self.matrix.lack,
                "mapIsStored": self.result.layout is not None,
                "mappedTiers": [] if self.draft.edits else list(tier_layouts(self.result)),
                "leftOut": [],
                "lack": self.matrix.lack,
                "leaves": packed_leaves(shown.groups, self.matrix.order),
                "outputs": {
                    kind: unused_name(self._beside, f"{self.folder.name}-{kind}")
                    for kind in ("curated", "cut")
                },
            }

    @cached_property
    def catalogue(self) -> str:
        return packed_catalogue(genes_of(self.result))

    def layout(self, tier: int) -> list[Json]:
        layout = tier_layouts(self.result)[tier] if tier else self.result.layout
        return packed_layout(self._made_layout() if layout is None else layout, self.matrix.order)

    def warm_up(self) -> None:
        """Read the matrix, and load the compiled code that a first gene and comparison would wait for."""
        values, cells = self.matrix.values(), np.arange(len(self.result.cells))
        self.matrix.gene(int(values.logged.gene_positions[0]))
        a, b = (np.isin(cells, self.matrix.order[side:_TRIAL_CELLS:2]) for side in (0, 1))
        if len(self.matrix.order) >= _TRIAL_CELLS:
            compared(self.result, values.cells, a, b)

    def _made_layout(self) -> Floats:
        values = self.matrix.values()
        with self._lock, workers():
            if self._new_layout is None:
                self._new_layout = new_layout(self.result, values.cells, values.logged)
            return self._new_layout
