"""What the server holds between requests: the open runs, and the run in progress."""

import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from cellsift.app.folders import Folders
from cellsift.app.job import Job
from cellsift.app.open_run import OpenRun
from cellsift.app.run_matrix import RunMatrix
from cellsift.core.errors import InputError
from cellsift.core.files import RECORD
from cellsift.results.loading import load

_RUNS_HELD = 2


class Workspace:
    def __init__(
        self, folders: Folders, run: Path | None = None, data: Sequence[Path] | None = None
    ) -> None:
        """`data` is the input of `run`, if it has moved."""
        self.folders = folders
        self.first_run = run and run.resolve()
        self.job: Job | None = None
        self._moved_inputs = {self.first_run: [path.resolve() for path in data or ()]}
        self._runs: dict[tuple[Path, int], OpenRun] = {}
        self._lock = threading.Lock()
        self._starting = threading.Lock()

    def opened(self, path: str | Path) -> OpenRun:
        """A run that has been replaced on disk is opened again."""
        folder = self.folders.checked(path).resolve()
        record = folder / RECORD
        key = folder, record.stat().st_mtime_ns if record.exists() else 0
        with self._lock:
            self._runs[key] = self._runs.pop(key) if key in self._runs else self._open(folder)
            for oldest in list(self._runs)[:-_RUNS_HELD]:
                del self._runs[oldest]
            return self._runs[key]

    def start(self, arguments: dict[str, Any], command: str) -> None:
        with self._starting:  # a double click asks twice at once
            if self.job and self.job.is_running:
                raise InputError("another run is in progress.")
            self.job = Job(arguments, command)

    def close(self) -> None:
        if self.job:
            self.job.cancel()

    def _open(self, folder: Path) -> OpenRun:
        result = load(self.folders.checked_whole(folder))
        related = [run.matrix for run in self._runs.values()]
        matrix = RunMatrix(result, self._moved_inputs.get(folder), self.folders, related)
        return OpenRun(folder, result, matrix, self.folders)
