"""This module saves fitted classifiers in their store's folder, and reads them back."""

from pathlib import Path

import numpy as np

from ..store import Store
from ..store.array_files import read_arrays
from ..store.kept import keep, kept_file
from .cells import CellRegression
from .novelty import Novelty
from .partition import Router
from .training import Regressions, TrainingSet

_KIND = "fhdgpu classifier"


def file_for(store: Store, data: TrainingSet, invariance: str) -> Path:
    """Return the path of the classifier for these rows and class labels, named by a digest of all that decides it."""
    rows = np.stack([data.ids, data.labels]).astype("<i8").tobytes()
    return kept_file(store, "classifiers", ("classification", "distances"), invariance, rows)


def save(file: Path, regressions: Regressions, novelty: Novelty) -> None:
    """Write the regressions and the labelled images' novelties to `file`, unless the store is read-only."""
    arrays = {"means": regressions.means, "weights": regressions.weights, "spread": regressions.spread}
    arrays |= regressions.router._asdict() | novelty._asdict()
    for number, cell in enumerate(regressions.cells):
        arrays |= {f"{field}_{number}": values for field, values in cell._asdict().items()}
    keep(file, _KIND, {"part_fractions": regressions.part_fractions}, arrays)


def load(file: Path) -> tuple[Regressions, Novelty] | None:
    """Return what `save` wrote to this file, or None if it is missing or damaged."""
    try:
        header, arrays = read_arrays(file, _KIND)
        router = Router(arrays["axes"], arrays["centers"])
        cells = [
            CellRegression._make(arrays[f"{field}_{number}"] for field in CellRegression._fields)
            for number in range(len(router.centers))
        ]
        regressions = Regressions(
            arrays["means"],
            float(arrays["spread"]),
            arrays["weights"],
            header["part_fractions"],
            router,
            cells,
        )
        return regressions, Novelty(arrays["scatter"], arrays["known"])
    except (OSError, ValueError, KeyError):
        return None
