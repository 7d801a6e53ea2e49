"""Spelling paths. A stored path is relative to a root folder, and has forward slashes on every system."""

import os
from collections.abc import Iterator
from os import path as os_path  # Tests replace this name to follow the rules of Windows.


def absolute(path: str | os.PathLike) -> str:
    """Return an absolute path with the links to folders resolved. A linked file keeps its own name."""
    path = os.fsdecode(path)
    if os_path.isdir(path):
        return os_path.realpath(path)
    return os_path.join(os_path.realpath(os_path.dirname(path)), os_path.basename(path))


def common_folder(paths: list[str]) -> str:
    """Return the deepest folder that holds all of the absolute paths that are on the first one's drive."""
    folders = {path if os_path.isdir(path) else os_path.dirname(path) for path in paths}
    drive = os_path.splitdrive(paths[0])[0].lower()
    return os_path.commonpath(
        [folder for folder in folders if os_path.splitdrive(folder)[0].lower() == drive]
    )


def relative(path: str, root: str) -> str:
    """Return an absolute path as seen from `root`. On another drive, it has to stay absolute."""
    if is_inside(path, root):
        path = path[len(root) :].lstrip(os_path.sep)
    elif os_path.splitdrive(path)[0].lower() == os_path.splitdrive(root)[0].lower():
        path = os_path.relpath(path, root)
    return path.replace(os_path.sep, "/")


def resolve(path: str, root: str) -> str:
    """Return the absolute form of a path that is relative to `root`. This undoes `relative`."""
    return os_path.normpath(os_path.join(root, path))


def is_inside(path: str, folder: str) -> bool:
    """Return whether an absolute path lies below a folder or an archive."""
    return path.startswith(folder.rstrip(os_path.sep) + os_path.sep)


def ancestors(path: str) -> Iterator[str]:
    """Yield the folders that hold an absolute path, innermost first."""
    while (parent := os_path.dirname(path)) != path:
        yield parent
        path = parent
