"""Arrays that refuse what CuPy's refuse: host arrays as operands, silent conversion, and other methods."""

import operator
from contextlib import nullcontext

import numpy as np

from .counts import count

#: The most bytes that one array may take, to provoke running out of memory.
memory_limit = None
#: The size of every array that was copied to the host.
downloads = []


class OutOfMemoryError(MemoryError):
    pass


class Device(nullcontext):
    def __init__(self, id=0):
        super().__init__(self)
        self.id = id

    def synchronize(self):
        count("synchronizations", "synchronize")


def to_numpy(value):
    if isinstance(value, ndarray):
        return value.host
    if isinstance(value, np.ndarray):
        raise TypeError("Unsupported type <class 'numpy.ndarray'>: a host array was mixed with device arrays")
    return type(value)(map(to_numpy, value)) if isinstance(value, tuple | list) else value


def from_numpy(value):
    if isinstance(value, np.ndarray | np.generic):
        return ndarray(np.asarray(value))
    return tuple(map(from_numpy, value)) if isinstance(value, tuple) else value


def _has_mask(index):
    parts = index if isinstance(index, tuple) else (index,)
    return any(isinstance(part, ndarray) and part.dtype == bool for part in parts)


def _count_call(name, args, result):
    """Count what CuPy would do for a call that gave this result."""
    if name in ("__bool__", "__int__", "__float__"):
        count("synchronizations", name)
        return
    if name in ("nonzero", "flatnonzero") or (name in ("__getitem__", "__setitem__") and _has_mask(args[1])):
        count("synchronizations", name)
    if name == "__len__":
        return
    in_place = name.startswith("__i") and name != "__invert__"
    derived = isinstance(result, ndarray) and args and isinstance(args[0], ndarray) and not in_place
    if derived and (result.size == 0 or np.may_share_memory(result.host, args[0].host)):
        return
    count("operations", name)


def on_device(function):
    name = (
        getattr(function, "__self__", function).__name__
        if function.__name__ == "__call__"
        else function.__name__
    )

    def call(*args, **options):
        if name == "__getitem__" and all(type(part) is int for part in np.index_exp[args[1]]):
            args = (args[0], (*np.index_exp[args[1]], ...))  # CuPy gives a view of one element
        with np.errstate(all="ignore"):
            result = from_numpy(
                function(*to_numpy(args), **{key: to_numpy(value) for key, value in options.items()})
            )
        _count_call(name, args, result)
        return result

    return call


class ndarray:
    __array_priority__ = 100
    device = Device()

    def __init__(self, host):
        if memory_limit is not None and host.nbytes > memory_limit:
            raise OutOfMemoryError(f"Out of memory allocating {host.nbytes} bytes")
        self.host = host

    def __array__(self, *args, **options):
        raise TypeError("Implicit conversion to a NumPy array is not allowed. Please use `.get()`.")

    def __array_ufunc__(self, ufunc, method, *inputs, **options):
        return on_device(getattr(ufunc, method))(*inputs, **options)

    def get(self):
        count("synchronizations", "get")
        downloads.append(self.size)
        return self.host.copy()

    def set(self, host, stream):
        if not (
            type(host) is np.ndarray
            and (host.dtype, host.shape) == (self.dtype, self.shape)
            and self.flags.c_contiguous
        ):
            raise TypeError("`set` takes a NumPy array of the same type and shape.")
        count("uploads", "set")
        self.host[...] = host

    def __iter__(self):
        return (self[i] for i in range(len(self)))

    def __repr__(self):
        return f"device {self.host!r}"

    T = property(lambda self: ndarray(self.host.T))


for _name in ("shape", "dtype", "ndim", "size", "nbytes", "flags"):
    setattr(ndarray, _name, property(operator.attrgetter(f"host.{_name}")))

_OPERATORS = (
    "add",
    "sub",
    "mul",
    "truediv",
    "floordiv",
    "mod",
    "pow",
    "matmul",
    "and",
    "or",
    "lshift",
    "rshift",
)
_SPECIAL = (
    "eq",
    "ne",
    "lt",
    "le",
    "gt",
    "ge",
    "neg",
    "abs",
    "invert",
    "getitem",
    "setitem",
    "len",
    "bool",
    "int",
    "float",
)
for _name in (
    *(
        "all",
        "any",
        "argmax",
        "argmin",
        "astype",
        "copy",
        "max",
        "min",
        "ravel",
        "reshape",
        "sum",
        "transpose",
        "view",
    ),
    *(f"__{form}{name}__" for name in _OPERATORS for form in ("", "r", "i")),
    *(f"__{name}__" for name in _SPECIAL),
):
    setattr(ndarray, _name, on_device(getattr(np.ndarray, _name)))
