"""A stand-in for PyTorch with CUDA: the few calls that fhdgpu and its tests make, with PyTorch's rules for streams.

PyTorch has current streams and a pool of its own, but shares each thread's current device with CuPy. An operation
runs on the current stream of its tensor's device, whichever device is current.
"""

import threading
from contextlib import contextmanager
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np

from . import arrays, memory, streams

_DLPACK_CUDA = 2
_pool = memory.Pool()

float32 = np.dtype(np.float32)
#: NumPy has no such type, so a tensor that claims it holds float32.
bfloat16 = "bfloat16"


class Place(NamedTuple):
    """This stands in for `torch.device`."""

    type: str
    index: int | None = None

    @classmethod
    def of(cls, device):
        """Parse a device given as a `Place`, a GPU's number, `"cpu"`, `"cuda"` or `"cuda:N"`."""
        if isinstance(device, Place):
            return device
        if isinstance(device, int):
            return cls("cuda", device)
        kind, _, index = device.partition(":")
        return cls("cpu") if kind == "cpu" else cls("cuda", int(index or streams.current_device()))


class Stream:
    """This stands in for `torch.cuda.Stream`. Side streams do not synchronize with the default one."""

    def __init__(self, device="cuda", *, default=False):
        self.device = Place.of(device)
        with streams.Device(self.device.index):
            self.emulated = streams.Stream.null if default else streams.Stream(non_blocking=True)
            self.queue = self.emulated.queue
        self.cuda_stream = self.emulated.ptr

    def wait_stream(self, other):
        """Make this stream's later work follow the work so far of another."""
        _wait(self.queue, other.queue)

    def synchronize(self):
        """Wait for this stream's work."""
        with streams.Device(self.device.index):
            self.emulated.synchronize()


def _wait(queue, other):
    """Make the later work of `queue` follow the work so far of `other`."""
    other.submit()
    queue.wait_for(other.clock())


class _Thread(threading.local):
    """This holds each thread's current PyTorch stream for each device."""

    def __init__(self):
        self.streams = [Stream(device, default=True) for device in range(streams.N_DEVICES)]


_thread = _Thread()


def _current_stream(device="cuda"):
    """Return this thread's current PyTorch stream for a device."""
    return _thread.streams[Place.of(device).index]


@contextmanager
def _use_stream(stream):
    """Make a stream current, and its device too."""
    earlier = _current_stream(stream.device)
    _thread.streams[stream.device.index] = stream
    try:
        with streams.Device(stream.device.index):
            yield
    finally:
        _thread.streams[stream.device.index] = earlier


@contextmanager
def _working_on(place):
    """Run emulated CuPy calls as PyTorch would run its own."""
    if place.type == "cpu":
        yield
        return
    with streams.Device(place.index), _current_stream(place).emulated, memory.using_allocator(_pool.malloc):
        yield


cuda = SimpleNamespace(
    Stream=Stream,
    current_stream=_current_stream,
    stream=_use_stream,
    is_initialized=lambda: True,
    synchronize=lambda device="cuda": streams.Device(Place.of(device).index).synchronize(),
)

# The stand-in has no gradients, transforms or compiler.
compiler = SimpleNamespace(is_compiling=lambda: False)
autograd = SimpleNamespace(
    forward_ad=SimpleNamespace(unpack_dual=lambda tensor: SimpleNamespace(tangent=None))
)
_C = SimpleNamespace(_functorch=SimpleNamespace(is_functorch_wrapped_tensor=lambda tensor: False))


class Tensor:
    """This stands in for `torch.Tensor`, around a NumPy array or an emulated device array. Its methods are
    PyTorch's.
    """

    requires_grad = False

    def __init__(self, values, dtype=None):
        self._values = values
        self.dtype = dtype or values.dtype
        self.shape = values.shape
        self.ndim = values.ndim
        self.is_cuda = isinstance(values, arrays.ndarray)
        self.device = Place("cuda", values.device.id) if self.is_cuda else Place("cpu")

    def _apply(self, function, dtype=None):
        """Return the tensor that `function` makes of this one's values, on PyTorch's stream and from its
        pool.
        """
        with _working_on(self.device):
            return Tensor(function(self._values), dtype)

    def __len__(self):
        return self.shape[0]

    def __getitem__(self, index):
        return self._apply(lambda values: values[index], self.dtype)

    def __iter__(self):
        return (self[i] for i in range(len(self)))

    def __imul__(self, factor):
        return self._apply(lambda values: values.__imul__(factor))

    def __array__(self, *args, **options):
        return self.numpy()

    def is_floating_point(self):
        return self._values.dtype.kind == "f"

    def detach(self):
        return self

    def reshape(self, *shape):
        return self._apply(lambda values: values.reshape(*shape), self.dtype)

    def clone(self):
        return self._apply(lambda values: values.copy(), self.dtype)

    def float(self):
        return self._apply(lambda values: values.astype(np.float32))

    def bfloat16(self):
        return self._apply(lambda values: values.astype(np.float32), bfloat16)

    def exp_(self):
        return self._apply(lambda values: np.exp(values, out=values))

    def zero_(self):
        with _working_on(self.device):
            self._values[...] = 0
        return self

    def numpy(self, force=False):
        if self.is_cuda and not force:
            raise TypeError(f"can't convert cuda:{self.device.index} device type tensor to numpy.")
        return self.cpu()._values

    def cpu(self):
        return self.to("cpu")

    def to(self, device):
        """Return this tensor on a device, ordering a copy as PyTorch does."""
        place = Place.of(device)
        if place == self.device:
            return self
        if place.type == "cpu":
            return self._apply(lambda values: values.get())
        with _working_on(place):
            moved = arrays.empty(self.shape, self._values.dtype)
            if not self.is_cuda:
                moved.set(self._values)
                streams.get_current_stream().synchronize()
                return Tensor(moved)
        # Between GPUs, the copy runs on the source's current stream, and both streams wait for each other.
        source, target = _current_stream(self.device), _current_stream(place)
        source.wait_stream(target)
        memory.submit("Tensor.to", [self._values], [moved], source.queue)
        moved.host[...] = self._values.host
        target.wait_stream(source)
        return Tensor(moved, self.dtype)

    def record_stream(self, stream):
        """Delay the reuse of this memory. PyTorch ignores memory that another library allocated."""
        if self._values.memory.pool is _pool:
            self._values.memory.recorded.add(stream.queue)

    def __dlpack_device__(self):
        return _DLPACK_CUDA, self.device.index

    def __dlpack__(self, *, stream):
        if self.dtype is bfloat16:
            raise TypeError("CuPy has no bfloat16 of its own.")
        if self.device.index != streams.current_device():
            raise BufferError("Can't export tensors on a different CUDA device index.")
        if stream == streams.PER_THREAD:
            raise BufferError("per-thread default stream is not supported.")
        _wait(streams.queue_of(stream), _current_stream().queue)
        return arrays.ndarray(self._values.host, self._values.memory)


def from_numpy(array):
    """View a NumPy array as a tensor."""
    return Tensor(array)


def from_dlpack(array):
    """View a CuPy array. CuPy makes PyTorch's stream wait for its own current one, on the current device."""
    _wait(_current_stream(array.device.id).queue, streams.get_current_stream().queue)
    return Tensor(arrays.ndarray(array.host, array.memory))
