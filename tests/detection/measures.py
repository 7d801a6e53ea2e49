"""The MEMORI paper's measures of detection, from masks. Objects and detections need a `mask` and a `label`."""

from typing import NamedTuple

import numpy as np

# One mask contains another if it holds this fraction of it, since pixels at the contour never all agree.
_CONTAINED_FRACTION = 0.9


class DetectionRates(NamedTuple):
    """The paper's rates, in percent. The first four are fractions of the objects."""

    detected: float  # D: the intersection over union is above the threshold
    recognized: float  # R: detected, and with the right label
    partly_detected: float  # PD: not detected, but it contains a detection or lies within one
    missed: float  # M
    false_positives: float  # FP: false / (detected + partly detected + false)
    n_objects: int


def match(truth, found, threshold):
    """Pair objects with detections, one to one and best overlap first.

    Return triples of an object, its detection, and whether their intersection over union is above `threshold`.
    Otherwise one of the two contains the other.
    """
    pairs = []
    for i, j in np.ndindex(len(truth), len(found)):
        intersection = np.count_nonzero(truth[i].mask & found[j].mask)
        if intersection:
            areas = np.count_nonzero(truth[i].mask), np.count_nonzero(found[j].mask)
            overlap = intersection / (sum(areas) - intersection)
            if overlap > threshold or intersection >= _CONTAINED_FRACTION * min(areas):
                pairs.append((overlap, i, j))
    matches = []
    used_objects = set()
    used_detections = set()
    for overlap, i, j in sorted(pairs, reverse=True):
        if i not in used_objects and j not in used_detections:
            used_objects.add(i)
            used_detections.add(j)
            matches.append((truth[i], found[j], bool(overlap > threshold)))
    return matches


def count_outcomes(truth, found, threshold):
    """Return one scene's counts of objects, detected, recognized and partly detected objects, and false detections."""
    matches = match(truth, found, threshold)
    has_right_label = [
        true.label == detection.label for true, detection, is_detected in matches if is_detected
    ]
    n_detected = len(has_right_label)
    n_false = len(found) - len(matches)
    return np.array([len(truth), n_detected, sum(has_right_label), len(matches) - n_detected, n_false])


def detection_rates(outcomes):
    """Return the rates over scenes, given each scene's `count_outcomes`."""
    n_objects, detected, recognized, partly, false = sum(outcomes, np.zeros(5, int)).tolist()
    counts = np.array([detected, recognized, partly, n_objects - detected - partly])
    percentages = (counts * 100 / max(n_objects, 1)).tolist()
    return DetectionRates(*percentages, 100 * false / max(detected + partly + false, 1), n_objects)
