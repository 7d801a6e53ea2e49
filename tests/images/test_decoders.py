import os
import pickle
import signal
import subprocess
import sys
import zipfile
from concurrent.futures import Future
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

import fhdgpu
from fhdgpu.images import decoders, load
from tests import pictures


@pytest.fixture
def files(tmp_path, rng):
    paths = [tmp_path / f"{mode}.png" for mode in ("RGB", "RGBA", "L", "1")]
    for path in paths:
        Image.fromarray(pictures.specimen(rng, 24)).convert(path.stem).save(path)
    return paths


@pytest.fixture
def in_processes(monkeypatch):
    """Make the smallest job use processes, and wait for them to start."""
    monkeypatch.setattr(decoders, "_MIN_FILES", 0)
    monkeypatch.setattr(decoders, "_MIN_THREADS", 0)
    monkeypatch.setattr(Future, "done", lambda future: True)


def test_a_process_decodes_files_and_leaves_the_rest(in_processes, files, tmp_path):
    (tmp_path / "bad.png").write_text("no picture")
    rest = [tmp_path / "bad.png", tmp_path / "gone.png", np.ones((2, 2))]
    with decoders.decoders(1, 1, load) as decode:
        stacks = decode([*files, fhdgpu.Masked(files[0], files[3]), *rest])
        # A shorter reply overwrites the start of the longer one.
        assert list(decode(files[1:2])) == [0]
    assert {index: len(stack) for index, stack in stacks.items()} == {0: 1, 1: 1, 2: 2, 4: 1}
    expected = [Image.open(path).convert("RGB") for path in files]
    np.testing.assert_array_equal(np.concatenate([stacks[index].rgb for index in range(3)]), expected)
    np.testing.assert_array_equal(stacks[4].mask[0], np.asarray(Image.open(files[3])))


def test_a_lost_process_leaves_all_to_the_caller(in_processes, files):
    with decoders.decoders(1, 1, lambda file: os._exit(1)) as decode:
        assert [decode(files), decode(files)] == [{}, {}]


def test_the_caller_decodes_if_there_is_no_temporary_folder(in_processes, files, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(files[0] / "none"))
    with decoders.decoders(1, 1, load) as decode:
        assert decode(files) == {}


SCRIPT = """
import signal, sys, time
from fhdgpu.images import decoders, load
signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's background jobs start with it ignored.
print("started", flush=True)
decoders._MIN_THREADS = 1
try:
    with decoders.decoders(10**6, 1, load) as decode:
        while not decode(sys.argv[1:]):
            time.sleep(0.01)
        print("decoding", flush=True)
        while True:
            decode(sys.argv[1:])
except KeyboardInterrupt:
    pass
"""


@pytest.mark.parametrize("ending", ["Ctrl-C", "killed"])
def test_a_script_without_a_main_guard_ends_with_its_processes_and_files(files, tmp_path, ending):
    (tmp_path / "script.py").write_text(SCRIPT)
    (folder := tmp_path / "current and temporary").mkdir()
    (folder / "joblib.py").write_text("raise SystemExit('imported from the current folder')")
    process = subprocess.Popen(
        [sys.executable, tmp_path / "script.py", *files],
        cwd=folder,
        env=os.environ | {"TMPDIR": str(folder), "PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )
    assert [process.stdout.readline() for _ in range(2)] == ["started\n", "decoding\n"]
    if ending == "Ctrl-C":
        os.killpg(process.pid, signal.SIGINT)
    else:
        process.kill()
    # The pipes stay open for as long as any of the script's processes lives.
    output, errors = process.communicate(timeout=60)
    assert output == ""
    assert errors == "" or ending == "killed"
    assert [path.name for path in folder.iterdir()] == ["joblib.py"]


def test_a_store_is_the_same_with_processes(in_processes, device, files, tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "pictures.zip", "w") as archive:
        archive.writestr("bad.png", "no picture")
        archive.write(files[0], "member.png")
    fhd = fhdgpu.FHD("levels", n_directions=4, device=device)
    replies = []
    recorder = SimpleNamespace(load=lambda file: replies.append(pickle.load(file)) or replies[-1])
    monkeypatch.setattr(decoders, "pickle", recorder)
    store = fhdgpu.extract([tmp_path, tmp_path / "pictures.zip"], tmp_path / "pictures.fhd", fhd)
    assert sum(len(stack) for reply in replies for stack in reply.values()) == len(store) == 5
    assert list(store.skipped) == ["pictures.zip/bad.png"]
    expected = fhd.transform([np.asarray(Image.open(path)) for path in [*sorted(files), files[0]]])
    np.testing.assert_array_equal(store.index().vectors(range(5)), expected)


def test_a_small_object_in_a_large_jpeg_is_read_again_among_stacked_images(files, tmp_path, rng, request):
    large = np.full((400, 400, 3), 255, np.uint8)
    large[100:140, 200:230] = pictures.patches(rng, 40, 30) // 2
    Image.fromarray(large).save(tmp_path / "large.jpg")
    samples, fhd = [files[0]] * 3 + [tmp_path / "large.jpg"] * 2, fhdgpu.FHD(max_side=32)
    expected = [fhd.transform([sample])[0] for sample in samples]
    request.getfixturevalue("in_processes")
    np.testing.assert_array_equal(fhd.transform(samples), expected)


@pytest.mark.parametrize(("limit", "words"), [(100, "200 pixels, twice"), (500, "exceeds limit")])
@pytest.mark.filterwarnings("error::PIL.Image.DecompressionBombWarning")
def test_the_callers_limit_on_pixels_holds_in_a_process(in_processes, files, monkeypatch, limit, words):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", limit)
    with pytest.raises(fhdgpu.ImageError, match=words):
        fhdgpu.FHD().transform(files)


def test_processes_leave_enough_open_files_for_the_images(files):
    code = (
        "import resource, sys, fhdgpu; resource.setrlimit(resource.RLIMIT_NOFILE, (40, 40));"
        "print(len(fhdgpu.ColorHistogram(n_jobs=16).transform(sys.argv[1:] * 1000)))"
    )
    assert subprocess.check_output([sys.executable, "-c", code, *files], text=True) == "4000\n"
