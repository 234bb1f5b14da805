"""Change several files of a folder at once, so that a kill leaves the old ones or the new.

The new files are first written to a staging folder. Then the journal appears, by one rename, and
from that moment the change counts as made: readers look for staged files first, and the next
writer finishes the moves.
"""

import os
import shutil
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ValidationError

from cellsift.core.digests import file_digest
from cellsift.core.errors import InputError
from cellsift.core.files import Content, is_plain_name

PRIVATE = ".cellsift"
"""The hidden folder that holds the lock, the ledger, files being written and the cache."""

_LEDGER = f"{PRIVATE}/ledger.json"
_JOURNAL = f"{PRIVATE}/journal.json"
_STAGING = f"{PRIVATE}/staging"


def _plain(name: str) -> str:
    if not is_plain_name(name):
        raise ValueError(f"{name!r} is not a plain relative path")
    return name


Digests = dict[Annotated[str, AfterValidator(_plain)], str]
"""Files' hashes, by relative path."""


class Entry(BaseModel):
    """What one kind of command wrote in a folder."""

    files: Digests
    from_run: bool = False
    """Whether it was made from the run in the same folder, and so is stale once that is replaced."""


class Ledger(BaseModel):
    """Which files of a folder are ours."""

    results: dict[str, Entry] = {}


class _Journal(Ledger):
    """The ledger as it will be, and the change that leads to it."""

    written: str
    """The kind of result whose files are staged."""
    replaced: Digests


def read_ledger(folder: Path) -> Ledger:
    """A missing or damaged ledger lays claim to nothing."""
    try:
        return Ledger.model_validate_json(inside(folder, _LEDGER).read_bytes())
    except (FileNotFoundError, ValidationError):
        return Ledger()


def commit(
    folder: Path,
    kind: str,
    files: Mapping[str, bytes | Content],
    replaced: set[str],
    ledger: Ledger,
    from_run: bool,
) -> None:
    """Remove `replaced` and write `files`, the last of which appears last. The caller has the lock."""
    contents = {name: Content.of(content) for name, content in files.items()}
    old_digests = {name: file_digest(folder / name) for name in replaced}
    staging, names = folder / _STAGING, list(files)

    def stage(name: str) -> None:
        _write_to_disk(staging / name, contents[name].pieces())

    try:
        # One file can be encoded while another waits for the disk. The last may quote their hashes.
        with ThreadPoolExecutor(2) as writers:
            list(writers.map(stage, names[:-1]))
            list(writers.map(stage, names[-1:]))
        digests = {name: content.sha256 for name, content in contents.items()}
        results = ledger.results | {kind: Entry(files=digests, from_run=from_run)}
        journal = _Journal(results=results, written=kind, replaced=old_digests)
        _write_to_disk(staging / ".journal", [journal.model_dump_json(indent=1).encode()])
        (staging / ".journal").replace(folder / _JOURNAL)
    finally:
        finish(folder)


def finish(folder: Path) -> None:
    """Complete a change that was committed, or discard one that was not. The caller has the lock."""
    journal = _read_journal(folder)
    if journal:
        _move_in(folder, journal)
    if (folder / _STAGING).exists():
        shutil.rmtree(folder / _STAGING)
    if journal:
        (folder / _JOURNAL).replace(folder / _LEDGER)


def current_path(folder: Path, name: str) -> Path:
    """Where a reader finds a file, even in a folder whose writer was killed. Nothing is changed."""
    staged = inside(folder, f"{_STAGING}/{name}")
    if staged.is_file() and (folder / _JOURNAL).exists():
        return staged
    return inside(folder, name)


def inside(folder: Path, name: str) -> Path:
    """The path of a file in `folder`. A link that leads out of it is refused."""
    path = folder / name
    if not Path(os.path.realpath(path)).is_relative_to(os.path.realpath(folder)):
        raise InputError(f"{path} leads outside {folder}. Replace the link by what it points to.")
    return path


def is_regular(folder: Path, name: str) -> bool:
    """Whether this is a file as we write them: no link, and reached through none."""
    path = folder / name
    return path.is_file() and path.resolve() == folder.resolve() / name


def is_unchanged(folder: Path, name: str, digest: str | None) -> bool:
    return is_regular(folder, name) and file_digest(folder / name) == digest


def obstacle(folder: Path, name: str) -> str | None:
    """What stands where this file would go, or where one of its folders would."""
    for parent in reversed(PurePosixPath(name).parents[:-1]):
        path = folder / parent
        if os.path.lexists(path) and not _is_real_folder(folder, parent):
            return str(parent)
    return name if os.path.lexists(folder / name) else None


def _is_real_folder(folder: Path, name: PurePosixPath) -> bool:
    path = folder / name
    return (
        path.is_dir() and path.resolve().parent == path.parent.resolve() and not path.is_symlink()
    )


def _read_journal(folder: Path) -> _Journal | None:
    try:
        journal = _Journal.model_validate_json((folder / _JOURNAL).read_bytes())
        journal.results[journal.written]
    except FileNotFoundError:
        return None
    except (ValidationError, KeyError) as error:
        raise InputError(f"{folder / _JOURNAL} is damaged. Choose another folder.") from error
    return journal


def _move_in(folder: Path, journal: _Journal) -> None:
    """The old files go before the new ones come, so that no other program sees a mix."""
    staging, new = folder / _STAGING, journal.results[journal.written].files
    waiting = [name for name in new if is_regular(staging, name)]
    arrived = set(new) - set(waiting)
    # After a kill, someone may have put a file of their own where an old one was.
    old = {
        name
        for name, digest in journal.replaced.items()
        if name not in arrived and is_unchanged(folder, name, digest)
    }
    for name in waiting:
        if (found := obstacle(folder, name)) and found not in old:
            raise InputError(f"{folder / found} is in the way of an interrupted write. Move it.")
    for name in [*reversed(waiting), *sorted(old - set(waiting))]:
        if name in old and name != next(iter(new)):  # one rename replaces the first
            _remove(folder, name)
    for name in waiting:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (staging / name).replace(folder / name)


def _remove(folder: Path, name: str) -> None:
    (folder / name).unlink()
    with suppress(OSError):  # a folder goes only with its last file
        for parent in PurePosixPath(name).parents[:-1]:
            (folder / parent).rmdir()


def _write_to_disk(path: Path, pieces: Iterable[bytes]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("xb") as file:
        file.writelines(pieces)
        file.flush()
        os.fsync(file.fileno())
