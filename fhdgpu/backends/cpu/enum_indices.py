"""Indexing arrays with `IntEnum` members in compiled code, which Numba allows by itself only from version 0.68.

Older versions are supported because cuML requires one below 0.65. Importing this module is all that is needed.
"""

import operator
from typing import Any

import numba
from numba import types
from numba.core.typing.templates import AbstractTemplate, infer_global


def _as_integers(index: Any) -> Any:
    """Return the type of an index, or of a tuple of them, with each `IntEnum` replaced by its integer type."""
    if isinstance(index, types.BaseTuple):
        return types.BaseTuple.from_types([_as_integers(item) for item in index])
    return index.dtype if isinstance(index, types.IntEnumMember) else index


def _allow_enum_indices(operation: Any) -> None:
    """Give `operator.getitem` or `setitem` with such an index the signature that it has with integers.

    Numba then casts the index to that signature's type.
    """

    @infer_global(operation)
    class EnumIndexTemplate(AbstractTemplate):
        def generic(self, arguments: Any, keywords: Any) -> Any:
            array, index, *value = arguments
            if not isinstance(array, types.Array) or _as_integers(index) == index:
                return None
            return self.context.resolve_function_type(
                operation, (array, _as_integers(index), *value), keywords
            )


if numba.version_info.short < (0, 68):
    _allow_enum_indices(operator.getitem)
    _allow_enum_indices(operator.setitem)
