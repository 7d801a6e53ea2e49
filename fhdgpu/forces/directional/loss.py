"""`relation_loss`, a differentiable loss for "a lies in this direction of b"."""

import math
from typing import Any

from ...runtime import Array
from ..soft.broadcasting import leading_shape
from ..soft.tensors import plain_shape
from .boxes import box_losses, refuse_boxes
from .masks import mask_losses
from .operands import call_in_library, library_of
from .settings import Settings

_REDUCTIONS = ("mean", "sum", "none")


def relation_loss(
    a: Any,
    b: Any,
    direction: Any,
    *,
    kind: str | None = None,
    force: float = 0.0,
    spacing: Any = None,
    reduction: str = "mean",
) -> Any:
    """Measure how far `a` is from lying in a direction of `b`, as a differentiable loss between 0 and 1.

    Each pair of a point of `a` and a point of `b` costs 0 if it lies exactly that way, 0.5 at a right angle, and 1
    the opposite way. The loss is the mean cost under the force histogram, so a pair at a distance d counts as 1 / d in
    an image and as 1 / d² in a volume, times the force. It is smooth, and does not depend on the objects' size.
    Probabilities count roughly as their cube, so the faint background of a softmax output has almost no effect.

    A mask in which no probability reaches 0.25 is absent, and its pair has no gradient. An empty mask gives 1.

    Parameters
    ----------
    a, b : tensor or array_like of shape (..., H, W), (..., D, H, W) or (..., 4)
        Probabilities in [0, 1], crisp masks, or boxes. The direction tells images from volumes. Leading axes
        broadcast, but (B, 1) with (B,) is refused. Integers are inside where they are positive, and 255 beside other
        labels is refused as a likely ignore index.
    direction : str, float, sequence of float, or sequence of words or vectors
        For images, "left", "right", "above" or "below", or degrees counter-clockwise from "right". Or a vector in
        the order of the array's axes: of two numbers for images and boxes, and three for volumes. A list of B words,
        or a (B, 2) or (B, 3) array, gives each sample along the first axis its own.
    kind : {"masks", "boxes"}, optional
        Boxes are x1, y1, x2, y2 with y down, and a row of zeros is absent. The default is masks, unless the arrays
        look like boxes, which is an error.
    force : float
        The exponent r, from −2 to 2, of the force 1 / distanceʳ. The higher it is, the more the nearest parts decide.
        Up to 0, masks of more than 64³ pixels are pooled to about that many.
    spacing : float or sequence of float, optional
        The size of a pixel or voxel along each axis. For normalized boxes, it is the image's height and width.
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
    >>> round(float(fhdgpu.relation_loss([4, 28, 12, 36], [50, 28, 58, 36], "left", kind="boxes")), 2)
    0.01
    """
    return call_in_library(_loss, a, b, direction, kind, force, spacing, reduction)


def _loss(
    a: Any, b: Any, direction: Any, kind: str | None, force: Any, spacing: Any, reduction: str
) -> Array:
    """Return `relation_loss` for the arrays of one library."""
    library, a, b = library_of(a, b)
    settings = Settings.of(direction, force, spacing)
    a_shape = plain_shape(a)
    b_shape = plain_shape(b)
    if kind == "boxes":
        if a_shape[-1:] != (4,) or settings.n_axes != 2:
            raise ValueError(f"Boxes have the shape (..., 4) and a direction in the plane; a is {a_shape}.")
        leading = _paired_shape(a_shape, b_shape, 1)
        losses, is_absent = box_losses(library, a, b, settings.for_samples(leading))
    elif kind in (None, "masks"):
        if kind is None and settings.n_axes == 2:
            a = refuse_boxes(library, a, b)
        settings.refuse_volumes(a_shape, b_shape)
        leading = _paired_shape(a_shape, b_shape, settings.n_axes)
        losses, is_absent = mask_losses(library, a, b, leading, settings.for_samples(leading))
    else:
        raise ValueError(f"kind must be 'masks' or 'boxes', not {kind!r}.")
    # The loss ignores a mask's scale, so a gradient would grow an absent class wherever the relation holds.
    return reduce(library.xp.where(is_absent, library.detach(losses), losses), reduction)


def _paired_shape(a_shape: tuple[int, ...], b_shape: tuple[int, ...], n_axes: int) -> tuple[int, ...]:
    """Return the shape of the pairs of objects that have `n_axes` each, or raise a ValueError."""
    shorter, longer = sorted([a_shape[:-n_axes], b_shape[:-n_axes]], key=len)
    if longer == (*shorter, 1) and math.prod(shorter) > 1:
        raise ValueError(
            f"The shapes {a_shape} and {b_shape} would pair every sample with every other. Give both a channel "
            "axis, as in `target[:, None]`, or neither. For all pairs, use `target[None]`."
        )
    leading = leading_shape(a_shape, b_shape, n_axes)
    if 0 in a_shape[-n_axes:]:
        raise ValueError(f"a and b must have pixels, not the shape {a_shape[-n_axes:]}.")
    return leading


def reduce(losses: Array, reduction: str) -> Array:
    """Return the losses as they are, their sum, or their mean. The mean of no losses is 0."""
    if reduction not in _REDUCTIONS:
        raise ValueError(f"reduction must be 'mean', 'sum' or 'none', not {reduction!r}.")
    if reduction == "none":
        return losses
    return losses.sum() / (max(math.prod(losses.shape), 1) if reduction == "mean" else 1)
