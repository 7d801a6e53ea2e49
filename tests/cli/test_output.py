"""Every command that prints a table takes `-o`, `--json` and `--csv` in the same way."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
from pyarrow import parquet

import fhdgpu
from fhdgpu.outputs import ResultTable, tables
from tests import pictures
from tests.cli.test_commands import call

#: Each command, with a column of its table and a value in it. A spreadsheet would evaluate "=cat".
COMMANDS = [
    ("search a.fhd images/dog/dog0.png", "label", "=cat"),
    ("search a.fhd --all -k 1", "query_label", "=cat"),
    ("classify a.fhd images", "nearest_label", "=cat"),
    ("evaluate a.fhd", "class", "=cat"),
    ("duplicates images", "path", "dog/copy.png"),
    ("relate boxes.json", "a_label", "=cat"),
    ("detect images images/=cat/=cat0.png", "label", "=cat"),
    ("info a.fhd", "value", "composite"),
    ("bench --only chi2 --seconds 0 --scale 0.001", "name", "chi2"),
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Return a folder with `images/` of two classes and a copy, their store `a.fhd`, and a COCO file."""
    folder = tmp_path_factory.mktemp("tables")
    images = pictures.labelled_folder(folder / "images", np.random.default_rng(0), ["=cat", "dog"], 2)
    (images / "dog/copy.png").write_bytes((images / "dog/dog0.png").read_bytes())
    fhdgpu.extract(images, folder / "a.fhd")
    boxes = [{"id": x, "image_id": 1, "category_id": 1, "bbox": [x, 0, 2, 2]} for x in (0, 5)]
    coco = {"annotations": boxes, "categories": [{"id": 1, "name": "=cat"}]}
    (folder / "boxes.json").write_text(json.dumps(coco))
    return folder


@pytest.mark.parametrize(("command", "column", "value"), COMMANDS)
def test_a_table_is_printed_or_written_in_any_format(folder, tmp_path, monkeypatch, command, column, value):
    monkeypatch.chdir(folder)
    words = command.split()
    for ending in "csv", "json", "parquet":
        assert call(*words, "-o", tmp_path / f"out.{ending}").stdout == ""
    values = parquet.read_table(tmp_path / "out.parquet")[column].to_pylist()
    assert value in values
    for text in (tmp_path / "out.csv").read_text(), call(*words, "--csv").stdout:
        cells = [row[column] for row in csv.DictReader(text.splitlines())]
        assert cells == [one.replace("=cat", "./=cat" if "/" in one else "'=cat", 1) for one in values]
    for text in (tmp_path / "out.json").read_text(), call(*words, "--json").stdout:
        assert value in json.dumps(json.loads(text))

    own = tmp_path / "own.csv"
    own.write_text("my notes")
    assert "--overwrite" in call(*words, "-o", own, status=1).stderr
    assert own.read_text() == "my notes"
    assert "must end in" in call(*words, "-o", tmp_path / "out.xlsx", status=2).stderr
    assert "only one" in call(*words, "--csv", "--json", status=2).stderr


def test_a_flag_names_the_format_whatever_the_ending_and_two_outputs_need_two_files(folder, tmp_path):
    file = tmp_path / "out.dat"
    call("evaluate", folder / "a.fhd", "--json", "-o", file)
    assert json.loads(file.read_text())["n_queries"] == 5
    assert "same file" in call("evaluate", folder / "a.fhd", "-o", file, "--mistakes", file, status=2).stderr


def test_a_review_prints_its_counts_as_json(folder, tmp_path):
    counts = json.loads(call("review", folder / "a.fhd", "-o", tmp_path / "r.html", "--json").stdout)
    rows = csv.DictReader((tmp_path / "r.duplicates.csv").read_text().splitlines())
    assert counts["groups of duplicates"] == len({row["group"] for row in rows}) > 0


@pytest.mark.parametrize("n_rows", [0, 5])
def test_parquet_and_json_hold_every_row_of_a_table_that_is_made_in_parts(tmp_path, monkeypatch, n_rows):
    monkeypatch.setattr(tables, "_ROWS_PER_BATCH", 2)
    table = ResultTable({"path": Path, "gap": float}, [(f"={row}.png", np.inf) for row in range(n_rows)])
    with (tmp_path / "a.parquet").open("wb") as file:
        table.write_parquet(file)
    paths = [path for path, _ in table.rows]
    assert parquet.read_table(tmp_path / "a.parquet").to_pydict() == {"path": paths, "gap": [np.inf] * n_rows}
    assert list(table.records()) == [{"path": path, "gap": None} for path in paths]
