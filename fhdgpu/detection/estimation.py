"""What the detector learns from its database: the paper's section 3.2, and the distance thresholds."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..backends import Backend, map_threads
from ..descriptors import Compass
from ..descriptors.compass import COUNTED_FEATURES, columns_of
from .cutouts import describe
from .distortions import roughened, without_a_fifth
from .forest import Rules
from .memory import Memory, sample_of
from .placement import Placement, draw, solid
from .views import View

SCALES = (0.5, 0.7, 0.9, 1.1, 1.3, 1.5)
ANGLES = tuple(range(0, 360, 10))

_VIEWS_PER_POSE = 3
_SHORTFALL = 0.05  # of recognition, that the domain's scales may have against the best
_RIVALS = 32  # the nearest views, among which feature sets are compared
_PROBES = 72


@dataclass(frozen=True, eq=False)
class Estimates:
    """Areas are in the pixels of a scene as it is searched."""

    accuracy: np.ndarray  # (6 scales, 36 angles): the share of transformed views that are recognized
    scales: tuple[float, float]  # the invariance domain is these by all angles
    features: tuple[str, ...]  # the best set
    rules: Rules
    most_distance: float  # τ, of the second filter

    @property
    def tolerated_scales(self) -> tuple[float, float]:
        """With room for the error of a measured scale."""
        return self.scales[0] / 1.1, self.scales[1] * 1.1


def _transformed(view: View, angle: float, scale: float) -> np.ndarray:
    return solid(draw(view.pixels, Placement(0j, angle, scale * view.unit))[1])


def estimate(backend: Backend, memory: Memory, scales: tuple[float, float] | None = None) -> Estimates:
    """Also makes `memory` compare by the best features. `scales` overrides the invariance domain."""
    views = memory.library.views(sample_of(memory.classes))
    rng = np.random.default_rng(0)
    shape = len(SCALES), len(ANGLES), min(_VIEWS_PER_POSE, len(views))
    ids = np.resize(rng.permutation(list(views)), shape)
    vectors = _posed_vectors(backend, memory, views, ids)
    features, recognized = _best_features(memory, vectors, ids.ravel())
    memory.choose(features)
    accuracy = recognized.reshape(shape).mean(axis=2)
    scales = scales or _domain(accuracy.mean(axis=1))
    sizes = memory.catalog.sizes / memory.library.reduction
    least = float(scales[0] * sizes.min()) ** 2
    most = float(scales[1] * sizes.max()) ** 2

    ids = np.resize(rng.permutation(list(views)), _PROBES)
    rough = [roughened(_transformed(views[id], rng.uniform(0, 360), rng.uniform(*scales)), rng) for id in ids]
    whole = memory.index.search(describe(backend, memory.descriptor, rough), 1).distances[:, 0]
    scorer, tallied = memory.scorer(backend), Compass(list(COUNTED_FEATURES))
    shapeless, partial = (
        scorer.least(backend.to_device(describe(backend, tallied, cutouts)))
        for cutouts in (rough, [without_a_fifth(cutout, rng) for cutout in rough])
    )
    # An object in a scene is a rough copy of a view, or lies between two views.
    most_distance = max(np.quantile(whole, 0.95), 1.25 * np.quantile(_gaps(memory, ids), 0.75))
    object_distance = 1.5 * max(np.quantile(partial, 0.95), most_distance)
    rules = Rules(
        least_area=least,
        most_area=most,
        shape_area=least,
        shape_distance=float(shapeless.min()) / 2,
        promising_distance=float(np.quantile(partial, 0.95)),
        object_distance=float(object_distance),
    )
    return Estimates(accuracy, scales, features, rules, float(most_distance))


def _posed_vectors(backend: Backend, memory: Memory, views: dict[int, View], ids: np.ndarray) -> np.ndarray:
    """Of the views `ids`, which is (scales, angles, views), each in its pose."""

    def at_scale(i: int) -> np.ndarray:
        rows = zip(ANGLES, ids[i].tolist(), strict=True)
        posed = [_transformed(views[id], angle, SCALES[i]) for angle, own in rows for id in own]
        return describe(backend, memory.descriptor, posed)

    n_jobs = backend.count_threads(memory.compass.n_jobs)
    return np.concatenate(list(map_threads(at_scale, range(len(SCALES)), n_jobs)))


def _best_features(
    memory: Memory, vectors: np.ndarray, ids: np.ndarray
) -> tuple[tuple[str, ...], np.ndarray]:
    """Drop groups one by one while that helps beyond chance. Also gives which vectors are then recognized."""
    groups, rivals = memory.descriptor._groups, memory.index.search(vectors, _RIVALS).ids
    apart = np.abs(memory.vectors[rivals].astype(np.int16) - vectors[:, None])
    by_group = {name: apart[..., columns_of([name], groups)].sum(axis=2) for name in groups}
    right = memory.classes[rivals] == memory.classes[ids, None]

    def recognized(features: Sequence[str]) -> np.ndarray:
        return right[
            np.arange(len(ids)), np.sum([by_group[name] for name in features], axis=0).argmin(axis=1)
        ]

    while True:
        fewer = [[name for name in groups if name != dropped] for dropped in groups]
        best = max(
            (own for own in fewer if set(own) & set(COUNTED_FEATURES)),
            key=lambda own: recognized(own).sum(),
            default=groups,
        )
        gains = recognized(best).astype(int) - recognized(groups)
        if gains.sum() <= 2 * np.sqrt(np.count_nonzero(gains)):
            return tuple(groups), recognized(groups)
        groups = best


def _domain(by_scale: np.ndarray) -> tuple[float, float]:
    """From the two scales around 1, outward while recognition holds up."""
    holds, low, high = by_scale >= by_scale.max() - _SHORTFALL, 2, 3
    while low > 0 and holds[low - 1]:
        low -= 1
    while high < len(SCALES) - 1 and holds[high + 1]:
        high += 1
    return SCALES[low], SCALES[high]


def _gaps(memory: Memory, ids: np.ndarray) -> np.ndarray:
    """Return the distances of views from their nearest, where that shows the same object; or just 0."""
    found = memory.index.all_neighbors(1, ids=ids)
    gaps = found.distances[memory.classes[found.ids] == memory.classes[ids, None]]
    return gaps if len(gaps) else np.zeros(1)
