import subprocess
import sys
import time
import zipfile

import numpy as np
import pytest
from PIL import Image

import fhdgpu
from fhdgpu.images import decoders, load
from tests import pictures


@pytest.fixture
def files(tmp_path, rng, monkeypatch):
    monkeypatch.setattr(decoders, "_LEAST_FILES", 0)
    monkeypatch.setattr(decoders, "_LEAST_THREADS", 0)
    paths = [tmp_path / f"{mode}.png" for mode in ("RGB", "RGBA", "L", "1")]
    for path in paths:
        Image.fromarray(pictures.specimen(rng, 24)).convert(path.stem).save(path)
    return paths


def when_ready(decode, samples):
    deadline = time.monotonic() + 60
    while 0 not in (stacks := decode(samples)):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return stacks


def test_a_process_decodes_files_and_leaves_the_rest(files, tmp_path):
    (tmp_path / "bad.png").write_text("no picture")
    rest = [tmp_path / "bad.png", tmp_path / "gone.png", np.ones((2, 2))]
    with decoders.decoders(1, 1, load) as decode:
        stacks = when_ready(decode, [*files, fhdgpu.Masked(files[0], files[3]), *rest])
    assert {index: len(stack) for index, stack in stacks.items()} == {0: 1, 1: 1, 2: 2, 4: 1}
    expected = [Image.open(path).convert("RGB") for path in files]
    np.testing.assert_array_equal(np.concatenate([stacks[index].rgb for index in range(3)]), expected)
    np.testing.assert_array_equal(stacks[4].mask[0], np.asarray(Image.open(files[3])))


def test_a_lost_process_leaves_all_to_the_caller(files, monkeypatch):
    started, start = [], decoders.subprocess.Popen
    monkeypatch.setattr(
        decoders.subprocess,
        "Popen",
        lambda *args, **more: started.append(start(*args, **more)) or started[-1],
    )
    with decoders.decoders(1, 1, load) as decode:
        when_ready(decode, files)
        started[0].kill()
        started[0].wait()
        assert decode(files) == {}


def test_a_store_is_the_same_with_processes(device, files, tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "pictures.zip", "w") as archive:
        archive.writestr("bad.png", "no picture")
        archive.write(files[0], "member.png")
    fhd, answers, receive = fhdgpu.FHD("levels", n_directions=4, device=device), [], decoders._receive
    monkeypatch.setattr(decoders.socket, "MSG_DONTWAIT", 0)  # wait for the process to start
    monkeypatch.setattr(decoders, "_receive", lambda line: answers.append(receive(line)) or answers[-1])
    store = fhdgpu.extract([tmp_path, tmp_path / "pictures.zip"], tmp_path / "pictures.fhd", fhd)
    assert sum(len(stack) for answer in answers for stack in answer.values()) == len(store) == 5
    assert list(store.skipped) == ["pictures.zip/bad.png"]
    expected = fhd.transform([np.asarray(Image.open(path)) for path in [*sorted(files), files[0]]])
    np.testing.assert_array_equal(store.index().vectors(range(5)), expected)


def test_a_small_object_in_a_large_jpeg_is_read_again_among_stacked_pictures(
    files, tmp_path, rng, monkeypatch
):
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


def test_processes_leave_enough_open_files_for_the_pictures(files):
    code = (
        "import resource, sys, fhdgpu; resource.setrlimit(resource.RLIMIT_NOFILE, (40, 40));"
        "print(len(fhdgpu.ColorHistogram(n_jobs=16).transform(sys.argv[1:] * 1000)))"
    )
    assert subprocess.check_output([sys.executable, "-c", code, *files], text=True) == "4000\n"
