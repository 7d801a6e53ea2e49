"""Force laws: the weight K(d) of two pixels d steps apart along a line."""

import functools
import math
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from ..backends import ForceWeights, HybridFractions, Lines

MAX_EXPONENT = 32
_SERIES_FROM = 1024  # from here on three terms of K's series in 1 / d² are exact in float64


@dataclass(frozen=True)
class Forces:
    """A checked `force` argument."""

    exponents: tuple[float, ...]  # r; 2 for a hybrid force
    hybrid: tuple[bool, ...]
    is_list: bool = False
    # A hybrid force is constant within these shares of the diameters of the smaller object and the overlap.
    size_fraction: float = 0.01
    overlap_fraction: float = 3.0

    def __len__(self) -> int:
        return len(self.exponents)

    @property
    def constant(self) -> bool:
        return not any(self.exponents)

    @property
    def can_diverge(self) -> bool:
        return any(r >= 1 and not hybrid for r, hybrid in zip(self.exponents, self.hybrid, strict=True))

    @property
    def fractions(self) -> HybridFractions:
        return HybridFractions(self.size_fraction, self.overlap_fraction)

    def scales(self, lines: Lines) -> np.ndarray:
        """Return the (forces, directions) factors mʳ⁻¹ that turn sums over steps into forces."""
        return _scales(self.exponents, lines)

    def laws(self, length: int) -> ForceWeights:
        """The weights for lines of up to `length` steps."""
        return _laws(self.exponents, self.hybrid, max(_SERIES_FROM, 1 << length.bit_length()))


def forces_of(force: Any) -> Forces:
    """A number r for the force 1 / distanceʳ, `"hybrid"`, or a list of those."""
    if hasattr(force, "tolist"):
        force = force.tolist()
    is_list = isinstance(force, list | tuple | range)
    given = list(force) if is_list else [force]
    if not given:
        raise ValueError("force is an empty list; give at least one number or 'hybrid'.")
    hybrid = tuple(isinstance(one, str) and one == "hybrid" for one in given)
    exponents = tuple(
        2.0 if is_hybrid else _exponent(one) for one, is_hybrid in zip(given, hybrid, strict=True)
    )
    return Forces(exponents, hybrid, is_list)


def _exponent(force: Any) -> float:
    if not isinstance(force, float | Real) or not abs(float(force)) <= MAX_EXPONENT:
        raise ValueError(
            f"force must be a number from −{MAX_EXPONENT} to {MAX_EXPONENT}, 'hybrid', or a list of those, "
            f"not {force!r}."
        )
    r = float(force)
    return 1.0 if abs(r - 1) < 1e-9 else 2.0 if abs(r - 2) < 1e-9 else r


@functools.lru_cache(maxsize=16)
def _laws(exponents: tuple[float, ...], hybrid: tuple[bool, ...], reach: int) -> ForceWeights:
    weights = np.stack([_weights(r, reach) for r in exponents])
    symmetric = np.hstack([weights[:, :0:-1], weights])
    symmetric.flags.writeable = False  # so that a GPU keeps its copy
    return ForceWeights(symmetric, np.array(hybrid), not any(exponents))


@functools.lru_cache(maxsize=16)
def _scales(exponents: tuple[float, ...], lines: Lines) -> np.ndarray:
    scales = lines.strides ** (np.array(exponents)[:, None] - 1)
    scales.flags.writeable = False  # so that a GPU keeps its copy
    return scales


def _weights(r: float, reach: int) -> np.ndarray:
    """K(0) to K(reach). The second difference of G cancels, so K is taken as an integral instead."""
    if r == 0:
        return np.concatenate([[0.5], np.ones(reach)])
    near = np.arange(2, _SERIES_FROM)[:, None]
    u, rule = _gauss_rule()
    far = np.arange(_SERIES_FROM, reach + 1.0)
    second = r * (r + 1) / 12 / far**2
    return np.concatenate(
        [
            [1 / ((1 - r) * (2 - r)) if r < 1 else math.inf, _contact_weight(r)],
            ((near + u) ** -r + (near - u) ** -r) @ (rule * (1 - u)),
            far**-r * (1 + second * (1 + (r + 2) * (r + 3) / 30 / far**2)),
        ]
    )


def _contact_weight(r: float) -> float:
    if r >= 2:
        return math.inf
    return 2 * math.log(2) if r == 1 else 2 * math.expm1((1 - r) * math.log(2)) / ((1 - r) * (2 - r))


@functools.cache
def _gauss_rule() -> tuple[np.ndarray, np.ndarray]:
    """Nodes and weights on [0, 1]."""
    nodes, weights = np.polynomial.legendre.leggauss(24)
    return (nodes + 1) / 2, weights / 2
