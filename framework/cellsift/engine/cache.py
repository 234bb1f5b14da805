"""Steps' results on disk, under a hash of everything that they depend on."""

import hashlib
import hmac
import os
import pickle
import secrets
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import cloudpickle
import platformdirs

from cellsift.core.digests import digest, files_digest
from cellsift.core.errors import InputError
from cellsift.core.files import write_whole
from cellsift.engine.fingerprints import code_digest, look_at_files_again
from cellsift.io.journal import PRIVATE, inside
from cellsift.stages.build import describe_stage
from cellsift.stages.stage import Stage

DEFAULT_LIMIT = 2_000_000_000

_SUFFIX = ".step"
_SEAL_BYTES = _SECRET_BYTES = 32
_PROCESS_SECRET = secrets.token_bytes(_SECRET_BYTES)


@dataclass(frozen=True)
class StepCache:
    """Entries are pickles, and output folders are passed on.

    So an entry in an output's hidden folder is signed with the user's secret, and is unpickled only
    if that signature holds. Any other folder is one that the user named, and may share with others.
    """

    folder: Path
    secret: bytes = field(init=False, repr=False)
    """It travels with the cache to Dask's workers, whose home may be another."""

    def __post_init__(self) -> None:
        is_in_output = any(part.startswith(PRIVATE) for part in self.folder.absolute().parts)
        secret = _users_secret() if is_in_output else b""
        object.__setattr__(self, "secret", secret)
        look_at_files_again()

    @property
    def limit(self) -> int:
        """In bytes. It is kept with the cache, so that every run that shares it agrees."""
        stated = self.folder / "limit"
        if stated.is_symlink() or not stated.is_file():
            return DEFAULT_LIMIT
        try:
            return int(stated.read_text())
        except ValueError:
            raise InputError(f"{stated} does not hold a number of bytes. Remove it.") from None

    def set_limit(self, size: int) -> None:
        write_whole(self.folder / "limit", str(size).encode())

    def get(self, key: str) -> Any:
        """The entry, or None if it is absent, damaged or someone else's."""
        path = self.folder / (key + _SUFFIX)
        if path.is_symlink():
            return None
        try:
            stored = path.read_bytes()
        except FileNotFoundError:
            return None
        seal, payload = stored[:_SEAL_BYTES], stored[_SEAL_BYTES:]
        if not hmac.compare_digest(seal, self._seal(key, payload)):
            return None
        with suppress(FileNotFoundError, PermissionError):  # the time only decides what goes first
            os.utime(path)
        return pickle.loads(payload)

    def put(self, key: str, entry: Any) -> None:
        written: list[Any] = []  # large arrays are not copied
        cloudpickle.dump(entry, SimpleNamespace(write=written.append))
        pieces = [pickle.PickleBuffer(each).raw() for each in written]
        write_whole(self.folder / (key + _SUFFIX), self._seal(key, *pieces), *pieces)

    def trim(self, limit: int | None = None) -> int:
        """Remove the entries that were used longest ago, down to the limit. Returns the bytes held."""
        limit = self.limit if limit is None else limit
        entries = []
        for path in self.folder.glob("*" + _SUFFIX):
            with suppress(FileNotFoundError):  # another run that shares the folder removed it
                status = path.lstat()
                entries.append((status.st_mtime, status.st_size, path))
        held = seen = 0
        for _, size, path in sorted(entries, reverse=True):
            seen += size
            if seen > limit:
                path.unlink(missing_ok=True)
            else:
                held = seen
        return held

    def _seal(self, key: str, *payload: bytes | memoryview) -> bytes:
        running = hashlib.sha256()
        for piece in payload:
            running.update(piece)
        return hmac.digest(self.secret, key.encode() + running.digest(), "sha256")


def cache_in(folder: Path) -> StepCache:
    """The cache of a run or a benchmark, or else the folder itself as a cache."""
    for hidden in (PRIVATE, ".cellsift-bench"):  # the second is a benchmark's of version 0.1
        if (folder / hidden).exists():
            return StepCache(inside(folder, f"{hidden}/cache"))
    return StepCache(folder)


def stage_digest(stage: Stage[Any]) -> str | None:
    """A hash of a stage's parameters, their files and its code; None if the code has no file."""
    code = [code_digest(type(each)) for each in stage.family()]
    if None in code:
        return None
    files = [files_digest(path) for path in stage.files()]
    return digest(describe_stage(stage), files, code, code_digest(Stage))


def _users_secret() -> bytes:
    """Where none can be kept, as with a read-only home or none, one that lasts for this process."""
    with suppress(OSError, RuntimeError):
        path = platformdirs.user_state_path("cellsift") / "cache-secret"
        if path.is_absolute():
            if not path.exists() or path.stat().st_size != _SECRET_BYTES:
                write_whole(path, secrets.token_bytes(_SECRET_BYTES), mode=0o600)
            return path.read_bytes()
    return _PROCESS_SECRET
