"""Checking the wanted directions, the force and the spacing."""

import math
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from ..laws import forces_of
from ..soft.rays import spacing_of

_DEGREES = {"right": 0, "above": 90, "left": 180, "below": 270}
# Under a steeper force, a few pairs of pixels decide, and float32 cannot tell them from rounding.
_MAX_EXPONENT = 2
_EXPECTED = (
    "direction must be 'left', 'right', 'above' or 'below', an angle in degrees, or a non-zero vector of 2 numbers "
    "for images or 3 for volumes. For one direction a sample, give a list of words or of vectors"
)


class Settings(NamedTuple):
    """The checked arguments that say how much each offset between two points counts, and what it costs."""

    vectors: np.ndarray  # (..., axes) unit vectors; the leading axes are those of the samples
    is_named: bool  # whether the caller gave words or an angle, which leave the number of axes unsaid
    exponent: float
    spacing: tuple[float, ...]

    @classmethod
    def of(cls, direction: Any, force: Any, spacing: Any) -> "Settings":
        """Check a caller's arguments, or raise a ValueError."""
        given = direction.tolist() if hasattr(direction, "tolist") else direction
        vectors = unit_vectors(given)
        forces = forces_of(force)
        if forces.is_list or forces.hybrid[0] or abs(forces.exponents[0]) > _MAX_EXPONENT:
            raise ValueError(f"This takes one force from {-_MAX_EXPONENT} to {_MAX_EXPONENT}, not {force!r}.")
        is_named = np.shape(np.array(given, object)) != vectors.shape
        return cls(vectors, is_named, forces.exponents[0], spacing_of(spacing, vectors.shape[-1]))

    @property
    def n_axes(self) -> int:
        """Return 2 for images and 3 for volumes."""
        return len(self.spacing)

    @property
    def axes(self) -> tuple[int, ...]:
        """Return the axes of one mask, counted from the last."""
        return tuple(range(-self.n_axes, 0))

    def for_samples(self, leading: tuple[int, ...]) -> "Settings":
        """Return the settings with vectors that broadcast against `leading` axes, starting from the first of them."""
        own = self.vectors.shape[:-1]
        padded = own + (1,) * (len(leading) - len(own))
        try:
            np.broadcast_shapes(padded, leading)
        except ValueError:
            raise ValueError(f"The directions have the shape {own}, but the samples {leading}.") from None
        return self._replace(vectors=self.vectors.reshape(*padded, self.n_axes))

    def refuse_volumes(self, *shapes: tuple[int, ...]) -> None:
        """Raise a ValueError for a word or an angle with masks of shapes such as (B, C, D, H, W)."""
        depths = {shape[-3] for shape in shapes if len(shape) > 2}
        if self.is_named and max(map(len, shapes)) >= 5 and len(depths) == 1 and depths != {1}:
            raise ValueError(
                f"Masks of shape {max(shapes, key=len)} look like volumes, in which a word or an angle names no "
                "direction. Give a vector of 3 numbers in the order of the axes, such as (0, 0, -1), or one of 2 "
                "numbers to take each slice as an image."
            )


def unit_vectors(direction: Any) -> np.ndarray:
    """Return a word, an angle, a vector or nested lists of words or vectors as (..., axes) unit vectors."""
    given = direction.tolist() if hasattr(direction, "tolist") else direction
    given = _DEGREES.get(given) if isinstance(given, str) else given
    if isinstance(given, Real) and math.isfinite(given):
        return np.array([-math.sin(math.radians(given)), math.cos(math.radians(given))])
    if isinstance(given, list | tuple):
        if not all(isinstance(part, Real) for part in given):
            each = [unit_vectors(part) for part in given]
            if len({vectors.shape for vectors in each}) == 1:
                return np.stack(each)
        elif len(given) in (2, 3) and 0 < math.hypot(*given) < math.inf:
            return np.array(given) / math.hypot(*given)
    raise ValueError(f"{_EXPECTED}, not {direction!r}.")
