"""What the detector learns from its database: the paper's section 3.2, and the distance thresholds."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..backends import Backend, map_threads
from ..descriptors import Compass
from ..descriptors.compass import TALLIED, columns_of
from .alignment import Aligner
from .cutouts import describe
from .distortions import roughened, without_a_fifth
from .forest import Rules
from .memory import Memory
from .placement import Placement, centroid, draw, solid
from .pose import force_poses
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
    most_force_distance: float  # of the check by FHD
    neighbor_agreement: float  # what nine in ten views reach at least, laid over the next of their object

    @property
    def tolerated_scales(self) -> tuple[float, float]:
        """With room for the error of a measured scale."""
        return self.scales[0] / 1.1, self.scales[1] * 1.1


def _transformed(view: View, angle: float, scale: float) -> np.ndarray:
    return solid(draw(view.pixels, Placement(0j, angle, scale * view.unit))[1])


def estimate(backend: Backend, memory: Memory, scales: tuple[float, float] | None = None) -> Estimates:
    """Also makes `memory` compare by the best features. `scales` overrides the invariance domain."""
    views = memory.library.views(memory.sample)
    rng = np.random.default_rng(0)
    shape = len(SCALES), len(ANGLES), min(_VIEWS_PER_POSE, len(views))
    ids = np.resize(rng.permutation(list(views)), shape)
    vectors = _posed_vectors(backend, memory, views, ids)
    features, recognized = _best_features(memory, vectors, ids.ravel())
    memory.choose(features)
    accuracy = recognized.reshape(shape).mean(axis=2)
    scales = scales or _domain(accuracy.mean(axis=1))
    areas = [view.area for view in memory.library.loaded()]
    least, most = scales[0] ** 2 * min(areas), scales[1] ** 2 * max(areas)

    ids = np.resize(rng.permutation(list(views)), _PROBES)
    rough = [roughened(_transformed(views[id], rng.uniform(0, 360), rng.uniform(*scales)), rng) for id in ids]
    whole = memory.index.search(describe(backend, memory.descriptor, rough), 1).distances[:, 0]
    rough_forces = [pose.distance for pose in force_poses(backend, rough, [views[id].pixels for id in ids])]
    gaps, force_gaps, agreements = _gaps(backend, memory, ids)
    scorer, tallied = memory.scorer(backend), Compass(list(TALLIED))
    shapeless, partial = (
        scorer.least(backend.to_device(describe(backend, tallied, cutouts)))
        for cutouts in (rough, [without_a_fifth(cutout, rng) for cutout in rough])
    )
    # An object in a scene is a rough copy of a view, or lies between two views.
    most_distance = max(np.quantile(whole, 0.95), 1.25 * np.quantile(gaps, 0.75))
    object_distance = 1.5 * max(np.quantile(partial, 0.95), most_distance)
    rules = Rules(
        least_area=least,
        most_area=most,
        shape_area=least,
        shape_distance=float(shapeless.min()) / 2,
        promising_distance=float(np.quantile(partial, 0.95)),
        object_distance=float(object_distance),
    )
    most_force = max(np.quantile(rough_forces, 0.95), 1.25 * np.quantile(force_gaps, 0.75))
    return Estimates(
        accuracy,
        scales,
        features,
        rules,
        float(most_distance),
        float(most_force),
        float(np.quantile(agreements, 0.1)),
    )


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
    groups, rivals = memory.descriptor.groups, memory.index.search(vectors, _RIVALS).ids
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
            (own for own in fewer if set(own) & set(TALLIED)),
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


def _gaps(backend: Backend, memory: Memory, ids: np.ndarray) -> tuple[list[float], ...]:
    """From views to the next of their object: Compass and FHD distances, and agreements; 0 if none."""
    found = memory.index.all_neighbors(1, ids=ids)
    linked = [
        (id, other, distance)
        for id, others, distances in zip(
            ids.tolist(), found.ids.tolist(), found.distances.tolist(), strict=True
        )
        for other, distance in zip(others, distances, strict=True)
        if memory.classes[id] == memory.classes[other]
    ]
    views = memory.library.views(id for link in linked for id in link[:2])
    pairs = [(views[a], views[b], distance) for a, b, distance in linked if a in views and b in views]
    poses = force_poses(backend, [a.pixels for a, _, _ in pairs], [b.pixels for _, b, _ in pairs])
    agreements = [_agreement(a, b, memory.library.usual_side) for a, b, _ in pairs]
    return (
        [distance for _, _, distance in pairs] or [0],
        [pose.distance for pose in poses] or [0],
        agreements or [0],
    )


def _agreement(shown: View, view: View, usual_side: float) -> float:
    pixels, views = _transformed(shown, 0, 1), {0: view}
    if not pixels.any():
        return 0
    aligner = Aligner(pixels, usual_side, (SCALES[0], SCALES[-1]))
    fit = aligner.refine(views, aligner.sweep(views, centroid(pixels[..., 3]), shown.area))
    return fit.agreement if fit else 0
