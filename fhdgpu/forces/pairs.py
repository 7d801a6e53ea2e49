"""Force histograms of chosen pairs of cropped objects, along digital lines or by correlation."""

from typing import Any, NamedTuple

import numpy as np

from ..runtime import Array, Backend, run, to_host
from .cropping import BOX_CORNER, BOX_SHAPE, CroppedObjects
from .laws import Forces, forces_of
from .lines import lines_of
from .ops import Lines, PairColumn
from .ops.moments import overlap_moments
from .ops.pair_forces import pair_forces
from .soft.crops import Crop
from .soft.pairs import crop_histograms
from .soft.rays import PairLayout, Rays, circle_directions, spacing_of

#: The columns of placed pairs that hold the indices of the two objects.
PAIR_INDICES = slice(PairColumn.ARGUMENT, PairColumn.REFERENT + 1)
_N_PAIR_COLUMNS = len(PairColumn)
_JOINT_SHAPE = slice(PairColumn.HEIGHT, PairColumn.WIDTH + 1)
# This many pixels of the sides of bounding boxes cost, in one direction, about one unit of a backend's budget.
_SIDE_PIXELS_PER_COST = 16


class HistogramSettings(NamedTuple):
    """These are the checked arguments that say which force histograms of planar objects to compute, and how."""

    lines: Lines  # They set the directions.
    forces: Forces
    spacing: tuple[float, ...] = (1.0, 1.0)  # a pixel's height and width
    n_jobs: int | None = None

    @classmethod
    def of(
        cls, n_directions: Any, force: Any, spacing: Any, n_jobs: int | None = None
    ) -> "HistogramSettings":
        """Check the arguments of these names that the public functions take."""
        return cls(lines_of(n_directions), forces_of(force), spacing_of(spacing, 2), n_jobs)

    @property
    def rays(self) -> Rays:
        """The same directions, forces and spacing, in the form that correlation takes."""
        return Rays(circle_directions(self.lines.n_directions), self.forces, self.spacing, are_bins=True)


def place_pairs(
    objects: CroppedObjects, indices: np.ndarray, frame_shapes: np.ndarray | None = None
) -> np.ndarray:
    """Return the (pairs, `PairColumn`) table that places each argument and referent in their joint box.

    `indices` is (pairs, 2): each pair's argument and referent among `objects`. The joint box is the bounding box
    of both, or the whole frame if its (pairs, 2) heights and widths are given as `frame_shapes`.

    A row has the two indices, the argument's top and left in the joint box, the referent's, and the box's height
    and width. The argument is the object that is located, and the referent the one from which it is seen.
    """
    boxes = objects.boxes.take(indices, axis=0)  # (pairs, 2, `BoxField`)
    a_corners = boxes[:, 0, BOX_CORNER]
    b_corners = boxes[:, 1, BOX_CORNER]
    if frame_shapes is None:
        joint_corners = np.minimum(a_corners, b_corners)
        a_corners = a_corners - joint_corners
        b_corners = b_corners - joint_corners
        frame_shapes = np.maximum(a_corners + boxes[:, 0, BOX_SHAPE], b_corners + boxes[:, 1, BOX_SHAPE])
    # `concatenate` alone may choose Fortran order.
    pairs = np.empty((len(indices), _N_PAIR_COLUMNS), np.int64)
    return np.concatenate((indices, a_corners, b_corners, frame_shapes), axis=1, out=pairs)


def object_moments(backend: Backend, objects: CroppedObjects) -> Array:
    """Return each object's (objects, `Moment`) area, and its centroid within its bounding box, on the device."""
    # Each object is paired with itself. The joint box's size plays no part.
    pairs = np.zeros((len(objects.boxes), _N_PAIR_COLUMNS), np.int64)
    pairs[:, PAIR_INDICES] = np.arange(len(pairs))[:, None]
    return overlap_moments(backend, objects.crops, pairs)


def pair_histograms(
    backend: Backend, objects: CroppedObjects, pairs: np.ndarray, settings: HistogramSettings
) -> Array:
    """Return the (pairs, forces, directions) float64 histograms of placed pairs; zeros where an object is empty.

    Two crisp objects with square pixels are counted along digital lines. Any other pair is correlated. Neither
    depends on what else is in the batch.

    A *crisp* object is a mask of zeros and ones, and a *soft* one has values between. `pairs` is from
    `place_pairs`: each row has the indices of the argument and the referent, the top and left of each in a
    rectangle around both, and that rectangle's height and width.
    """
    lines, forces, spacing, n_jobs = settings
    values = objects.crops.values
    is_crisp = values.dtype.kind != "f"
    if is_crisp and spacing == (1, 1):
        return crisp_histograms(backend, objects, pairs, settings)
    rays = settings.rays
    if spacing[0] != spacing[1]:
        return crop_histograms(backend, _as_crops(objects), pairs[:, PAIR_INDICES], rays, n_jobs)
    if is_crisp:
        return _in_physical_units(backend, crisp_histograms(backend, objects, pairs, settings), rays)

    # Some objects are soft. Their pairs are correlated, and the other pairs are counted.
    has_soft = _are_soft(backend, objects)[pairs[:, PAIR_INDICES]].any(axis=1)
    correlated = crop_histograms(backend, _as_crops(objects), pairs[has_soft, PAIR_INDICES], rays, n_jobs)
    if has_soft.all():
        return correlated
    as_crisp = CroppedObjects(objects.crops.with_values(values.astype(np.uint8)), objects.boxes)
    counted = pair_histograms(backend, as_crisp, pairs[~has_soft], settings)
    histograms = backend.xp.empty((len(pairs), len(forces), lines.n_directions))
    histograms[backend.to_device(np.flatnonzero(has_soft))] = correlated
    histograms[backend.to_device(np.flatnonzero(~has_soft))] = counted
    return histograms


def _are_soft(backend: Backend, objects: CroppedObjects) -> np.ndarray:
    """Return, on the host, whether each object has a membership strictly between 0 and 1."""
    xp = backend.xp
    values = objects.crops.values
    # All objects lie in one flat array, so a running count at their offsets gives the count within each.
    soft_so_far = xp.concatenate([xp.zeros(1, np.int64), xp.cumsum((values > 0) & (values < 1))])
    return np.diff(to_host(soft_so_far[backend.to_device(objects.crops.offsets)])) > 0


def _as_crops(objects: CroppedObjects) -> list[Crop]:
    """Return each object as the `Crop` that correlation takes, without copying its pixels."""
    batch = objects.crops
    if batch.values.dtype.kind != "f":
        batch = batch.with_values(batch.values.view(bool))
    corners = objects.boxes[:, BOX_CORNER].tolist()
    return [Crop(batch[index], tuple(corner)) for index, corner in enumerate(corners)]


def _in_physical_units(backend: Backend, histograms: Array, rays: Rays) -> Array:
    """Convert histograms from pixels to the unit of a square pixel's side. A force is a length to the power 3 − r."""
    rays.needs_double(PairLayout.of_frame((1, 1)))  # This raises for a scale that float64 cannot hold.
    return histograms * backend.table(rays.spacing[0] ** (3 - rays.forces.exponent_array[:, None]))


def crisp_histograms(
    backend: Backend,
    objects: CroppedObjects,
    pairs: np.ndarray,
    settings: HistogramSettings,
    lands_missed: bool = True,
) -> Array:
    """Return the (pairs, forces, directions) histograms of pairs of binary masks, along digital lines.

    Two objects can be so small and distant that no line meets both. With `lands_missed`, the force of such a
    *missed* pair is put in the two bins nearest to the direction of their centroids.

    `pairs` is from `place_pairs`: each row has the indices of the argument and the referent, the top and left of
    each in a rectangle around both, and that rectangle's height and width.
    """
    lines, forces, _, n_jobs = settings
    # The backend takes only pairs in which both objects have pixels. An empty object has the shape (0, 0).
    shapes = objects.crops.shapes
    if not len(pairs) or np.count_nonzero(shapes) < shapes.size:
        present = np.flatnonzero(shapes[pairs[:, PAIR_INDICES]].all(axis=(1, 2)))
        if not len(pairs) or len(present) < len(pairs):
            histograms = backend.xp.zeros((len(pairs), len(forces), lines.n_directions))
            if len(present):
                found = crisp_histograms(backend, objects, pairs[present], settings, lands_missed)
                histograms[backend.table(present)] = found
            return histograms

    joint_shapes = pairs[:, _JOINT_SHAPE]
    tables = forces.tables(
        lines, joint_shapes.item(joint_shapes.argmax())
    )  # `max` is slower on a few numbers
    point_exponents = forces.exponent_array if lands_missed else None

    def compute(chosen: np.ndarray) -> Array:
        return pair_forces(backend, objects.crops, chosen, tables, point_exponents)

    if len(pairs) == 1:
        return compute(pairs)
    side_pixels = shapes[pairs[:, PAIR_INDICES]].sum(axis=(1, 2))
    costs = (side_pixels // _SIDE_PIXELS_PER_COST + len(forces)) * lines.n_directions
    return backend.join(run(backend, lambda batch: compute(pairs[batch]), costs, n_jobs))
