"""The edits that are not yet saved. They lie in a file for `curate`, so they outlast the server."""

import threading
from pathlib import Path

import yaml

from cellsift.app.folders import Folders
from cellsift.app.run_matrix import RunMatrix
from cellsift.app.words import Action, check_outcome, words_for
from cellsift.commands.curate.curate import curate
from cellsift.commands.curate.edits import load_edits
from cellsift.core.digests import digest
from cellsift.core.errors import InputError, StepError
from cellsift.page.descriptions import renamed
from cellsift.page.overview import Overview
from cellsift.page.packing import Json
from cellsift.recipes.load import load_clustering
from cellsift.results.result import Result

EDITS_FILE = "edits.yaml"

_MARKERS = 50


class OutdatedError(InputError):
    """The page shows other edits than the file holds."""

    def __init__(self) -> None:
        super().__init__("This run was edited in another window. Reload the page.")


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
        self._text: bytes | None = None
        """The file as it was last read or written. Another server or an editor may change it."""

    def shown(self) -> Overview:
        """The caller holds the lock."""
        text = self._stored_text()
        if self._shown is None or text != self._text:
            self._shown, self._text = None, text
            self.edits, self._names, self._obstacle = [], [], None
            try:
                self._shown = self._resumed()
            except InputError as error:
                self._shown, self._obstacle = self._parent, str(error)
        return self._shown

    def contents(self, shown: Overview) -> Json:
        editing = {
            "edits": self.edits,
            "file": self._file,
            "revision": self.revision,
            "obstacle": self._obstacle,
        }
        return shown.contents | {"groups": self._described(shown), "editing": editing}

    @property
    def revision(self) -> str:
        """Groups' numbers mean the same while this stays the same."""
        return digest(self._parent.result.run["id"], repr(self.edits))

    def check_revision(self, revision: str) -> None:
        """Before any change, and before anything is looked up by a group's number."""
        self.shown()
        if revision != self.revision:
            raise OutdatedError

    def add(self, action: Action, groups: list[int], name: str = "") -> None:
        shown = self._editable()
        words = words_for(groups, shown, self._parent)
        name = " ".join(name.split())
        edit: Json = {action: {words[0]: name} if action == "rename" else words}
        edits = [*self.edits, edit]
        if action == "rename":
            self._check_name(name, words, groups[0], shown)
            if groups[0] in shown.groups.cut(shown.result.clusters["leaf"]):
                self._keep(edits)
                self._names.append((groups[0], name))
                return
        edited = self._curated(self._wanted(edits))
        check_outcome(action, groups, name, shown, edited)
        self._show(edited, edits)

    def undo(self) -> None:
        self._editable()
        if self._names:
            self._keep(self.edits[:-1])
            self._names.pop()
        else:
            edits = self.edits[:-1]
            self._show(self._curated(self._wanted(edits)) if edits else self._parent, edits)

    def save(self, run: Path, output: Path) -> None:
        """Write the new run, and move the edits into it."""
        self._editable()
        if self._text is None:
            raise InputError("there are no edits to save.")
        curate(run, self._wanted(self.edits), data=self._matrix.values().cells, output=output)
        with (output / EDITS_FILE).open("xb") as file:
            file.write(self._text)
        if self._stored_text() == self._text:  # edits made elsewhere meanwhile stay a draft
            self._file.unlink()

    def _resumed(self) -> Overview:
        """The run after the edits of an earlier sitting."""
        parent = self._parent.result
        if "mapped_onto" in parent.run:
            raise InputError("These cells were mapped. Edit the run that they were mapped onto.")
        if self._matrix.lack:
            raise InputError(self._matrix.lack)
        self._folders.check_recipe(load_clustering(parent.recipe))
        if self._text is None:
            return self._parent
        self._matrix.values()  # a wrong input is no reason to remove the file
        try:
            stored = load_edits(self._file)
            for edit in stored.edits:
                if edit.recipe or edit.set or edit.refine:  # they may name any file
                    raise InputError("`recipe`, `set` and `refine` are for cellsift curate.")
            edits = stored.model_dump(mode="json", exclude_none=True)["edits"]
            shown, self.edits = self._curated({"run": stored.run, "edits": edits}), edits
        except (InputError, StepError) as error:
            raise InputError(f"Mend or remove {self._file}, and reload: {error}") from error
        return shown

    def _show(self, shown: Overview, edits: list[Json]) -> None:
        self._keep(edits)
        self._shown, self._names = shown, []

    def _wanted(self, edits: list[Json]) -> Json:
        return {"run": self._parent.result.run["id"], "edits": edits}

    def _curated(self, wanted: Json) -> Overview:
        cells = self._matrix.values().cells
        return Overview(curate(self._parent.result, wanted, data=cells, report=False), _MARKERS)

    def _keep(self, edits: list[Json]) -> None:
        if self._stored_text() != self._text:  # a replay may take minutes
            raise OutdatedError
        text = None
        if edits:
            text = yaml.safe_dump(
                self._wanted(edits), sort_keys=False, allow_unicode=True, default_flow_style=None
            ).encode()
            unfinished = self._folders.checked(self._file.with_suffix(".unfinished"))
            unfinished.write_bytes(text)
            unfinished.replace(self._file)
        else:
            self._file.unlink(missing_ok=True)
        self.edits, self._text = edits, text

    def _stored_text(self) -> bytes | None:
        try:
            return self._folders.checked(self._file).read_bytes()
        except FileNotFoundError:
            return None

    def _check_name(self, name: str, words: list[str], group: int, shown: Overview) -> None:
        if not name:
            raise InputError("a name cannot be empty.")
        if len(words) > 1:
            raise InputError("this is not one cluster. Merge it first, or name its parts.")
        described = self._described(shown)
        cuts = (cut["groups"] for cut in shown.contents["cuts"] if group in cut["groups"])
        others = (described[other] for cut in cuts for other in cut if other != group)
        if any(other["name"] == name for other in others):
            raise InputError(f"two clusters would be called '{name}'. Merge them instead.")

    def _described(self, shown: Overview) -> list[Json]:
        return renamed(shown.contents["groups"], shown.groups, dict(self._names))

    def _editable(self) -> Overview:
        """What `check_revision` found the page to show."""
        if self._obstacle:
            raise InputError(self._obstacle)
        return self._shown or self.shown()
