"""Scratch arrays of a fixed size on a compiled function's stack, like a kernel's arrays in shared memory."""

import math
from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic


@intrinsic(prefer_literal=True)
def local_zeros(typing: Any, shape: Any, dtype: Any) -> Any:
    """Return an array of zeros that lasts until the calling function returns, and so must not be returned by it.

    `shape` is a tuple of compile-time constants: numbers or global names, but no expressions. A call in a loop gives
    the same memory each time. This is a Numba intrinsic, so callers do not pass `typing`.
    """
    if not all(isinstance(side, types.IntegerLiteral) for side in shape):
        return None
    sides = [side.literal_value for side in shape]
    array_type = types.Array(dtype.instance_type, len(sides), "C")

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        element = context.get_data_type(array_type.dtype)
        item_size = context.get_abi_sizeof(element)
        data = cgutils.alloca_once(builder, element, math.prod(sides))
        data.align = 64  # a cache line, so that fewer vectors straddle two
        cgutils.memset(builder, data, cgutils.intp_t(item_size * math.prod(sides)), 0)
        strides = [item_size * math.prod(sides[axis + 1 :]) for axis in range(len(sides))]
        array = context.make_array(array_type)(context, builder)
        context.populate_array(
            array,
            data=data,
            shape=[cgutils.intp_t(side) for side in sides],
            strides=[cgutils.intp_t(stride) for stride in strides],
            itemsize=item_size,
            meminfo=None,
        )
        return array._getvalue()

    return array_type(shape, dtype), emit
