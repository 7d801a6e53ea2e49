"""The paper's measures of detection."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

# One region contains another if it holds this share of it; pixels at the rim never all agree.
_CONTAINS = 0.9


@dataclass(frozen=True)
class Measures:
    """In percent. The first four are shares of the objects."""

    detected: float  # D: the overlap, intersection over union, is above p
    recognized: float  # R: detected, and with the right label
    partly_detected: float  # PD: not detected, but it contains a detection or lies within one
    missed: float  # M
    false_positives: float  # FP: false / (detected + partly detected + false)
    n_objects: int


def match(truth: Sequence[Any], found: Sequence[Any], p: float) -> list[tuple[Any, Any, bool]]:
    """Objects with their detections, one to one and best overlap first, and whether each is well detected."""
    pairs = []
    for i, j in np.ndindex(len(truth), len(found)):
        if shared := np.count_nonzero(truth[i].mask & found[j].mask):
            areas = np.count_nonzero(truth[i].mask), np.count_nonzero(found[j].mask)
            overlap = shared / (sum(areas) - shared)
            if overlap > p or shared >= _CONTAINS * min(areas):
                pairs.append((overlap, i, j))
    matches: dict[int, tuple[int, bool]] = {}
    for overlap, i, j in sorted(pairs, reverse=True):
        if i not in matches and all(j != other for other, _ in matches.values()):
            matches[i] = j, bool(overlap > p)
    return [(truth[i], found[j], well) for i, (j, well) in matches.items()]


def count_outcomes(truth: Sequence[Any], found: Sequence[Any], p: float) -> np.ndarray:
    """For one scene: objects, those detected, recognized and partly detected, and the false detections."""
    matches = match(truth, found, p)
    rightly = [placed.label == detection.label for placed, detection, well in matches if well]
    return np.array(
        [len(truth), len(rightly), sum(rightly), len(matches) - len(rightly), len(found) - len(matches)]
    )


def measures_of(outcomes: Iterable[np.ndarray]) -> Measures:
    n_objects, detected, recognized, partly, false = sum(outcomes, np.zeros(5, int)).tolist()
    shares = np.array([detected, recognized, partly, n_objects - detected - partly]) * 100 / max(n_objects, 1)
    d, r, pd, m = shares.tolist()
    return Measures(d, r, pd, m, 100 * false / max(detected + partly + false, 1), n_objects)
