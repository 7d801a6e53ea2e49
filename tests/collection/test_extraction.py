import os
import shutil
import signal
import subprocess
import sys
import tarfile
import time

import numpy as np
import pytest

import fhdgpu
from fhdgpu import extract, open_store
from tests import pictures


@pytest.fixture
def folder(tmp_path, rng):
    return pictures.labelled_folder(tmp_path / "images", rng, each=2)


def run(*arguments, **options):
    """The store, and how many files were read."""
    totals = []
    return extract(*arguments, **options, progress=lambda done, total: totals.append(total)), totals[-1]


def assert_rows_match_files(store, mask_of=lambda path: None):
    samples = [fhdgpu.Masked(f"{store.root}/{path}", mask_of(path)) for path in store.paths]
    np.testing.assert_array_equal(store.vectors(), store.descriptor().transform(samples))


def test_bad_files_are_recorded_and_shift_no_row(folder, tmp_path):
    (folder / "cat/cat00.jpg").write_text("not a picture")
    (folder / "dog/dog00.png").write_bytes((folder / "dog/dog0.png").read_bytes()[:200])
    (folder / "dog/IMG.HEIC").write_text("")
    shutil.copy(folder / "cat/cat0.png", folder / "cat/camera.NEF")
    pictures.save(folder / "owl/blank.png", np.zeros((9, 9), np.uint8))
    (folder / "owl/link.png").symlink_to("gone.png")
    os.mkfifo(folder / "owl/pipe.png")
    store = extract(folder, tmp_path / "a.fhd")
    assert {path: " ".join(cause.split()[:2]) for path, cause in store.skipped.items()} == {
        "cat/cat00.jpg": "not a",
        "dog/dog00.png": "damaged image",
        "dog/IMG.HEIC": "the file",
        "cat/camera.NEF": "NEF images",
        "owl/blank.png": "no object:",
        "owl/link.png": "No such",
        "owl/pipe.png": "not a",
    }
    assert len(store) == 6
    assert_rows_match_files(store)
    assert extract(folder, store.path).skipped == store.skipped


def test_a_skipped_file_is_tried_again_only_by_another_revision(folder, tmp_path, monkeypatch):
    (folder / "bad.png").write_text("not a picture")
    store = extract(folder, tmp_path / "a.fhd")
    assert run(folder, store.path)[1] == 0
    monkeypatch.setattr("fhdgpu.store.records.OBJECT_REVISION", 1000)
    assert run(folder, store.path)[1] == 1


def test_listing_finds_images_under_any_name_and_nothing_else(folder, tmp_path):
    odd = [
        "UPPER.PNG",
        "no-ending",
        "picture.dat",
        "日本語 é.jpg",
        os.fsdecode(b"latin\xe9.png"),
        "new\nline.png",
    ]
    for name in *odd, ".hidden.png", "__MACOSX/a.png", ".cache/a.png":
        (folder / name).parent.mkdir(exist_ok=True)
        shutil.copy(folder / "cat/cat0.png", folder / name)
    (folder / "notes.txt").write_text("hello")
    (folder / "LICENSE").write_text("hello")
    (folder / "cat/loop").symlink_to(folder)
    (folder / "again").symlink_to(folder / "owl")
    store = extract([folder, folder / "cat", folder / "dog/../dog/dog0.png"], folder / "inside.fhd")
    assert sorted(store.paths) == sorted(
        odd + [f"{name}/{name}{i}.png" for name in ("cat", "dog", "owl") for i in (0, 1)]
    )
    assert not store.skipped
    assert run(folder, store.path)[1] == 0


def test_a_rerun_does_new_and_changed_files_only_and_prunes_if_asked(folder, tmp_path, rng):
    (folder / "bad.png").write_text("")
    store, _ = run(folder, tmp_path / "a.fhd")
    assert run(folder, store.path)[1] == run(folder / "cat", store.path)[1] == 0
    for name in "cat/cat0.png", "new.png", "bad.png":
        pictures.save(folder / name, pictures.specimen(rng, 30))
    (folder / "dog/dog0.png").write_text("")
    (folder / "owl/owl0.png").unlink()
    store, n_read = run(folder, store.path)
    assert (n_read, len(store), list(store.skipped)) == (4, 7, ["dog/dog0.png"])
    (folder / "dog/dog0.png").unlink()
    assert len(extract(folder / "cat", store.path, prune=True)) == 7
    store, n_read = run(folder, store.path, prune=True)
    assert (n_read, len(set(store.paths)), len(store), store.skipped) == (0, 6, 6, {})
    assert_rows_match_files(store)


def test_pruning_refuses_when_the_images_are_out_of_reach(folder, tmp_path):
    store = extract(folder, tmp_path / "a.fhd")
    shutil.rmtree(folder)
    folder.mkdir()  # as a drive that is not mounted leaves it
    with pytest.raises(ValueError, match="no images"):
        extract(folder, store.path, prune=True)
    assert len(open_store(store.path)) == 6


def test_files_that_are_gone_are_mentioned(folder, tmp_path, caplog):
    extract(folder, tmp_path / "a.fhd")
    shutil.rmtree(folder / "cat")
    assert len(extract(folder, tmp_path / "a.fhd")) == 6
    assert "2 stored files are gone" in caplog.text


def test_other_images_of_the_same_names_are_not_taken_for_moved_ones(folder, tmp_path, rng):
    before = extract(folder, tmp_path / "a.fhd")
    copied = shutil.copytree(folder, tmp_path / "copied", copy_function=shutil.copy)
    shutil.rmtree(folder)
    assert extract(copied, before.path).paths == before.paths
    shutil.rmtree(copied)
    after = extract(pictures.labelled_folder(tmp_path / "other", rng, each=2), before.path)
    assert len(after) == 12
    np.testing.assert_array_equal(after.vectors()[:6], before.vectors())


def test_masks_that_are_out_of_reach_cost_no_rows(folder, tmp_path, caplog):
    masks = tmp_path / "masks"
    for file in folder.rglob("*.png"):
        pictures.save(masks / file.relative_to(folder), pictures.disk((40, 40), 20, 20, 9))
    before = extract(folder, tmp_path / "a.fhd", masks=masks)
    assert extract(folder / "cat", before.path, masks=masks / "cat").masks_root == str(masks)
    shutil.rmtree(masks / "cat")
    assert extract(folder, before.path, masks=masks).paths == before.paths
    assert "mask is missing" in caplog.text
    with pytest.raises(ValueError, match="No image can be used"):
        extract(folder, before.path, masks=masks / "dog")
    assert open_store(before.path).paths == before.paths


def test_deleted_rows_of_a_large_shard_stay_out_of_everything(folder, tmp_path, rng, monkeypatch):
    monkeypatch.setattr("fhdgpu.store.writer.SHARD_BYTES", 1000)
    extract(folder, tmp_path / "a.fhd")
    pictures.save(folder / "cat/cat1.png", pictures.specimen(rng))
    store = extract(folder, tmp_path / "a.fhd")
    assert store.manifest.shards[0].deleted == (1,)
    assert [store.path_of(i) for i in range(6)] == store.paths
    assert store.index().search(store.vectors(), 1).ids[:, 0].tolist() == [
        store.find(path) for path in store.paths
    ]
    assert_rows_match_files(store)


def test_masks_are_found_by_path_and_stem_or_reported(folder, tmp_path):
    mask, masks = pictures.disk((40, 40), 20, 20, 9), folder / "masks"
    names = {
        "cat/cat0.png": "cat/cat0.bmp",
        "cat/cat1.png": "cat/cat1_mask.png",
        "dog/dog0.png": "dog/dog0.png.png",
    }
    for name in *names.values(), "dog/dog1.png", "dog/dog1.tif":
        pictures.save(masks / name, mask)
    pictures.save(masks / "owl/owl0.png", mask[:30])
    store = extract(folder, tmp_path / "a.fhd", masks=masks)
    assert store.paths == list(names)
    assert [store.skipped[path].split()[2:4] for path in sorted(store.skipped)] == [
        ["is", "ambiguous:"],
        ["has", "shape"],
        ["is", "missing:"],
    ]
    pictures.save(masks / "owl/owl1.png", mask)
    pictures.save(masks / "cat/cat0.bmp", ~mask * np.uint8(1))
    store = extract(folder, store.path, masks=masks)
    assert_rows_match_files(store, lambda path: ~mask if path == "cat/cat0.png" else mask)
    assert store.sources == {"mask": 4}


def test_masks_may_lie_beside_their_images(folder, tmp_path):
    for file in list(folder.rglob("*.png")):
        pictures.save(file.with_stem(f"{file.stem}_mask"), pictures.disk((40, 40), 20, 20, 9))
    store = extract(folder, tmp_path / "a.fhd", masks=folder)
    assert (store.sources, store.skipped) == ({"mask": 6}, {})


@pytest.mark.parametrize("form", ["zip", "tar", "gztar"])
def test_archives_are_read_in_place(folder, tmp_path, form):
    (folder / "cat/cat0.json").write_text("{}")
    expected = extract(folder, tmp_path / "a.fhd")
    archive = shutil.make_archive(tmp_path / "shard", form, folder)
    store = extract(archive, tmp_path / "b.fhd")
    rows = {path.partition("/")[2]: vector for path, vector in store}
    np.testing.assert_array_equal([rows[path] for path in expected.paths], expected.vectors())
    (folder / "cat/cat0.png").unlink()
    assert run(archive, store.path, prune=True)[1] == 0
    assert len(extract(shutil.make_archive(tmp_path / "shard", form, folder), store.path, prune=True)) == 5


def test_a_cut_archive_gives_what_it_has_and_is_reported(folder, tmp_path):
    with tarfile.open(archive := tmp_path / "cut.tar", "w") as tar:
        for file in sorted(folder.rglob("*.png")):
            end = tar.offset
            tar.add(file, f"../{file.name}")
    os.truncate(archive, end)
    store = extract(archive, tmp_path / "a.fhd")
    assert (len(store), store.paths[0], list(store.skipped)) == (5, "cut.tar/cat0.png", ["cut.tar"])


def test_nothing_to_extract_makes_no_store(tmp_path):
    for images, error in (tmp_path, ValueError), (tmp_path / "typo", FileNotFoundError):
        with pytest.raises(error):
            extract(images, tmp_path / "a.fhd")
    assert not list(tmp_path.iterdir())


def test_a_store_from_the_gpu_equals_one_from_the_cpu(folder, tmp_path):
    stores = [
        extract(folder, tmp_path / device, fhdgpu.FHD(n_directions=2, device=device))
        for device in ("cpu", "cuda")
    ]
    np.testing.assert_array_equal(*(store.vectors() for store in stores))


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_killed_run_keeps_its_work_and_resumes(tmp_path, rng, stop):
    folder, path = pictures.labelled_folder(tmp_path / "images", rng, each=200), tmp_path / "a.fhd"
    expected = extract(folder, tmp_path / "whole.fhd")
    code = (
        "import sys, time, signal, fhdgpu, fhdgpu.collection.saving as e; e._COMMIT_SECONDS = 0;"
        "fhdgpu.images.loader._MAX_TASK_SAMPLES = 16;"
        "signal.signal(signal.SIGINT, signal.default_int_handler);"
        "fhdgpu.extract(*sys.argv[1:], progress=lambda *_: time.sleep(0.05))"
    )
    count = 0
    for delay in (0, 0.013, 0.031):
        with subprocess.Popen(
            [sys.executable, "-c", code, folder, path], stderr=subprocess.DEVNULL
        ) as process:
            while process.poll() is None and not (path.exists() and len(open_store(path)) > count):
                time.sleep(0.005)
            time.sleep(delay)
            process.send_signal(stop)
        before, count = count, len(open_store(path))
        assert before < count < 600
    store, n_read = run(folder, path)
    assert (n_read, store.paths) == (600 - count, expected.paths)
    np.testing.assert_array_equal(store.vectors(), expected.vectors())


def test_a_store_takes_other_settings_only_until_it_has_a_row(tmp_path):
    pictures.save(tmp_path / "images/blank.png", np.zeros((9, 9), np.uint8))
    assert len(extract(tmp_path / "images", tmp_path / "a.fhd").skipped) == 1
    store = extract(tmp_path / "images", tmp_path / "a.fhd", fhdgpu.ColorHistogram(object="whole"))
    assert (list(store.paths), len(store.skipped)) == (["blank.png"], 0)
    with pytest.raises(fhdgpu.StoreError, match="other settings"):
        extract(tmp_path / "images", tmp_path / "a.fhd", fhdgpu.FHD())
