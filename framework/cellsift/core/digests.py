"""Hashes of values and files, and the versions of what is installed."""

import hashlib
import json
import re
from contextlib import suppress
from functools import cache
from importlib import metadata
from itertools import islice
from pathlib import Path
from typing import Any


def digest(*parts: Any) -> str:
    """A hash of values that JSON can hold. Any other value counts by its text."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()


def long_digest(*parts: Any) -> str:
    """The same as `digest`, without holding all the text at once."""
    running = hashlib.sha256()
    pieces = json.JSONEncoder(sort_keys=True, default=str).iterencode(parts)
    while text := "".join(islice(pieces, 10_000)):
        running.update(text.encode())
    return running.hexdigest()


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def files_digest(root: Path) -> str:
    """A hash of a file, or of the names and contents of all the files in a folder."""
    paths = sorted(root.rglob("*")) if root.is_dir() else [root]
    files = [path for path in paths if path.is_file() and "__pycache__" not in path.parts]
    return digest([(path.relative_to(root).as_posix(), file_digest(path)) for path in files])


@cache
def versions(distribution: str) -> dict[str, str]:
    """The versions of a distribution and of those of its dependencies that are installed."""
    required = (re.split(r"[^\w.-]", line)[0] for line in metadata.requires(distribution) or [])
    found = {}
    for name in (distribution, *required):
        with suppress(metadata.PackageNotFoundError):  # an extra that was left out
            found[name] = metadata.version(name)
    return found
