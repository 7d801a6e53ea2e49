"""Splitting trays into specimens."""

import csv
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import fhdgpu
from tests import pictures
from tests.cli.test_commands import call

# The (y, x) centers of a tray's disks, in reading order. The second one's top lies above the first one's.
CENTERS = [(45, 40), (38, 110), (48, 180), (125, 60), (120, 150)]


@pytest.fixture(autouse=True)
def _workplace(tmp_path, monkeypatch):
    """Work in an empty temporary folder."""
    monkeypatch.chdir(tmp_path)


def tray(path, centers=CENTERS, shade=0):
    """Save a tray of disks with the radii 20, 21, ..., and return their masks."""
    image = np.full((170, 220, 3), 235, np.uint8)
    masks = [pictures.disk((170, 220), y, x, 20 + number) for number, (y, x) in enumerate(centers)]
    for number, mask in enumerate(masks):
        image[mask] = (200 - 40 * number, 30 + shade, 40 * number)
    pictures.save(Path(path), image)
    return masks


def boxes():
    """Return the rows of `out/boxes.csv` as dicts."""
    return list(csv.DictReader(Path("out/boxes.csv").read_text().splitlines()))


def test_each_specimen_is_cut_out_at_its_box_in_reading_order():
    masks = tray("trays/beetles/a.png")
    call("split", "trays", "-o", "out")
    source = fhdgpu.read_image("trays/beetles/a.png")
    assert [row["path"] for row in boxes()] == [f"beetles/a_00{number}.png" for number in range(1, 6)]
    for row, mask in zip(boxes(), masks, strict=True):
        left, top, width, height = (int(row[name]) for name in ("left", "top", "width", "height"))
        cutout = np.asarray(Image.open(Path("out", row["path"])))
        window = np.s_[top : top + height, left : left + width]
        np.testing.assert_array_equal(
            cutout, np.dstack([source, mask * np.uint8(255)])[window] * mask[window][..., None]
        )
        assert (int(row["area"]), row["source"]) == (mask.sum(), "../trays/beetles/a.png")
    assert Path("out/overviews/beetles/a.pdf").read_bytes().startswith(b"%PDF")


def test_the_output_is_ready_for_extract_even_with_a_rectangular_object():
    image = np.full((80, 120, 3), 240, np.uint8)
    image[10:40, 10:40] = (20, 20, 160)
    image[pictures.disk((80, 120), 40, 85, 20)] = (160, 20, 20)
    fhdgpu.split(pictures.save(Path("tray.png"), image), "out")
    store = fhdgpu.extract("out", "a.fhd")
    assert (store.sources, store.skipped) == ({"alpha": 2}, {})


def test_later_calls_add_to_the_folder_and_replace_only_their_own_images_results():
    tray("monday/tray.png")
    tray("tuesday/tray.png", CENTERS[:2], shade=90)
    for day in "monday", "tuesday", "tuesday":
        fhdgpu.split(day, "out")
    fhdgpu.split("monday", "out", min_area=1750)
    expected = ["tray_001.png", "tray-2_001.png", "tray-2_002.png"]
    assert [row["path"] for row in boxes()] == expected
    assert {file.name for file in Path("out").glob("*.png")} == set(expected)


@pytest.mark.parametrize("keeps_table", [True, False])
def test_a_new_scan_with_an_earlier_scans_name_leaves_the_earlier_objects(keeps_table):
    tray("scan.png")
    fhdgpu.split("scan.png", "out")
    earlier = {file: file.read_bytes() for file in Path("out").rglob("scan*")}
    if not keeps_table:
        Path("out/boxes.csv").unlink()
    tray("scan.png", CENTERS[:2], shade=90)
    for _ in range(2):
        assert fhdgpu.split("scan.png", "out").boxes["path"].to_pylist() == [
            "scan-2_001.png",
            "scan-2_002.png",
        ]
    assert {file: file.read_bytes() for file in earlier} == earlier
    assert len(boxes()) == 5 * keeps_table + 2


def test_results_inside_the_input_folder_are_not_split_again():
    tray("tray.png")
    assert fhdgpu.split(".", "out").boxes == fhdgpu.split(".", "out").boxes


def test_neither_a_users_file_nor_a_specimen_is_replaced_by_mistake():
    tray("tray.png")
    own = pictures.save(Path("out/tray_002.png"), np.zeros((3, 3), np.uint8))
    assert "--overwrite" in call("split", "tray.png", "-o", "out", status=1).stderr
    assert list(Path("out").iterdir()) == [own]
    call("split", "tray.png", "-o", "out", "--overwrite")
    call("show", "tray.png", "-o", "out/tray_001.png", status=1)


def test_small_objects_can_be_left_out_and_images_without_a_background_are_reported(rng):
    masks = tray("trays/a.png")
    pictures.save(Path("trays/noise.png"), rng.integers(0, 256, (60, 60, 3), np.uint8))
    result = fhdgpu.split("trays", "out", min_area=int(masks[3].sum()))
    assert result.boxes["number"].to_pylist() == [1, 2]
    assert result.boxes["area"].to_pylist() == [mask.sum() for mask in masks[3:]]
    assert result.skipped == {"trays/noise.png": "it has no plain background to tell its objects from"}


def test_a_small_specimen_beside_a_large_one_is_kept_but_dust_is_not():
    image = np.full((600, 900, 3), 240, np.uint8)
    for y, x, radius in (300, 300, 250), (300, 700, 10), (500, 800, 2):
        image[pictures.disk((600, 900), y, x, radius)] = (90, 40, 20)
    boxes = fhdgpu.split(pictures.save(Path("tray.png"), image), "out").boxes
    assert boxes["width"].to_pylist() == [501, 21]


def test_extract_and_search_say_when_an_image_holds_several_objects():
    tray("images/one.png", CENTERS[:1])
    assert "several" not in call("extract", "images", "-o", "a.fhd").stderr
    tray("images/tray.png")
    tray("outside.png")
    for words in "extract images -o a.fhd", "search a.fhd outside.png", "search a.fhd images/tray.png":
        message = call(*words.split()).stderr
        assert "1 image holds several separate objects" in message
        assert "fhdgpu split" in message
    assert "several" not in call("search", "a.fhd", "images/one.png").stderr


def test_extract_says_when_an_object_is_doubtful():
    tray("images/one.png", CENTERS[:1])
    assert "wrongly" not in call("extract", "images", "-o", "a.fhd").stderr
    only_a_bar = np.full((100, 100), 255, np.uint8)
    only_a_bar[92:95, 10:60] = 0
    pictures.save(Path("images/bar.png"), only_a_bar)
    assert "wrongly in 1 image: for example" in call("extract", "images", "-o", "a.fhd").stderr
