"""Matching the file names in a table of labels, as someone wrote them, with the images' paths."""

import functools
import itertools
import logging
import operator
import os
import posixpath
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from ..text_tables import clean_text
from .folders import SPLIT_FOLDER
from .values import clean_label

#: Stands in for an image's position where a name matches several images.
AMBIGUOUS = -1
#: The suffixes by which text is recognized as an image's file name.
IMAGE_SUFFIX = re.compile(r"\.(jpe?g|jfif|png|webp|tiff?|bmp|gif|p[bgpn]m|avif|hei[cf]|hif)$", re.IGNORECASE)

# The start of an absolute path, of a Windows path with a drive, or of a URL.
_ABSOLUTE = re.compile(r"/|[a-z]+:/", re.IGNORECASE)


def _normalize(name: str) -> str:
    """Return a path with forward slashes, composed accents, and no redundant components."""
    return posixpath.normpath(clean_text(name).replace("\\", "/"))


class NameFinder:
    """Looks up images by file name, and gives their positions in `paths`.

    A name matches an image if it is a tail of the image's absolute path, with or without the file's suffix.
    Every folder in the name counts, so `test/1.jpg` never matches `train/1.jpg`. Case is ignored unless
    the name is exactly an image's path, as on Windows and macOS.

    Parameters
    ----------
    paths : list of str
        The images, each once, relative to `root`.
    root : str
        The absolute path of the images' folder.
    base : str
        The folder from which a relative name may start, such as the one that holds the table.
    """

    def __init__(self, paths: Sequence[str], root: str, base: str = "") -> None:
        self.paths = paths
        self._root = _normalize(root)
        self._base = base
        # An image's own spelling has priority, in case two files differ only in how an accent is encoded.
        self._position_by_path = {_normalize(path): position for position, path in enumerate(paths)}
        self._position_by_path.update((path, position) for position, path in enumerate(paths))
        self._tails_by_depth: dict[int, dict[str, int]] = {}
        self._real_folder = functools.cache(self._resolve_folder)

    def find_all(self, names: Sequence[str]) -> list[int | None]:
        """Return for each name its image's position, AMBIGUOUS if it matches several, or None if none."""
        positions = {name: self._find(name) for name in set(names) if name}
        unmatched = [name for name, position in positions.items() if position is None]
        positions.update(self._find_moved(unmatched))
        return [positions.get(name) for name in names]

    def _find(self, name: str) -> int | None:
        """Look up one name: as a relative path, then as a tail, and last by following it on the disk."""
        if name in self._position_by_path:
            return self._position_by_path[name]
        name = _normalize(name)
        if name in self._position_by_path:
            return self._position_by_path[name]
        position = self._find_tail(name)
        if position is not None or "/" not in name:
            return position
        # The name may lead to the image through `..` or a link.
        folder, _, file_name = name.rpartition("/")
        real_folder = self._real_folder(folder)
        return None if real_folder is None else self._find_tail(f"{real_folder}/{file_name}")

    def _find_tail(self, name: str) -> int | None:
        """Look up a name among the last components of the images' absolute paths."""
        depth = name.count("/") + 1
        if depth > self._max_depth:
            return None
        if depth not in self._tails_by_depth:
            self._tails_by_depth[depth] = self._index_tails(depth)
        return self._tails_by_depth[depth].get(name.casefold())

    @functools.cached_property
    def _absolute_paths(self) -> list[str]:
        """Return the images' absolute paths, normalized and case-folded."""
        return [_normalize(posixpath.join(self._root, path)).casefold() for path in self.paths]

    @functools.cached_property
    def _max_depth(self) -> int:
        """Return the greatest number of components in an image's absolute path."""
        return max((path.count("/") for path in self._absolute_paths), default=0) + 1

    def _index_tails(self, depth: int) -> dict[str, int]:
        """Return the images' positions by the last `depth` components of their paths, with and without suffix."""
        positions: dict[str, int] = {}
        for position, path in enumerate(self._absolute_paths):
            tail = "/".join(path.rsplit("/", depth)[-depth:])
            without_suffix, _ = posixpath.splitext(tail)
            for name in {tail, without_suffix}:
                positions[name] = AMBIGUOUS if name in positions else position
        return positions

    def _resolve_folder(self, folder: str) -> str | None:
        """Return a folder's real path, or None if it is not on this machine. Network shares are never visited."""
        path = os.path.join(self._base, folder)  # noqa: PTH118
        if folder.startswith("//") or not os.path.isdir(path):  # noqa: PTH112
            return None
        return _normalize(os.path.realpath(path))

    def _find_moved(self, names: Iterable[str]) -> dict[str, int]:
        """Look up absolute names from another machine, or from before the images were moved.

        Such a name is a former root folder, which does not exist here, followed by an image's relative path.
        Only one former root is accepted: the one whose last folders agree best with those of the present root.
        """
        candidates = {name: found for name in names if (found := self._split_off_root(name))}
        roots = {root for root, _ in candidates.values() if self._real_folder(root) is None}
        if not roots:
            return {}
        agreement = Counter({root: self._count_common_last_folders(root) for root in roots})
        ((former_root, n_common),) = agreement.most_common(1)
        is_tie = list(agreement.values()).count(n_common) > 1
        if is_tie:
            return {}
        matches = {name: position for name, (root, position) in candidates.items() if root == former_root}
        if n_common:
            return matches
        # The roots have different names. They must not be two splits, such as train and test, and a bare file
        # name is then too little evidence.
        if any(SPLIT_FOLDER.fullmatch(posixpath.basename(root)) for root in (former_root, self._root)):
            return {}
        return {name: position for name, position in matches.items() if "/" in self.paths[position]}

    def _split_off_root(self, name: str) -> tuple[str, int] | None:
        """If an absolute name ends in an image's relative path, return what precedes it and the image's position."""
        name = _normalize(name)
        if not _ABSOLUTE.match(name):
            return None
        components = name.split("/")
        for start in range(1, len(components)):
            position = self._position_by_path.get("/".join(components[start:]))
            if position is not None:
                return "/".join(components[:start]), position
        return None

    def _count_common_last_folders(self, other_root: str) -> int:
        """Return how many of its last folders a path has in common with the root."""
        other_folders = other_root.casefold().split("/")[::-1]
        own_folders = self._root.casefold().split("/")[::-1]
        return len(list(itertools.takewhile(bool, map(operator.eq, other_folders, own_folders))))


class LabelEntry(NamedTuple):
    """A file name and its label, as the user gave them."""

    source: str  # for error messages, such as "labels.csv, row 7"
    name: str
    position: int | None  # as from `NameFinder.find_all`
    label: Any


def assign_labels(finder: NameFinder, entries: Iterable[LabelEntry]) -> list[Any]:
    """Return each image's label, or None. Raise ValueError for an ambiguous name or conflicting labels.

    Names of other images are passed over. They are reported only if some image has no label, as after a typing error.
    """
    labels: list[Any] = [None] * len(finder.paths)
    unmatched = []
    for source, name, position, given_label in entries:
        if position is None:
            unmatched.append(name)
            continue
        label = clean_label(given_label)
        if label is None:
            continue
        if position == AMBIGUOUS:
            raise ValueError(
                f"{source}: several stored images are called {name}. Add the folder and the file's suffix."
            )
        if labels[position] not in (None, label):
            raise ValueError(f"{source}: {name} is labelled both {labels[position]} and {label}.")
        labels[position] = label
    if unmatched and None in labels:
        logging.getLogger("fhdgpu").warning(
            "No image matches %d of the labels' file names, such as %s.", len(unmatched), unmatched[0]
        )
    return labels


def no_match_error(finder: NameFinder, source: str, names: Iterable[str]) -> ValueError:
    """Return the error for labels that name no image, with an example of their names and one of the images'."""
    example = next((name for name in names if IMAGE_SUFFIX.search(name)), None)
    their_names = "" if example is None else f" It has names like {example}."
    return ValueError(
        f"{source} names none of the stored images.{their_names} It needs names like {finder.paths[0]}."
    )
