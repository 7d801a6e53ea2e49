"""Bringing a caller's NumPy, CuPy or PyTorch arrays into one library, and reading masks as weights."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...images import check_unit_range
from ...runtime import (
    Array,
    ArrayLibrary,
    as_array,
    convert_like,
    is_tensor,
    namespace,
    needs_pytorch,
    on_gpu_of,
)
from ..soft.broadcasting import template_of_pair
from ..soft.crops import MAX_POINTS, MEMBERSHIP_ADVICE
from ..soft.rays import PairLayout
from ..soft.tensors import call_with_tensors, check_room, library_for, memberships

# A probability p counts as p³ + _LINEAR_WEIGHT · p. The cube silences a softmax's background: at 0.01, half a million
# pixels weigh as much as one certain pixel. The linear term leaves a gradient where p is 0.
_LINEAR_WEIGHT = 1e-4
#: A mask that weighs this much is half present.
MIN_MASS = 1e-6
_VOID_LABEL = 255  # the ignore index of Pascal VOC, Cityscapes and mmsegmentation


def call_in_library(function: Callable[..., Array], a: Any, b: Any, *settings: Any) -> Any:
    """Call `function(a, b, *settings)` on tensors if PyTorch must do the work, and otherwise on plain arrays.

    The result is of the caller's kind, on the caller's device.
    """
    if needs_pytorch(a, b):
        return call_with_tensors(function, a, b, *settings)
    template_array = template_of_pair(a, b)
    with on_gpu_of(a, b):
        xp = namespace(as_array(template_array))
        arrays = [as_array(a), as_array(b)]
        for array in arrays:
            if array.dtype.kind not in "biuf":
                raise ValueError(
                    f"Arrays must hold booleans, integers or floats, not the type {array.dtype}."
                )
        result = function(*map(xp.asarray, arrays), *settings)
        result = convert_like(xp.asarray(result), template_array)
        return result[()] if isinstance(result, np.ndarray) else result


def library_of(a: Any, b: Any) -> tuple[Any, Array, Array]:
    """Return the library of the two arrays that `call_in_library` passes on, and both of them as its arrays."""
    if is_tensor(a) or is_tensor(b):
        library = library_for(a, b)
        return library, library.tensor(a), library.tensor(b)
    return ArrayLibrary.of(namespace(a)), a, b


def float_type(library: ArrayLibrary, *arrays: Array) -> Any:
    """Return float64 if one of the arrays has that type, and otherwise float32."""
    return np.float64 if any(map(library.is_double, arrays)) else np.float32


def check_size(library: Any, masks: Array, n_masks: int, layout: PairLayout) -> None:
    """Refuse `n_masks` correlations of this layout, of arrays like `masks`, if memory would not hold them."""
    if is_tensor(masks):
        check_room(library, n_masks, layout, np.float32)
    elif layout.n_points > 4 * MAX_POINTS:
        raise ValueError(
            f"Masks of shape {layout.a_shape} are too large. Crop them, or pool them and multiply `spacing` by the "
            "same factor."
        )


def read_memberships(library: Any, mask: Array, n_axes: int, name: str) -> Array:
    """Check masks, and return them as floats from 0 to 1. Errors call them `name`.

    Negative integers, such as PyTorch's ignore index of −100, are outside the object. The other usual ignore index is
    refused, since it cannot be told from the object in a batch that happens to hold no other label.
    """
    values = library.cast(mask, float_type(library, mask))
    if "float" in str(mask.dtype):
        if is_tensor(mask):
            return memberships(library, mask, n_axes, name)
        return check_unit_range(values, name, MEMBERSHIP_ADVICE)
    if "bool" in str(mask.dtype):
        return values
    is_inside = values > 0
    is_void = values == _VOID_LABEL
    return library.refuse_if(
        is_void.any() & (is_inside & ~is_void).any(),
        library.cast(is_inside, np.float32),
        f"{name} holds {_VOID_LABEL} beside other labels, so that may be an ignore index. Pass the mask of one "
        "class, such as `target == 1`.",
    )


def weights_of(probabilities: Array) -> Array:
    """Return how much each pixel counts, which is about the cube of its probability."""
    return probabilities * (probabilities * probabilities + _LINEAR_WEIGHT)
