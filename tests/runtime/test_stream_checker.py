"""The emulator stops planted misuses of streams, devices and memory, and passes their repairs."""

import numpy as np
import pytest


@pytest.fixture
def streams(emulated, cupy):
    """Return two streams that do not synchronize with the default one."""
    return [cupy.cuda.Stream(non_blocking=True, name=name) for name in ("first", "second")]


def test_a_read_needs_an_order_after_another_streams_write(emulated, cupy, streams):
    first, second = streams
    with first:
        values = cupy.ones(4)
    with second, pytest.raises(emulated.StreamError, match=r"read by sum.*second.*write by ones.*first"):
        values.sum()
    second.wait_event(first.record())
    with second:
        assert float(values.sum()) == 4


def test_a_write_needs_an_order_after_another_streams_read(emulated, cupy, streams):
    first, second = streams
    with first:
        values = cupy.ones(4)
        first.synchronize()
        values[:2].sum()
    with second:
        values[2:] = 0
        with pytest.raises(emulated.StreamError, match="after a read"):
            values[1:] = 0


def test_an_event_orders_only_the_work_before_it(emulated, cupy, streams):
    first, second = streams
    with first:
        second.wait_event(first.record())
        values = cupy.ones(4)
    with second, pytest.raises(emulated.StreamError):
        values.get()


def test_only_blocking_streams_take_turns_with_the_default_stream(emulated, cupy, streams):
    values = cupy.ones(4)
    with cupy.cuda.Stream():
        values += 1
    values += 1
    with streams[0], pytest.raises(emulated.StreamError):
        values += 1


def test_freed_memory_must_not_be_reused_while_another_stream_reads_it(emulated, cupy, streams):
    first, second = streams
    with first:
        values = cupy.ones(4)
    second.wait_event(first.record())
    with second:
        values.sum()
    del values
    with first, pytest.raises(emulated.StreamError, match="may reuse freed memory"):
        cupy.empty(4)


def test_a_kernel_cannot_use_another_devices_array(emulated, cupy):
    with cupy.cuda.Device(1):
        values = cupy.ones(4)
    assert values[1:].device.id == 1
    with pytest.raises(emulated.StreamError, match="array of cuda:1 while cuda:0 is current"):
        values + 1
    with pytest.raises(emulated.StreamError, match="Nothing orders a read by copy"):
        cupy.asarray(values)


def test_pinned_memory_must_stay_unchanged_until_its_upload_is_known_to_be_done(emulated, cupy):
    host = np.zeros(4)
    cupy.cuda.runtime.hostRegister(host.ctypes.data, host.nbytes, 0)
    cupy.empty(4).set(host)
    host[0] = 1
    with pytest.raises(emulated.StreamError, match="Pinned memory was changed"):
        cupy.cuda.get_current_stream().synchronize()
    cupy.cuda.runtime.hostUnregister(host.ctypes.data)


@pytest.mark.parametrize("owner", ["torch", "cupy"])
def test_record_stream_protects_only_memory_that_pytorch_owns(emulated, cupy, cuda_torch, owner):
    def allocate():
        tensor = cuda_torch.from_dlpack(cupy.ones(4))
        return tensor.clone() if owner == "torch" else tensor

    side = cuda_torch.cuda.Stream()
    tensor = allocate()
    side.wait_stream(cuda_torch.cuda.current_stream())
    with cuda_torch.cuda.stream(side):
        tensor.clone()
    tensor.record_stream(side)
    del tensor
    if owner == "torch":
        assert allocate().cpu().numpy().sum() == 4
    else:
        with pytest.raises(emulated.StreamError, match="may reuse freed memory"):
            allocate()


def test_views_are_free_and_data_dependent_shapes_wait(emulated, cupy):
    with emulated.counting() as counts:
        values = cupy.asarray(np.arange(6)).reshape(2, 3)
        cupy.ascontiguousarray(values[1]).astype(np.int64, copy=False)
        cupy.empty(3)
    assert (counts.work, len(counts.uploads), len(counts.synchronizations)) == (0, 1, 0)
    with emulated.counting() as counts:
        int(values[values > 2][0])
    assert (counts.work, len(counts.uploads), len(counts.synchronizations)) == (2, 0, 2)
