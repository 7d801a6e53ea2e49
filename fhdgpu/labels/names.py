"""Matching the file names in a table of labels, as someone wrote them, with the images' paths."""

import bisect
import functools
import itertools
import operator
import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from ..text_tables import clean_text
from .folders import SPLIT_FOLDER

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
        start = f"/{name}".casefold()[::-1]
        first = bisect.bisect_left(self._reversed_paths, (start,))
        found = [
            position for path, position in self._reversed_paths[first : first + 2] if path.startswith(start)
        ]
        return AMBIGUOUS if len(found) > 1 else next(iter(found), None)

    @functools.cached_property
    def _reversed_paths(self) -> list[tuple[str, int]]:
        """Return each image's absolute path, with and without suffix, beside its position.

        The paths are written backward and sorted, which puts those with the same tail next to each other.
        """
        paths = ("/" + _normalize(posixpath.join(self._root, path)).casefold() for path in self.paths)
        forms = ({path, posixpath.splitext(path)[0]} for path in paths)
        return sorted((form[::-1], position) for position, own in enumerate(forms) for form in own)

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
        matches: dict[str, dict[str, int]] = defaultdict(dict)  # by former root
        for name in names:
            path = _normalize(name)
            for slash in re.finditer("/", path) if _ABSOLUTE.match(path) else ():
                if (position := self._position_by_path.get(path[slash.end() :])) is not None:
                    matches[path[: slash.start()]][name] = position
                    break
        agreements = {
            root: self._common_last_folders(root) for root in matches if not self._real_folder(root)
        }
        n_common = max(agreements.values(), default=0)
        best = [root for root, count in agreements.items() if count == n_common]
        if len(best) != 1:
            return {}
        if n_common:
            return matches[best[0]]
        # The roots have different names. They must not be two splits, such as train and test, and a bare file
        # name is then too little evidence.
        if any(SPLIT_FOLDER.fullmatch(posixpath.basename(root)) for root in (best[0], self._root)):
            return {}
        return {name: position for name, position in matches[best[0]].items() if "/" in self.paths[position]}

    def _common_last_folders(self, other_root: str) -> int:
        """Return how many of its last folders a path has in common with the root."""
        folders = (reversed(root.casefold().split("/")) for root in (other_root, self._root))
        return sum(itertools.takewhile(bool, map(operator.eq, *folders)))
