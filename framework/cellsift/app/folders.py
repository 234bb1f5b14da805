"""The folders that the server was started with. It reads and writes nothing outside them."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import count
from pathlib import Path
from typing import Any

from cellsift.core.errors import InputError
from cellsift.io.finding import MOST_FILES, Readers
from cellsift.io.sample_sheet import entries_of
from cellsift.recipes.recipe import Recipe
from cellsift.stages.kinds import Reader
from cellsift.stages.registry import registry


class OutsideError(InputError):
    """A path that the server may not touch."""


class Folders:
    def __init__(self, folders: Sequence[Path], named: Sequence[Path] = ()) -> None:
        """`named` are a run and its inputs, which the user gave on the command line."""
        for folder in folders:
            if not folder.is_dir():
                raise InputError(f"{folder}: no such folder.")
        self.roots = [folder.resolve() for folder in folders]
        self._allowed = [*self.roots, *(path.resolve() for path in named)]

    def holds(self, path: Path) -> bool:
        """Wherever its links lead."""
        real = Path(os.path.realpath(path))
        return any(real.is_relative_to(allowed) for allowed in self._allowed)

    def absolute(self, path: str | Path) -> Path:
        """As a shell in the first folder would take it."""
        return self.roots[0] / os.path.expanduser(path)  # noqa: PTH111 (Path's raises for ~nobody)

    def checked(self, path: str | Path) -> Path:
        if "\0" in str(path) or not self.holds(whole := self.absolute(path)):
            raise OutsideError(
                f"{path} is outside the folders that cellsift view was started with, or is a link "
                "that leads out of them. To allow it, start again with --folder."
            )
        return whole

    def checked_output(self, typed: str) -> Path:
        if not typed.strip():
            raise InputError("name a folder for the results.")
        return self.checked(typed.strip())

    def checked_whole(self, path: str | Path) -> Path:
        """With every link below it."""
        start = self.checked(path)
        waiting, seen, files = [start], set(), 0
        while waiting:
            if (folder := waiting.pop().resolve()) in seen or not folder.is_dir():
                continue
            seen.add(folder)
            for entry in os.scandir(folder):
                if entry.is_symlink():
                    self.checked(entry.path)
                if entry.is_dir():
                    waiting.append(Path(entry.path))
                files += 1
            if files > MOST_FILES:
                raise InputError(f"{path}: it holds over {MOST_FILES:,} files.")
        return start

    def checked_inputs(self, paths: Iterable[str | Path], reader: Mapping[str, Any]) -> list[Path]:
        """With what their sheets list, the files that go with a matrix, and those of the `read` step."""
        for path in _files_of_reader(reader):
            self.checked_whole(path)
        inputs, readers = list(map(self.checked, paths)), Readers(reader)
        for entry in entries_of(inputs, check=self.checked_whole):
            claimant = readers.claiming(entry.path)
            for companion in claimant.companions(entry.path) if claimant else ():
                self.checked(companion)
        return inputs

    def check_recipe(self, recipe: Recipe) -> None:
        shipped = {path.resolve() for path in registry().recipes().values()}
        for path in recipe.files():
            if path not in shipped:
                self.checked_whole(path.absolute())

    def beside(self, path: Path) -> Path:
        """The folder for what is made from `path`: its own, if that may be written."""
        is_open = self.holds(path.parent) and os.access(path.parent, os.W_OK)
        return path.parent if is_open else self.roots[0]


def unused_name(folder: Path, stem: str) -> Path:
    names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    return next(folder / name for name in names if not os.path.lexists(folder / name))


def _files_of_reader(step: Mapping[str, Any]) -> Iterator[Path]:
    """The step stays a mapping until an input has chosen its stage."""
    for stage in registry().stages(Reader.kind):
        for name in stage.parameters_marked(Path):
            value = step.get(name) or []
            for each in value if isinstance(value, list) else [value]:
                yield Path(str(each)).expanduser().absolute()
