"""Files that keep what was computed from a store in its folder, such as a classifier or a shortlist's index.

A file is named by a digest of everything that decides its contents, so a stale file is never found.
"""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import xxhash

from .. import __version__
from ..outputs import replacing
from .array_files import read_arrays, write_arrays
from .rows import Rows

#: Several files are kept in each folder, so that two sets of labels or weights can be used in turn.
_MAX_KEPT = 3


def kept_file(store: Rows, folder: str, packages: tuple[str, ...], settings: Any, data: bytes) -> Path:
    """Return a file in a folder of the store, named by a digest of all that decides its contents.

    That is the store's rows, the sources of fhdgpu's `packages`, the JSON data in `settings`, and `data`.
    """
    manifest = store.manifest
    shards = [[shard.file, shard.crc32, shard.deleted] for shard in manifest.shards]
    facts = [_code_digest(packages), manifest.settings, manifest.revision, shards, settings]
    hasher = xxhash.xxh3_128(json.dumps(facts, sort_keys=True).encode())
    hasher.update(data)
    return store.path / folder / f"{hasher.hexdigest()}.npz"


@cache
def _code_digest(packages: tuple[str, ...]) -> str:
    """Return a digest of the version, and of the sources that give a kept file's numbers their meaning."""
    root = Path(__file__).parents[1]
    hasher = xxhash.xxh3_128(__version__.encode())
    for package in packages:
        for source in sorted((root / package).rglob("*.py")):
            hasher.update(source.read_bytes())
    return hasher.hexdigest()


def keep(file: Path, kind: str, header: dict[str, Any], arrays: Mapping[str, Any]) -> None:
    """Write a kept file, and remove the oldest ones. It only saves time, so a read-only store may refuse it.

    A kept file is an `.npz` that caches something computed from a store. Its folder holds the newest `_MAX_KEPT`.
    """
    with suppress(OSError):
        file.parent.mkdir(exist_ok=True)
        with replacing(file) as out:
            write_arrays(out, kind, header, arrays)
        others = [other for other in file.parent.iterdir() if other != file and _is_kept_file(other)]
        others.sort(key=lambda other: other.stat().st_mtime_ns, reverse=True)
        for other in others[_MAX_KEPT - 1 :]:
            other.unlink()


def _is_kept_file(file: Path) -> bool:
    """Return whether a file is named like a kept one, or like the draft that a killed process left.

    A kept file is a cached result, named by a 128-bit digest in hexadecimal.
    """
    return re.fullmatch(r"[0-9a-f]{32}\.npz|\.[0-9a-f]{32}\.tmp", file.name) is not None


class KeptArrays(NamedTuple):
    """A folder in which a store keeps arrays that the code of `packages` computed. It is a `ShortlistFiles`."""

    store: Rows
    folder: str
    packages: tuple[str, ...]

    def load(self, settings: Any) -> dict[str, np.ndarray] | None:
        """Return the arrays that were saved with these settings, or None if their file is missing or damaged."""
        try:
            return read_arrays(kept_file(*self, settings, b""), f"fhdgpu {self.folder}")[1]
        except (OSError, ValueError):
            return None

    def save(self, settings: Any, arrays: dict[str, np.ndarray]) -> None:
        """Keep the arrays that were computed with these settings, if the store can be written to."""
        keep(kept_file(*self, settings, b""), f"fhdgpu {self.folder}", {}, arrays)
