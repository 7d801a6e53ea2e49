"""This module holds `relation_loss`, a differentiable loss for "a lies in this direction of b"."""

import functools
import math
from numbers import Real
from typing import Any

import numpy as np

from ..images import check_unit_range
from ..runtime import Array, ArrayLibrary, as_array, convert_like, namespace, needs_pytorch, on_gpu_of
from .laws import forces_of
from .soft.broadcasting import leading_shape, template_of_pair
from .soft.correlation import correlate
from .soft.crops import MAX_POINTS, MEMBERSHIP_ADVICE
from .soft.rays import PairLayout, spacing_of
from .soft.tensors import call_with_tensors, check_room, library_for, memberships, plain_shape

_DEGREES = {"right": 0, "above": 90, "left": 180, "below": 270}
_REDUCTIONS = ("mean", "sum", "none")
# Under a steeper force, a few pairs of pixels decide, and float32 cannot tell them from rounding.
_MAX_EXPONENT = 2
# A probability p counts as p³ + _LINEAR_WEIGHT · p. The cube silences a softmax's background: at 0.01, half a million
# pixels weigh as much as one certain pixel. The linear term leaves a gradient where p is 0.
_LINEAR_WEIGHT = 1e-4
_MIN_MASS = 1e-6  # a mask that weighs this much is half present
# The cost of an angle mixes (1 − cos) / 2 with the angle itself, whose slope does not vanish on the opposite side.
_ANGLE_WEIGHT = 1 / 3


def relation_loss(
    a: Any, b: Any, direction: Any, *, force: float = 0.0, spacing: Any = None, reduction: str = "mean"
) -> Any:
    """Measure how far `a` is from lying in a direction of `b`, as a differentiable loss between 0 and 1.

    Each pair of a pixel of `a` and a pixel of `b` costs 0 if it lies exactly that way, 0.5 at a right angle, and 1
    the opposite way. The loss is the mean cost under the force histogram, taken over all directions at once rather
    than in bins. It is smooth in both masks, and does not depend on the objects' size. Probabilities count roughly
    as their cube, so the faint background of a softmax output has almost no effect. An empty mask gives 1.

    Parameters
    ----------
    a, b : tensor or array_like of shape (..., H, W) or (..., D, H, W)
        Probabilities in [0, 1], or crisp masks. Leading axes broadcast. The direction tells images from volumes.
    direction : str, float or sequence of float
        For images, "left", "right", "above" or "below", or degrees counter-clockwise from "right". Or a vector in
        the order of the array's axes: of two numbers for images, and three for volumes.
    force : float
        The exponent r, from −2 to 2, of the force 1 / distanceʳ. The higher it is, the more the nearest parts decide.
    spacing : float or sequence of float, optional
        The size of a pixel or voxel along each axis.
    reduction : {"mean", "sum", "none"}
        How the pairs' losses are combined.

    Returns
    -------
    scalar, or array with the leading axes for `reduction="none"`
        The same kind of array as the masks, on their device. It is float64 for float64 masks, and otherwise float32.

    Examples
    --------
    >>> import numpy as np
    >>> import fhdgpu
    >>> a, b = np.full((2, 64, 64), 0.01)
    >>> a[28:36, 4:12] = 0.99
    >>> b[28:36, 50:58] = 0.99
    >>> [round(float(fhdgpu.relation_loss(a, b, side)), 2) for side in ("left", "above", "right")]
    [0.01, 0.5, 0.99]
    """
    if needs_pytorch(a, b):
        return call_with_tensors(_loss_of_tensors, a, b, direction, force, spacing, reduction)
    template_array = template_of_pair(a, b)
    with on_gpu_of(a, b):
        library = ArrayLibrary.of(namespace(as_array(template_array)))
        a = as_array(a)
        b = as_array(b)
        settings = _LossSettings(direction, force, spacing, a.shape, b.shape)
        if settings.layout.n_points > 4 * MAX_POINTS:
            raise ValueError(
                f"Masks of shape {settings.layout.a_shape} are too large for a loss. Crop them, or pool them and "
                "multiply `spacing` by the same factor."
            )
        losses = _losses(
            library, _array_memberships(library, a, "a"), _array_memberships(library, b, "b"), settings
        )
        loss = convert_like(library.xp.asarray(_reduce(losses, reduction)), template_array)
        return loss[()] if isinstance(loss, np.ndarray) else loss


def _array_memberships(library: ArrayLibrary, mask: Array, name: str) -> Array:
    """Check a NumPy or CuPy mask, and return it as float32 or float64 memberships. Errors call it `name`."""
    if mask.dtype.kind not in "biuf":
        raise ValueError(f"{name} has type {mask.dtype}; it must hold booleans, integers or floats.")
    checked = check_unit_range(mask, name, MEMBERSHIP_ADVICE) if mask.dtype.kind == "f" else mask != 0
    return library.xp.asarray(library.cast(checked, np.float64 if library.is_double(mask) else np.float32))


def _loss_of_tensors(a: Any, b: Any, direction: Any, force: Any, spacing: Any, reduction: str) -> Array:
    """Return `relation_loss` by PyTorch's operations, for masks of which at least one is a tensor."""
    library = library_for(a, b)
    a = library.tensor(a)
    b = library.tensor(b)
    settings = _LossSettings(direction, force, spacing, plain_shape(a), plain_shape(b))
    check_room(library, math.prod(settings.leading), settings.layout, np.float32)
    a = memberships(library, a, len(settings.axes), "a")
    b = memberships(library, b, len(settings.axes), "b")
    return _reduce(_losses(library, a, b, settings), reduction)


def _reduce(losses: Array, reduction: str) -> Array:
    """Return the losses as they are, their sum, or their mean. The mean of no losses is 0."""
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


class _LossSettings:
    """These are the checked arguments of `relation_loss`, which fix what each offset between two pixels costs."""

    def __init__(
        self, direction: Any, force: Any, spacing: Any, a_shape: tuple[int, ...], b_shape: tuple[int, ...]
    ) -> None:
        """Check the arguments against each other and the masks' shapes, or raise a ValueError."""
        self.vector = _unit_vector(direction)
        n_axes = len(self.vector)
        self.axes = tuple(range(-n_axes, 0))
        self.spacing = spacing_of(spacing, n_axes)
        forces = forces_of(force)
        self.exponent = forces.exponents[0]
        if forces.is_list or forces.hybrid[0] or abs(self.exponent) > _MAX_EXPONENT:
            raise ValueError(
                f"A loss takes one force from {-_MAX_EXPONENT} to {_MAX_EXPONENT}, not {force!r}."
            )
        self.leading = leading_shape(a_shape, b_shape, n_axes)
        if 0 in a_shape[-n_axes:]:
            raise ValueError(f"a and b must have pixels, not the shape {a_shape[-n_axes:]}.")
        self.layout = PairLayout.of_frame(a_shape[-n_axes:])


def _losses(library: ArrayLibrary, a: Array, b: Array, settings: _LossSettings) -> Array:
    """Return each pair's loss: one minus the fraction of its force that agrees with the direction.

    The correlation of the masks' weights says how often each offset between two pixels occurs, so both the whole force
    and the agreeing force are dot products with it.
    """
    if not math.prod(settings.leading):
        return (a * b).sum(settings.axes)  # There are no pairs, but the empty result still has a gradient.
    dtype = np.float64 if library.is_double(a) or library.is_double(b) else np.float32
    a, a_presence = _distribution(library.cast(a, dtype), settings.axes)
    b, b_presence = _distribution(library.cast(b, dtype), settings.axes)
    correlation = correlate(library, a, b, settings.layout)
    values = library.drop_noise(correlation.values, correlation.noise[..., None])
    get_weights = _kept_offset_weights if library.keeps_constants else _offset_weights
    forces, agreeing = get_weights(
        library, settings.layout, settings.vector, settings.exponent, settings.spacing, dtype
    )
    return 1 - a_presence * b_presence * (library.dot(values, agreeing) / library.dot(values, forces))


def _distribution(mask: Array, axes: tuple[int, ...]) -> tuple[Array, Array]:
    """Return a mask's weights scaled to a sum of 1, and how present it is, from 0 for an empty mask to 1."""
    weights = mask * (mask * mask + _LINEAR_WEIGHT)
    mass = weights.sum(axes)
    # `_MIN_MASS` is spread evenly, so that even an empty mask has a distribution and a finite gradient.
    padded = weights + _MIN_MASS / math.prod(mask.shape[axis] for axis in axes)
    padded_mass = mass + _MIN_MASS
    return padded / padded_mass[(..., *[None] * len(axes))], mass / padded_mass


def _offset_weights(
    library: ArrayLibrary,
    layout: PairLayout,
    vector: tuple[float, ...],
    exponent: float,
    spacing: tuple[float, ...],
    dtype: Any,
) -> tuple[Array, Array]:
    """Return the force of each offset of a flattened correlation, and that force times one minus the offset's cost.

    Summing a histogram over all directions weighs an offset by φ(t) / t^(axes − 1). Distances are counted in the
    longest side of a pixel, and one under a half is taken as a half, so that the force of overlap stays finite.
    """
    steps = np.divide(spacing, max(spacing))
    offsets = []  # along each axis
    for size, low, step in zip(layout.fft_shape, layout.low, steps, strict=True):
        offsets.append(((np.arange(size) + low) * step).astype(dtype))
    coordinates = np.ix_(*offsets)
    distances = np.sqrt(sum(np.square(along) for along in coordinates))
    cosines = sum(along * part for along, part in zip(coordinates, vector, strict=True))
    cosines /= np.maximum(distances, np.finfo(dtype).tiny)
    np.clip(cosines, -1, 1, out=cosines)
    agreement = (1 - _ANGLE_WEIGHT) / 2 * (1 + cosines) + _ANGLE_WEIGHT / math.pi * np.arccos(-cosines)
    forces = np.maximum(distances, 0.5) ** -(exponent + len(vector) - 1)
    return library.constant(forces.ravel()), library.constant((forces * np.minimum(agreement, 1)).ravel())


_kept_offset_weights = functools.lru_cache(maxsize=12)(_offset_weights)
