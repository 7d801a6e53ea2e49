"""Device memory that knows its device and the streams that used it, and the pools that hand it out.

Like CuPy's and PyTorch's, a pool may reuse freed memory at once on the stream that allocated it. So it is a fault to
allocate on that stream while another stream may still be using memory that was freed.
"""

import threading
from contextlib import contextmanager
from typing import NamedTuple

from numpy.lib.array_utils import byte_bounds

from . import streams
from .counts import caller
from .streams import StreamError

DEVICE_BYTES = 2**30


class Use(NamedTuple):
    """This records one read or write: its place in a queue, and the call that made it."""

    queue: streams.Queue
    place: int
    description: str


class Pool:
    """This is a caching allocator, which keeps as much memory as it has ever needed at once."""

    def __init__(self):
        self.used = [0] * streams.N_DEVICES
        self.reserved = [0] * streams.N_DEVICES

    def malloc(self, size):
        """Return a new allocation on the current device and stream."""
        return Allocation(self, size)

    def free_bytes(self):
        """Return the bytes that the pool holds unused on the current device."""
        device = streams.current_device()
        return self.reserved[device] - self.used[device]

    def get_limit(self):
        """Return 0, which means that the pool has no limit."""
        return 0

    def used_bytes(self):
        """Return the bytes that arrays use on the current device."""
        return self.used[streams.current_device()]

    def free_all_blocks(self):
        """Give the unused memory back to the current device."""
        device = streams.current_device()
        self.reserved[device] = self.used[device]


default_pool = Pool()
_allocator = default_pool.malloc
_thread = threading.local()


def get_allocator():
    """Return this thread's allocator, or else the global one."""
    return getattr(_thread, "allocator", None) or _allocator


def set_allocator(allocator):
    """Replace the global allocator."""
    global _allocator
    if getattr(_thread, "allocator", None):
        raise ValueError("Can't change the global allocator inside `using_allocator` context manager")
    _allocator = allocator


@contextmanager
def using_allocator(allocator):
    """Give this thread its own allocator within the context."""
    earlier = getattr(_thread, "allocator", None)
    _thread.allocator = allocator
    try:
        yield
    finally:
        _thread.allocator = earlier


def memory_info():
    """Return the free and the total bytes of the current device, as the driver sees them."""
    return max(DEVICE_BYTES - default_pool.reserved[streams.current_device()], 0), DEVICE_BYTES


class Allocation:
    """This is the memory behind an array and its views. `home` is the queue of the stream that allocated it."""

    def __init__(self, pool, size):
        self.pool = pool
        self.size = size
        self.device = streams.current_device()
        self.home = streams.get_current_stream().queue
        #: Queues that the pool waits for before it reuses this memory, as after PyTorch's `record_stream`.
        self.recorded = set()
        self._uses = {}  # for each queue, the last `Use` by (first byte, end, whether it wrote)
        with streams.lock:
            pool.used[self.device] += size
            pool.reserved[self.device] = max(pool.reserved[self.device], pool.used[self.device])
            for use in self.home.freed.pop(pool, ()):
                if not self.home.follows(use.queue, use.place):
                    raise StreamError(
                        f"The allocation at {caller()} on {self.home.name} may reuse freed memory "
                        f"before the end of {use.description} on {use.queue.name}."
                    )

    def note(self, host, queue, place, writes, description):
        """Check one use of the part `host` against those of other streams, and remember it."""
        start, end = byte_bounds(host)
        description = f"a {'write' if writes else 'read'} by {description}"
        with streams.lock:
            for other in self._uses.keys() - {queue}:
                for (other_start, other_end, other_writes), use in self._uses[other].items():
                    conflicts = (writes or other_writes) and start < other_end and other_start < end
                    if conflicts and not queue.follows(other, use.place):
                        raise StreamError(
                            f"Nothing orders {description} on {queue.name} "
                            f"after {use.description} on {other.name}."
                        )
            self._uses.setdefault(queue, {})[start, end, writes] = Use(queue, place, description)

    def __del__(self):
        # The collector can run this in the middle of other bookkeeping, so it only appends and takes no lock.
        self.pool.used[self.device] -= self.size
        for queue in self._uses.keys() - self.recorded - {self.home}:
            self.home.freed.setdefault(self.pool, []).extend(self._uses[queue].values())


def submit(name, reads, writes, queue=None):
    """Check and record one operation on some arrays.

    Without `queue` it is a kernel on the current stream, and its arrays must be on the current device.
    """
    description = f"{name} at {caller()}"
    if queue is None:
        queue = streams.current_queue()
        for array in (*reads, *writes):
            if array.memory.device != queue.device:
                raise StreamError(
                    f"{description} uses an array of cuda:{array.memory.device} while cuda:{queue.device} is current."
                )
    place = queue.submit()
    for arrays, is_write in ((reads, False), (writes, True)):
        for array in arrays:
            if array.size:
                array.memory.note(array.host, queue, place, is_write, description)
