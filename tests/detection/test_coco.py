import numpy as np
import pytest

from fhdgpu.detection import run_lengths
from fhdgpu.detection.coco import TrueObject, Truth, judge


def test_run_lengths_go_down_the_columns_and_start_outside():
    assert run_lengths(np.array([[1, 0, 1], [1, 0, 0]], bool)) == {"size": [2, 3], "counts": [0, 2, 2, 1, 1]}
    assert run_lengths(np.array([[0, 1], [0, 1]], bool))["counts"] == [2, 2]


def test_each_object_makes_one_detection_right_and_ignored_ones_count_neither_way():
    objects = [TrueObject("a", (0, 0, 10, 10)), TrueObject("a", (50, 0, 10, 10), ignore=True)]
    boxes = ("b", (0, 0, 10, 10)), ("a", (4, 0, 10, 10)), ("a", (3, 0, 10, 10)), *objects
    assert judge(objects, [TrueObject(*one) for one in boxes]) == [False, False, True, False, None]


def test_images_of_one_name_are_told_apart_by_their_folders():
    truth = Truth({}, {"1.jpg": [(("left", "1.jpg"), 5), (("right", "1.jpg"), 6)]}, {})
    assert truth.image_id("data/right/1.jpg") == 6
    with pytest.raises(ValueError, match="several images"):
        truth.image_id("1.jpg")
