"""This module saves fitted classifiers in their store's folder, and reads them back."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..store import Store
from ..store.array_files import read_arrays
from ..store.kept import keep, kept_file
from .cells import CellRegression
from .novelty import NoveltyTest
from .partition import Router
from .training import Regressions, TrainingSet
from .tuning import Settings

FOLDER = "classifiers"
_KIND = "fhdgpu classifier"


class Fitted(NamedTuple):
    """This record holds all of a fitted classifier except its training vectors, which stay in the store."""

    regressions: Regressions
    sharpness: float
    novelty_tests: list[NoveltyTest]


def file_for(store: Store, data: TrainingSet, invariance: str) -> Path:
    """Return the path of the classifier for these rows and class labels, named by a digest of all that decides it."""
    rows = np.stack([data.ids, data.labels]).astype("<i8").tobytes()
    return kept_file(store, FOLDER, ("classification", "distances"), invariance, rows)


def save(file: Path, fitted: Fitted) -> None:
    """Write a classifier to `file`, unless the store is read-only."""
    regressions = fitted.regressions
    settings = regressions.settings
    header = {
        "ridge": settings.ridge,
        "part_shares": settings.part_fractions,
        "sharpness": fitted.sharpness,
        "novelty_tests": [test._asdict() for test in fitted.novelty_tests],
    }
    arrays = {"means": regressions.means, "weights": settings.weights, **regressions.router._asdict()}
    for number, cell in enumerate(regressions.cells):
        arrays |= {f"{field}_{number}": values for field, values in cell._asdict().items()}
    keep(file, _KIND, header, arrays)


def load(file: Path) -> Fitted | None:
    """Return the classifier in this file, or None if it is missing or damaged."""
    try:
        header, arrays = read_arrays(file, _KIND)
        router = Router(arrays["axes"], arrays["centers"])
        cells = [
            CellRegression(*(arrays[f"{field}_{number}"] for field in CellRegression._fields))
            for number in range(len(router.centers))
        ]
        settings = Settings(arrays["weights"], header["ridge"], header["part_shares"])
        tests = [NoveltyTest(**test) for test in header["novelty_tests"]]
        return Fitted(Regressions(arrays["means"], settings, router, cells), header["sharpness"], tests)
    except (OSError, ValueError, KeyError):
        return None
