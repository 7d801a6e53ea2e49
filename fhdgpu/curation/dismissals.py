"""Remembering the findings that a curator has settled, so that no later review raises them again.

A file is known by its content, so a dismissal holds after the file is moved, and ends when it is edited.
"""

import functools
import json
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ..inputs import FileFinder, resolve
from ..outputs import replacing
from ..store import Store

#: The file that lists them, in a store or at the top of a cleaned collection.
DISMISSED = "fhdgpu-dismissed.json"
_UNREADABLE = "unreadable"
# These findings are about a file's label, so they are raised again if it gets another.
_ABOUT_LABELS = ("wrong-labels", "two-classes")


class Dismissals:
    """The findings that are listed in a store, in its images' folder, or in any folder above that."""

    def __init__(self, store: Store) -> None:
        self._root = store.root
        self._find_file = FileFinder()
        self.digest = functools.cache(self._read_digest)
        # Files are counted, so that a dismissed group of duplicates is raised again when it gains a copy.
        self._counts: Counter[tuple[str, ...]] = Counter()
        for folder in store.path, Path(store.root), *Path(store.root).parents:
            if (folder / DISMISSED).is_file():
                try:
                    self._counts |= Counter(map(tuple, json.loads((folder / DISMISSED).read_bytes())))
                except (TypeError, ValueError):
                    raise ValueError(f"{folder / DISMISSED} is damaged. Delete it to go on.") from None
        self._findings = {key[0] for key in self._counts if key}

    def _read_digest(self, path: str) -> str:
        """Return the digest of the file at a stored path, as text that no spreadsheet takes for a number."""
        digest = self._find_file(resolve(path, self._root)).digest()
        return f"x{digest.hex()}" if digest else _UNREADABLE

    def _key(self, finding: str, path: str, label: Any) -> tuple[str, ...]:
        """Return what stands for one file of a finding in the list."""
        identity = path if self.digest(path) == _UNREADABLE else self.digest(path)
        return finding, identity, str(label) if finding in _ABOUT_LABELS else ""

    def has(self, finding: str, files: Iterable[tuple[str, Any]]) -> bool:
        """Return whether a finding is dismissed for all of some (path, label) pairs."""
        if finding not in self._findings:
            return False
        counts = Counter(self._key(finding, *file) for file in files)
        return all(count <= self._counts[key] for key, count in counts.items())

    def add(self, settled: Iterable[tuple[str, str, Any]]) -> None:
        """Add some distinct (finding, path, label) triples."""
        self._counts |= Counter(self._key(*triple) for triple in settled)

    def save(self, folder: Path) -> None:
        """Write the list into a folder, unless it is empty."""
        if self._counts:
            with replacing(folder / DISMISSED) as file:
                file.write(json.dumps(list(self._counts.elements())).encode())
