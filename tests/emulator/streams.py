"""Devices, streams and events, with CUDA's rules for what happens before what.

Work runs at once, but each operation gets a *place*, its number in its stream. A vector clock for each stream
says which places of other streams are certain to have finished first. memory.py checks every access against
these clocks.
"""

import itertools
import threading
import time
import weakref

from .counts import count

N_DEVICES = 2
# CUDA's handles for the legacy default stream and the per-thread one. Both mean that of the current device.
NULL, LEGACY, PER_THREAD = 0, 1, 2

lock = threading.RLock()
_handles = itertools.count(0x1000, 0x10)
_by_handle = weakref.WeakValueDictionary()
_unfinished = set()


class StreamError(AssertionError):
    """Memory was used on the wrong device, or by two streams with no order between them."""


class Queue:
    """This tracks the work of one CUDA stream.

    Attributes
    ----------
    submitted, finished : int
        How many operations it was given, and how many of them the host has waited for.
    after : dict
        For other queues, how many of their operations finish before this queue's next one starts.
    blocking : bool
        Whether it takes turns with its device's legacy default stream.
    """

    def __init__(self, device, name, blocking):
        self.device = device
        self.name = f"{name} of cuda:{device}"
        self.blocking = blocking
        self.submitted = 0
        self.finished = 0
        self.after = {}
        #: What memory.py knows of the freed memory that each pool would hand out again on this stream.
        self.freed = {}

    def submit(self):
        """Add an operation, and return its place."""
        with lock:
            legacy = _LEGACY_QUEUES[self.device]
            if self is legacy:
                for other in _unfinished - {self}:
                    if other.blocking and other.device == self.device:
                        self.wait_for(other.clock())
            elif self.blocking:
                self.wait_for(legacy.clock())
            self.submitted += 1
            _unfinished.add(self)
            return self.submitted

    def clock(self):
        """Return the places that are finished once all of this queue's work so far is."""
        return self.after | {self: self.submitted}

    def wait_for(self, clock):
        """Make this queue's later work follow all places in a vector clock."""
        with lock:
            for queue, place in clock.items():
                if queue is not self and not self.follows(queue, place):
                    self.after[queue] = place

    def follows(self, queue, place):
        """Return whether this queue's next work starts after that place of that queue."""
        return queue is self or place <= max(queue.finished, self.after.get(queue, 0))

    def synchronize(self):
        """Note that the host has waited for all of this queue's work."""
        with lock:
            self.submit()
            finish(self.clock())


_LEGACY_QUEUES = [Queue(device, "the default stream", True) for device in range(N_DEVICES)]
#: Functions to call whenever the host has waited.
after_waiting = []


def finish(clock):
    """Note that the host has waited for these places."""
    with lock:
        for queue, place in clock.items():
            queue.finished = max(queue.finished, place)
            if queue.finished == queue.submitted:
                _unfinished.discard(queue)
        for function in after_waiting:
            function()


def finish_all(device=None):
    """Wait for all streams of one device, or of all devices."""
    with lock:
        for queue in list(_unfinished):
            if device in (None, queue.device):
                finish(queue.clock())


class _Thread(threading.local):
    """As in CuPy, each thread starts on device 0, and has a current stream for each device."""

    def __init__(self):
        self.device = 0
        self.earlier_devices = []
        self.streams = [[] for _ in range(N_DEVICES)]
        self.entered_devices = []
        self.own_queues = [Queue(device, "a per-thread stream", True) for device in range(N_DEVICES)]


_thread = _Thread()


def current_device():
    """Return the number of this thread's current device."""
    return _thread.device


def get_current_stream(device_id=-1):
    """Return this thread's current stream for a device, by default the current one."""
    entered = _thread.streams[current_device() if device_id == -1 else device_id]
    return entered[-1] if entered else Stream.null


def current_queue():
    """Return the queue that a kernel would be launched on."""
    queue = get_current_stream().queue
    if queue.device != current_device():
        raise StreamError(f"A kernel was launched on {queue.name} while cuda:{current_device()} is current.")
    return queue


def queue_of(handle):
    """Return the queue behind a raw stream handle."""
    if handle in (NULL, LEGACY):
        return _LEGACY_QUEUES[current_device()]
    return _thread.own_queues[current_device()] if handle == PER_THREAD else _by_handle[handle]


class Device:
    """This stands in for `cupy.cuda.Device`, a context that makes a device the current one."""

    def __init__(self, device=None):
        self.id = current_device() if device is None else int(device)

    def __enter__(self):
        if not 0 <= self.id < N_DEVICES:
            raise RuntimeError("cudaErrorInvalidDevice: invalid device ordinal")
        _thread.earlier_devices.append(_thread.device)
        _thread.device = self.id
        return self

    def __exit__(self, *error):
        _thread.device = _thread.earlier_devices.pop()

    def synchronize(self):
        """Wait for all streams of this device."""
        count("synchronizations", "Device.synchronize")
        finish_all(self.id)


class Stream:
    """This stands in for `cupy.cuda.Stream`. Unlike that, it can be given a name for error messages."""

    def __init__(self, *, non_blocking=False, name=None):
        self.ptr = next(_handles)
        self.device_id = current_device()
        self._own_queue = Queue(self.device_id, f"the stream {name or hex(self.ptr)}", not non_blocking)
        _by_handle[self.ptr] = self._own_queue

    @classmethod
    def of_handle(cls, handle):
        """Wrap an existing stream's raw handle."""
        stream = cls.__new__(cls)
        stream.ptr = handle
        stream.device_id = -1
        return stream

    @classmethod
    def from_external(cls, foreign):
        """Wrap another library's stream, given by the CUDA stream protocol."""
        version, handle = foreign.__cuda_stream__()
        assert (version, type(handle)) == (0, int)
        return cls.of_handle(handle)

    @property
    def queue(self):
        """Return the queue that tracks this stream's work."""
        return queue_of(self.ptr)

    def __enter__(self):
        if self.device_id not in (-1, current_device()):
            raise RuntimeError("This stream was not created on the current device")
        _thread.streams[current_device()].append(self)
        _thread.entered_devices.append(current_device())
        return self

    def __exit__(self, *error):
        _thread.streams[_thread.entered_devices.pop()].pop()

    def record(self, event=None):
        """Record an event after this stream's work so far, and return it."""
        event = event or Event()
        event.record(self)
        return event

    def wait_event(self, event):
        """Make this stream's later work follow an event."""
        self.queue.wait_for(event.clock)

    def synchronize(self):
        """Wait for this stream's work."""
        count("synchronizations", "Stream.synchronize")
        self.queue.synchronize()


Stream.null = Stream.of_handle(NULL)
Stream.ptds = Stream.of_handle(PER_THREAD)


class Event:
    """This stands in for `cupy.cuda.Event`. It holds the vector clock of the stream on which it was recorded."""

    def __init__(self, block=False, disable_timing=False):
        self._device = current_device()
        self.clock = {}

    def record(self, stream=None):
        """Capture the work so far of `stream`, or of the current stream."""
        queue = (stream or get_current_stream()).queue
        if queue.device != self._device:
            raise StreamError(f"An event of cuda:{self._device} was recorded on {queue.name}.")
        with lock:
            queue.submit()
            self.clock = queue.clock()
        self.time = time.perf_counter()

    @property
    def done(self):
        """Return whether the host has waited for the event. The emulated device is as slow as it may legally
        be.
        """
        return all(place <= queue.finished for queue, place in self.clock.items())

    def synchronize(self):
        """Wait for the work before this event."""
        count("synchronizations", "Event.synchronize")
        finish(self.clock)
