"""The one way in which a command writes a folder: claim it, compute, then write it whole."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from cellsift.core.errors import InputError
from cellsift.core.files import Content
from cellsift.io import journal
from cellsift.io.journal import PRIVATE, Ledger
from cellsift.io.ownership import is_unfinished_in_0_1, own_files

FolderName = str | os.PathLike[str]


class FolderTakenError(InputError):
    """The folder holds something, and the command was not told to overwrite."""


@dataclass
class Folder:
    """A folder that `claimed` has locked."""

    path: Path
    kind: str
    from_run: bool = False
    inputs: list[Path] = field(default_factory=list)

    @property
    def private(self) -> Path:
        """A hidden folder for what is no part of the result, such as a cache."""
        return self.path / PRIVATE

    def protect(self, *inputs: Any) -> None:
        """Refuse to go on if a write would replace one of these paths. Other values are ignored."""
        self.inputs += _paths_among(inputs)
        self._replaceable()

    def expect(self, names: Iterable[str]) -> None:
        """Refuse now what `write` would refuse, for files whose names are known in advance."""
        self._refuse_clashes(names, self._replaceable()[0])

    def write(self, files: Mapping[str, bytes | Content]) -> None:
        """Put these files in the place of the earlier result, all or none. The last appears last."""
        replaced, ledger = self._replaceable()
        self._refuse_clashes(files, replaced)
        journal.commit(self.path, self.kind, files, replaced, ledger, self.from_run)
        self._unfinished.unlink(missing_ok=True)

    @property
    def _unfinished(self) -> Path:
        """While this exists, whatever is here of this kind comes from a command that never ended."""
        return self.private / f"unfinished-{self.kind}"

    def _replaceable(self) -> tuple[set[str], Ledger]:
        """The files that a write removes, and the ledger of those that it leaves."""
        ledger = journal.read_ledger(self.path)
        names = own_files(self.path, self.kind, ledger)
        kept = {}
        for kind, entry in ledger.results.items():
            if self.kind == "run" and entry.from_run:
                names |= own_files(self.path, kind, ledger)
            else:
                kept[kind] = entry
        for name in sorted(names):
            if any((self.path / name).samefile(path) for path in self.inputs):
                raise InputError(
                    f"{self.path / name} is an input of this command, and would be replaced. "
                    "Move it, or choose another folder."
                )
        return names, Ledger(results=kept)

    def _refuse_clashes(self, names: Iterable[str], replaced: set[str]) -> None:
        for name in names:
            if (found := journal.obstacle(self.path, name)) and found not in replaced:
                raise InputError(
                    f"{self.path / found} is not part of an earlier {self.kind}: it was not written "
                    "by cellsift for one, and --overwrite replaces nothing else. "
                    "Move it, or choose another folder."
                )

    def _admit(self, overwrite: bool, beside: bool, resume: bool) -> None:
        """Refuse a folder that is taken."""
        earlier = own_files(self.path, self.kind, journal.read_ledger(self.path))
        others = [path for path in self.path.iterdir() if not path.name.startswith(PRIVATE)]
        unfinished = self._unfinished.exists() or is_unfinished_in_0_1(self.path, self.kind)
        if not (overwrite or unfinished or (resume and earlier)):
            advice = "Choose another folder, or add --overwrite."
            if others and not beside:
                raise FolderTakenError(f"{self.path} is not empty. {advice}")
            if earlier:
                raise FolderTakenError(f"{self.path / min(earlier)} exists. {advice}")
        if unfinished or not earlier:
            self._unfinished.touch()

    def _tidy(self) -> None:
        """Leave no trace of a command that failed before it had anything to resume from."""
        left = {path.name for path in self.private.iterdir()} - {"lock", self._unfinished.name}
        if not left:
            self._unfinished.unlink(missing_ok=True)


@contextmanager
def claimed(
    output: FolderName,
    kind: str,
    *,
    overwrite: bool = False,
    expect: Iterable[str] = (),
    protect: Iterable[Any] = (),
    made_from: Iterable[Any] = (),
    beside: bool = False,
    resume: bool = False,
) -> Iterator[Folder]:
    """Lock a folder for one command, and refuse what can be foreseen, before any computing.

    Args:
        output: The folder. It is made if need be.
        kind: What is written, such as `run`. A folder holds one result of each kind.
        overwrite: Whether to replace the earlier result of this kind, and to write among other files.
        expect: Names that will be written.
        protect: The command's inputs. Those that are paths, or lists of paths, are never replaced.
        made_from: The runs that the command reads, as results or folders.
        beside: Whether the result may stand among other files, even in its run's folder, without
            `overwrite`. There it goes when the run is replaced.
        resume: Whether the command continues its earlier result, and so needs no `overwrite`.
    """
    path = Path(output)
    if os.path.lexists(path) and not path.is_dir():
        raise InputError(f"{path} is a file. The output must be a folder.")
    from_run = path.exists() and any(path.samefile(run) for run in _paths_among(made_from))
    if from_run and not beside:
        raise InputError(f"{path} is the run that this command reads. Choose a new folder.")
    folder = Folder(path.absolute(), kind, from_run)
    with _locked(folder.path):
        try:
            journal.finish(folder.path)
            folder._admit(overwrite, beside, resume)
            folder.protect(*protect)
            folder.expect(expect)
            yield folder
        finally:
            folder._tidy()


@contextmanager
def claimed_if(output: FolderName | None, kind: str, **options: Any) -> Iterator[Folder | None]:
    """`claimed`, for a command whose output is optional."""
    if output is None:
        yield None
    else:
        with claimed(output, kind, **options) as folder:
            yield folder


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    private = path / PRIVATE
    _refuse_links(private)
    made = [each for each in (private, *private.parents) if not each.exists()]
    private.mkdir(parents=True, exist_ok=True)
    lock = FileLock(private / "lock", blocking=False, thread_local=False)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(
            f"{path} is in use by another cellsift command. Wait for it, or choose another folder."
        ) from None
    try:
        yield
    finally:
        with suppress(OSError):  # Windows keeps an open file, and filelock removes it on release
            (private / "lock").unlink()
        lock.release()
        with suppress(OSError):  # only folders that stayed empty go
            for each in made:
                each.rmdir()


def _refuse_links(private: Path) -> None:
    """We make no links here, and one in a folder that was sent could lead a write anywhere."""
    if os.path.lexists(private) and not private.is_dir():
        raise InputError(f"{private} is not a folder. Remove it, or choose another folder.")
    for path in (private, *private.glob("*"), *private.glob("staging/**/*")):
        if path.is_symlink():
            raise InputError(f"{path} is a link. Remove it, or choose another folder.")


def _paths_among(values: Iterable[Any]) -> list[Path]:
    paths = []
    for value in values:
        if isinstance(value, list | tuple):
            paths += _paths_among(value)
        elif isinstance(value, str | os.PathLike) and os.path.exists(value):  # noqa: PTH110
            paths.append(Path(value))
    return paths
