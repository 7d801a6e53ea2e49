"""The loss between masks, from their correlation."""

import math

import numpy as np

from ...runtime import Array, ArrayLibrary
from ..soft.correlation import correlate
from ..soft.rays import PairLayout
from ..soft.tensors import plain_shape
from .offsets import agreement, offset_tables
from .operands import MIN_MASS, check_size, float_type, read_memberships, weights_of
from .settings import Settings

# A mask is absent if no probability reaches this. It lies below the even start of a softmax over a few classes.
_MIN_PEAK = 0.25
# Larger frames are pooled to this many cells, unless the force lets the nearest parts decide.
_MAX_CELLS = 64**3


def mask_losses(
    library: ArrayLibrary, a: Array, b: Array, leading: tuple[int, ...], settings: Settings
) -> tuple[Array, Array]:
    """Return each pair's loss, and whether one of its masks is absent.

    The loss is one minus the fraction of the pair's force that agrees with the direction. The correlation of the
    masks' weights says how often each offset between two pixels occurs, so both forces are dot products with it.
    """
    frame = plain_shape(a)[-settings.n_axes :]
    factors = _pooling_factors(frame, settings)
    layout = PairLayout.of_frame(tuple(math.ceil(cells) for cells in np.divide(frame, factors)))
    for held in (
        PairLayout(frame, (1,) * len(frame), layout.offset),
        layout,
    ):  # the masks, and their correlation
        check_size(library, a, math.prod(leading), held)
    dtype = float_type(library, a, b)
    a = library.cast(read_memberships(library, a, settings.n_axes, "a"), dtype)
    b = library.cast(read_memberships(library, b, settings.n_axes, "b"), dtype)
    if not math.prod(leading):
        nothing = (a * b).sum(settings.axes)  # There are no pairs, but the empty result still has a gradient.
        return nothing, nothing > 0
    a_peaks, b_peaks = (library.xp.amax(library.detach(mask), settings.axes) for mask in (a, b))

    a, a_presence = _normalize(_pool(library, weights_of(a), factors), settings.axes)
    b, b_presence = _normalize(_pool(library, weights_of(b), factors), settings.axes)
    correlation = correlate(library, a, b, layout)
    values = library.drop_noise(correlation.values, correlation.noise[..., None])
    pooled = settings._replace(spacing=tuple(np.multiply(settings.spacing, factors).tolist()))
    forces, agreeing = offset_tables(library, layout, pooled, agreement, dtype)
    losses = 1 - a_presence * b_presence * (library.dot(values, agreeing) / library.dot(values, forces))
    return losses, (a_peaks < _MIN_PEAK) | (b_peaks < _MIN_PEAK)


def _pooling_factors(frame: tuple[int, ...], settings: Settings) -> list[int]:
    """Return how many pixels make one cell along each axis. The axis with the shortest cells is coarsened first."""
    factors = [1] * len(frame)
    while settings.exponent <= 0 and math.prod(frame) > _MAX_CELLS * math.prod(factors):
        open_axes = [axis for axis, side in enumerate(frame) if factors[axis] < side]
        factors[min(open_axes, key=lambda axis: factors[axis] * settings.spacing[axis])] += 1
    return factors


def _pool(library: ArrayLibrary, weights: Array, factors: list[int]) -> Array:
    """Return the sum of the weights in each cell, for cells of `factors` pixels along the last axes."""
    for axis, factor in enumerate(factors, weights.ndim - len(factors)):
        if factor == 1:
            continue
        if n_missing := -weights.shape[axis] % factor:
            padding = library.xp.zeros_like(weights[(*[slice(None)] * axis, slice(n_missing))])
            weights = library.xp.concatenate([weights, padding], axis)
        weights = weights.reshape(*weights.shape[:axis], -1, factor, *weights.shape[axis + 1 :]).sum(axis + 1)
    return weights


def _normalize(weights: Array, axes: tuple[int, ...]) -> tuple[Array, Array]:
    """Return each mask's weights scaled to a sum of 1, and how present it is, from 0 for an empty mask to 1."""
    mass = weights.sum(axes)
    # `MIN_MASS` is spread evenly, so that even an empty mask has a distribution and a finite gradient.
    padded = weights + MIN_MASS / math.prod(weights.shape[axis] for axis in axes)
    padded_mass = mass + MIN_MASS
    return padded / padded_mass[(..., *[None] * len(axes))], mass / padded_mass
