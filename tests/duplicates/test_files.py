"""Only files that exist now are listed, each under one name; and the command's table."""

import csv
import os
import shutil
import tarfile

import pytest
from PIL import Image
from typer.testing import CliRunner

import fhdgpu
from fhdgpu.cli import app
from fhdgpu.duplicates import contents, list_files, report_duplicates


def paths(groups):
    """Return the paths of each group's files."""
    return [[copy.path for copy in group] for group in groups]


def test_a_renamed_file_is_not_a_copy_of_its_old_name(folder, extract, cat, coffee, caplog):
    cat.save(folder / "old.png")
    coffee.save(folder / "other.png")
    store = extract()
    (folder / "old.png").rename(folder / "new.png")
    assert report_duplicates(list_files(store, images=folder)).groups == []
    assert "such as old.png, which are gone" in caplog.text


def test_files_are_compared_as_they_are_now(folder, extract, cat, coffee):
    for name, image in {"a.png": cat, "b.png": cat, "c.png": coffee, "d.png": cat}.items():
        image.save(folder / name)
    store = extract()
    coffee.save(folder / "b.png")
    (folder / "d.png").write_bytes(b"damaged")
    report = report_duplicates(list_files(store))
    assert paths(report.groups) == [["c.png", "b.png"]]
    assert [path for path, _ in report.skipped] == ["d.png"]


def test_a_file_that_changes_during_the_search_is_skipped(folder, extract, cat, monkeypatch):
    cat.save(folder / "a.png")
    cat.save(folder / "b.bmp")
    store = extract()
    prefetch = contents.FileContents.prefetch
    monkeypatch.setattr(
        contents.FileContents,
        "prefetch",
        lambda *both: cat.rotate(3).save(folder / "a.png") or prefetch(*both),
    )
    report = report_duplicates(list_files(store))
    assert (report.groups, report.skipped) == ([], [("a.png", "it changed while it was being compared")])


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_a_link_is_not_a_copy_of_its_file(find, folder, cat, link):
    cat.save(folder / "real.png")
    link(folder / "real.png", folder / "zlinked.png")
    assert find() == []
    assert paths(find({"copy.png": cat})) == [["real.png", "copy.png"]]


def test_a_copy_stays_if_a_link_would_break_without_it(find, folder, cat):
    (folder / "link.png").symlink_to(folder / "b.png")
    [group] = find({"a.png": cat, "b.png": cat})
    assert [(copy.path, copy.keep) for copy in group] == [("a.png", True), ("b.png", True)]


def test_a_folder_of_unreadable_files_has_no_groups(folder):
    (folder / "a.png").write_bytes(b"damaged")
    report = report_duplicates(list_files(folder))
    assert (report.groups, [path for path, _ in report.skipped]) == ([], ["a.png"])


def test_a_file_is_kept_before_a_link_to_a_file_elsewhere(find, folder, cat):
    cat.save(folder.parent / "outside.png")
    (folder / "a.png").symlink_to(folder.parent / "outside.png")
    assert paths(find({"real.png": cat})) == [["real.png", "a.png"]]


def test_new_images_are_checked_without_being_added(folder, extract, cat, coffee):
    for name, image in {"cat.png": cat, "coffee.png": coffee, "coffee2.png": coffee}.items():
        image.save(folder / name)
    store = extract()
    (new := folder.parent / "new").mkdir()
    cat.resize((150, 100)).save(new / "small.jpg")
    Image.effect_mandelbrot((90, 60), (-2, -1, 1, 1), 30).save(new / "unique.png")
    [group] = fhdgpu.find_duplicates(store, images=new)
    assert [(copy.path, copy.keep, copy.is_new) for copy in group] == [
        ("cat.png", True, False),
        ("../new/small.jpg", False, True),
    ]
    assert len(fhdgpu.open_store(store.path)) == 3


def test_the_stores_own_folder_under_any_name_is_no_copy_of_itself(folder, extract, cat):
    cat.save(folder / "cat.png")
    store = extract()
    (folder.parent / "alias").symlink_to(folder)
    for images in folder, folder.parent, folder.parent / "alias", folder / "cat.png":
        assert fhdgpu.find_duplicates(store, images=images) == []


def test_members_of_a_compressed_archive_are_compared(folder, extract, cat):
    cat.save(folder / "a.png")
    cat.save(folder / "b.jpg")
    os.link(folder / "a.png", folder / "linked.png")
    with tarfile.open(folder.parent / "all.tar.gz", "w:gz") as archive:
        archive.add(folder, "")
    groups = fhdgpu.find_duplicates(extract(folder.parent / "all.tar.gz"))
    assert paths(groups) == [["all.tar.gz/a.png", "all.tar.gz/b.jpg"]]


def save_all(folder, images):
    """Save images under relative paths, the oldest first."""
    for path, image in images.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        image.save(folder / path)


def test_copies_in_different_classes_both_stay_and_the_conflict_is_named(folder, cat):
    names = "dog/a.png", "cat/a.png", "cat/b.png", "dog/small.jpg", "fox/small.jpg"
    save_all(folder, {name: cat.resize((150, 100)) if "small" in name else cat for name in names})
    [group] = fhdgpu.find_duplicates(folder)
    assert {copy.path: (copy.keep, copy.reference, copy.conflict) for copy in group} == {
        "dog/a.png": (True, None, None),
        "cat/a.png": (True, "dog/a.png", "cat vs. dog"),
        "cat/b.png": (False, "cat/a.png", None),
        "dog/small.jpg": (False, "dog/a.png", None),
        "fox/small.jpg": (True, "dog/a.png", "fox vs. dog"),
    }
    [group] = fhdgpu.find_duplicates(folder, labels=False)
    assert [copy.keep for copy in group] == [True, False, False, False, False]


def test_given_labels_take_the_place_of_folders(find, cat):
    [group] = find(
        dict.fromkeys(["a.png", "b.png", "c.png"], cat), labels={"a.png": 1, "b.png": 2, "c.png": 1}
    )
    assert [(copy.keep, copy.conflict) for copy in group] == [(True, None), (True, "2 vs. 1"), (False, None)]


@pytest.mark.parametrize(("new_folder", "keep"), [("downloads", False), ("cat", False), ("dog", True)])
def test_a_folder_of_new_images_is_a_class_if_the_collection_has_its_name(
    folder, cat, coffee, new_folder, keep
):
    save_all(folder, {"cat/a.png": cat, "dog/b.png": coffee})
    save_all(folder.parent, {f"new/{new_folder}/c.png": cat})
    [[_, copy]] = fhdgpu.find_duplicates(folder, images=folder.parent / "new")
    assert (copy.keep, copy.conflict is not None) == (keep, keep)


def test_the_command_takes_a_folder_and_names_a_conflict_of_labels(folder, cat):
    save_all(folder, {"cat/a.png": cat, "dog/a.png": cat})
    result = CliRunner().invoke(app, ["duplicates", str(folder)])
    assert [row["keep"] for row in csv.DictReader(result.stdout.splitlines())] == ["true", "true"]
    assert "dog/a.png (dog vs. cat)" in " ".join(result.stderr.split())
    result = CliRunner().invoke(app, ["duplicates", str(folder), "--ignore-folders"])
    assert [row["keep"] for row in csv.DictReader(result.stdout.splitlines())] == ["true", "false"]


def test_a_folder_without_images_is_an_error(folder):
    with pytest.raises(ValueError, match="no images"):
        fhdgpu.find_duplicates(folder)


def test_the_figure_names_every_file_to_keep(find, folder, cat):
    groups = find({"a.png": cat, "b.png": cat, "crop.png": cat.crop((30, 7, 290, 180))})
    figure = fhdgpu.figures.duplicate_groups(folder, groups)
    assert [axes.get_xlabel().splitlines() for axes in figure.axes] == [
        ["a.png", "keep"],
        ["b.png", "not needed", "identical bytes"],
        ["crop.png", "keep", "cropped"],
    ]


def test_tiny_and_blank_images_are_copies_only_if_identical(find):
    images = {
        f"{side}-{level}.{ending}": Image.new("L", (side, 2 * side), level)
        for side in (1, 40)
        for level in (0, 9)
        for ending in ("png", "bmp")
    }
    groups = find(images)
    assert sorted(sorted(group) for group in paths(groups)) == [
        [f"{name}.bmp", f"{name}.png"] for name in ("1-0", "1-9", "40-0", "40-9")
    ]


def test_a_store_whose_images_are_all_gone_is_an_error(folder, extract, cat):
    cat.save(folder / "a.png")
    store = extract()
    shutil.rmtree(folder)
    with pytest.raises(ValueError, match="None of the images"):
        fhdgpu.find_duplicates(store.path)


def test_the_command_writes_a_table_and_a_figure_and_never_replaces_an_image(folder, extract, cat):
    cat.save(folder / "a.png")
    cat.save(folder / "=b.png")
    store = str(extract().path)
    (new := folder.parent / "new").mkdir()
    cat.resize((150, 100)).save(new / "c.jpg")
    result = CliRunner().invoke(
        app, ["duplicates", store, str(new), "--plot", str(folder.parent / "plot.png")]
    )
    assert result.exit_code == 0
    assert [row[:2] + row[3:] for row in csv.reader(result.stdout.splitlines())] == [
        ["group", "path", "keep", "kind", "edits", "new", "reference", "conflict"],
        ["1", "a.png", "true", "best", "", "false", "", ""],
        ["1", "./=b.png", "false", "identical bytes", "", "false", "a.png", ""],
        ["1", "../new/c.jpg", "false", "edited", "resized", "true", "a.png", ""],
    ]
    assert Image.open(folder.parent / "plot.png").width > 300
    result = CliRunner().invoke(app, ["duplicates", store, "--plot", str(folder / "a.png"), "--overwrite"])
    assert result.exit_code == 2
    assert Image.open(folder / "a.png").size == cat.size
