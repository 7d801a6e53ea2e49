"""A table of χ² distances within a relative error."""

from fhdgpu.runtime import Array, Backend, operation

from .. import DistanceFormula


@operation
def approximate_chi2(backend: Backend, x: Array, y: Array, formula: DistanceFormula, rtol: float) -> Array:
    """Return what `distances` does for χ² with weights of 1, but only within a relative error of `rtol`.

    `x` has fewer than 2¹⁶ rows.
    """
