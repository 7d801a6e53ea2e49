import subprocess
import sys
import time
import zipfile

import numpy as np
import pytest
from PIL import Image

import fhdgpu
from fhdgpu.backends import to_host, use_device
from fhdgpu.images import Loader, decoders, load
from fhdgpu.images.stacks import ImageStack
from tests import pictures


@pytest.fixture
def files(tmp_path, rng, monkeypatch):
    monkeypatch.setattr(decoders, "_MIN_FILES", 0)
    monkeypatch.setattr(decoders, "_MIN_THREADS", 0)
    paths = [tmp_path / f"{mode}.png" for mode in ("RGB", "RGBA", "L", "1")]
    for path in paths:
        Image.fromarray(pictures.specimen(rng, 24)).convert(path.stem).save(path)
    return paths


def when_ready(decode, samples):
    """Call `decode` until its process has started and returns the first sample."""
    deadline = time.monotonic() + 60
    while 0 not in (stacks := decode(samples)):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return stacks


def test_a_process_decodes_files_and_leaves_the_rest(backend, files, tmp_path):
    (tmp_path / "bad.png").write_text("no picture")
    rest = [tmp_path / "bad.png", tmp_path / "gone.png", np.ones((2, 2))]
    with decoders.decoders(1, 1, load, backend) as decode:
        stacks = when_ready(decode, [*files, fhdgpu.Masked(files[0], files[3]), *rest])
    assert {index: len(stack) for index, stack in stacks.items()} == {0: 1, 1: 1, 2: 2, 4: 1}
    expected = [Image.open(path).convert("RGB") for path in files]
    np.testing.assert_array_equal(
        np.concatenate([to_host(stacks[index].rgb) for index in range(3)]), expected
    )
    np.testing.assert_array_equal(stacks[4].mask[0], np.asarray(Image.open(files[3])))


def test_a_lost_process_leaves_all_to_the_caller(backend, files, monkeypatch):
    started = []
    start = subprocess.Popen
    monkeypatch.setattr(
        subprocess,
        "Popen",
        lambda *args, **more: started.append(start(*args, **more)) or started[-1],
    )
    with decoders.decoders(1, 1, load, backend) as decode:
        when_ready(decode, files)
        started[0].kill()
        started[0].wait()
        assert decode(files) == {}


def test_a_store_is_the_same_with_processes(device, files, tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "pictures.zip", "w") as archive:
        archive.writestr("bad.png", "no picture")
        archive.write(files[0], "member.png")
    fhd = fhdgpu.FHD("levels", n_directions=4, device=device)
    replies = []
    receive = decoders._receive
    monkeypatch.setattr(decoders.socket, "MSG_DONTWAIT", 0)  # wait for the process to start
    monkeypatch.setattr(decoders, "_receive", lambda line: replies.append(receive(line)) or replies[-1])
    store = fhdgpu.extract([tmp_path, tmp_path / "pictures.zip"], tmp_path / "pictures.fhd", fhd)
    assert sum(shape[0] for reply in replies for _, shape in reply.places.values()) == len(store) == 5
    assert list(store.skipped) == ["pictures.zip/bad.png"]
    expected = fhd.transform([np.asarray(Image.open(path)) for path in [*sorted(files), files[0]]])
    np.testing.assert_array_equal(store.index().vectors(range(5)), expected)


def test_a_small_object_in_a_large_jpeg_is_read_again_among_stacked_images(files, tmp_path, rng, monkeypatch):
    large = np.full((400, 400, 3), 255, np.uint8)
    large[100:140, 200:230] = pictures.patches(rng, 40, 30) // 2
    Image.fromarray(large).save(tmp_path / "large.jpg")
    samples, fhd = [files[0]] * 3 + [tmp_path / "large.jpg"] * 2, fhdgpu.FHD(max_side=32)
    expected = [fhd.transform([sample])[0] for sample in samples]
    monkeypatch.setattr(decoders.socket, "MSG_DONTWAIT", 0)
    np.testing.assert_array_equal(fhd.transform(samples), expected)


@pytest.mark.parametrize(("limit", "words"), [(100, "200 pixels, twice"), (500, "exceeds limit")])
@pytest.mark.filterwarnings("error::PIL.Image.DecompressionBombWarning")
def test_the_callers_limit_on_pixels_holds_in_a_process(files, monkeypatch, limit, words):
    monkeypatch.setattr(decoders.socket, "MSG_DONTWAIT", 0)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", limit)
    with pytest.raises(fhdgpu.ImageError, match=words):
        fhdgpu.FHD().transform(files)


def test_processes_leave_enough_open_files_for_the_images(files):
    code = (
        "import resource, sys, fhdgpu; resource.setrlimit(resource.RLIMIT_NOFILE, (40, 40));"
        "print(len(fhdgpu.ColorHistogram(n_jobs=16).transform(sys.argv[1:] * 1000)))"
    )
    assert subprocess.check_output([sys.executable, "-c", code, *files], text=True) == "4000\n"


def test_pixels_that_do_not_fit_the_slot_travel_with_the_reply(rng):
    stacks = {
        index: ImageStack(rng.integers(0, 256, (1, side, 3, 3), np.uint8))
        for index, side in enumerate((2, 9, 3))
    }
    slot = np.zeros(64, np.uint8)
    reply = decoders.to_slot(stacks, slot)
    assert list(reply.places) == [0, 2]
    returned = decoders.from_slot(reply, slot, np.copy)
    slot[:] = 0
    for index, stack in stacks.items():
        np.testing.assert_array_equal(returned[index].rgb, stack.rgb)


@pytest.fixture
def many_files(files, tmp_path, rng, monkeypatch):
    """Enough files that each process refills its slot, and that the GPU takes several batches."""
    monkeypatch.setattr(decoders.socket, "MSG_DONTWAIT", 0)
    monkeypatch.setattr("fhdgpu.backends.cuda.operations.BUDGET", 400)
    paths = [tmp_path / f"{number}.png" for number in range(24)]
    for path in paths:
        Image.fromarray(pictures.patches(rng, 9, 9)).save(path)
    return paths


def test_threads_upload_from_pinned_slots_on_a_second_stream(emulated, cupy, many_files, monkeypatch):
    uploads, note_upload = [], emulated.pinned.note_upload

    def note_pinned_upload(source, queue):
        if emulated.pinned.is_pinned(source.ctypes.data):
            uploads.append((source, queue))
        note_upload(source, queue)

    monkeypatch.setattr(emulated.pinned, "note_upload", note_pinned_upload)
    fhd = fhdgpu.ColorHistogram(object="whole", device="cuda:1", n_jobs=2)
    with cupy.cuda.Device(1), cupy.cuda.Stream(non_blocking=True) as stream, cupy.cuda.Device(0):
        vectors = fhd.transform(many_files)
    assert len(uploads) == 8  # one for each task of three files
    assert all(queue.device == 1 and queue is not stream.queue for _, queue in uploads)
    assert not any(emulated.pinned.is_pinned(source.ctypes.data) for source, _ in uploads)
    np.testing.assert_array_equal(vectors, fhd.set_params(device="cpu").transform(many_files))


def test_staged_pixels_are_kept_until_the_gpu_has_read_them(many_files, monkeypatch):
    # With this budget, each stack is read where it was uploaded.
    monkeypatch.setattr("fhdgpu.backends.cuda.operations.BUDGET", 1)
    loader = Loader("whole", device="cuda", n_jobs=2)
    batches = list(loader.batches(many_files, lambda backend, objects: objects.pixels.values))
    pixels = np.concatenate([batch.objects.get() for batch in batches])[:, :3]
    np.testing.assert_array_equal(pixels, np.reshape([Image.open(path) for path in many_files], (-1, 3)))


def test_memory_that_cannot_be_pinned_is_uploaded_all_the_same(emulated, cupy, many_files, monkeypatch):
    def refuse(*args):
        raise cupy.cuda.runtime.CUDARuntimeError("cudaErrorMemoryAllocation")

    monkeypatch.setattr(cupy.cuda.runtime, "hostRegister", refuse)
    fhd = fhdgpu.ColorHistogram(object="whole", device="cuda", n_jobs=2)
    np.testing.assert_array_equal(
        fhd.transform(many_files), fhd.set_params(device="cpu").transform(many_files)
    )


def test_pixels_wait_on_the_host_while_the_gpu_is_full(limit_gpu_memory):
    with use_device("cuda") as backend:
        limit_gpu_memory(1 << 10)
        slot = np.ones(1 << 20, np.uint8)
        taken = backend.staging().take(slot)
    slot[:] = 0
    assert isinstance(taken, np.ndarray)
    assert taken.all()


def test_a_stores_summaries_are_made_on_the_gpu_and_match_the_cpus(emulated, many_files, tmp_path):
    stored = {}
    for device in "cpu", "cuda":
        fhd = fhdgpu.FHD(n_directions=4, object="whole", device=device, n_jobs=2)
        with emulated.counting() as counts:
            store = fhdgpu.extract(many_files[:6], tmp_path / f"{device}.fhd", fhd)
        stored[device] = store.index()._blocks[0].summaries
    assert any("merge_columns" in launch for launch in counts.launches)
    assert stored["cuda"].keys() == stored["cpu"].keys()
    for name, summary in stored["cpu"].items():
        np.testing.assert_allclose(stored["cuda"][name], summary, rtol=1e-6)
