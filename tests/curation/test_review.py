"""The review of a store: its tables, its page, and the structure that it finds."""

import csv
import io
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from bs4 import BeautifulSoup
from PIL import Image

import fhdgpu
from fhdgpu.classification import Suspect
from fhdgpu.curation import review_map, structure, thumbnails
from fhdgpu.drawings import draw_butterflies
from tests import pictures
from tests.cli.test_commands import call
from tests.curation.test_splitting import tray

# A class name that a spreadsheet would evaluate and a browser would run, if it were not escaped.
HOSTILE = '=<img src=x onerror="alert(1)">'


@pytest.fixture(scope="module")
def reviewed(tmp_path_factory):
    """Return a store of butterflies with one planted fault of each kind, its review's tables, and their folder."""
    folder = tmp_path_factory.mktemp("review")
    images = folder / "images"
    for number, (species, image) in enumerate(draw_butterflies(64)):
        pictures.save(images / species.replace("blue-eyed", HOSTILE) / f"{number}.png", image)
    next((images / "red-banded").iterdir()).rename(images / "yellow-edged/misfiled.png")
    Image.open(min((images / "blue-banded").iterdir())).save(images / "blue-banded/copy.jpg", quality=90)
    tray(images / "orange-edged/tray.png")
    pictures.save(images / "orange-edged/blank.png", np.full((30, 30), 200, np.uint8))
    (images / HOSTILE / "bad.png").write_text("no image")
    store = fhdgpu.extract(images, folder / "a.fhd")
    return store, fhdgpu.review(store, folder / "report.html"), folder


def test_each_planted_fault_is_in_its_list(reviewed):
    tables = {name: table.to_pylist() for name, table in reviewed[1].items()}
    suspects = {row["path"]: row["suggested_label"] for row in tables["wrong-labels"][:2]}
    assert suspects["yellow-edged/misfiled.png"] == "red-banded"
    assert tables["outliers"][0]["path"] == "orange-edged/tray.png"
    assert [row["path"] for row in tables["duplicates"] if not row["keep"]] == ["blue-banded/copy.jpg"]
    doubts = {row["path"]: row["reason"] for row in tables["doubtful-objects"]}
    assert doubts["orange-edged/blank.png"] == "no object was found"
    assert doubts["orange-edged/tray.png"] == "it holds several objects"
    assert {row["path"] for row in tables["skipped"]} == {"orange-edged/blank.png", f"{HOSTILE}/bad.png"}


def test_the_csv_files_hold_the_tables(reviewed):
    _, tables, folder = reviewed
    for name, table in tables.items():
        rows = list(csv.DictReader((folder / f"report.{name}.csv").read_text().splitlines()))
        assert [row["path"].removeprefix("./") for row in rows] == table["path"].to_pylist()
        assert not any(cell.startswith("=") for row in rows for cell in row.values())


def test_the_page_holds_every_image_and_keeps_names_as_text(reviewed):
    store, _, folder = reviewed
    page = (folder / "report.html").read_text()
    assert "<img src=x" not in page
    assert "&lt;img src=x onerror=&quot;" in page
    assert len(re.findall(r"\.whole\d+\{background-image:url\(data:image/jpeg", page)) == len(store) + 1
    assert len(set(re.findall(r"grid-area:(\d+/\d+)", page))) == len(store)
    assert not re.search(r"https?:|src=\"", page)


@pytest.mark.parametrize("count", [1, 2, 3, 9])
def test_a_few_equal_images_without_labels_are_reviewed(tmp_path, rng, count):
    image = pictures.specimen(rng)
    for number in range(count):
        pictures.save(tmp_path / "images" / f"{number}.png", image)
    store = fhdgpu.extract(tmp_path / "images", tmp_path / "a.fhd")
    printed = " ".join(call("review", store.path, "-o", tmp_path / "r.html").stdout.split())
    assert printed.startswith("clusters 1 likely wrong labels no labels")
    assert "no labels were checked" in (tmp_path / "r.html").read_text()
    assert "wrong label" not in (tmp_path / "r.html").read_text()
    shutil.rmtree(tmp_path / "images")
    assert "If they have moved" in call("review", store.path, "-o", tmp_path / "r.html", status=1).stderr


def test_rows_beyond_the_sample_get_their_clusters_and_outliers_are_exact(rng, monkeypatch):
    monkeypatch.setattr(structure, "MAP_SIZE", 90)
    monkeypatch.setattr(structure, "_OUTLIER_CANDIDATES", 40)
    truth = np.repeat([0, 1, 2], [300, 200, 100])
    vectors = (rng.random((3, 20))[truth] + 0.1 * rng.random((600, 20))).astype(np.float32)
    vectors[[7, 400]] += rng.random((2, 20)) / 2
    found = structure.find_structure(fhdgpu.Index(vectors), lambda done, total: None)
    np.testing.assert_array_equal(found.clusters, truth)
    isolation = np.sort(fhdgpu.chi2_distances(vectors), axis=1)[:, 1:6].mean(axis=1)
    ids = [outlier.id for outlier in found.outliers[:2]]
    assert ids == np.argsort(-isolation)[:2].tolist()
    assert set(ids) == {7, 400}


def test_a_thumbnail_of_noise_stays_within_its_allowed_size(rng):
    side = thumbnails.THUMBNAIL_SIDE
    encoded = thumbnails._encode_jpeg(rng.integers(0, 2, (side, side, 3), np.uint8) * 255)
    assert Image.open(io.BytesIO(encoded)).size == (side, side)
    assert len(encoded) <= 3800


def test_a_review_replaces_no_file_of_the_users(reviewed, tmp_path):
    own = Path(tmp_path, "r.outliers.csv")
    own.write_text("my notes")
    call("review", reviewed[0].path, "-o", tmp_path / "r.html", status=1)
    assert list(tmp_path.iterdir()) == [own]
    with pytest.raises(OSError, match="is an input"):
        fhdgpu.review(reviewed[0], tmp_path / "r.html", labels=own, overwrite=True)
    assert own.read_text() == "my notes"


def test_copies_with_different_labels_are_both_kept_and_the_page_says_why(tmp_path, rng):
    images = pictures.labelled_folder(tmp_path / "images", rng, ["cat"], 3)
    (images / "cat/copy.png").write_bytes((images / "cat/cat0.png").read_bytes())
    store = fhdgpu.extract(images, tmp_path / "a.fhd")
    labels = ["<b>" if "copy" in path else "cat" for path in store.paths]
    rows = fhdgpu.review(store, tmp_path / "r.html", labels=labels)["duplicates"].to_pylist()
    assert [row["keep"] for row in rows if row["path"] in ("cat/cat0.png", "cat/copy.png")] == [True, True]
    assert "<b>&lt;b&gt;</b>" in (tmp_path / "r.html").read_text()


def test_a_suspect_in_a_tiny_store_is_shown_only_beside_real_neighbors(tmp_path, rng, monkeypatch):
    store = fhdgpu.extract(pictures.labelled_folder(tmp_path / "images", rng, each=1), tmp_path / "a.fhd")
    monkeypatch.setattr("fhdgpu.curation.findings.suspect_labels", lambda *_, **__: [Suspect(0, "b", 0.9)])
    fhdgpu.review(store, tmp_path / "r.html", labels=["a", "b", "b"])
    card = BeautifulSoup((tmp_path / "r.html").read_text(), "html.parser").select_one(".card")
    assert [tile["aria-label"] for tile in card.select("i")].count(store.paths[0]) == 1
    assert len(card.select(".neighbors i")) == 2


def test_a_correction_reaches_the_copies_of_a_suspect_unless_one_is_in_another_class(
    tmp_path, rng, monkeypatch
):
    images = tmp_path / "images"
    for path in "cat/cat0.png", "cat/cat1.png", "dog/dog0.png":
        pictures.save(images / path, pictures.specimen(rng))
    shutil.copy(images / "cat/cat0.png", images / "cat/again.png")
    shutil.copy(images / "cat/cat1.png", images / "dog/stray.png")
    store = fhdgpu.extract(images, tmp_path / "a.fhd")
    suspects = [Suspect(store.find(f"cat/{name}.png"), "dog", 0.99) for name in ("cat1", "again", "cat0")]
    monkeypatch.setattr("fhdgpu.curation.findings.suspect_labels", lambda *_, **__: suspects)
    tables = fhdgpu.review(store)
    assert tables["wrong-labels"]["path"].to_pylist() == ["cat/again.png", "cat/cat0.png"]
    assert tables["duplicates"]["conflict"].drop_null().to_pylist() == ["dog vs. cat"]


@pytest.mark.parametrize("side", [3, 6])
def test_classes_that_touch_on_the_map_have_different_colors(side):
    cells = np.indices((5 * side, 5 * side)).reshape(2, -1).T
    colors = review_map._colors([f"{row // 5} {column // 5}" for row, column in cells], cells)
    grid = np.array([[colors[f"{row} {column}"] for column in range(side)] for row in range(side)])
    assert (grid[1:] != grid[:-1]).all()
    assert (grid[:, 1:] != grid[:, :-1]).all()
    assert len(set(colors.values())) >= 9


def test_a_page_is_not_written_under_another_formats_name(tmp_path, rng):
    store = fhdgpu.extract(pictures.labelled_folder(tmp_path / "images", rng), tmp_path / "a.fhd")
    with pytest.raises(ValueError, match=r"must end in \.html"):
        fhdgpu.review(store, tmp_path / "report.pdf")
