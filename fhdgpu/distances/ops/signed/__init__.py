"""The distance between the signed columns of rows, which is a sum of squared differences."""

from fhdgpu.runtime import Array, Backend, operation

from .. import SignedColumns
from ..pruning import Pairs


@operation
def add_signed(
    backend: Backend, x: Array, y: Array, pairs: Pairs | None, signed: SignedColumns, out: Array
) -> None:
    """Add the distance between the `signed` columns of each pair of a row of `x` and a row of `y` to `out`.

    Without `pairs`, `out` is the (len(x), len(y)) table of all pairs. A pair gets the same bits either way.
    """
