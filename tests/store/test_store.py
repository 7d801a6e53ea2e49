import csv
import errno
import json
import os
import pickle
import shutil
import threading

import numpy as np
import pyarrow.parquet
import pytest
from sklearn.cluster import KMeans

import fhdgpu
from fhdgpu import StoreError, extract, open_store
from fhdgpu.store import writing
from tests import pictures


@pytest.fixture
def folder(tmp_path, rng):
    return pictures.labelled_folder(tmp_path / "images", rng)


@pytest.fixture
def store(tmp_path, folder):
    return extract(folder, tmp_path / "a.fhd")


def snapshot(path):
    return {file: file.read_bytes() for file in path.rglob("*") if file.is_file()}


def edit_manifest(store, **changes):
    file = store.path / "manifest.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))


def test_rows_are_the_descriptors_of_their_paths(store, folder):
    paths, vectors = zip(*pickle.loads(pickle.dumps(store)), strict=True)
    assert list(paths) == sorted(file.relative_to(folder).as_posix() for file in folder.rglob("*.png"))
    np.testing.assert_array_equal(vectors, fhdgpu.FHD().transform([folder / path for path in paths]))
    assert store.index().search(store.vectors(), 1).ids[:, 0].tolist() == list(range(12))
    assert store.sources == {"background": 12}


def test_a_shard_is_one_plain_arrow_batch(store):
    (file,) = (store.path / "shards").iterdir()
    reader = pyarrow.ipc.open_file(file)
    assert reader.num_record_batches == 1
    assert reader.schema.field("descriptor").type == pyarrow.list_(pyarrow.float32(), 2044)
    assert reader.get_batch(0)["path"][0].as_py() == b"cat/cat0.png"


@pytest.mark.parametrize(
    "descriptor",
    [
        fhdgpu.FHD(fhdgpu.Palette(3)),
        fhdgpu.FHD(
            fhdgpu.Segments(2, clusterer=KMeans(random_state=0)), force="hybrid", n_directions=np.int64(8)
        ),
        fhdgpu.GFD(3, 5),
    ],
    ids=repr,
)
def test_a_store_describes_new_images_as_it_did_its_rows(tmp_path, folder, descriptor):
    extract(folder, tmp_path / "b.fhd", descriptor)
    store = extract(folder, tmp_path / "b.fhd", descriptor)
    np.testing.assert_array_equal(
        store.descriptor().transform([folder / path for path in store.paths]), store.vectors()
    )


def test_settings_cannot_name_other_code(store):
    clusterer = {"module": "subprocess", "class": "Popen", "parameters": {"args": "false"}}
    edit_manifest(store, settings={"method": "segments", "clusterer": clusterer})
    with pytest.raises(ValueError, match="not a known clusterer"):
        open_store(store.path).descriptor()


def zero_a_block(store):
    with next((store.path / "shards").iterdir()).open("r+b") as file:
        file.seek(4096)
        file.write(bytes(4096))


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (zero_a_block, r"shard \w+\.arrow does not match its checksum"),
        (lambda store: next((store.path / "shards").iterdir()).unlink(), r"shard \w+\.arrow is missing"),
        (lambda store: edit_manifest(store, format_version=4), "newer format version 4"),
        (lambda store: edit_manifest(store, revision=0), "revision 0"),
        (
            lambda store: (store.path / "manifest.json").write_text('{"format": "fhd'),
            "manifest.json is damaged",
        ),
        (lambda store: (store.path / "manifest.json").unlink(), "not a store"),
    ],
)
def test_a_store_that_cannot_be_trusted_is_refused_untouched(store, folder, spoil, words):
    spoil(store)
    before = snapshot(store.path)
    with pytest.raises(StoreError, match=words):
        extract(folder, store.path)
    assert snapshot(store.path) == before


@pytest.mark.parametrize("edit", [{"rows": 11}, {"rows": 13}, {"deleted": [3]}, {"size": 1}])
def test_an_edited_list_of_shards_is_refused(store, edit):
    (shard,) = json.loads((store.path / "manifest.json").read_text())["shards"]
    edit_manifest(store, shards=[shard | edit])
    with pytest.raises(StoreError, match="damaged"):
        open_store(store.path, verify_all=True)


def test_a_large_store_notices_a_shard_that_changed_since_its_check(store, monkeypatch):
    monkeypatch.setattr("fhdgpu.store.verification._ALWAYS_VERIFIED_BYTES", 0)
    open_store(store.path)
    zero_a_block(store)
    with pytest.raises(StoreError, match="checksum"):
        open_store(store.path)


def test_other_settings_and_a_second_writer_are_refused_untouched(store, folder):
    before = snapshot(store.path)
    with pytest.raises(StoreError, match="its `n_layers` is 3, not 4"):
        extract(folder, store.path, fhdgpu.FHD().set_params(layering__n_layers=4))
    with writing(store.path), pytest.raises(StoreError, match="another writer"):
        extract(folder, store.path)
    assert snapshot(store.path) == before


def test_a_folder_of_other_files_is_not_made_a_store(folder):
    before = snapshot(folder)
    with pytest.raises(StoreError, match="not a store"):
        extract(folder, folder)
    assert snapshot(folder) == before


@pytest.mark.parametrize("failing", range(4))
def test_a_full_disk_at_any_write_leaves_a_store_that_resumes(store, folder, rng, monkeypatch, failing):
    pictures.labelled_folder(folder, rng, ["emu"])
    real, calls = os.fsync, iter(range(99))

    def fsync(file):
        if next(calls) >= failing:
            raise OSError(errno.ENOSPC, "No space left on device")
        real(file)

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        with pytest.raises(OSError, match="No space"):
            extract(folder, store.path)
    assert len(open_store(store.path)) in (12, 16)
    assert len(set(extract(folder, store.path).paths)) == len(open_store(store.path)) == 16
    assert len(list((store.path / "shards").iterdir())) == 1


def test_readers_see_whole_stores_while_shards_are_written_and_merged(store, folder, rng):
    def grow():
        for i in range(15):
            extract(pictures.save(folder / f"new{i}.png", pictures.specimen(rng)), store.path)

    (writer := threading.Thread(target=grow)).start()
    while writer.is_alive():
        seen = open_store(store.path)
        assert len(seen.vectors()) == len(seen.paths) >= 12
    assert (len(open_store(store.path)), len(open_store(store.path).manifest.shards)) == (27, 1)
    assert store.vectors().shape == (12, 2044)


@pytest.mark.parametrize("moved", [["a.fhd"], ["images"], ["a.fhd", "images"]])
def test_a_store_moves_with_or_without_its_images(store, tmp_path, moved):
    (tmp_path / "elsewhere").mkdir()
    for name in moved:
        shutil.move(tmp_path / name, tmp_path / "elsewhere" / name)
    images, path = (tmp_path / ("elsewhere" if name in moved else "") / name for name in ("images", "a.fhd"))
    totals = []
    again = extract(images, path, progress=lambda done, total: totals.append(total))
    assert (again.paths, again.root, totals) == (store.paths, str(images), [0])


def test_exports_hold_the_vectors_and_keep_names_as_text(store, folder, tmp_path, rng):
    for name in "=1+1.png", 'a,"b".png':
        pictures.save(folder / name, pictures.specimen(rng))
    store = extract(folder, store.path)
    for ending in "npy", "csv", "parquet":
        fhdgpu.export(store, tmp_path / f"out.{ending}")
    rows, names = (
        list(csv.reader((tmp_path / name).read_text().splitlines()))[1:]
        for name in ("out.csv", "out.paths.csv")
    )
    table = pyarrow.parquet.read_table(tmp_path / "out.parquet").to_pydict()
    for vectors in np.load(tmp_path / "out.npy"), [row[1:] for row in rows], table["descriptor"]:
        np.testing.assert_array_equal(np.array(vectors, np.float32), store.vectors())
    assert table["path"] == store.paths
    assert [row[:1] for row in rows] == names == [[path.replace("=", "./=")] for path in store.paths]
