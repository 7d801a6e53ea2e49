"""A differentiable loss for "a lies in this direction of b"."""

import functools
import math
from numbers import Real
from typing import Any

import numpy as np

from ..backends import (
    Array,
    ArrayLibrary,
    as_array,
    convert_like,
    gpu_of,
    namespace,
    needs_pytorch,
    on_gpu_of,
)
from ..images import check_unit_range
from .laws import forces_of
from .soft.broadcasting import leading_shape
from .soft.correlation import correlate
from .soft.crops import MAX_POINTS, MEMBERSHIP_ADVICE
from .soft.rays import PairLayout, spacing_of
from .soft.tensors import call_with_tensors, check_room, library_for, memberships, plain_shape

_DEGREES = {"right": 0, "above": 90, "left": 180, "below": 270}
_REDUCTIONS = ("mean", "sum", "none")
_FORCES = (-2, 2)  # beyond these, a few pairs of pixels decide, and float32 cannot tell them from rounding
# A probability p counts as p³ + _LINEAR_SHARE · p. The cube silences a softmax's background: at 0.01, half a million
# pixels weigh as much as one certain pixel. The linear term leaves a gradient where p is 0.
_LINEAR_SHARE = 1e-4
_LEAST_MASS = 1e-6  # a mask that weighs this much is half present
# The cost of an angle mixes (1 − cos) / 2 with the angle itself, whose slope does not vanish on the opposite side.
_ANGLE_SHARE = 1 / 3


def relation_loss(
    a: Any, b: Any, direction: Any, *, force: float = 0.0, spacing: Any = None, reduction: str = "mean"
) -> Any:
    """Measure how far `a` is from lying in a direction of `b`, as a loss between 0 and 1.

    Each pair of a pixel of `a` and a pixel of `b` costs 0 if it lies exactly that way, 0.5 at a right angle, and 1
    the opposite way. The loss is the mean cost under the force histogram, taken over all directions at once rather
    than in bins. It is smooth in both masks, and does not depend on the objects' size. Probabilities count roughly
    as their cube, so the faint background of a softmax output has no say. An empty mask gives 1.

    Parameters
    ----------
    a, b : (..., H, W) or (..., D, H, W) tensors or arrays
        Probabilities in [0, 1], or crisp masks. Leading axes broadcast. The direction tells images from volumes.
    direction : str, float or sequence
        For images, "left", "right", "above" or "below", or degrees counter-clockwise from "right". Or a vector in
        the order of the array's axes: of two numbers for images, and three for volumes.
    force : float
        r, from −2 to 2, for the force 1 / distanceʳ. The higher it is, the more the nearest parts decide.
    spacing : float or sequence, optional
        The size of a pixel or voxel along each axis.
    reduction : "mean", "sum" or "none"
        How the pairs' losses are combined.

    Returns
    -------
    scalar, or (...) for `reduction="none"`
        The same kind of array as the masks, on their device: float64 for float64 masks, and otherwise float32.

    Examples
    --------
    >>> a, b = np.full((2, 64, 64), 0.01)
    >>> a[28:36, 4:12], b[28:36, 50:58] = 0.99, 0.99
    >>> [round(float(relation_loss(a, b, side)), 2) for side in ("left", "above", "right")]
    [0.01, 0.5, 0.99]
    """
    if needs_pytorch(a, b):
        return call_with_tensors(_loss_of_tensors, a, b, direction, force, spacing, reduction)
    template = b if gpu_of(a) is None and gpu_of(b) is not None else a
    with on_gpu_of(a, b):
        masks = [as_array(a), as_array(b)]
        library = ArrayLibrary.of(namespace(as_array(template)))
        costs = _Costs(direction, force, spacing, masks[0].shape, masks[1].shape)
        if costs.n_points > 4 * MAX_POINTS:
            raise ValueError(
                f"Masks of shape {costs.layout.a_shape} are too large for a loss. Crop them, or pool them and "
                "multiply `spacing` by the same factor."
            )
        a, b = (_array_memberships(library, mask, name) for mask, name in zip(masks, "ab", strict=True))
        loss = convert_like(library.xp.asarray(_reduce(_losses(library, a, b, costs), reduction)), template)
        return loss[()] if isinstance(loss, np.ndarray) else loss


def _array_memberships(library: ArrayLibrary, mask: Array, name: str) -> Array:
    if mask.dtype.kind not in "biuf":
        raise ValueError(f"{name} has type {mask.dtype}; it must hold booleans, integers or floats.")
    checked = check_unit_range(mask, name, MEMBERSHIP_ADVICE) if mask.dtype.kind == "f" else mask != 0
    return library.xp.asarray(library.cast(checked, np.float64 if library.is_double(mask) else np.float32))


def _loss_of_tensors(a: Any, b: Any, direction: Any, force: Any, spacing: Any, reduction: str) -> Array:
    library = library_for(a, b)
    a, b = library.tensor(a), library.tensor(b)
    costs = _Costs(direction, force, spacing, plain_shape(a), plain_shape(b))
    check_room(library, math.prod(costs.leading), costs.layout, np.float32)
    a, b = memberships(library, a, len(costs.axes), "a"), memberships(library, b, len(costs.axes), "b")
    return _reduce(_losses(library, a, b, costs), reduction)


def _reduce(losses: Array, reduction: str) -> Array:
    if reduction not in _REDUCTIONS:
        raise ValueError(f"reduction must be 'mean', 'sum' or 'none', not {reduction!r}.")
    if reduction == "none":
        return losses
    return losses.sum() / (max(math.prod(losses.shape), 1) if reduction == "mean" else 1)


def _unit_vector(direction: Any) -> tuple[float, ...]:
    """Check a `direction` argument, and return it as a unit vector in the order of the array's axes."""
    given: Any = direction.tolist() if hasattr(direction, "tolist") else direction
    given = _DEGREES.get(given) if isinstance(given, str) else given
    if isinstance(given, Real) and math.isfinite(given):
        return -math.sin(math.radians(given)), math.cos(math.radians(given))
    is_vector = isinstance(given, list | tuple) and len(given) in (2, 3)
    if is_vector and all(isinstance(part, Real) for part in given) and 0 < math.hypot(*given) < math.inf:
        return tuple(part / math.hypot(*given) for part in given)
    raise ValueError(
        "direction must be 'left', 'right', 'above' or 'below', an angle in degrees, or a non-zero vector of 2 "
        f"numbers for images or 3 for volumes, not {direction!r}."
    )


class _Costs:
    """The checked arguments that fix what each offset between two pixels costs."""

    def __init__(
        self, direction: Any, force: Any, spacing: Any, a_shape: tuple[int, ...], b_shape: tuple[int, ...]
    ) -> None:
        self.vector = _unit_vector(direction)
        n_axes = len(self.vector)
        self.axes = tuple(range(-n_axes, 0))
        self.spacing = spacing_of(spacing, n_axes)
        forces = forces_of(force)
        self.exponent = forces.exponents[0]
        if forces.is_list or forces.hybrid[0] or not _FORCES[0] <= self.exponent <= _FORCES[1]:
            raise ValueError(f"A loss takes one force from {_FORCES[0]} to {_FORCES[1]}, not {force!r}.")
        self.leading = leading_shape(a_shape, b_shape, n_axes)
        if 0 in a_shape[-n_axes:]:
            raise ValueError(f"a and b must have pixels, not the shape {a_shape[-n_axes:]}.")
        self.layout = PairLayout.of_frame(a_shape[-n_axes:])
        self.n_points = self.layout.n_points


def _losses(library: ArrayLibrary, a: Array, b: Array, costs: _Costs) -> Array:
    if not math.prod(costs.leading):
        return (a * b).sum(costs.axes)
    dtype = np.float64 if library.is_double(a) or library.is_double(b) else np.float32
    a, a_presence = _distribution(library.cast(a, dtype), costs.axes)
    b, b_presence = _distribution(library.cast(b, dtype), costs.axes)
    correlation = correlate(library, a, b, costs.layout)
    values = library.drop_noise(correlation.values, correlation.noise[..., None])
    kernels = _kept_kernels if library.keeps_constants else _kernels
    forces, agreeing = kernels(library, costs.layout, costs.vector, costs.exponent, costs.spacing, dtype)
    return 1 - a_presence * b_presence * (library.dot(values, agreeing) / library.dot(values, forces))


def _distribution(mask: Array, axes: tuple[int, ...]) -> tuple[Array, Array]:
    """Return a mask's weights scaled to a sum of 1, and how present it is, from 0 for an empty mask to 1."""
    weights = mask * (mask * mask + _LINEAR_SHARE)
    mass = weights.sum(axes)
    # The least mass is spread evenly, so that even an empty mask has a distribution and a finite gradient.
    padded = weights + _LEAST_MASS / math.prod(mask.shape[axis] for axis in axes)
    return padded / (mass + _LEAST_MASS)[(..., *[None] * len(axes))], mass / (mass + _LEAST_MASS)


def _kernels(
    library: ArrayLibrary,
    layout: PairLayout,
    vector: tuple[float, ...],
    exponent: float,
    spacing: tuple[float, ...],
    dtype: Any,
) -> tuple[Array, Array]:
    """Return the force of each offset of a flattened correlation, and that force times one less the offset's cost.

    Summing a histogram over all directions weighs an offset by φ(t) / t^(axes − 1). Distances are counted in the
    longest side of a pixel, and one under a half is taken as a half, so that the force of overlap stays finite.
    """
    steps = np.divide(spacing, max(spacing))
    coordinates = np.ix_(
        *(
            ((np.arange(size) + low) * step).astype(dtype)
            for size, low, step in zip(layout.fft_shape, layout.low, steps, strict=True)
        )
    )
    distances = np.sqrt(sum(np.square(along) for along in coordinates))
    cosines = sum(along * part for along, part in zip(coordinates, vector, strict=True))
    cosines /= np.maximum(distances, np.finfo(dtype).tiny)
    np.clip(cosines, -1, 1, out=cosines)
    agreement = (1 - _ANGLE_SHARE) / 2 * (1 + cosines) + _ANGLE_SHARE / math.pi * np.arccos(-cosines)
    forces = np.maximum(distances, 0.5) ** -(exponent + len(vector) - 1)
    return library.constant(forces.ravel()), library.constant((forces * np.minimum(agreement, 1)).ravel())


_kept_kernels = functools.lru_cache(maxsize=12)(_kernels)
