"""The force between two pixels at each offset, and how well that offset agrees with a direction."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ...runtime import Array, ArrayLibrary
from ..soft.rays import PairLayout
from .settings import Settings

# The cost of an angle mixes (1 − cos) / 2 with the angle itself, whose slope does not vanish on the opposite side.
_ANGLE_WEIGHT = 1 / 3
_MAX_KEPT_POINTS = 1 << 24  # larger tables would hold too much memory between calls

#: A function of an array module and of cosines, which rates each angle from the wanted direction.
Profile = Callable[[Any, Array], Array]


def agreement(xp: Any, cosines: Array) -> Array:
    """Return one minus the loss's cost of each angle: 1 in the wanted direction, 0.5 across it and 0 against it."""
    return (1 - _ANGLE_WEIGHT) / 2 * (1 + cosines) + _ANGLE_WEIGHT / math.pi * xp.arccos(-cosines)


def offset_tables(
    library: ArrayLibrary, layout: PairLayout, settings: Settings, profile: Profile, dtype: Any
) -> tuple[Array, Array]:
    """Return the force at each offset of a flattened correlation, and that force times each direction's profile.

    Their shapes are (points,), and the directions' leading axes followed by that.
    """
    is_kept = library.keeps_constants and layout.n_points <= _MAX_KEPT_POINTS
    build = _kept_tables if is_kept else _tables
    vectors = list(map(tuple, settings.vectors.reshape(-1, settings.n_axes).tolist()))
    tables = {
        vector: build(library, layout, vector, settings.exponent, settings.spacing, profile, dtype)
        for vector in set(vectors)
    }
    forces, rated = tables[vectors[0]]
    if len(vectors) > 1:
        rated = library.xp.stack([tables[vector][1] for vector in vectors])
    return forces, rated.reshape(*settings.vectors.shape[:-1], -1)


def _tables(
    library: ArrayLibrary,
    layout: PairLayout,
    vector: tuple[float, ...],
    exponent: float,
    spacing: tuple[float, ...],
    profile: Profile,
    dtype: Any,
) -> tuple[Array, Array]:
    """Build `offset_tables` for one direction.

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
    ratings = np.minimum(profile(np, np.clip(cosines, -1, 1, out=cosines)), 1)
    forces = np.maximum(distances, 0.5) ** -(exponent + len(vector) - 1)
    return library.constant(forces.ravel()), library.constant((forces * ratings).ravel())


_kept_tables = functools.lru_cache(maxsize=12)(_tables)
