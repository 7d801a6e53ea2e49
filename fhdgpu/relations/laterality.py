"""Checking that the structures which a scan calls left and right lie on those sides of the patient.

Two signs flag a pair. The hybrid force lets the nearest parts decide, so its degree of "left" falls where a part of
one structure has the other's label. A stray piece on the side that faces the partner leaves that degree high, so
connected pieces are also placed one by one.
"""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa

from ..forces import forces_of
from ..forces.volumes import VolumeRegions
from .measures import PATIENT_SIDES, volume_directions
from .scenes import Scene

_SIDES = dict.fromkeys(["left", "l", "lh", "lt"], "left") | dict.fromkeys(["right", "r", "rh", "rt"], "right")
_MIN_DEGREE = 0.5
# Smaller fractions are the specks that brain atlases have beside the midline.
_MAX_MISPLACED = 0.005
_SCHEMA = pa.schema(
    {"image": pa.string(), "a": pa.int64(), "b": pa.int64(), "a_label": pa.string(), "b_label": pa.string()}
    | {"relation": pa.string(), "holds": pa.bool_(), "degree": pa.float64(), "misplaced": pa.float64()}
    | {"distance": pa.float64(), "reason": pa.string()}
)


def check_sides(scene: Scene) -> list[dict[str, Any]]:
    """Return a row for each pair of a scan's structures whose names differ only by their side, the worst first.

    A structure without its partner gets a row only if it is doubtful. A scan that cannot be checked gets one row.
    """
    image = {"image": str(scene.constants.get("image", scene.name))}
    if scene.sides != PATIENT_SIDES or scene.labels is None:
        return [image | {"reason": "it does not say how a patient lies"}]
    regions, ids, names = scene.objects, scene.ids.to_pylist(), scene.labels.to_pylist()
    pairs = _side_pairs(names)
    if not len(pairs):
        cause = "no two names differ only by their side" if any(names) else "its labels have no names"
        return [image | {"reason": cause}]

    rows = []
    degrees = volume_directions(regions, pairs, forces_of("hybrid")).left.tolist()
    centers = np.zeros(pairs.shape)
    for (a, b), degree, distance, center in zip(
        pairs, degrees, regions.distances(pairs), centers, strict=True
    ):
        pieces = _pieces(regions, a), _pieces(regions, b)
        center[:] = [np.average(places, weights=sizes) for sizes, places in pieces]
        # The rows are the labels left and right, and the columns those sides of the midpoint between them.
        voxels = np.array([np.bincount(places > center.mean(), sizes, 2) for sizes, places in pieces])
        fractions = voxels[[1, 0], [0, 1]] / voxels.sum(axis=0).clip(1)
        reason = None
        if fractions.min() > 0.5:
            reason = "the sides are swapped"
        elif fractions.max() > _MAX_MISPLACED:
            side, other = ("right", "left") if fractions.argmax() else ("left", "right")
            reason = f"{fractions.max():.1%} of the {side} one is labelled {other}"
        elif degree < _MIN_DEGREE:
            reason = "their nearest parts do not lie left and right of each other"
        row = {"a": ids[a], "b": ids[b], "a_label": names[a], "b_label": names[b], "relation": "left"}
        found = {"degree": degree, "misplaced": fractions.max(), "distance": distance, "reason": reason}
        rows.append(image | row | found | {"holds": reason is None})

    # Where both organs got one side's label, there is no pair. The other pairs then tell where the midline is.
    midline = np.median(centers.mean(axis=1))
    margin = np.median(np.ptp(centers, axis=1)) / 4  # The heart's chambers, say, lie across the midline.
    for index in np.setdiff1d(np.arange(len(names)), pairs):
        sides = {_SIDES[word] for word in _words(names[index]) if word in _SIDES}
        if len(sides) == 1:
            sizes, places = _pieces(regions, index)
            is_across = places > midline + margin if "left" in sides else places < midline - margin
            misplaced = np.average(is_across, weights=sizes)
            if misplaced > _MAX_MISPLACED:
                row = {"a": ids[index], "a_label": names[index], "relation": sides.pop()}
                reason = f"it has no partner, and {misplaced:.1%} of it is on the other side"
                rows.append(image | row | {"holds": False, "misplaced": misplaced, "reason": reason})
    return sorted(rows, key=doubt)


def doubt(row: dict[str, Any]) -> tuple[int, float]:
    """Return a key that sorts the rows that fail first, by their misplaced fraction, and then those not judged."""
    return (0, -row["misplaced"]) if row.get("holds") is False else (1 + row.get("holds", False), 0)


def sides_table(rows_of_scans: Iterable[list[dict[str, Any]]]) -> pa.Table:
    """Return one table of the rows that `check_sides` gave for some scans, with the doubtful scans first."""
    ordered = sorted(rows_of_scans, key=lambda rows: doubt(rows[0]))
    return pa.Table.from_pylist(list(itertools.chain.from_iterable(ordered)), _SCHEMA)


def _words(name: str | None) -> list[str]:
    """Return a name's words in lower case, however they are joined."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name or "").casefold())


def _side_pairs(names: list[str | None]) -> np.ndarray:
    """Return the sorted (pairs, 2) positions of a left and a right name that differ only by their side."""
    groups: dict[tuple[str, ...], tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
    for position, words in enumerate(map(_words, names)):
        for number, word in enumerate(words):
            if word in _SIDES:
                groups[*words[:number], *words[number + 1 :]][_SIDES[word] == "right"].append(position)
    pairs = {pair for lefts, rights in groups.values() for pair in itertools.product(lefts, rights)}
    return np.array(sorted(pairs), np.int64).reshape(-1, 2)


def _pieces(regions: VolumeRegions, index: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the number of voxels in each connected piece of an object, and how far right its centroid is."""
    from scipy import ndimage

    crop = regions.crops[index]
    numbers = ndimage.label(crop.values, np.ones((3, 3, 3)))[0][crop.values] - 1
    sizes = np.bincount(numbers)
    return sizes, np.bincount(numbers, (np.argwhere(crop.values) + crop.origin) @ regions.axes[2]) / sizes
