"""Applying a review's decisions: what is written, what is refused, and that no original changes."""

import csv
import json
import os
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest

import fhdgpu
from fhdgpu.curation.decisions import decision_path_cell, label_options_cell
from fhdgpu.curation.dismissals import Dismissals
from fhdgpu.curation.placement import class_folders, place_images
from fhdgpu.labels import store_labels
from tests import pictures
from tests.cli.test_commands import call


def extract(images, store, **options):
    return fhdgpu.extract(images, store, fhdgpu.ColorHistogram(), **options)


@pytest.fixture(autouse=True)
def store(tmp_path, monkeypatch, rng):
    """Return a store of two classes with the same three file names, and a broken file."""
    monkeypatch.chdir(tmp_path)
    for label in "cat", "dog":
        for number in range(3):
            pictures.save(Path(f"images/{label}/{number}.png"), pictures.specimen(rng))
    Path("images/dog/empty.png").touch()
    return extract("images", "a.fhd")


def decide(store, *rows, label_options=""):
    """Write rows of a path, a decision, and perhaps a label and a finding, as the page would. Return the file."""
    digest = Dismissals(store).digest
    with Path("decisions.csv").open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["path", "decision", "label", "finding", "digest", "label_options"])
        for path, *cells in rows:
            writer.writerow([decision_path_cell(path), *(*cells, "", "")[:3], digest(path), label_options])
    return "decisions.csv"


def contents(folder):
    files = (file for file in Path(folder).rglob("*") if file.is_file())
    return {file.relative_to(folder).as_posix(): file.read_bytes() for file in files}


def written_labels(tables):
    return dict(zip(*tables["labels"].to_pydict().values(), strict=True))


@pytest.mark.parametrize("flags", [[], ["--link"]])
def test_the_cleaned_collection_follows_the_decisions_and_the_originals_stay(store, flags):
    before = contents("images")
    statuses = [(file.stat().st_ctime_ns, file.stat().st_nlink) for file in Path("images").rglob("*")]
    rows = ("cat/0.png", "relabel", "dog"), ("cat/1.png", "keep"), ("cat/1.png", "leave out")
    result = call("apply", "a.fhd", decide(store, *rows), "-o", "clean", "--json", *flags)
    assert json.loads(result.stdout) == {"images": 6, "relabelled": 1, "left out": 1, "dismissed": 0}
    written = contents("clean")
    assert written.pop("changes.csv").decode().splitlines()[1:] == [
        "cat/0.png,relabelled,dog/0-2.png,cat,dog,",
        "cat/1.png,left out,,cat,,",
    ]
    assert b"dog/0-2.png,dog" in written.pop("labels.csv")
    assert written.pop("dog/0-2.png") == before["cat/0.png"]
    assert written == {path: before[path] for path in before.keys() - {"cat/0.png", "cat/1.png"}}
    assert Path("clean/dog/0.png").is_symlink() == bool(flags)
    assert Path("clean/dog/0.png").stat().st_mtime_ns == Path("images/dog/0.png").stat().st_mtime_ns
    assert contents("images") == before
    assert [(file.stat().st_ctime_ns, file.stat().st_nlink) for file in Path("images").rglob("*")] == statuses


def test_the_labels_alone_are_a_table_for_the_same_store(store):
    rows = ("cat/0.png", "relabel", "dog"), ("cat/1.png", "leave out")
    call("apply", "a.fhd", decide(store, *rows), "-o", "clean", "--labels-only")
    assert list(contents("clean")) == ["labels.csv"]
    assert store_labels(store, "clean/labels.csv") == ["dog", None, "cat", "dog", "dog", "dog"]


@pytest.mark.parametrize("label", ["../images/dog", "..", "/", "a/b", "C:\\b", ".hidden", "=1+1", "蝶"])
def test_any_label_gives_one_visible_folder_inside_the_output(store, label):
    before = contents("images")
    tables = fhdgpu.apply(store, decide(store, ("cat/0.png", "relabel", f"'{label}")), "clean")
    (new_path,) = tables["changes"]["new_path"].to_pylist()
    assert new_path.count("/") == 1
    assert written_labels(tables)[new_path] == label
    assert new_path in extract("clean", "b.fhd").paths
    assert contents("images") == before
    assert not any(
        cell.startswith("=") for cell in Path("clean/labels.csv").read_text().replace("\n", ",").split(",")
    )


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("../images/cat/0.png,leave out,", "has no file"),
        ("0.png,leave out,", "has no file"),
        ("cat/0.png,delete,", "not one of"),
        ("cat/0.png,dismiss,,odd", "the finding is 'odd'"),
        ("cat/0.png,relabel,", "needs a label"),
        ("cat/0.png,keep,dog", "no other decision takes one"),
        ("cat/0.png,relabel,dog\ncat/0.png,relabel,owl", "both dog and owl"),
        ("cat/0.png,relabel,labels.csv", "File exists"),
        (f"cat/0.png,relabel,{'x' * 300}", "too long"),
    ],
)
def test_a_bad_decision_is_refused_and_nothing_is_written(row, message):
    Path("decisions.csv").write_text(f"path,decision,label,finding\n{row}")
    assert message in call("apply", "a.fhd", "decisions.csv", "-o", "clean", status=1).stderr
    assert not list(Path("clean").glob("*"))


@pytest.mark.parametrize(
    "output", ["images", "images/clean", "images/cat/new/clean", "link/clean", "a.fhd/clean", "."]
)
def test_an_output_among_the_inputs_is_refused(store, output):
    Path("link").symlink_to("images")
    decide(store)
    before = sorted(Path().rglob("*"))
    call("apply", "a.fhd", "decisions.csv", "-o", output, status=1)
    assert sorted(Path().rglob("*")) == before


@pytest.mark.parametrize("path", ["cat/0.png", "dog/empty.png"])
def test_a_decision_about_a_file_that_has_changed_is_refused(store, path):
    decide(store, (path, "leave out"))
    shutil.copy("images/cat/1.png", f"images/{path}")
    store = extract("images", "a.fhd")
    with pytest.raises(ValueError, match=f"row 2: {path} has changed"):
        fhdgpu.apply(store, "decisions.csv", "clean")
    assert not Path("clean").exists()


def test_a_typed_decision_is_checked_against_the_store(store):
    Path("decisions.csv").write_text("path,decision\ncat/0.png,leave out")
    shutil.copy("images/cat/1.png", "images/cat/0.png")
    with pytest.raises(ValueError, match="has changed"):
        fhdgpu.apply(store, "decisions.csv", "clean")


def test_a_file_that_is_gone_is_reported_and_the_others_are_written(store):
    Path("images/cat/2.png").unlink()
    assert "cat/2.png: No such file" in call("apply", "a.fhd", decide(store), "-o", "clean", status=3).stderr
    assert len(list(Path("clean").rglob("*.png"))) == 6


def test_decisions_that_a_spreadsheet_has_saved_mean_the_same(store):
    decide(store, ("cat/0.png", "Relabel", "'007 é"))
    rows = csv.reader(Path("decisions.csv").read_text(encoding="utf-8-sig").splitlines())
    lines = ["My decisions;;;;;", *(";".join(row) for row in rows), ";;;;;"]
    Path("decisions.csv").write_bytes("\r\n".join(lines).encode("cp1252"))
    assert written_labels(fhdgpu.apply(store, "decisions.csv", "clean"))["007 é/0.png"] == "007 é"


def test_names_that_differ_invisibly_are_told_apart():
    names = ["caf\xe9.png", "cafe\u0301.png", " a.png", "a.png", "a\nb.png", os.fsdecode(b"\xff.png")]
    for name in names:
        shutil.copy("images/cat/0.png", Path("images", name))
    store = extract("images", "a.fhd")
    fhdgpu.apply(store, decide(store, *((name, "leave out") for name in names[1::2])), "clean")
    assert {file.name for file in Path("clean").glob("*.png")} == set(names[::2])


def test_members_of_an_archive_are_unpacked_and_masks_follow_their_images():
    images = contents("images")
    with zipfile.ZipFile("all.zip", "w") as archive:
        for number, path in enumerate(["cat/0.png", "cat/1.png", "dog/0.png"]):
            archive.writestr(path, images[path])
            pictures.save(
                Path("masks", path), pictures.disk((40, 40), 20, 20, 8 + number).astype(np.uint8) * 255
            )
    store = extract("all.zip", "zip.fhd", masks="masks")
    fhdgpu.apply(store, decide(store, ("all.zip/cat/0.png", "relabel", "dog")), "clean", mode="link")
    cleaned = extract("clean/images", "clean.fhd", masks="clean/masks")
    np.testing.assert_array_equal(cleaned.vector(cleaned.find("all.zip/dog/0-2.png")), store.vector(0))
    assert len(cleaned) == 3


def test_the_labels_are_those_of_the_review_and_then_no_file_moves(store):
    cell = label_options_cell({"label_pattern": r"(\d)\.png"})
    tables = fhdgpu.apply(store, decide(store, ("cat/0.png", "relabel", "1"), label_options=cell), "clean")
    assert [written_labels(tables)[path] for path in store.paths] == list("112012")

    decide(store, ("cat/0.png", "keep"), label_options=label_options_cell({"labels": list("abcabc")}))
    with pytest.raises(ValueError, match="Give them as `labels`"):
        fhdgpu.apply(store, "decisions.csv", "other")
    assert (
        written_labels(fhdgpu.apply(store, "decisions.csv", "other", labels=list("abcabc")))["dog/2.png"]
        == "c"
    )


def test_a_relabelled_image_stays_in_its_split_and_joins_its_class():
    labels = {"train/pets/cat/1.png": "cat", "train/trees/oak/1.png": "oak", "test/pets/cat/1.png": "cat"}
    folders = class_folders({"train/pets/cat/1.png": "oak", "test/pets/cat/1.png": "oak"}, labels)
    assert list(folders.values()) == ["train/trees/oak", "test/trees/oak"]


def test_images_from_outside_the_root_are_placed_inside_under_free_names():
    places = place_images(["../../cat/A.png", "D:/cat/a.png", "cat/a.png"], {})
    assert list(places.values()) == ["cat/A-2.png", "cat/a-3.png", "cat/a.png"]


@pytest.mark.parametrize("spell", [str.upper, lambda finding: ""], ids=["named", "unnamed"])
def test_dismissed_findings_stay_away_until_their_files_change(spell):
    shutil.copy("images/cat/0.png", "images/cat/again.png")
    store = extract("images", "a.fhd")

    def raised(store):
        tables = fhdgpu.review(store)
        return [
            (path, name)
            for name in ("duplicates", "outliers", "skipped")
            for path in tables[name]["path"].to_pylist()
        ]

    findings = raised(store)
    assert {name for _, name in findings} == {"duplicates", "outliers", "skipped"}
    fhdgpu.apply(
        store, decide(store, *((path, "dismiss", "", spell(name)) for path, name in findings)), "clean"
    )
    assert raised(extract("images", "a.fhd")) == raised(extract("clean", "clean.fhd")) == []
    shutil.copy("images/cat/0.png", "images/cat/third.png")
    assert ("cat/third.png", "duplicates") in raised(extract("images", "a.fhd"))
