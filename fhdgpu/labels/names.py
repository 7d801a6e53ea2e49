"""Finding the image that a file name, as someone wrote it, stands for."""

import functools
import itertools
import operator
import os
import posixpath
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from .folders import SPLIT_FOLDER
from .values import clean_label, clean_text

#: In place of an image's position, where a name fits several.
AMBIGUOUS = -1
#: The endings by which text is known for an image's file name.
IMAGE_ENDING = re.compile(r"\.(jpe?g|jfif|png|webp|tiff?|bmp|gif|p[bgpn]m|avif|hei[cf]|hif)$", re.IGNORECASE)

_ABSOLUTE = re.compile(r"/|[a-z]+:/", re.IGNORECASE)  # Also a drive or a URL.


def _normalize(name: str) -> str:
    return posixpath.normpath(clean_text(name).replace("\\", "/"))


def _fold(name: str) -> str:
    """Disregard case, as Windows and macOS do."""
    return name.casefold()


class NameFinder:
    """Looks up images by name.

    A name fits an image if it is the end of the image's absolute path, with or without the file's ending.
    Every folder in the name counts, so `test/1.jpg` never fits `train/1.jpg`.

    Parameters
    ----------
    paths : list of str
        The images, each once, relative to `root`.
    root : str
    base : str
        The folder from which a relative name may start.
    """

    def __init__(self, paths: Sequence[str], root: str, base: str = "") -> None:
        self.paths = paths
        self._root = _normalize(root)
        self._base = base
        # An image's own spelling comes first, in case two files differ only in how an accent is spelled.
        self._exact = {_normalize(path): position for position, path in enumerate(paths)}
        self._exact.update((path, position) for position, path in enumerate(paths))
        self._ends: dict[int, dict[str, int]] = {}
        self._real_folder = functools.cache(self._resolve_folder)

    def find_all(self, names: Sequence[str]) -> list[int | None]:
        """Return the position of each name's image, AMBIGUOUS, or None."""
        found = {name: self._find(name) for name in set(names) if name}
        found.update(self._find_moved(name for name, position in found.items() if position is None))
        return [found.get(name) for name in names]

    def _find(self, name: str) -> int | None:
        if name in self._exact:
            return self._exact[name]
        name = _normalize(name)
        if name in self._exact:
            return self._exact[name]
        if (position := self._find_end(name)) is not None or "/" not in name:
            return position
        # The name may lead to the image through `..` or a link.
        folder, _, file = name.rpartition("/")
        real_folder = self._real_folder(folder)
        return None if real_folder is None else self._find_end(f"{real_folder}/{file}")

    def _find_end(self, name: str) -> int | None:
        depth = name.count("/") + 1
        if depth > self._most_depth:
            return None
        if depth not in self._ends:
            self._ends[depth] = self._index_ends(depth)
        return self._ends[depth].get(_fold(name))

    @functools.cached_property
    def _absolute_paths(self) -> list[str]:
        return [_fold(_normalize(posixpath.join(self._root, path))) for path in self.paths]

    @functools.cached_property
    def _most_depth(self) -> int:
        return max((path.count("/") for path in self._absolute_paths), default=0) + 1

    def _index_ends(self, depth: int) -> dict[str, int]:
        """Index the images by the last `depth` parts of their paths, with and without the ending."""
        ends: dict[str, int] = {}
        for position, path in enumerate(self._absolute_paths):
            end = "/".join(path.rsplit("/", depth)[-depth:])
            for name in {end, posixpath.splitext(end)[0]}:
                ends[name] = AMBIGUOUS if name in ends else position
        return ends

    def _resolve_folder(self, folder: str) -> str | None:
        """Return the real path of a folder on this machine. A name never causes a visit to a network share."""
        path = os.path.join(self._base, folder)  # noqa: PTH118
        if folder.startswith("//") or not os.path.isdir(path):  # noqa: PTH112
            return None
        return _normalize(os.path.realpath(path))

    def _find_moved(self, names: Iterable[str]) -> dict[str, int]:
        """Look up absolute names from another machine, or from before the images were moved.

        Such a name is a former root followed by an image's relative path. It counts if that root is known for
        this one by its name, or if it is the only one and the path has folders of its own to go by.
        """
        candidates = {}
        for name in names:
            parts = _normalize(name).split("/")
            if not _ABSOLUTE.match("/".join(parts)):
                continue
            for start in range(1, len(parts)):
                if (position := self._exact.get("/".join(parts[start:]))) is not None:
                    candidates[name] = ("/".join(parts[:start]), position)
                    break
        roots = {root for root, _ in candidates.values() if self._real_folder(root) is None}
        ranked = Counter({root: self._count_shared_folders(root) for root in roots}).most_common(2)
        if not ranked or (len(ranked) == 2 and ranked[0][1] == ranked[1][1]):
            return {}
        former_root, n_shared = ranked[0]
        if not n_shared and any(
            SPLIT_FOLDER.fullmatch(posixpath.basename(root)) for root in (former_root, self._root)
        ):
            return {}
        return {
            name: position
            for name, (root, position) in candidates.items()
            if root == former_root and (n_shared or "/" in self.paths[position])
        }

    def _count_shared_folders(self, other_root: str) -> int:
        """Count the last folders that a path has in common with the root."""
        other, own = (reversed(_fold(root).split("/")) for root in (other_root, self._root))
        return len(list(itertools.takewhile(bool, map(operator.eq, other, own))))


def assign_labels(finder: NameFinder, entries: Iterable[tuple[str, str, int | None, Any]]) -> list[Any]:
    """Return each image's label, from entries of a place for messages, a name, its image and its label."""
    labels: list[Any] = [None] * len(finder.paths)
    for place, name, position, value in entries:
        if position is None or (label := clean_label(value)) is None:
            continue
        if position == AMBIGUOUS:
            raise ValueError(
                f"{place}: several stored images are called {name}. Add the folder and the ending."
            )
        if labels[position] not in (None, label):
            raise ValueError(f"{place}: {name} is labelled both {labels[position]} and {label}.")
        labels[position] = label
    return labels


def no_match_error(finder: NameFinder, source: str, names: Iterable[str]) -> ValueError:
    """Return the error for labels that name no image, with an example from each side."""
    example = next((name for name in names if IMAGE_ENDING.search(name)), None)
    found = "" if example is None else f" It has names like {example}."
    return ValueError(
        f"{source} names none of the stored images.{found} It needs names like {finder.paths[0]}."
    )
