"""Listing the files to compare, from a store or a folder, with their class labels."""

import logging
import os
from pathlib import Path
from typing import Any, NamedTuple

from ..inputs import Entry, FileFinder, Inputs, resolve
from ..labels import labels_of
from ..store import Store, as_store, is_store
from .contents import FileName

_log = logging.getLogger("fhdgpu")


class Listing(NamedTuple):
    """A listing holds the files that can be read, and those that cannot."""

    root: str  # the folder that the paths start from
    names: list[FileName]
    unusable: list[tuple[str, str]]  # paths, each with the cause


def open_collection(collection: Store | str | os.PathLike) -> tuple[Store | None, str]:
    """Return the store that is given, or None for a folder or archive, and the folder that its paths start from."""
    if isinstance(collection, Store) or is_store(Path(collection)):
        store = as_store(collection)
        return store, store.root
    return None, Inputs(collection).folder


def list_files(
    collection: Store | str | os.PathLike, images: Any = None, labels: Any = None, ignored: Any = ()
) -> Listing:
    """Return the files of a store or folder, followed by the new `images`. Files in `ignored` are passed over."""
    store, root = open_collection(collection)
    if store is None:
        own = _entries(collection, root, ignored)
    else:
        find_file = FileFinder()
        own = [Entry(path, find_file(resolve(path, root))) for path in store.paths]
        missing = [entry.path for entry in own if entry.problem]
        if own and len(missing) == len(own):
            raise ValueError(
                f"None of the images of {store.path} is in {root} now ({own[0].path}: {own[0].problem}). Duplicates "
                "are confirmed on the files themselves. If they have moved, run `extract` on their new folder."
            )
        if missing:
            _log.warning(
                "Left out %d of the stored files, such as %s, which are gone.", len(missing), missing[0]
            )
    new = [] if images is None else _entries(images, root, ignored)
    entries = own + new
    names = [
        FileName(entry.path, entry.file, index < len(own), images is None or index >= len(own), label)
        for index, (entry, label) in enumerate(
            zip(entries, _class_labels(own, new, root, labels), strict=True)
        )
        if not entry.problem
    ]
    unusable = [
        (entry.path, entry.problem) for entry in (new if store is not None else entries) if entry.problem
    ]
    return Listing(root, names, unusable)


def _entries(images: Any, root: str, ignored: Any) -> list[Entry]:
    """Return the image files in some folders, files or archives, or raise ValueError if there are none."""
    entries = list(Inputs(images, ignored=ignored).entries(root))
    if not entries:
        raise ValueError(f"There are no images in {images}.")
    return entries


def _class_labels(own: list[Entry], new: list[Entry], root: str, labels: Any) -> list[Any]:
    """Return the label, or None, of each of the collection's entries and then of each new one."""
    if labels is False:
        return [None] * (len(own) + len(new))
    own_labels = labels_of([entry.path for entry in own], root, labels)
    new_labels = labels_of([entry.path for entry in new], root)
    # One folder of new images, such as `downloads`, is no class unless the collection has a class of that name.
    is_class = len(set(new_labels)) > 1 or not set(new_labels).isdisjoint(own_labels)
    return own_labels + (new_labels if is_class else [None] * len(new))
