"""Force laws, and the weight K(d) that each gives to two pixels that are d steps apart on a line.

K(d) is the force 1 / tʳ integrated over all pairs of points of two unit segments whose centers are d apart.
"""

import functools
import math
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from .ops import Lines
from .ops.pair_forces import ForceTables

MAX_EXPONENT = 32
# From this distance on, three terms of K's series in 1 / d² are exact in float64.
_SERIES_DISTANCE = 1024
# An exponent this near to 1 or 2, where the formulas have poles, is taken as that integer.
_EXPONENT_ROUNDING = 1e-9


@dataclass(frozen=True)
class Forces:
    """A checked `force` argument: one or more force laws."""

    exponents: tuple[float, ...]  # r, for the force 1 / distanceʳ; 2 for a hybrid force
    hybrid: tuple[bool, ...]
    is_list: bool = False  # whether results have an axis for the forces
    # A hybrid force is constant within the greater of these multiples of two diameters: the smaller object's, and
    # the overlap's. The defaults are HoFpy's.
    size_fraction: float = 0.01
    overlap_fraction: float = 3.0

    def __len__(self) -> int:
        return len(self.exponents)

    @property
    def constant(self) -> bool:
        """Whether every force is the constant force, r = 0."""
        return not any(self.exponents)

    @functools.cached_property
    def can_diverge(self) -> bool:
        """Whether any of the forces is infinite between objects that overlap."""
        laws = zip(self.exponents, self.hybrid, strict=True)
        return any(exponent >= 1 and not is_hybrid for exponent, is_hybrid in laws)

    @functools.cached_property
    def exponent_array(self) -> np.ndarray:
        """The exponents as a float64 array, which must not be changed."""
        return np.array(self.exponents)

    def caps(self, smaller: Any, overlap: Any, n_axes: int, xp: Any = np) -> Any:
        """Return the distances within which a hybrid force is constant, given arrays of areas or volumes.

        Those are the sizes of each pair's smaller object and of its overlap. A diameter is that of a disk or ball.
        """
        by_size = self.size_fraction * abs(smaller) ** (1 / n_axes)
        by_overlap = self.overlap_fraction * abs(overlap) ** (1 / n_axes)
        return xp.maximum(by_size, by_overlap) * (2 * n_axes / math.pi) ** (1 / n_axes)

    def tables(self, lines: Lines, n_steps: int) -> ForceTables:
        """Return the tables of these forces along digital lines of up to `n_steps` steps."""
        # The length is rounded up to a power of two, so that few tables are ever made.
        return _force_tables(self, lines, max(_SERIES_DISTANCE, 1 << n_steps.bit_length()))


def forces_of(force: Any) -> Forces:
    """Check a `force` argument: a number r for the force 1 / distanceʳ, `"hybrid"`, or a list of those."""
    if hasattr(force, "tolist"):
        force = force.tolist()
    if type(force) in (float, int, str):
        return _single_force(force)
    if isinstance(force, list | tuple | range):
        return _parse_forces(list(force), is_list=True)
    return _parse_forces([force], is_list=False)


@functools.lru_cache(maxsize=64)
def _single_force(force: float | str) -> Forces:
    """Return the usual argument's `Forces` from a cache, since parsing it is a tenth of a small call."""
    return _parse_forces([force], is_list=False)


def _parse_forces(given: list[Any], is_list: bool) -> Forces:
    """Return the `Forces` of a list of numbers and `"hybrid"`, or raise a ValueError."""
    if not given:
        raise ValueError("force is an empty list; give at least one number or 'hybrid'.")
    hybrid = [isinstance(force, str) and force == "hybrid" for force in given]
    exponents = [
        2.0 if is_hybrid else _check_exponent(force) for force, is_hybrid in zip(given, hybrid, strict=True)
    ]
    return Forces(tuple(exponents), tuple(hybrid), is_list)


def _check_exponent(force: Any) -> float:
    """Return a force's exponent as a float, or raise a ValueError if it is not a number in range."""
    if not isinstance(force, float | Real) or not abs(float(force)) <= MAX_EXPONENT:
        raise ValueError(
            f"force must be a number from −{MAX_EXPONENT} to {MAX_EXPONENT}, 'hybrid', or a list of those, "
            f"not {force!r}."
        )
    exponent = float(force) + 0.0  # Adding 0 turns −0, which shares its place in the cache, into 0.
    for pole in 1.0, 2.0:
        if abs(exponent - pole) < _EXPONENT_ROUNDING:
            return pole
    return exponent


@functools.lru_cache(maxsize=32)
def _force_tables(forces: Forces, lines: Lines, reach: int) -> ForceTables:
    """Return the tables of some forces along some lines, for the signed distances from −`reach` to `reach`.

    A row of weights has K(|d|), for two pixels d steps apart, at the index `reach` + d. The scale of the force r in
    the direction θ is mʳ⁻¹, where m = max(|cos θ|, |sin θ|) and a step is 1 / m long.
    """
    one_sided = np.stack([_pixel_weights(exponent, reach) for exponent in forces.exponents])
    weights = np.hstack([one_sided[:, :0:-1], one_sided])
    scales = lines.strides ** (forces.exponent_array[:, None] - 1)
    weights.flags.writeable = scales.flags.writeable = False  # so that a GPU keeps its copies
    families = lines.axes, lines.slopes, lines.bins, lines.strides
    fractions = forces.size_fraction, forces.overlap_fraction
    return ForceTables(*families, weights, scales, np.array(forces.hybrid), forces.constant, *fractions)


def _pixel_weights(r: float, reach: int) -> np.ndarray:
    """Return K(0) to K(`reach`) for the force 1 / tʳ.

    The closed form, a second difference of the force's potential, loses its digits to cancellation. So near
    distances use Gauss-Legendre quadrature, and far ones a series.

    K(d) is the force integrated over two unit segments whose centers are d apart. K(0) counts half of a pixel with
    itself, since the other half belongs to the opposite direction.
    """
    if r == 0:
        return np.concatenate([[0.5], np.ones(reach)])
    overlap = 1 / ((1 - r) * (2 - r)) if r < 1 else math.inf

    # K(d) = ∫ (1 − u) ((d + u)⁻ʳ + (d − u)⁻ʳ) du, over u from 0 to 1.
    distances = np.arange(2, _SERIES_DISTANCE)[:, None]
    nodes, node_weights = gauss_rule(24)
    near = ((distances + nodes) ** -r + (distances - nodes) ** -r) @ (node_weights * (1 - nodes))

    # K(d) = d⁻ʳ (1 + r (r + 1) / 12 d² + r (r + 1) (r + 2) (r + 3) / 360 d⁴ + ...).
    far_distances = np.arange(_SERIES_DISTANCE, reach + 1.0)
    second_term = r * (r + 1) / 12 / far_distances**2
    far = far_distances**-r * (1 + second_term * (1 + (r + 2) * (r + 3) / 30 / far_distances**2))
    return np.concatenate([[overlap, _contact_weight(r)], near, far])


def _contact_weight(r: float) -> float:
    """Return K(1) for the force 1 / tʳ: the weight of two pixels that touch."""
    if r >= 2:
        return math.inf
    if r == 1:
        return 2 * math.log(2)
    return 2 * math.expm1((1 - r) * math.log(2)) / ((1 - r) * (2 - r))


@functools.cache
def gauss_rule(n_points: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the nodes and weights of Gauss-Legendre quadrature on [0, 1]."""
    nodes, weights = np.polynomial.legendre.leggauss(n_points)
    return (nodes + 1) / 2, weights / 2
