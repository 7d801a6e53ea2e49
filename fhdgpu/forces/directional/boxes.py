"""The loss between axis-aligned boxes, by quadrature over the offsets between their points."""

import math

import numpy as np

from ...runtime import Array, ArrayLibrary
from .offsets import agreement
from .operands import float_type
from .settings import Settings

_N_NODES = 48  # along each axis
# The nodes, as fractions of the range of offsets.
_NODES = (np.arange(_N_NODES) + 0.5) / _N_NODES
_TINY = 1e-18  # keeps the loss of two equal points finite, and has a square in float32
_MAX_COSINE = 1 - 1e-6  # the angle's slope is infinite at 1


def box_losses(library: ArrayLibrary, a: Array, b: Array, settings: Settings) -> tuple[Array, Array]:
    """Return the loss of each pair of (..., 4) boxes, and whether one of them is a row of zeros, which pads a batch.

    It is the loss of the boxes' masks. Along each axis, the offsets between their points have a trapezoidal density.
    """
    xp = library.xp
    dtype = float_type(library, a, b)
    a = _checked(library, library.cast(a, dtype), "a")
    b = _checked(library, library.cast(b, dtype), "b")
    scale = library.constant(np.array(settings.spacing[::-1], dtype))  # for x and y
    a_sides = (a[..., 2:] - a[..., :2]) * scale
    b_sides = (b[..., 2:] - b[..., :2]) * scale
    lowest = (a[..., :2] - b[..., 2:]) * scale
    spans = a_sides + b_sides
    # The loss does not depend on the unit, so one is chosen in which no power overflows.
    unit = library.detach(abs(lowest) + spans).sum(-1)[..., None] + _TINY

    nodes = library.constant(_NODES.astype(dtype))
    offsets = (lowest / unit)[..., None] + (spans / unit)[..., None] * nodes  # (..., 2, nodes)
    ramps = (xp.minimum(a_sides, b_sides) / (spans + _TINY)).clip(_NODES[0], None)
    densities = xp.minimum(xp.minimum(nodes, 1 - nodes), ramps[..., None])
    x = offsets[..., 0, None, :]
    y = offsets[..., 1, :, None]
    # Distances are softened by one step between nodes, so that the gradient does not ripple where boxes overlap.
    softening = ((spans / unit / _N_NODES) ** 2).sum(-1) / 2 + _TINY**0.5
    distances = xp.sqrt(x * x + y * y + softening[..., None, None])
    forces = densities[..., 0, None, :] * densities[..., 1, :, None] * distances ** -(settings.exponent + 1)

    vectors = library.constant(settings.vectors.astype(dtype))[..., None, None, :]
    cosines = ((y * vectors[..., 0] + x * vectors[..., 1]) / distances).clip(-_MAX_COSINE, _MAX_COSINE)
    losses = 1 - (forces * agreement(xp, cosines)).sum((-2, -1)) / forces.sum((-2, -1))
    is_absent = (a == 0).all(-1) | (b == 0).all(-1)
    return xp.where(is_absent, 1, losses), is_absent


def _checked(library: ArrayLibrary, boxes: Array, name: str) -> Array:
    """Return the boxes, unless one ends before it starts. Errors call them `name`."""
    complaint = (
        f"A box of {name} ends before it starts. Boxes are x1, y1, x2, y2; convert those that have a width and a "
        "height."
    )
    return library.refuse_if((boxes[..., 2:] < boxes[..., :2]).any(), boxes, complaint)


def refuse_boxes(library: ArrayLibrary, a: Array, b: Array) -> Array:
    """Return `a`, unless the rows of both arrays are boxes, and hold two values besides zero as no crisp mask does."""
    if not all(array.shape[-1:] == (4,) and math.prod(array.shape) for array in (a, b)):
        return a
    rows = library.xp.concatenate([library.cast(array, np.float32).reshape(-1, 4) for array in (a, b)])
    rows = library.detach(rows)
    is_box = (rows[:, 2:] > rows[:, :2]).all(-1) | (rows == 0).all(-1)
    is_graded = ((rows != 0) & (rows != rows.max())).any()
    complaint = 'a and b look like boxes. Pass kind="boxes" if they are, and kind="masks" if they are not.'
    return library.refuse_if(is_box.all() & is_graded, a, complaint)
