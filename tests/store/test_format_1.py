"""Stores of format 1 stay usable. Those in `format_1` were written by release 0.1.0, from the files beside them."""

import json
import os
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


@pytest.fixture(autouse=True)
def _workplace(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(Path(__file__).with_name("format_1"), tmp_path / "work"))
    for file in Path().rglob("*.png"):
        os.utime(file, (TIME_OF_FILES, TIME_OF_FILES))


def nearest(*words):
    return json.loads(call("search", *words, "--json").stdout)[0]["neighbors"][0]


@pytest.mark.parametrize("name", ["plain", "masked"])
def test_it_opens_whole_and_is_not_changed_by_reading(name):
    before = Path(name, "manifest.json").read_bytes()
    store = open_store(name, verify_all=True)
    assert (store.paths, list(store.skipped)) == (PATHS, ["cat/bad.png"])
    assert store.root == str(Path("images").resolve())
    assert store.index().search(store.vectors(), 1).ids[:, 0].tolist() == [0, 1, 2, 3]
    assert nearest(name, "images/dog/dog1.png")["distance"] == 0
    assert Path(name, "manifest.json").read_bytes() == before


def test_it_answers_outside_queries():
    shutil.copy("images/dog/dog1.png", "query.png")
    assert nearest("plain", "query.png")["path"].startswith("dog/")
    found = nearest("masked", "query.png", "--masks", "masks/dog/dog1.png")
    assert (found["path"], found["distance"]) == ("dog/dog1.png", 0)


def test_it_takes_new_images_keeps_its_rows_and_then_follows_renames(rng):
    before = open_store("plain")
    pictures.save(Path("images/ant/ant0.png"), pictures.specimen(rng))
    assert extract("images", "plain").paths == [*PATHS, "ant/ant0.png"]
    Path("images/cat/cat0.png").rename("images/cat/tom.png")
    store, n_described = run("images", "plain")
    assert (store.paths[0], n_described, store.manifest.format_version) == ("cat/tom.png", 0, 2)
    np.testing.assert_array_equal(store.vectors()[:4], before.vectors())


def test_rows_that_no_run_has_named_survive_merging_with_new_ones(rng):
    store = extract(pictures.save(Path("images/new.png"), pictures.specimen(rng)), "plain")
    assert (len(store), len(store.manifest.shards)) == (5, 1)
    assert extract("images", "plain").paths == store.paths


def test_files_that_were_renamed_before_the_upgrade_are_not_stored_twice():
    Path("images/cat").rename("images/lion")
    Path("images/dog/dog0.png").rename("images/dog/rex.png")
    store = extract("images", "plain")
    assert sorted(store.paths) == ["dog/dog1.png", "dog/rex.png", "lion/cat0.png", "lion/cat1.png"]


def test_a_row_from_a_misread_mask_is_made_anew():
    store = extract("images", "masked", masks="masks")
    assert store.paths == [PATHS[0], *PATHS[2:], PATHS[1]]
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


def test_an_edited_row_count_is_refused():
    manifest = Path("plain/manifest.json")
    manifest.write_text(manifest.read_text().replace('"rows": 4', '"rows": 3'))
    with pytest.raises(fhdgpu.StoreError, match="has 4 rows, but the manifest says 3"):
        open_store("plain")
