"""A store knows files by their content, and loses no row to a file that is only out of reach."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest

import fhdgpu
from fhdgpu import extract, open_store
from tests import pictures
from tests.collection.test_extraction import assert_rows_match_files, run


@pytest.fixture
def folder(tmp_path, rng):
    return pictures.labelled_folder(tmp_path / "photos", rng, each=2)


@pytest.fixture
def store(folder, tmp_path):
    return extract(folder, tmp_path / "a.fhd")


@pytest.fixture
def opened_files(monkeypatch):
    """The paths that are opened to be decoded or hashed."""
    opened = []

    def record(path, *arguments, **options):
        opened.append(path)
        return Path(path).open(*arguments, **options)

    monkeypatch.setattr("fhdgpu.images.decoding.open", record, raising=False)
    return opened


def swap(first, second):
    spare = first.rename(first.with_name("spare"))
    second.rename(first)
    spare.rename(second)


def test_a_rerun_with_nothing_new_opens_no_file(folder, store, opened_files):
    assert run(folder, store.path)[1] == 0
    assert not opened_files
    os.utime(folder / "cat/cat0.png", (0, 0))
    for _ in range(2):
        assert run(folder, store.path)[1] == 0
    assert opened_files == [str(folder / "cat/cat0.png")]


@pytest.mark.parametrize("swapped", [("a/0.bmp", "b/0.bmp"), ("a", "b")])
def test_files_of_equal_size_and_time_that_swap_names_swap_rows(tmp_path, rng, swapped):
    for name in "ab":
        os.utime(pictures.save(tmp_path / "photos" / name / "0.bmp", pictures.specimen(rng)), (9, 9))
    before = extract(tmp_path / "photos", tmp_path / "a.fhd")
    swap(*(tmp_path / "photos" / name for name in swapped))
    after, n_described = run(tmp_path / "photos", before.path)
    assert (after.paths, n_described) == (before.paths[::-1], 0)
    assert_rows_match_files(after)


def test_a_change_that_keeps_size_and_time_is_noticed(tmp_path, rng):
    for _ in range(2):
        os.utime(pictures.save(tmp_path / "photos/0.bmp", pictures.specimen(rng)), (9, 9))
        assert_rows_match_files(extract(tmp_path / "photos", tmp_path / "a.fhd"))


@pytest.mark.parametrize("named", ["", "lion"])
@pytest.mark.parametrize("leaves_empty_folder", [False, True])
def test_a_renamed_folder_moves_its_rows_and_keeps_their_ids(folder, store, named, leaves_empty_folder):
    (folder / "cat").rename(folder / "lion")
    if leaves_empty_folder:
        (folder / "cat").mkdir()
    after, n_described = run(folder / named, store.path)
    assert (after.paths, n_described) == ([path.replace("cat/", "lion/") for path in store.paths], 0)
    assert fhdgpu.evaluate(after).recognition_rate == 1


def test_renames_onto_other_files_and_copies_leave_one_right_row_for_each_file(folder, store, rng):
    (folder / "cat/cat0.png").replace(folder / "dog/dog0.png")
    (folder / "owl/owl0.png").rename(folder / "owl/renamed.png")
    pictures.save(folder / "owl/owl0.png", pictures.specimen(rng))
    shutil.copy(folder / "cat/cat1.png", folder / "cat/copy.png")
    after, n_described = run(folder, store.path)
    assert sorted(after.paths) == sorted(f.relative_to(folder).as_posix() for f in folder.rglob("*.png"))
    assert n_described == 2
    assert_rows_match_files(after)


def test_a_copied_collection_is_not_described_again(folder, store, tmp_path):
    for name in "photos", "a.fhd":
        shutil.copytree(tmp_path / name, tmp_path / "copy" / name, copy_function=shutil.copy)
    after, n_described = run(tmp_path / "copy/photos", tmp_path / "copy/a.fhd")
    assert (after.root, after.paths, n_described) == (str(tmp_path / "copy/photos"), store.paths, 0)


@pytest.mark.parametrize("old_photos_remain", [True, False])
def test_a_moved_store_does_not_adopt_other_photos_of_the_same_names(tmp_path, rng, old_photos_remain):
    old, new = (pictures.labelled_folder(tmp_path / year / "photos", rng) for year in ("2023", "2024"))
    before = extract(old, tmp_path / "2023/a.fhd")
    moved = shutil.move(before.path, tmp_path / "2024")
    if not old_photos_remain:
        shutil.rmtree(old)
    assert open_store(moved).root == str(old)
    after = extract(new, moved, prune=True)
    assert len(after) == 24
    np.testing.assert_array_equal(after.vectors()[:12], before.vectors())


@pytest.mark.parametrize("named", [["cat", "dog", "owl"], [""], ["dog"]])
@pytest.mark.parametrize("left", ["empty folder", "dangling link"])
def test_pruning_keeps_the_rows_of_an_unmounted_folder(folder, store, tmp_path, named, left, caplog):
    shutil.copytree(folder / "cat", folder / "dog/backup")
    away = (folder / "cat").rename(tmp_path / "away")
    if left == "empty folder":
        (folder / "cat").mkdir()
    else:
        (folder / "cat").symlink_to(tmp_path / "nowhere")
    after = extract([folder / name for name in named], store.path, prune=True)
    assert after.paths == [*store.paths, "dog/backup/cat0.png", "dog/backup/cat1.png"]
    assert "2 " in caplog.text
    assert "keep their rows" in caplog.text
    assert away.exists()


def test_pruning_touches_only_named_folders_that_hold_images(folder, store):
    for name in "cat/cat0.png", "dog/dog0.png", "owl/owl0.png", "owl/owl1.png":
        (folder / name).unlink()
    (folder / "owl/NOT_MOUNTED.txt").touch()
    after = extract([folder / "cat", folder / "owl"], store.path, prune=True)
    assert set(store.paths) - set(after.paths) == {"cat/cat0.png"}


def test_a_touched_file_that_cannot_be_read_keeps_its_row(folder, store, monkeypatch):
    def refuse(path, *arguments, **options):
        raise OSError(5, "Input/output error", path)

    os.utime(folder / "cat/cat0.png")
    monkeypatch.setattr("fhdgpu.images.decoding.open", refuse, raising=False)
    assert extract(folder, store.path).paths == store.paths


def test_a_store_in_another_order_than_its_listing_is_brought_up_to_date(tmp_path, rng, monkeypatch):
    monkeypatch.setattr("fhdgpu.inputs.entry_list._BLOCK_ENTRIES", 2)
    monkeypatch.setattr("fhdgpu.collection.survey._LOOKUP_BATCH", 5)
    monkeypatch.setattr("fhdgpu.store.writer.SHARD_BYTES", 1000)
    folder = pictures.labelled_folder(tmp_path / "photos", rng, each=4)
    extract([folder / "owl", folder / "dog/dog3.png"], tmp_path / "a.fhd")
    before = extract(folder, tmp_path / "a.fhd")
    for file in folder.rglob("*.png"):
        os.utime(file, (9, 9))
    changed = ["cat/cat1.png", "owl/owl2.png"]
    for name in changed:
        pictures.save(folder / name, pictures.specimen(rng))
    after, n_described = run(folder, before.path)
    assert n_described == 2
    assert after.paths == [path for path in before.paths if path not in changed] + changed
    assert_rows_match_files(after)
    assert run(folder, before.path)[1] == 0  # The deleted rows at the same paths are not found.
