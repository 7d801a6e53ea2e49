"""Fit the detector's score, and measure each set with weights that were fitted without it.

python -m bench.detection_score DATA [--sets FOLDER...] [--fit-only]

The model is a conditional logit. The candidates on one true object compete with each other and with "nothing", whose
log-odds are 0, and every other candidate competes with "nothing" alone. So the same weights decide whether something is
there, and which of several look-alikes it is. The candidates come from one search, which the present weights
guide. A set that is left out is measured by scoring and selecting its candidates anew.
"""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import cv2
import numpy as np
from scipy.optimize import minimize

import fhdgpu
from fhdgpu.detection.coco import box_iou
from fhdgpu.detection.imaging.drawing import warp
from fhdgpu.detection.scene_search import SceneSearch
from fhdgpu.detection.verification import confidence

from .detection import judged, print_calibration, summary
from .detection_sets import drawn_sets, real_set
from .measures import print_table

_RIDGE = 0.4  # on the weights of standardized measures; the held-out loss is flat from 0.2 to 1
_DRAWN_WEIGHT = 0.5  # of a drawn scene, against a real one
_MIN_DRAWN_IOU = 0.75  # Drawn boxes are exact, so a candidate that fits one less well is in a wrong pose.
_MISS_WEIGHT = 2.0  # of a true object, against a candidate elsewhere; a search offers many more of those
# These sets have known objects without a box, so a candidate that is on no box may well be right.
_PARTLY_LABELLED = ("grocery",)


class Candidates(NamedTuple):
    """Verified poses as a table."""

    measures: np.ndarray  # (candidates, measures + 1), with a last column of ones
    priors: np.ndarray  # the log-odds that are not fitted
    contests: np.ndarray  # Candidates with the same number compete.
    are_right: np.ndarray
    weights: np.ndarray

    @classmethod
    def joined(cls, tables):
        """Return tables as one, in which no contest spans two of them."""
        tables = [table._replace(contests=table.contests * len(tables) + i) for i, table in enumerate(tables)]
        return cls(*map(np.concatenate, zip(*tables, strict=True)))


def _fraction_shared(box, other):
    """Return the fraction of the smaller of two boxes that lies in the other."""
    corner = np.maximum(box[:2], other[:2])
    far_corner = np.minimum(np.add(box[:2], box[2:]), np.add(other[:2], other[2:]))
    return np.maximum(far_corner - corner, 0).prod() / max(min(box[2] * box[3], other[2] * other[3]), 1)


def _contest(label, box, objects, is_drawn):
    """Return the true object that a candidate lies on or None, and whether it is right or None if that is unclear."""
    ious = [box_iou(box, one.box) for one in objects]
    own = [i for i, one in enumerate(objects) if one.label == label]
    best = max(own, key=ious.__getitem__, default=None)
    if best is not None and ious[best] >= (_MIN_DRAWN_IOU if is_drawn else 0.5):
        return best, None if objects[best].ignore else True
    if not is_drawn and any(_fraction_shared(box, objects[i].box) > 0.5 for i in own):
        return None, None  # It may be one face of a solid object.
    return (int(np.argmax(ious)) if max(ious, default=0) >= 0.5 else None), False


def search_scenes(detector, scene_set):
    """Return the finished `SceneSearch` of each scene of a set."""
    searches = []
    for scene, _ in scene_set.scenes:
        searches.append(
            SceneSearch(detector._learned, cv2.cvtColor(scene, cv2.COLOR_RGB2RGBA), detector._limits())
        )
        searches[-1].run()
    return searches


def scene_candidates(search, objects, is_drawn, is_partly_labelled):
    """Return those of a search's candidates that are plainly right or plainly wrong."""
    database = search._database
    weight = _DRAWN_WEIGHT if is_drawn else 1
    rows = []
    for number, result in enumerate(search.verifier.results, len(objects)):
        cutout = database.cache.cutouts([result.view])[result.view]
        window, alpha = warp(
            cutout.pixels[..., 3].copy(), result.pose.matrix @ cutout.from_pixels, search.scene.pixels.shape
        )
        box = np.add(cv2.boundingRect(alpha), (window[1].start, window[0].start, 0, 0))
        on_object, is_right = _contest(database.labels[result.view], box, objects, is_drawn)
        if is_right is not None and not (is_partly_labelled and on_object is None):
            prior = confidence.pose_prior(result.pose)
            rows.append(
                [*result.measures, 1, prior, number if on_object is None else on_object, is_right, weight]
            )
    table = np.reshape(rows, (-1, len(confidence.WEIGHTS) + 5))
    return Candidates(table[:, :-4], *table[:, -4:].T)


def set_candidates(scene_set, searches, is_drawn):
    """Return the candidates of all scenes of a set."""
    is_partly_labelled = scene_set.name in _PARTLY_LABELLED
    pairs = zip(searches, scene_set.scenes, strict=True)
    return Candidates.joined(
        [scene_candidates(search, objects, is_drawn, is_partly_labelled) for search, (_, objects) in pairs]
    )


def fit(candidates):
    """Return the weights, and last the intercept. Of an object's right candidates, only the best one takes part."""
    _, firsts, contests = np.unique(candidates.contests, return_index=True, return_inverse=True)
    is_right = candidates.are_right > 0
    costs = candidates.weights[firsts] * np.where(np.bincount(contests, is_right) > 0, _MISS_WEIGHT, 1)
    ridge = _RIDGE * candidates.measures.var(axis=0)

    def loss_and_gradient(weights, is_winner):
        log_odds = candidates.measures @ weights + candidates.priors
        odds = np.exp(np.minimum(log_odds, 300)) * (is_winner | ~is_right)
        totals = 1 + np.bincount(contests, odds)
        loss = costs @ np.log(totals) - (costs[contests] * is_winner) @ log_odds + ridge @ weights**2
        errors = costs[contests] * (odds / totals[contests] - is_winner)
        return loss, errors @ candidates.measures + 2 * ridge * weights

    weights = np.eye(len(ridge))[0]  # At first, agreement alone chooses among right candidates.
    for _ in range(3):
        order = np.argsort(-(candidates.measures @ weights + candidates.priors))
        order = order[is_right[order]]
        is_winner = np.zeros(len(is_right), bool)
        is_winner[order[np.unique(contests[order], return_index=True)[1]]] = True
        weights = minimize(loss_and_gradient, weights, (is_winner,), jac=True).x
    return weights


def detect_with(weights, detector, scene_set, searches):
    """Return each scene's detections when the candidates of its search are scored with these weights."""
    found = []
    with mock.patch.multiple(confidence, WEIGHTS=confidence.Measures(*weights[:-1]), INTERCEPT=weights[-1]):
        for (scene, _), search in zip(scene_set.scenes, searches, strict=True):
            search.verifier.results = list(
                map(replace, search.verifier.results)
            )  # Copies have no scores yet.
            with (
                mock.patch.object(search, "run"),
                mock.patch("fhdgpu.detection.detector.SceneSearch", return_value=search),
            ):
                found.append(detector.detect(scene))
    return found


def main():
    """Print the weights from all sets, and each set's results without it."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--sets", nargs="+", type=Path, help="real sets; by default those in DATA/scenes")
    parser.add_argument("--fit-only", action="store_true")
    options = parser.parse_args()
    folders = options.sets or sorted(path.parent for path in Path(options.data).glob("scenes/*/views"))
    sets = [*map(real_set, folders), *drawn_sets(options.data)]
    detectors = [fhdgpu.Detector().fit(one.views, one.labels) for one in sets]
    searches = list(map(search_scenes, detectors, sets))
    tables = [set_candidates(one, searches[i], i >= len(folders)) for i, one in enumerate(sets)]
    *weights, intercept = fit(Candidates.joined(tables)).round(2).tolist()
    print(f"WEIGHTS = {confidence.Measures(*weights)}\nINTERCEPT = {intercept}")
    if not options.fit_only:
        others = (Candidates.joined(tables[:i] + tables[i + 1 :]) for i in range(len(sets)))
        results = [
            [
                pair
                for (_, objects), own in zip(one.scenes, found, strict=True)
                for pair in judged(objects, own)
            ]
            for one, found in zip(
                sets, map(detect_with, map(fit, others), detectors, sets, searches), strict=True
            )
        ]
        rows = ([one.name, one.n_objects, summary(pairs)] for one, pairs in zip(sets, results, strict=True))
        print_table(["left out", "objects", "found / false"], rows)
        print_calibration([pair for pairs in results[: len(folders)] for pair in pairs])


if __name__ == "__main__":
    main()
