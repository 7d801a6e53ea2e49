"""Estimating the settings of the region search from the views themselves, as in the MEMORI paper's section 3.2.

Rotated, scaled and degraded copies of a sample of the views are looked up in the database. That shows which scales
and features are recognized, and which distances a true match has.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...descriptors import Compass
from ...descriptors.compass import COUNTED_FEATURES, columns_of
from ..imaging.cutouts import Cutout, describe_cutouts
from ..imaging.drawing import binarize_alpha, warp
from ..imaging.transforms import rotation, similarity
from ..regions.forest import GroupingRules
from .distortions import degrade, hide_a_fifth
from .view_database import ViewDatabase, stratified_sample

_N_VIEWS = 216
_SCALES = (0.5, 0.7, 0.9, 1.1, 1.3, 1.5)
_ANGLES = tuple(range(0, 360, 10))
_VIEWS_PER_POSE = 3
_MAX_ACCURACY_LOSS = 0.05  # of a scale in the invariance domain, against the best scale
_N_NEIGHBORS = 32  # Feature sets are compared by how they rank this many nearest views.
_N_DEGRADED_VIEWS = 72


@dataclass(frozen=True, eq=False)
class Estimates:
    """The settings of the search by regions that `Detector.fit` derives from the views.

    Attributes
    ----------
    accuracy : (6, 36) array
        The fraction of views that are recognized at each of 6 scales from 0.5 to 1.5 and each of 36 angles.
    scales : (float, float)
        The invariance domain: the least and greatest scale at which views are recognized, at any angle.
    features : tuple of str
        The Compass features that recognize the views best.
    rules : GroupingRules
        The thresholds of the grouping. Areas are in the pixels of a scene as it is segmented.
    most_distance : float
        The paper's τ: the greatest Compass distance of a detection, if it is not verified.
    """

    accuracy: np.ndarray
    scales: tuple[float, float]
    features: tuple[str, ...]
    rules: GroupingRules
    most_distance: float


def estimate(database: ViewDatabase, scales: tuple[float, float] | None = None) -> Estimates:
    """Return the estimates for a database, and make it use the best features. `scales` overrides that estimate."""
    views = database.cache.cutouts(stratified_sample(database.classes, _N_VIEWS).tolist())
    rng = np.random.default_rng(0)
    grid_shape = (len(_SCALES), len(_ANGLES), min(_VIEWS_PER_POSE, len(views)))
    ids = np.resize(rng.permutation(list(views)), grid_shape)
    turned = [_posed(database, views[id], _ANGLES[j], _SCALES[i]) for (i, j, _), id in np.ndenumerate(ids)]
    vectors = describe_cutouts(database.descriptor, turned)
    features, is_recognized = _select_features(database, vectors, ids.ravel())
    database.use_features(features)
    accuracy = is_recognized.reshape(grid_shape).mean(axis=2)
    scales = scales or _invariance_domain(accuracy.mean(axis=1))

    ids = np.resize(rng.permutation(list(views)), _N_DEGRADED_VIEWS)
    posed = (_posed(database, views[id], rng.uniform(0, 360), rng.uniform(*scales)) for id in ids)
    degraded = [degrade(cutout, rng) for cutout in posed]
    occluded = [hide_a_fifth(cutout, rng) for cutout in degraded]
    degraded_vectors = describe_cutouts(database.descriptor, degraded)
    degraded_distances = database.nearest_views(degraded_vectors)[0]
    # An object in a scene is a degraded copy of a view, or lies between two views.
    most_distance = max(
        np.quantile(degraded_distances, 0.95), 1.25 * np.quantile(_gaps_between_views(database, ids), 0.75)
    )
    occluded_distance = np.quantile(_histogram_distances(database, occluded), 0.95)

    sizes = database.catalog.sizes / database.cache.reduction
    least_area = float(scales[0] * sizes.min()) ** 2
    rules = GroupingRules(
        least_area=least_area,
        most_area=float(scales[1] * sizes.max()) ** 2,
        shape_area=least_area,
        shape_distance=float(_histogram_distances(database, degraded).min()) / 2,
        promising_distance=float(occluded_distance),
        object_distance=float(1.5 * max(occluded_distance, most_distance)),
    )
    return Estimates(accuracy, scales, features, rules, float(most_distance))


def _posed(database: ViewDatabase, view: Cutout, angle: float, scale: float) -> np.ndarray:
    """Return a view's cut-out, rotated by `angle` degrees and at `scale` times its size in a segmented scene."""
    size = scale * view.size * view.pixel_side / database.cache.reduction
    _, drawn = warp(view.pixels, similarity(0j, size * rotation(angle)) @ view.from_pixels, None)
    return binarize_alpha(drawn)


def _select_features(
    database: ViewDatabase, vectors: np.ndarray, ids: np.ndarray
) -> tuple[tuple[str, ...], np.ndarray]:
    """Select features by backward elimination, given the `vectors` of transformed copies of the views `ids`.

    Return the features, and for each vector whether its nearest view by those features has the right class.
    """
    features = list(database.descriptor._groups)
    _, neighbors = database.nearest_views(vectors, _N_NEIGHBORS)
    differences = np.abs(database.vectors[neighbors].astype(np.int16) - vectors[:, None])
    distances_by_feature = {
        name: differences[..., columns_of([name], features)].sum(axis=2) for name in features
    }
    has_right_class = database.classes[neighbors] == database.classes[ids, None]

    def is_recognized(subset: Sequence[str]) -> np.ndarray:
        distances = np.sum([distances_by_feature[name] for name in subset], axis=0)
        return has_right_class[np.arange(len(ids)), distances.argmin(axis=1)]

    while True:
        subsets = [[name for name in features if name != dropped] for dropped in features]
        # Groups of regions are scored by counted features, so one of those must stay.
        subsets = [subset for subset in subsets if set(subset) & set(COUNTED_FEATURES)]
        best = max(subsets, key=lambda subset: is_recognized(subset).sum(), default=features)
        # This is McNemar's test: the gain must exceed two standard deviations of what chance would give.
        changes = is_recognized(best).astype(int) - is_recognized(features)
        if changes.sum() <= 2 * np.sqrt(np.count_nonzero(changes)):
            return tuple(features), is_recognized(features)
        features = best


def _invariance_domain(accuracy_by_scale: np.ndarray) -> tuple[float, float]:
    """Return the range that starts at the two scales around 1 and widens while accuracy stays near its best."""
    is_good = accuracy_by_scale >= accuracy_by_scale.max() - _MAX_ACCURACY_LOSS
    low = _SCALES.index(0.9)
    high = _SCALES.index(1.1)
    while low > 0 and is_good[low - 1]:
        low -= 1
    while high < len(_SCALES) - 1 and is_good[high + 1]:
        high += 1
    return _SCALES[low], _SCALES[high]


def _histogram_distances(database: ViewDatabase, cutouts: list[np.ndarray]) -> np.ndarray:
    """Return each cut-out's distance from the nearest view without shape features, as groups of regions get it."""
    histograms = describe_cutouts(Compass(list(COUNTED_FEATURES), n_jobs=database.compass.n_jobs), cutouts)
    return database.group_scorer.nearest_distances(histograms)


def _gaps_between_views(database: ViewDatabase, ids: np.ndarray) -> np.ndarray:
    """Return these views' distances from their nearest neighbors of the same class, or one zero if none has any."""
    distances, neighbors = database.nearest_views(database.vectors[ids], 2)
    is_other = neighbors != ids[:, None]
    is_nearest = is_other & (is_other.cumsum(axis=1) == 1)
    gaps = distances[is_nearest & (database.classes[neighbors] == database.classes[ids, None])]
    return gaps if len(gaps) else np.zeros(1)
