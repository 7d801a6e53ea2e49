"""Keeping fitted classifiers in their store's folder, under names that make a stale one impossible to find."""

import json
import re
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import xxhash

from .. import __version__
from ..outputs import replacing
from ..store import Store
from ..store.array_files import read_arrays, write_arrays
from .cells import Cell
from .novelty import NoveltyTest
from .partition import Router
from .training import Regressions, TrainingSet
from .tuning import Settings

FOLDER = "classifiers"
_KIND = "fhdgpu classifier"
#: Several are kept, so that two sets of labels can be used in turn.
_MOST_KEPT = 3


class Fitted(NamedTuple):
    """All of a classifier but its training vectors."""

    regressions: Regressions
    sharpness: float
    novelty_tests: list[NoveltyTest]


def file_for(store: Store, data: TrainingSet, invariance: str) -> Path:
    """Return the file of the classifier for these rows and labels, named by a digest of all that decides it."""
    manifest = store.manifest
    shards = [[shard.file, shard.crc32, shard.deleted] for shard in manifest.shards]
    facts = [_code_digest(), manifest.settings, manifest.revision, shards, invariance]
    hasher = xxhash.xxh3_128(json.dumps(facts, sort_keys=True).encode())
    hasher.update(np.stack([data.ids, data.labels]).astype("<i8").tobytes())
    return store.path / FOLDER / f"{hasher.hexdigest()}.npz"


@cache
def _code_digest() -> str:
    """Return a digest of the version, and of the sources that give a saved classifier's numbers their meaning."""
    root = Path(__file__).parents[1]
    hasher = xxhash.xxh3_128(__version__.encode())
    for package in ("classification", "distances"):
        for source in sorted((root / package).glob("*.py")):
            hasher.update(source.read_bytes())
    return hasher.hexdigest()


def save(file: Path, fitted: Fitted) -> None:
    """Keep a classifier, and remove the oldest ones. It only saves time, so a read-only store may refuse it."""
    regressions = fitted.regressions
    settings = regressions.settings
    header = {
        "ridge": settings.ridge,
        "part_shares": settings.part_shares,
        "sharpness": fitted.sharpness,
        "novelty_tests": [test._asdict() for test in fitted.novelty_tests],
    }
    arrays = {"means": regressions.means, "weights": settings.weights, **regressions.router._asdict()}
    for number, cell in enumerate(regressions.cells):
        arrays |= {f"{field}_{number}": values for field, values in cell._asdict().items()}
    with suppress(OSError):
        file.parent.mkdir(exist_ok=True)
        with replacing(file) as out:
            write_arrays(out, _KIND, header, arrays)
        others = [other for other in file.parent.iterdir() if other != file and _is_ours(other)]
        others.sort(key=lambda other: other.stat().st_mtime_ns, reverse=True)
        for other in others[_MOST_KEPT - 1 :]:
            other.unlink()


def _is_ours(file: Path) -> bool:
    """Return whether a file is named like a classifier, or like the draft that a killed process left."""
    return re.fullmatch(r"[0-9a-f]{32}\.npz|\.[0-9a-f]{32}\.tmp", file.name) is not None


def load(file: Path) -> Fitted | None:
    """Return the classifier in this file, or None if it is missing or damaged."""
    try:
        header, arrays = read_arrays(file, _KIND)
        router = Router(arrays["axes"], arrays["centers"])
        cells = [
            Cell(*(arrays[f"{field}_{number}"] for field in Cell._fields))
            for number in range(len(router.centers))
        ]
        settings = Settings(arrays["weights"], header["ridge"], header["part_shares"])
        tests = [NoveltyTest(**test) for test in header["novelty_tests"]]
        return Fitted(Regressions(arrays["means"], settings, router, cells), header["sharpness"], tests)
    except (OSError, ValueError, KeyError):
        return None
