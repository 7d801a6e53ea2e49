"""Stores of the released formats stay usable, and `extract` brings their rows up to date.

Those in `format_1` and `format_2` were written by the releases that had those formats, from the files beside them.
"""

import json
import os
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest

import fhdgpu
from fhdgpu import extract, open_store
from tests import pictures
from tests.cli.test_commands import call
from tests.collection.test_extraction import assert_rows_match_files, run

PATHS = ["cat/cat0.png", "cat/cat1.png", "dog/dog0.png", "dog/dog1.png"]
TIME_OF_FILES = 10**9  # when the stores were written; git does not keep it


@pytest.fixture(autouse=True, params=[1, 2], ids="format {}".format)
def version(request, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(Path(__file__).with_name(f"format_{request.param}"), tmp_path / "work"))
    for file in Path().rglob("*.png"):
        os.utime(file, (TIME_OF_FILES, TIME_OF_FILES))
    return request.param


def nearest(*words):
    return json.loads(call("search", *words, "--json").stdout)[0]["neighbors"][0]


@pytest.mark.parametrize("name", ["plain", "masked"])
def test_it_opens_whole_and_is_not_changed_by_reading(name, version):
    before = Path(name, "manifest.json").read_bytes()
    store = open_store(name, verify_all=True)
    assert (store.paths, list(store.skipped)) == (PATHS, ["cat/bad.png"])
    assert store.manifest.format_version == version
    assert store.root == str(Path("images").resolve())
    assert store.index().search(store.vectors(), 1).ids[:, 0].tolist() == [0, 1, 2, 3]
    assert nearest(name, "images/dog/dog1.png")["distance"] == 0
    assert Path(name, "manifest.json").read_bytes() == before


@pytest.fixture
def _other_finder(monkeypatch):
    """Make today's objects differ from the stored ones, whatever the real finder does."""
    real = fhdgpu.images.loader.cut_out_objects
    monkeypatch.setattr(
        "fhdgpu.images.loader.cut_out_objects",
        lambda backend, images, object, _: real(backend, images, object, 9),
    )


@pytest.mark.usefixtures("_other_finder")
@pytest.mark.parametrize(("name", "mask"), [("plain", None), ("masked", "masks/dog/dog1.png")])
def test_a_copy_of_a_stored_file_takes_its_row_in_every_interface(name, mask):
    shutil.copy("images/dog/dog1.png", "query.png")
    store = open_store(name)
    found = nearest(name, "query.png", *(["--masks", mask] if mask else []))
    assert (found["path"], found["distance"]) == ("dog/dog1.png", 0)
    assert fhdgpu.neighbor_table(store, "query.png", 1, masks=mask)["distance"].to_pylist() == [0]
    samples = [fhdgpu.Masked(image, mask) for image in ("query.png", Path("query.png").read_bytes())]
    descriptor = store.descriptor()
    np.testing.assert_array_equal(descriptor.transform(samples), store.vectors()[[3, 3]])
    classifier = fhdgpu.Classifier().fit(store)
    np.testing.assert_allclose(
        classifier.predict_proba(samples), classifier.predict_proba(store.vectors()[[3, 3]])
    )
    for unbound in pickle.loads(pickle.dumps(descriptor)), descriptor.set_params(max_side=99):
        assert (unbound.transform(samples[:1]) != store.vector(3)).any()


def test_a_query_with_another_mask_is_described():
    shutil.copy("images/dog/dog1.png", "query.png")
    assert nearest("masked", "query.png", "--masks", "masks/cat/cat0.png")["distance"] > 0


@pytest.mark.usefixtures("_other_finder")
@pytest.mark.parametrize("keeps_times", [True, False])
def test_extract_describes_rows_again_in_their_places_and_keeps_those_without_images(
    rng, keeps_times, monkeypatch
):
    monkeypatch.setattr("fhdgpu.store.image_files._SAME_IMAGE_DIFFERENCE", 2)  # The other finder is far off.
    before = open_store("plain")
    away = Path("images/cat/cat1.png").rename("away.png")
    if not keeps_times:
        Path("images/dog/dog0.png").touch()
    pictures.save(Path("images/ant/ant0.png"), pictures.specimen(rng))
    store = extract("images", "plain")
    assert (store.paths, store.manifest.format_version) == ([*PATHS, "ant/ant0.png"], 3)
    assert (store.vectors()[:4] == before.vectors()).all(axis=1).tolist() == [False, True, False, False]
    assert run("images", "plain")[1] == 0

    away.rename("images/cat/cat1.png")
    Path("images/cat/cat0.png").rename("images/cat/tom.png")
    store, n_described = run("images", "plain")
    assert (store.paths[:2], n_described) == (["cat/tom.png", "cat/cat1.png"], 1)
    assert_rows_match_files(store)
    assert len(list(Path("plain/shards").iterdir())) == len(store.manifest.all_shards)


def test_a_row_stays_if_todays_code_cannot_describe_its_file(monkeypatch, caplog):
    def refuse(*arguments):
        raise fhdgpu.ImageError("it is refused")

    before = open_store("plain")
    monkeypatch.setattr("fhdgpu.images.loader.load", refuse)
    store = extract("images", "plain")
    assert (store.paths, list(store.skipped)) == (PATHS, ["cat/bad.png"])
    np.testing.assert_array_equal(store.vectors(), before.vectors())
    assert "4 files keep their rows" in caplog.text


@pytest.mark.parametrize("version", [2], indirect=True)
def test_rows_of_deep_images_get_one_range():
    store = extract("frames", "deep")
    assert store.manifest.value_ranges == {"uint16 gray": (0, 4095)}
    assert_rows_match_files(store)


def test_rows_that_no_run_has_named_are_kept_and_merged_with_new_ones(rng):
    store = extract(pictures.save(Path("images/new.png"), pictures.specimen(rng)), "plain")
    assert (len(store), len(store.manifest.shards)) == (5, 1)
    assert extract("images", "plain").paths == store.paths


def test_files_that_were_renamed_before_the_upgrade_are_not_stored_twice():
    Path("images/cat").rename("images/lion")
    Path("images/dog/dog0.png").rename("images/dog/rex.png")
    store = extract("images", "plain")
    assert store.paths == ["lion/cat0.png", "lion/cat1.png", "dog/rex.png", "dog/dog1.png"]
    assert_rows_match_files(store)


def test_a_row_from_a_misread_mask_is_made_anew():
    store = extract("images", "masked", masks="masks")
    assert store.paths == PATHS
    assert_rows_match_files(store, lambda path: pictures.disk((40, 40), 20, 20, 10 + PATHS.index(path)))


def test_masked_rows_keep_their_masks_when_images_without_masks_are_added():
    store = extract("images", "masked", missing_masks="find")
    assert store.sources == {"mask": 4}


def test_its_images_are_told_from_others_of_the_same_names_without_their_times(rng):
    for file in Path("images").rglob("*.png"):
        file.touch()
    assert open_store("plain").root == str(Path("images").resolve())
    pictures.labelled_folder(Path("images"), rng, classes=("cat", "dog"), each=2)
    assert len(extract("images", "plain")) == 8


@pytest.mark.parametrize("version", [1], indirect=True)
def test_an_edited_row_count_is_refused():
    manifest = Path("plain/manifest.json")
    manifest.write_text(manifest.read_text().replace('"rows": 4', '"rows": 3'))
    with pytest.raises(fhdgpu.StoreError, match="has 4 rows, but the manifest says 3"):
        open_store("plain")
