"""Finding catalogue images in scenes of another size, light and viewpoint."""

import functools

import cv2
import numpy as np
import pytest
from skimage import data

import fhdgpu
from fhdgpu.descriptors import Compass
from fhdgpu.detection import Detector
from fhdgpu.detection.imaging.transforms import resize_transform, similarity, transform_points
from tests import pictures
from tests.detection.camera import Camera
from tests.detection.known import LABELS, views
from tests.detection.scenes import make_scene

CORNERS = np.array([[0, 0], [599, 0], [0, 799], [599, 799]])


@functools.cache
def box(color):
    """Return a catalogue image of 600 × 800. Boxes differ only in the color around their print."""
    image = np.full((800, 600, 3), {"red": (210, 60, 40), "blue": (40, 110, 220)}[color], np.uint8)
    image[300:740, 80:520] = cv2.resize(data.astronaut()[20:460, 20:460], (440, 440))
    cv2.putText(image, "Oats", (40, 220), cv2.FONT_HERSHEY_SIMPLEX, 7, (255, 255, 255), 22)
    return image


@functools.cache
def detector(*colors):
    """Return a detector that knows the boxes of these colors."""
    return Detector(Compass(object="whole"), device="cpu").fit(list(map(box, colors)), colors)


def shelf(*images, size=(90, 120)):
    """Return a scene with these images side by side, and the transform of each into it."""
    scene = cv2.resize(data.rocket(), (400, 240))
    transforms = []
    for i, image in enumerate(images):
        left = 30 + i * (size[0] + 2)
        scene[60 : 60 + size[1], left : left + size[0]] = cv2.resize(
            image, size, interpolation=cv2.INTER_AREA
        )
        transforms.append(similarity(complex(left, 60), 1) @ resize_transform(image.shape, size[::-1]))
    return scene, transforms


def from_left(found):
    """Return detections sorted by their left edges."""
    return sorted(found, key=lambda one: one.box[0])


@pytest.mark.parametrize(
    "camera",
    [
        Camera(),
        Camera(light=(0.6, 0.6, 0.6)),
        Camera(light=(1.1, 0.95, 0.7)),
        Camera(slant=37),
        Camera(zoom=2),
        Camera(shading=0.5, blur=1, noise=6),
    ],
    ids=["plain", "dim", "warm", "slanted", "doubled", "poor"],
)
def test_boxes_that_differ_only_in_color_are_found_and_told_apart_by_any_camera(camera, rng):
    scene, transforms = shelf(box("red"), box("blue"), box("red"))
    found = from_left(detector("red", "blue").detect(camera.photograph(scene, rng)))
    assert [one.label for one in found] == ["red", "blue", "red"]
    for one, transform in zip(found, transforms, strict=True):
        expected = transform_points(camera.projection(scene.shape)[0] @ transform, CORNERS)
        assert np.abs(transform_points(one.transform, CORNERS) - expected).max() < 2 * camera.zoom
        assert one.mask.sum() == pytest.approx(cv2.contourArea(np.float32(expected[[0, 1, 3, 2]])), rel=0.1)
        assert one.score > 0.9


def test_every_box_of_a_full_shelf_is_found():
    small = cv2.resize(box("red"), (66, 88), interpolation=cv2.INTER_AREA)
    scene = np.tile(np.pad(small, ((3, 3), (1, 1), (0, 0))), (5, 7, 1))
    found = detector("red").detect(np.uint8(0.7 * scene))
    cells = sorted(((top + 44) // 94, (left + 33) // 68) for left, top, _, _ in (one.box for one in found))
    assert cells == list(np.ndindex(5, 7))


def test_a_box_of_an_unknown_color_is_rejected_for_its_colors():
    findings = detector("red").examine(shelf(box("blue"))[0])
    assert findings.detections == []
    assert findings.closest.box[:2] == pytest.approx((30, 60), abs=25)
    assert findings.closest.score < 0.5
    assert "colors" in findings.reason


def test_a_gray_scene_is_compared_without_color():
    (found,) = detector("red").detect(cv2.cvtColor(shelf(box("red"))[0], cv2.COLOR_RGB2GRAY))
    assert found.box == pytest.approx((30, 60, 90, 120), abs=2)


def test_a_box_with_a_new_banner_is_still_found_but_agrees_less():
    changed = box("red").copy()
    changed[600:] = cv2.resize(data.coffee(), (600, 200))
    plain, other = from_left(detector("red").detect(shelf(box("red"), changed)[0]))
    assert other.agreement < plain.agreement - 0.1


def test_a_view_may_be_twenty_times_larger_or_four_times_smaller_than_its_object():
    (small,) = detector("red").detect(shelf(box("red"), size=(30, 40))[0])
    assert small.scale == pytest.approx(0.05, rel=0.03)
    scene, _ = make_scene(views()[1:2], LABELS[1:2], 0, n_objects=1, scales=(4, 4))
    (large,) = Detector().fit(views(), LABELS).detect(scene)
    assert (large.label, large.scale) == (LABELS[1], pytest.approx(4, rel=0.03))


def test_the_transform_starts_from_the_views_image_with_its_margin():
    view = np.pad(cv2.cvtColor(box("red"), cv2.COLOR_RGB2RGBA), ((50, 10), (200, 0), (0, 0)))
    scene, (transform,) = shelf(box("red"))
    (found,) = Detector().fit([view], ["red"]).detect(scene)
    assert transform_points(found.transform, np.add(CORNERS, (200, 50))) == pytest.approx(
        transform_points(transform, CORNERS), abs=1
    )


def test_black_parts_that_overlap_are_found_and_white_holes_of_their_shape_are_not():
    hook = np.zeros((120, 120), np.uint8)
    cv2.ellipse(hook, (60, 60), (45, 45), 0, 40, 300, 255, 16)
    cv2.rectangle(hook, (15, 52), (55, 68), 255, -1)
    scene = np.full((260, 420), 250, np.uint8)
    scene[20:140, 20:140][hook > 0] = 10
    scene[50:170, 85:205][np.rot90(hook) > 0] = 10
    scene[100:250, 250:400] = 10
    scene[115:235, 265:385][hook > 0] = 250
    found = from_left(
        Detector().fit([np.where(hook > 0, np.uint8(10), np.uint8(250))], ["hook"]).detect(scene)
    )
    centers = [transform_points(one.transform, np.array([[59.5, 59.5]]))[0] for one in found]
    assert np.array(centers) == pytest.approx(np.array([[79.5, 79.5], [144.5, 109.5]]), abs=1.5)


@pytest.mark.parametrize("photograph", [data.coffee, data.brick, data.stereo_motorcycle])
def test_a_photograph_without_the_objects_gives_nothing(photograph):
    pixels = photograph()
    assert detector("red", "blue").detect(pixels[0] if isinstance(pixels, tuple) else pixels) == []


def test_one_thread_finds_what_two_do():
    scene = shelf(box("red"), box("blue"))[0]
    one, two = (
        Detector(Compass(object="whole"), n_jobs=n).fit([box("red")], ["red"]).detect(scene) for n in (1, 2)
    )
    assert [(found.box, found.score) for found in one] == [(found.box, found.score) for found in two] != []


def carton():
    """Return a white carton that is cropped to its edges, with a few words and a seal on it."""
    image = np.full((400, 240, 3), 245, np.uint8)
    cv2.putText(image, "Milk", (35, 130), cv2.FONT_HERSHEY_DUPLEX, 2.6, (20, 90, 170), 8)
    cv2.putText(image, "fresh", (55, 200), cv2.FONT_HERSHEY_SIMPLEX, 1.6, (30, 140, 60), 5)
    cv2.circle(image, (150, 270), 28, (200, 40, 40), -1)
    return image


@pytest.mark.parametrize("source", ["list", "array", "folder", "store"])
def test_a_carton_of_a_plain_color_that_fills_its_view_is_found_whole(source, tmp_path):
    views = [box("red")[::2, 60:540:2], carton()]
    for name, view in zip(("box", "carton"), views, strict=True):
        pictures.save(tmp_path / "views" / f"{name}.png", view)
    if source == "store":
        store = fhdgpu.extract(tmp_path / "views", tmp_path / "views.fhd", Compass())
        Detector().fit(store)  # The next fit loads what this one saves, and reads the views only when needed.
        fitted = Detector().fit(store)
    elif source == "folder":
        fitted = Detector().fit(tmp_path / "views")
    else:
        fitted = Detector().fit(np.stack(views) if source == "array" else views, ["box", "carton"])
    scene, (transform,) = shelf(carton(), size=(84, 140))
    (found,) = fitted.detect(scene)
    assert (found.label, found.view) == ("carton", 1)
    assert found.box == pytest.approx((30, 60, 84, 140), abs=2)
    corners = np.array([[0, 0], [239, 399]])
    assert transform_points(found.transform, corners) == pytest.approx(
        transform_points(transform, corners), abs=2
    )


@pytest.mark.parametrize("color", [(245, 245, 245), (230, 200, 120)])
def test_print_whose_frame_is_not_in_the_scene_is_found_without_it(color):
    is_print = (carton() != 245).any(axis=2)
    scene = np.full((420, 400, 3), color, np.uint8)
    scene[10:410, 80:320][is_print] = carton()[is_print]
    (found,) = Detector().fit([carton()], ["print"]).detect(scene)
    left, top, width, height = cv2.boundingRect(is_print.view(np.uint8))
    assert found.box == pytest.approx((80 + left, 10 + top, width, height), abs=3)
