"""The result of `tune`, and the file in which a store keeps it."""

import json
import os
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np
import xxhash

from ..outputs import replacing
from .manifest import StoreError

TUNING = "tuning.json"


@dataclass(frozen=True)
class Tuning:
    """The weights and the invariance that `tune` learned for a store, and what they gained on held-out rows.

    Attributes
    ----------
    weights : dict of str to float
        The weight of each histogram, as `Index.search` takes them.
    invariance : str
        The poses that a search disregards.
    n_seen, n_held_out : int
        The number of rows that it was learned from, and of other rows that it was tested on.
    untuned_rate, tuned_rate : float
        The fraction of the held-out rows whose nearest neighbor has their class, without it and with it.
    seen : list of str
        The hashes of the path and of the vector of each row that it was learned from.

    Examples
    --------
    >>> import fhdgpu
    >>> fhdgpu.Tuning({"color": 2.0}, "none", 100, 100, untuned_rate=0.5, tuned_rate=0.75).gain
    0.25
    """

    weights: dict[str, float]
    invariance: str
    n_seen: int
    n_held_out: int
    untuned_rate: float
    tuned_rate: float
    seen: list[str] = field(default_factory=list, repr=False)

    @property
    def gain(self) -> float:
        """How much the recognition rate of the held-out rows rose. A store keeps a tuning only if that is above 0."""
        return self.tuned_rate - self.untuned_rate


def write_tuning(folder: Path, tuning: Tuning) -> None:
    """Replace the tuning of the store in this folder."""
    with replacing(folder / TUNING) as file:
        file.write(json.dumps(asdict(tuning), indent=1).encode())


def read_tuning(folder: Path) -> Tuning | None:
    """Return the tuning of the store in this folder, or None if it has none."""
    try:
        return Tuning(**json.loads((folder / TUNING).read_bytes()))
    except FileNotFoundError:
        return None
    except (ValueError, TypeError) as error:
        raise StoreError(f"{folder / TUNING} is damaged. Delete it, and tune the store again.") from error


def row_hashes(path: str, vector: np.ndarray) -> Iterator[str]:
    """Yield the hashes by which a row is known again: that of its path, and that of its vector.

    Ids would not do, since they shift. The path outlasts a new description, and the vector a new name or a copy.
    """
    return map(xxhash.xxh3_64_hexdigest, (os.fsencode(path), vector.tobytes()))


def rows_among(rows: Iterable[tuple[str, np.ndarray]], hashes: list[str]) -> np.ndarray:
    """Return whether each of a store's `(path, vector)` rows has one of these `row_hashes`."""
    wanted = set(hashes)
    return np.array([not wanted.isdisjoint(row_hashes(*row)) for row in rows], bool)
