"""Choosing each file's path in a cleaned collection. Every path is relative, stays inside, and is used once."""

import itertools
import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from urllib.parse import quote

from ..labels import SPLIT_FOLDER
from ..text_tables import clean_text

# What some system forbids in a folder's name or drops from its end, and a first dot, which would hide the folder.
_UNSAFE_IN_NAME = re.compile(r'[/\\:*?"<>|%]|^\.|\.$')
# The start of a stored path that lies outside the store's root, or on another drive.
_OUTSIDE_ROOT = re.compile(r"^(\.\./|/|[A-Za-z]:/)+")


class Names:
    """The paths that are taken in a folder. Some file systems ignore case and how accents are composed."""

    def __init__(self, taken: Iterable[str]) -> None:
        self._taken = {clean_text(path).casefold() for path in taken}

    def reserve(self, stem: str, ending: str = "") -> str:
        """Take a path and return it, with a number from 2 before its ending if it was taken already."""
        path, numbers = stem + ending, itertools.count(2)
        while (key := clean_text(path).casefold()) in self._taken:
            path = f"{stem}-{next(numbers)}{ending}"
        self._taken.add(key)
        return path


def place_images(paths: Iterable[str], folders: dict[str, str]) -> dict[str, str]:
    """Return the new path for each stored one. `folders` has the new folder of each image that changes class.

    An image that stays in place keeps its name. Any other gets a number if its name is taken, in any case of letters.
    """
    wanted = {}
    for path in paths:
        folder, name = posixpath.split(path)
        wanted[path] = _OUTSIDE_ROOT.sub("", posixpath.join(folders.get(path, folder), name))
    moved = {path: new_path for path, new_path in wanted.items() if new_path != path}
    names = Names(path for path in wanted if path not in moved)
    return wanted | {path: names.reserve(*posixpath.splitext(new_path)) for path, new_path in moved.items()}


def class_folders(new_labels: dict[str, str], folder_labels: dict[str, str]) -> dict[str, str]:
    """Return the folder for each relabelled path, where labels are the names of folders.

    An image stays in its split, so `test/cat/1.jpg` goes to `test/dog` even if only `train/dog` exists. The folder
    of a new class lies beside the image's own, and is percent-encoded where the label cannot be a name.
    """
    folders_by_label = defaultdict(set)
    for path, label in folder_labels.items():
        folders_by_label[label].add(posixpath.dirname(path))
    folders = {}
    for path, label in new_labels.items():
        own = posixpath.dirname(path)
        existing = sorted(
            folders_by_label[label], key=lambda folder: (_splits(folder) != _splits(own), folder)
        )
        if not existing:
            name = _UNSAFE_IN_NAME.sub(lambda match: quote(match[0], safe="").replace(".", "%2E"), label)
            folders[path] = posixpath.join(posixpath.dirname(own), name)
        elif _splits(existing[0]) == _splits(own):
            folders[path] = existing[0]
        else:
            class_path = [
                name for name in existing[0].split("/") if name not in ("..", *_splits(existing[0]))
            ]
            folders[path] = posixpath.join("", *_splits(own), *class_path)
    return folders


def _splits(folder: str) -> list[str]:
    """Return the names above a class's folder that split the data set, such as "train"."""
    return list(filter(SPLIT_FOLDER.fullmatch, folder.split("/")[:-1]))


def place_masks(mask_files: dict[str, str], new_paths: Iterable[str]) -> dict[str, str]:
    """Return each mask's path below the folder of masks, given its file by its image's new path.

    That is the image's path with the mask's ending. Where two images differ only in their endings, those stay too.
    """
    n_images_by_stem = Counter(posixpath.splitext(path)[0].casefold() for path in new_paths)
    mask_paths = {}
    for path, mask_file in mask_files.items():
        stem = posixpath.splitext(path)[0]
        name = stem if n_images_by_stem[stem.casefold()] == 1 else path
        mask_paths[path] = name + posixpath.splitext(mask_file)[1]
    return mask_paths
