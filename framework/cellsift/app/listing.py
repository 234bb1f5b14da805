"""A folder's contents, for choosing files in the page."""

import os
from pathlib import Path

from cellsift.app.folders import Folders
from cellsift.core.files import RECORD
from cellsift.page.packing import Json

_MOST_LISTED = 2000


def listing(folders: Folders, folder: Path) -> Json:
    """Folders first. Hidden files, and links that lead outside, are left out."""
    paths = [path for path in folder.iterdir() if path.name[0] != "." and folders.holds(path)]
    paths.sort(key=lambda path: (not path.is_dir(), path.name.lower()))
    has_parent = folder != folder.parent and folders.holds(folder.parent)
    return {
        "path": folder,
        "parent": folder.parent if has_parent else None,
        "entries": [_entry(path) for path in paths[:_MOST_LISTED]],
        "unlisted": max(len(paths) - _MOST_LISTED, 0),
    }


def _entry(path: Path) -> Json:
    return {
        "name": path.name,
        "path": path,
        "isFolder": path.is_dir(),
        "isRun": os.access(path / RECORD, os.R_OK),
        "bytes": path.stat().st_size if path.is_file() else None,
    }
