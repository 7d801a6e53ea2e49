"""Tables of neighbors, from `neighbor_table` and from `fhdgpu search`."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import fhdgpu
from tests import pictures
from tests.cli.test_commands import call


@pytest.fixture(autouse=True)
def store(tmp_path, monkeypatch, rng):
    """Work in a temporary folder with the store `a.fhd`, one of whose classes is named like a formula."""
    monkeypatch.chdir(tmp_path)
    return fhdgpu.extract(pictures.labelled_folder(tmp_path / "images", rng, ("=cat", "dog"), 3), "a.fhd")


def rows_of(text):
    """Return CSV text's rows as dicts."""
    return list(csv.DictReader(text.splitlines()))


def test_every_stored_image_lists_its_nearest_others(store, monkeypatch):
    monkeypatch.setattr("fhdgpu.curation.neighbors._QUERIES_PER_BATCH", 4)
    distances = store.descriptor().distances(store.vectors())
    np.fill_diagonal(distances, np.inf)
    table = fhdgpu.neighbor_table("a.fhd", k=3).to_pydict()
    assert table["query"] == np.repeat(store.paths, 3).tolist()
    assert table["path"] == [store.paths[id] for id in distances.argsort(axis=1)[:, :3].ravel()]
    assert table["distance"] == np.sort(distances, axis=1)[:, :3].ravel().tolist()
    assert table["label"] == [path.partition("/")[0] for path in table["path"]]


def test_the_csv_holds_the_table_and_keeps_names_as_text():
    call("search", "a.fhd", "--all", "-k", 2, "-o", "similar.csv")
    rows = rows_of(Path("similar.csv").read_text())
    assert rows == rows_of(call("search", "a.fhd", "--all", "-k", 2).stdout)
    expected = fhdgpu.neighbor_table("a.fhd", k=2).to_pydict()
    assert [row["path"].removeprefix("./") for row in rows] == expected["path"]
    assert [float(row["distance"]) for row in rows] == pytest.approx(expected["distance"], rel=1e-5)
    assert (rows[0]["query"], rows[0]["query_label"], rows[0]["rank"]) == ("./=cat/=cat0.png", "'=cat", "1")


def test_a_query_leaves_out_itself_but_not_its_copies():
    shutil.copy("images/dog/dog1.png", "images/dog/copy.png")
    shutil.copy("images/dog/dog1.png", "outside.png")
    fhdgpu.extract("images", "a.fhd")
    words = ["search", "a.fhd", "images/dog/copy.png", "outside.png", "-k", "2", "--exclude-self", "--csv"]
    rows = rows_of(call(*words).stdout)
    assert [row["query_label"] for row in rows] == ["dog", "dog", "", ""]
    assert rows[0]["path"] == "dog/dog1.png"
    assert float(rows[1]["distance"]) > 0
    assert [row["path"] for row in rows[2:]] == ["dog/dog1.png", "dog/copy.png"]


def test_labels_come_from_folders_or_from_a_file():
    Path("labels.csv").write_text("file,label\ndog/dog0.png,beagle\ndog/dog1.png,pug\n")
    words = ["search", "a.fhd", "images/dog/dog0.png", "-k", 1]
    assert call(*words).stdout.splitlines()[-1].split()[2:] == ["dog", "dog/dog0.png"]
    (found,) = json.loads(call(*words, "--labels", "labels.csv", "--json", status=3).stdout)
    assert found["neighbors"][0]["label"] == "beagle"


def test_a_mistyped_name_and_its_unlabelled_image_are_reported(caplog):
    paths = fhdgpu.open_store("a.fhd").paths
    Path("labels.csv").write_text(
        "\n".join(["file,label", "typo.png,a", *(f"{path},b" for path in paths[1:])])
    )
    result = call("search", "a.fhd", "--all", "--labels", "labels.csv", status=3)
    assert f"1 stored image without a label, such as {paths[0]}." in result.stderr
    assert "No image matches 1 of the labels' file names, such as typo.png." in caplog.text


def test_every_search_and_info_mention_outdated_rows(monkeypatch, caplog):
    monkeypatch.setattr("fhdgpu.store.rows.OBJECT_REVISION", 1000)
    caplog.set_level("INFO", "fhdgpu")
    facts = json.loads(call("info", "a.fhd", "--json").stdout)
    assert facts["outdated_rows"] == facts["images"]
    for query in "--all", "images/dog/dog0.png":
        call("search", "a.fhd", query)
    assert caplog.text.count(f"has {facts['images']} outdated rows") == 2


def test_only_an_image_is_suspected_of_being_an_input_in_the_outputs_place():
    Path("mine.csv").write_text("a,b")
    table = call("search", "a.fhd", "--all", "-o", "mine.csv", status=1).stderr
    image = call("search", "a.fhd", "--plot", "images/dog/dog0.png", "images/dog/dog1.png", status=1).stderr
    assert "mine.csv exists" in table
    assert "name is missing" not in table
    assert "name is missing" in image


def test_the_figure_marks_the_neighbors_of_another_class(monkeypatch):
    drawn = []
    monkeypatch.setattr("fhdgpu.figures.canvas.write_figure", lambda figure, *_: drawn.append(figure))
    call("search", "a.fhd", "images/dog/dog0.png", "-k", 5, "--plot", "n.png")
    assert [len(axes.lines) for axes in drawn[0].axes] == [0, 0, 0, 0, 1, 1]


@pytest.mark.parametrize("words", ["a.fhd", "a.fhd images --all", "a.fhd images --csv --json"])
def test_contradictory_requests_are_refused(words):
    call("search", *words.split(), status=2)


def test_a_bad_query_is_an_error_in_python():
    Path("bad.png").write_text("no image")
    with pytest.raises(fhdgpu.ImageError, match=r"bad\.png: not a"):
        fhdgpu.neighbor_table("a.fhd", ["images/dog", "bad.png"])


@pytest.mark.parametrize("options", [{"masks": "images"}, {"object": "whole"}])
def test_options_for_queries_are_not_ignored_in_python_when_there_are_none(options):
    with pytest.raises(ValueError, match="apply to query images"):
        fhdgpu.neighbor_table("a.fhd", **options)
