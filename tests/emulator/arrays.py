"""The emulator's device arrays, which refuse what CuPy's refuse: host arrays as operands, silent conversion
to NumPy, and methods that CuPy lacks.

Every call is counted, and checked against the devices and streams of its arrays.
"""

import operator
from types import SimpleNamespace

import numpy as np

from . import memory, pinned, streams
from .counts import count

#: The most bytes that one array may take, to provoke running out of memory.
memory_limit = None
#: The size of every array that was copied to the host.
downloads = []

_BINARY = (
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
_IN_PLACE = {"__setitem__", *(f"__i{name}__" for name in _BINARY)}
_OTHER_OPERATORS = ("eq", "ne", "lt", "le", "gt", "ge", "neg", "abs", "invert", "getitem")
_METHODS = (
    "all",
    "any",
    "argmax",
    "argmin",
    "astype",
    "clip",
    "conj",
    "mean",
    "swapaxes",
    "max",
    "min",
    "ravel",
    "reshape",
    "sum",
    "transpose",
    "view",
)


class OutOfMemoryError(MemoryError):
    """An array is larger than `memory_limit`."""

    pass


def to_numpy(value):
    """Replace the device arrays in an argument by their NumPy values, and refuse host arrays."""
    if isinstance(value, ndarray):
        return value.host
    if isinstance(value, np.ndarray):
        raise TypeError("Unsupported type <class 'numpy.ndarray'>: a host array was mixed with device arrays")
    return type(value)(map(to_numpy, value)) if isinstance(value, tuple | list) else value


def _arrays_in(value):
    """Return the device arrays in an argument, searching within tuples and lists."""
    if isinstance(value, tuple | list):
        return [array for part in value for array in _arrays_in(part)]
    return [value] if isinstance(value, ndarray) else []


def _has_data_dependent_shape(name, args):
    """Return whether CuPy must read a count back before it can finish this call."""
    if name in ("__getitem__", "__setitem__"):
        return any(index.dtype == bool for index in _arrays_in(args[1]))
    return name in ("bincount", "flatnonzero", "nonzero") or (name == "where" and len(args) == 1)


def _part_written(array, index):
    """Return the view that an assignment fills, or the whole array if the index is not made of slices."""
    part = array.host[to_numpy(index)]
    return ndarray(part, array.memory) if np.may_share_memory(part, array.host) else array


def on_device(function, name=None):
    """Wrap a NumPy function so that it takes and returns device arrays, and is counted and checked as a
    kernel.
    """
    name = name or function.__name__

    def call(*args, **options):
        """Compute with NumPy, then report which arrays were read and written."""
        if name == "__getitem__":
            index = np.index_exp[args[1]]
            if all(isinstance(part, int | np.integer) for part in index):
                args = (args[0], (*index, ...))  # CuPy gives a view of one element, not a scalar.
        with np.errstate(all="ignore"):
            result = function(*to_numpy(args), **{key: to_numpy(value) for key, value in options.items()})
        if result is NotImplemented:
            return result
        reads = _arrays_in([args, *options.values()])
        if name == "__setitem__":
            writes = [_part_written(*args[:2])]
            reads = _arrays_in(args[1:])
        elif name in _IN_PLACE or options.get("out") is not None:
            writes = [args[0]] if name in _IN_PLACE else _arrays_in(options["out"])
            result = writes[0]
        elif isinstance(result, tuple):
            result = writes = tuple(map(ndarray, result))
        elif reads and (result.size == 0 == reads[0].size or np.may_share_memory(result, reads[0].host)):
            return ndarray(np.asarray(result), reads[0].memory)  # A view costs no work.
        else:
            result = ndarray(np.asarray(result))
            writes = [result]
        if any(array.size for array in writes):
            count("operations", name)
            memory.submit(name, reads, writes)
        if _has_data_dependent_shape(name, args):
            count("synchronizations", name)
            streams.current_queue().synchronize()
        return result

    return call


class Pointer(int):
    """This is the address of a device array's first element. It also knows the array, for the checks."""

    def __new__(cls, array):
        pointer = super().__new__(cls, array.host.ctypes.data)
        pointer.array = array
        return pointer


class ndarray:
    """This is a device array. `host` holds its values, and `memory` is the allocation that it is a view of."""

    __array_priority__ = 100

    def __init__(self, host, allocation=None):
        if allocation is None and memory_limit is not None and host.nbytes > memory_limit:
            raise OutOfMemoryError(f"Out of memory allocating {host.nbytes} bytes")
        self.host = host
        self.memory = allocation or memory.get_allocator()(host.nbytes)

    @property
    def device(self):
        """Return the device that holds the array."""
        return streams.Device(self.memory.device)

    @property
    def data(self):
        """Return the array's memory, of which only `ptr` is emulated."""
        return SimpleNamespace(ptr=Pointer(self))

    @property
    def T(self):
        """Return a transposed view."""
        return ndarray(self.host.T, self.memory)

    @property
    def real(self):
        """Return a view of the real parts."""
        return ndarray(self.host.real, self.memory)

    def __array__(self, *args, **options):
        raise TypeError("Implicit conversion to a NumPy array is not allowed. Please use `.get()`.")

    def __array_ufunc__(self, ufunc, method, *inputs, **options):
        return on_device(getattr(ufunc, method), ufunc.__name__)(*inputs, **options)

    def copy(self):
        """Copy to the current device. From another device, CuPy waits for nothing that is under way there."""
        source = self
        if self.memory.device != streams.current_device() and not self.flags.forc:
            with self.device:
                source = self.copy()
        copy = ndarray(source.host.copy())
        count("operations", "copy")
        memory.submit("copy", [source], [copy], streams.current_queue())
        return copy

    def get(self):
        """Download on the stream that is current on the current device, which need not be this array's."""
        stream = streams.get_current_stream()
        with self.device, stream:
            source = self if self.flags.c_contiguous else self.copy()
            memory.submit("get", [source], [], stream.queue)
            if self.size:
                count("synchronizations", "get")
                stream.queue.synchronize()
        downloads.append(self.size)
        return self.host.copy()

    def set(self, host, stream=None):
        """Upload a host array into this one, on `stream` or the current stream."""
        is_alike = isinstance(host, np.ndarray) and (host.dtype, host.shape) == (self.dtype, self.shape)
        if not (is_alike and self.flags.c_contiguous):
            raise TypeError("`set` takes a NumPy array of the same type and shape.")
        stream = stream or streams.get_current_stream()
        with self.device:
            count("uploads", "set")
            memory.submit("set", [], [self], stream.queue)
            pinned.note_upload(np.ascontiguousarray(host), stream.queue)
        self.host[...] = host

    def __len__(self):
        return len(self.host)

    def __iter__(self):
        return (self[i] for i in range(len(self)))

    def __bool__(self):
        return bool(self.get())

    def __int__(self):
        return int(self.get())

    def __float__(self):
        return float(self.get())

    def __reduce__(self):
        return asarray, (self.get(),)

    def __repr__(self):
        return f"cuda:{self.memory.device} {self.host!r}"


for _name in ("shape", "dtype", "ndim", "size", "nbytes", "flags", "strides"):
    setattr(ndarray, _name, property(operator.attrgetter(f"host.{_name}")))

for _name in (
    *_METHODS,
    *_IN_PLACE,
    *(f"__{form}{name}__" for name in _BINARY for form in ("", "r")),
    *(f"__{name}__" for name in _OTHER_OPERATORS),
):
    setattr(ndarray, _name, on_device(getattr(np.ndarray, _name)))


def empty(shape, dtype=float):
    """Return an array filled with junk, so that an element that no kernel writes shows."""
    host = np.empty(shape, dtype)
    host.reshape(-1).view(np.uint8).fill(0x7B)
    return ndarray(host)


def asarray(data):
    """Return `data` as an array on the current device, uploading or copying it if needed."""
    if isinstance(data, ndarray):
        return data if data.memory.device == streams.current_device() else data.copy()
    uploaded = ndarray(np.array(data))
    count("uploads", "asarray")
    memory.submit("asarray", [], [uploaded])
    if isinstance(data, np.ndarray) and data.flags.forc:
        pinned.note_upload(data, streams.current_queue())
    return uploaded


def from_dlpack(tensor):
    """View another library's array, and have that library make the current stream wait for it."""
    _, device = tensor.__dlpack_device__()
    with streams.Device(device):
        return tensor.__dlpack__(stream=streams.get_current_stream().ptr or streams.LEGACY)
