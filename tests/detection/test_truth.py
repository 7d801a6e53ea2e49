"""Reading the annotations that detections are judged against."""

import json

import pytest

from fhdgpu.detection.coco import TrueObject, Truth


def read(folder, name, box):
    content = {
        "images": [{"id": 7, "file_name": "scene.png"}],
        "categories": [{"id": 1, "name": name}],
        "annotations": [{"image_id": 7, "category_id": 1, "bbox": box}],
    }
    (folder / "truth.json").write_text(json.dumps(content))
    return Truth.read(folder / "truth.json")


def test_stray_spaces_are_no_part_of_a_category(tmp_path):
    assert read(tmp_path, " tea\xa0box ", [1, 2, 3, 4]).objects[7] == [TrueObject("tea box", [1, 2, 3, 4])]


@pytest.mark.parametrize("left", [None, float("nan"), float("inf")])
def test_a_box_without_a_number_is_refused(tmp_path, left):
    with pytest.raises(ValueError, match="infs or NaNs"):
        read(tmp_path, "box", [left, 2, 3, 4])
