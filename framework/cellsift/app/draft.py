"""The edits that are not yet saved. They lie in a file for `curate`, so they outlast the server."""

import shutil
import threading
from pathlib import Path
from typing import Literal

import yaml

from cellsift.app.folders import Folders
from cellsift.app.run_matrix import RunMatrix
from cellsift.app.words import words_for
from cellsift.commands.curate.curate import curate
from cellsift.commands.curate.edits import load_edits
from cellsift.core.digests import digest
from cellsift.core.errors import InputError
from cellsift.page.overview import Overview
from cellsift.page.packing import Json
from cellsift.recipes.load import load_clustering
from cellsift.results.result import Result

Action = Literal["rename", "merge", "split", "drop"]

EDITS_FILE = "edits.yaml"

_MARKERS = 50


class Draft:
    """What the page shows is what `curate` makes of the edits, so saving holds no surprise."""

    def __init__(self, parent: Result, matrix: RunMatrix, file: Path, folders: Folders) -> None:
        self.lock = threading.RLock()
        self.edits: list[Json] = []
        self._parent = Overview(parent, _MARKERS)
        self._matrix, self._file, self._folders = matrix, file, folders
        self._shown: Overview | None = None
        self._names: list[tuple[int, str]] = []
        """The last edits, if they only rename clusters of `_shown`. Those need no computing."""
        self._obstacle: str | None = None

    def shown(self) -> Overview:
        if self._shown is None:
            try:
                self._shown = self._resumed()
            except InputError as error:
                self._shown, self._obstacle = self._parent, str(error)
        return self._shown

    def contents(self) -> Json:
        contents = self.shown().contents
        groups = list(contents["groups"])
        for group, name in self._names:
            groups[group] = groups[group] | {"name": name, "nameIsGiven": True}
        editing = {
            "edits": self.edits,
            "file": self._file,
            "revision": self.revision,
            "obstacle": self._obstacle,
        }
        return contents | {"groups": groups, "editing": editing}

    @property
    def revision(self) -> str:
        """Groups' numbers mean the same while this stays the same."""
        return digest(self._parent.result.run["id"], repr(self.edits))

    def add(self, action: Action, groups: list[int], name: str = "") -> None:
        self._refuse_if_blocked()
        words = words_for(groups, self.shown(), self._parent)
        if action != "rename":
            self._replay([*self.edits, {action: words}])
            return
        name = " ".join(name.split())
        self._check_name(name, words, groups[0])
        edits = [*self.edits, {"rename": {words[0]: name}}]
        if groups[0] in self._clusters():
            self._keep(edits)
            self._names.append((groups[0], name))
        else:
            self._replay(edits)

    def undo(self) -> None:
        self._refuse_if_blocked()
        if self._names:
            self._keep(self.edits[:-1])
            self._names.pop()
        else:
            self._replay(self.edits[:-1])

    def save(self, run: Path, output: Path) -> None:
        """Write the new run, and move the edits into it."""
        self._refuse_if_blocked()
        if not self.edits:
            raise InputError("there are no edits to save.")
        curate(run, self._file, data=self._matrix.values().cells, output=output)
        shutil.move(self._file, output / EDITS_FILE)
        self._replay([])

    def _resumed(self) -> Overview:
        """The run after the edits of an earlier sitting."""
        parent = self._parent.result
        if "mapped_onto" in parent.run:
            raise InputError("These cells were mapped. Edit the run that they were mapped onto.")
        if self._matrix.lack:
            raise InputError(self._matrix.lack)
        self._folders.check_recipe(load_clustering(parent.recipe))
        if not self._folders.checked(self._file).exists():
            return self._parent
        try:
            stored = load_edits(self._file)
            for edit in stored.edits:
                if edit.recipe or edit.set or edit.refine:  # they may name any file
                    raise InputError("`recipe`, `set` and `refine` are for cellsift curate.")
            edits = stored.model_dump(mode="json", exclude_none=True)["edits"]
            shown, self.edits = self._curated(stored.run, edits), edits
        except InputError as error:
            raise InputError(f"Mend or remove {self._file}, and start again: {error}") from error
        return shown

    def _replay(self, edits: list[Json]) -> None:
        shown = self._curated(self._parent.result.run["id"], edits) if edits else self._parent
        self._keep(edits)
        self._shown, self._names = shown, []

    def _curated(self, run_id: str, edits: list[Json]) -> Overview:
        cells = self._matrix.values().cells
        wanted = {"run": run_id, "edits": edits}
        return Overview(curate(self._parent.result, wanted, data=cells, report=False), _MARKERS)

    def _keep(self, edits: list[Json]) -> None:
        if edits:
            wanted = {"run": self._parent.result.run["id"], "edits": edits}
            text = yaml.safe_dump(
                wanted, sort_keys=False, allow_unicode=True, default_flow_style=None
            )
            unfinished = self._folders.checked(self._file.with_suffix(".unfinished"))
            unfinished.write_text(text, "utf-8")
            unfinished.replace(self._file)
        else:
            self._file.unlink(missing_ok=True)
        self.edits = edits

    def _clusters(self) -> list[int]:
        shown = self.shown()
        return shown.groups.cut(shown.result.clusters["leaf"])

    def _check_name(self, name: str, words: list[str], group: int) -> None:
        if not name:
            raise InputError("a name cannot be empty.")
        if len(words) > 1:
            raise InputError("this is not one cluster. Merge it first, or name its parts.")
        contents = self.contents()
        cuts = (cut["groups"] for cut in contents["cuts"] if group in cut["groups"])
        others = (contents["groups"][other] for cut in cuts for other in cut if other != group)
        if any(other["name"] == name for other in others):
            raise InputError(f"two clusters would be called '{name}'. Merge them instead.")

    def _refuse_if_blocked(self) -> None:
        self.shown()
        if self._obstacle:
            raise InputError(self._obstacle)
