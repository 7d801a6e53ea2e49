"""Public calls are right for GPU data on any stream and any device, whichever device is current.

The emulator raises where two streams use memory with no order between them, or a kernel runs on the wrong device.
"""

import functools
import gc
import inspect
import re
from contextlib import contextmanager

import numpy as np
import pytest

import fhdgpu
from tests import emulator
from tests.runtime.public_calls import CALLS, NOT_CALLED, RETURN_TO_HOST, ROWS, SLOW, TAKE_ONE_ARRAY

QUICK = CALLS.keys() - SLOW


class CupyCaller:
    """This is a program that keeps its arrays in CuPy, on one GPU and on a stream of its own."""

    def __init__(self, cupy, torch, gpu):
        if gpu >= cupy.cuda.runtime.getDeviceCount():
            pytest.skip("needs two GPUs")
        self.cupy = cupy
        self.torch = torch
        self.gpu = gpu
        with cupy.cuda.Device(gpu):
            self.stream = self.new_stream()

    def new_stream(self):
        return self.cupy.cuda.Stream(non_blocking=True)

    def use_stream(self):
        return self.stream

    @contextmanager
    def working(self):
        """Make the stream current on its GPU, and leave GPU 0 as the current one."""
        with self.cupy.cuda.Device(self.gpu), self.use_stream(), self.cupy.cuda.Device(0):
            yield self

    def produce(self, values):
        """Return an array that the stream is still writing."""
        with self.cupy.cuda.Device(self.gpu):
            return self.cupy.asarray(values).copy()

    def overwrite(self, array):
        """Start overwriting an array with zeros."""
        with array.device:
            array[...] = 0

    def read(self, array):
        """Check that an array is of this library and on this GPU, and return its values."""
        assert (type(array), array.device.id) == (self.cupy.ndarray, self.gpu)
        with array.device:
            return array.get()


class TorchCaller(CupyCaller):
    """This is the same program in PyTorch."""

    def new_stream(self):
        return self.torch.cuda.Stream(self.gpu)

    def use_stream(self):
        return self.torch.cuda.stream(self.stream)

    def produce(self, values):
        return self.torch.from_numpy(values.copy()).to(f"cuda:{self.gpu}").clone()

    def overwrite(self, array):
        array.zero_()

    def read(self, array):
        assert (type(array), array.device.index) == (self.torch.Tensor, self.gpu)
        return array.cpu().numpy()


@pytest.fixture
def new_caller(cupy, cuda_torch):
    """Return a function that makes a caller for `"cupy"` or `"torch"` on a GPU."""
    return lambda library, gpu=0: {"cupy": CupyCaller, "torch": TorchCaller}[library](cupy, cuda_torch, gpu)


def as_list(result):
    """Return a call's result as a list of arrays."""
    return result if isinstance(result, list) else [result]


@functools.cache
def expected_of(name):
    """Return the results of one of `CALLS` for host arrays on the CPU."""
    call, (a, b) = CALLS[name]
    return as_list(call(a, b, "cpu"))


def tolerance_of(name):
    """Return how far a call's results on a GPU may be from the CPU's, relatively."""
    return 0.01 if name == "chi2_distances with rtol" else 1e-4


def check_call(name, device, first, second):
    """Make a call on arrays that are still being written, and overwrite them as soon as it returns."""
    call, values = CALLS[name]
    a, b = first.produce(values[0]), second.produce(values[1])
    results = as_list(call(a, b, device))
    first.overwrite(a)
    second.overwrite(b)
    del a, b
    # New arrays can take the place of any that were freed.
    first.produce(values)
    second.produce(values)
    for result, expected in zip(results, expected_of(name), strict=True):
        np.testing.assert_allclose(
            result if name in RETURN_TO_HOST else first.read(result), expected, tolerance_of(name), 1e-6
        )


@pytest.mark.parametrize(("gpu", "device"), [(1, "auto"), (1, "cuda:0"), (1, "cpu")])
@pytest.mark.parametrize("library", ["cupy", "torch"])
@pytest.mark.parametrize("name", sorted(QUICK))
def test_a_call_is_ordered_on_the_callers_stream(new_caller, name, library, gpu, device):
    with new_caller(library, gpu).working() as caller:
        check_call(name, device, caller, caller)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (("torch", 0), ("cupy", 0)),
        (("cupy", 0), ("torch", 0)),
        (("torch", 1), ("torch", 0)),
        (("cupy", 0), ("cupy", 1)),
    ],
    ids=str,
)
@pytest.mark.parametrize("name", sorted(QUICK - TAKE_ONE_ARRAY))
def test_arguments_may_differ_in_library_and_gpu(new_caller, name, first, second):
    with new_caller(*first).working() as one, new_caller(*second).working() as other:
        check_call(name, "auto", one, other)


@pytest.mark.parametrize("name", sorted(QUICK))
def test_calls_on_side_streams_share_no_tables_and_leave_the_default_stream_free(new_caller, name):
    # With a real GPU the emulator's queue stays idle, and only the results are checked.
    default = emulator.streams.Stream.null.queue
    before = default.clock()
    for library in ("cupy", "torch"):
        with new_caller(library).working() as caller:
            check_call(name, "auto", caller, caller)
    assert default.clock() == before


@pytest.mark.parametrize(("library", "device"), [("torch", "auto"), ("cupy", "cuda:0")])
@pytest.mark.parametrize("name", sorted(SLOW))
def test_a_slow_call_is_ordered_on_the_callers_stream(new_caller, name, library, device):
    with new_caller(library, 1).working() as caller:
        check_call(name, device, caller, caller)


def test_every_public_name_that_takes_a_device_is_checked_here():
    def takes_a_device(value):
        function = value.__init__ if inspect.isclass(value) else value
        return inspect.isfunction(function) and "device" in inspect.signature(function).parameters

    with_device = {name for name in fhdgpu.__all__ if takes_a_device(getattr(fhdgpu, name))}
    called = {re.match(r"\w+", name)[0] for name in CALLS}
    assert with_device - NOT_CALLED - called == set(), "add these to CALLS"


@pytest.mark.parametrize("shortlist", [None, 6])
@pytest.mark.parametrize("rows_on_gpu", [False, True])
@pytest.mark.parametrize("library", ["cupy", "torch"])
def test_an_index_serves_other_streams_than_the_one_that_built_it(
    new_caller, library, rows_on_gpu, shortlist
):
    expected = fhdgpu.Index(ROWS[0]).search(ROWS[1], 2).ids
    builder, *searchers = (new_caller(library) for _ in range(3))
    with builder.working():
        index = fhdgpu.Index(builder.produce(ROWS[0]) if rows_on_gpu else ROWS[0], device="cuda")
    found = []
    for searcher in searchers:
        with searcher.working():
            found.append(index.search(searcher.produce(ROWS[1]), 2, shortlist=shortlist).ids)

    # The index's memory returns to the streams that allocated it, while the last search may be under way.
    del index
    gc.collect()
    for caller in (builder, *searchers):
        with caller.working():
            fhdgpu.chi2_distances(caller.produce(ROWS[0]))
    for searcher, ids in zip(searchers, found, strict=True):
        with searcher.working():
            np.testing.assert_array_equal(searcher.read(ids), expected)


@pytest.mark.parametrize("library", ["cupy", "torch"])
def test_a_relation_can_be_read_on_several_streams(new_caller, library):
    first, second = new_caller(library), new_caller(library)
    with first.working():
        relation = fhdgpu.Relation(first.produce(ROWS[0]))
        first.stream.synchronize()
        angle = relation.angle
    with second.working():
        np.testing.assert_allclose(second.read(relation.strength), fhdgpu.Relation(ROWS[0]).strength)
    with first.working():
        np.testing.assert_allclose(first.read(angle), fhdgpu.Relation(ROWS[0]).angle)


@pytest.mark.parametrize("name", sorted(QUICK - RETURN_TO_HOST))
def test_record_stream_protects_a_returned_tensor_from_later_calls(new_caller, name):
    call, values = CALLS[name]
    producer, consumer = new_caller("torch"), new_caller("torch")
    with producer.working():
        results = as_list(call(producer.produce(values[0]), producer.produce(values[1]), "auto"))
    consumer.stream.wait_stream(producer.stream)
    with consumer.working():
        copies = [result.clone() for result in results]
    while results:
        results.pop().record_stream(consumer.stream)
    with producer.working():
        call(producer.produce(values[1]), producer.produce(values[0]), "auto")
    with consumer.working():
        for copy, expected in zip(copies, expected_of(name), strict=True):
            np.testing.assert_allclose(consumer.read(copy), expected, tolerance_of(name), 1e-6)


def test_a_search_from_another_gpu_copies_the_index_once(new_caller, emulated, rng):
    with new_caller("cupy", 1).working() as caller:
        index = fhdgpu.Index(caller.produce(rng.random((300, 12), np.float32)), device="cuda:0")
        index.search(ROWS[0], 2)
        with emulated.counting() as counts:
            index.search(ROWS[1], 2)
    assert not [operation for operation in counts.operations if operation.startswith("copy ")]


@pytest.mark.parametrize("library", ["cupy", "torch"])
def test_host_and_bfloat16_arguments_join_the_callers_stream(new_caller, library):
    rows = np.float32([[1, 0], [0, 1]])
    with new_caller(library, 1).working() as caller:
        on_gpu = caller.produce(rows)
        table = fhdgpu.chi2_distances(rows, on_gpu.bfloat16() if library == "torch" else on_gpu)
        np.testing.assert_allclose(caller.read(table), [[0, 2], [2, 0]], 1e-5)
