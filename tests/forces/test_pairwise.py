"""Force histograms of all pairs of a frame: the forms that frames take, and the errors for bad ones."""

import tracemalloc

import numpy as np
import pytest

from fhdgpu import force_histogram, pairwise_relations, relation_table
from fhdgpu import pairwise_force_histograms as pairwise
from tests import oracles
from tests.outlines import rectangle
from tests.pictures import blobs


def by_definition(masks, n, force=0, with_self=False):
    """Return the (K, K, n) table of histograms, each computed from the definition."""
    return np.array(
        [
            [oracles.force_histogram(a, b, n, force) * (with_self or i != j) for j, b in enumerate(masks)]
            for i, a in enumerate(masks)
        ]
    )


@pytest.mark.parametrize("with_self", [False, True])
def test_overlapping_masks_follow_the_definition(device, rng, with_self):
    masks = [
        blobs(rng, (14, 15)),
        np.zeros((14, 15), bool),
        blobs(rng, (14, 15)) * 255,
        blobs(rng, (14, 15)) * 1.0,
    ]
    found = pairwise(masks, n_directions=6, force="hybrid", with_self=with_self, device=device)
    np.testing.assert_allclose(found, by_definition(masks, 6, "hybrid", with_self), rtol=1e-10)


def test_a_label_map_has_an_object_for_each_label_from_one_to_its_highest(device, rng):
    maps = [rng.choice([0, 1, 2, 4], (9, 12)), np.zeros((3, 3), np.uint8), np.eye(4, dtype=bool)]
    found = pairwise(maps, kind="labels", n_directions=8, force=0.5, with_self=True, device=device)
    assert [table.shape for table in found] == [(4, 4, 8), (0, 0, 8), (1, 1, 8)]
    np.testing.assert_allclose(
        found[0], by_definition([maps[0] == i for i in range(1, 5)], 8, 0.5, True), rtol=1e-10
    )


def test_boxes_that_are_far_apart_give_the_closed_forms():
    boxes = [[500_000, 0, 500_010, 10], [0, 0, 10, 10]]
    far = pairwise(boxes, kind="boxes", n_directions=4, force=[0, 2])[0, 1]
    assert far[:, 0].tolist() == [1000, pytest.approx(1000 / 500_000**2, rel=1e-6)]


@pytest.mark.parametrize(
    ("kind", "nothing"),
    [
        ("masks", np.zeros((0, 5, 5))),
        ("masks", []),
        ("boxes", []),
        ("boxes", np.zeros((0, 4))),
        ("polygons", []),
    ],
)
def test_a_frame_may_be_empty(device, kind, nothing):
    assert pairwise(nothing, kind=kind, force=[0, 1], device=device).shape == (0, 0, 2, 180)


@pytest.mark.parametrize("kind", ["masks", "boxes", "polygons"])
def test_every_frame_may_be_empty(kind):
    assert [table.shape for table in pairwise([[], []], kind=kind)] == [(0, 0, 180)] * 2


def test_many_frames_equal_one_at_a_time(device, rng):
    frames = [rng.random((k, 6, 5 + k)) > 0.6 for k in (2, 0, 3)]
    for found, frame in zip(pairwise(frames, n_directions=4, device=device), frames, strict=True):
        np.testing.assert_array_equal(found, pairwise(frame, n_directions=4))
    assert pairwise(np.stack([frames[0]] * 3), n_directions=4, device=device).shape == (3, 2, 2, 4)
    assert [len(table) for table in pairwise([[], [[0, 0, 2, 2]]], kind="boxes", device=device)] == [0, 1]


@pytest.mark.parametrize(
    ("kind", "objects", "words"),
    [
        ("circles", [], "kind must"),
        ("masks", np.ones((4, 4)), "stack of masks"),
        ("masks", [np.ones((4, 4)), np.ones((3, 4))], "one shape"),
        ("masks", np.ones((3, 1, 4, 4)), r"objects\[:, 0\]"),
        ("labels", np.ones((4, 4)) / 2, "integer labels"),
        ("labels", np.full((4, 4), 10**6), "relabel"),
        ("boxes", [[10, 10, 5, 20]], "width, height"),
        ("boxes", [[0, 0, np.nan, 1]], "NaN"),
        ("boxes", [[0, 0, 1, 1, 0.9]], r"\(K, 4\)"),
        ("masks", np.ones((80, 90, 3)), r"\(H, W, K\)"),
        (None, np.tile([[1, 2, 30, 40]], (2, 3, 1)), "kind='boxes'"),
        ("polygons", [np.ones((8, 9), bool)], r"objects\[0\].*shape"),
        ("polygons", [{"size": [4, 4], "counts": [3, 2]}], "add up"),
        ("polygons", [{"type": "Polygon", "coordinates": 3}], "GeoJSON"),
        ("polygons", [[[0, 0], [5, 5]]], "3 vertices"),
    ],
)
def test_bad_objects_get_an_error_that_says_what_is_wrong(kind, objects, words):
    with pytest.raises(ValueError, match=words):
        pairwise(objects, kind=kind)


def test_a_stack_of_frames_is_read_in_batches(backend, device, monkeypatch):
    """Only crops are held for all frames, however the stack is strided."""
    frame = np.zeros((2, 200, 200), bool)
    frame[0, 5:8, 9:11], frame[1, 150:152, 30:34] = True, True
    frames = np.broadcast_to(frame, (50, *frame.shape))
    expected = pairwise(frames[:2].copy(), n_directions=8, device=device)
    monkeypatch.setattr(backend, "BUDGET", 1000)
    tracemalloc.start()
    found = pairwise(frames, n_directions=8, device=device)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_array_equal(found, np.tile(expected, (25, 1, 1, 1)))
    assert peak < frames.size / 2


@pytest.mark.parametrize(
    ("kind", "bad"), [("masks", np.full((1, 2, 2), np.nan)), ("labels", -np.ones((2, 2), int))]
)
def test_the_error_for_a_bad_frame_gives_its_index(kind, bad):
    with pytest.raises(ValueError, match=r"objects\[1\]"):
        pairwise([np.ones_like(bad), bad], kind=kind)


def test_the_stack_of_pycocotools_has_its_objects_last(rng):
    masks = np.array([blobs(rng, (14, 15)) for _ in range(3)], np.uint8)
    np.testing.assert_array_equal(pairwise(np.asfortranarray(np.moveaxis(masks, 0, 2))), pairwise(masks))


@pytest.mark.parametrize("kind", ["masks", "boxes", "polygons"])
@pytest.mark.parametrize("r", [0, 2])
def test_the_force_of_tiny_objects_between_two_bins_is_split_between_them(device, kind, r):
    corners = [[100, 0, 102, 1], [0, 30, 1, 33]]
    masks = np.zeros((2, 33, 102), bool)
    masks[0, 0, 100:], masks[1, 30:, 0] = True, True
    objects = {"masks": masks, "boxes": corners, "polygons": list(map(rectangle, corners))}[kind]
    found = pairwise(objects, kind=kind, force=r, n_directions=12, device=device)[0, 1]
    # The integral over all angles is the product of the areas over the distance to the power r + 1.
    assert found.sum() * 2 * np.pi / 12 == pytest.approx(2 * 3 / np.hypot(100.5, 31) ** (r + 1))
    assert found[1] / found.sum() * 30 == pytest.approx(np.degrees(np.arctan2(31, 100.5)))
    assert not found[2:].any()


def test_tiny_objects_between_two_bins_keep_their_force_with_oblong_pixels(device):
    a, b = np.zeros((2, 16, 101), bool)
    a[0, 100], b[15, 0] = True, True
    found = force_histogram([a, a & b], b, n_directions=12, spacing=(2, 1), device=device)
    assert found.sum(axis=1) * 2 * np.pi / 12 == pytest.approx([2 * 2 / np.hypot(100, 30), 0])


def test_two_boxes_are_refused_as_masks():
    with pytest.raises(ValueError, match="look like boxes"):
        force_histogram([[0, 0, 10, 10]], [[0, 20, 10, 30]])


@pytest.mark.parametrize("convert", [list, np.array, lambda boxes: list(np.array(boxes) / 100)])
@pytest.mark.parametrize("boxes", [[[0, 0, 10, 10], [0, 20, 10, 30], [5, 5, 5, 9]], [[0, 0, 10, 10]]])
def test_one_frame_of_boxes_needs_no_kind(boxes, convert):
    boxes = convert(boxes)
    expected = pairwise(boxes, kind="boxes")
    np.testing.assert_array_equal(pairwise(boxes), expected)
    assert pairwise_relations(boxes).main.tolist() == pairwise_relations(boxes, kind="boxes").main.tolist()
    assert relation_table(boxes) == relation_table(boxes, kind="boxes")


def test_a_frame_without_boxes_needs_no_kind():
    assert pairwise(np.empty((0, 4))).shape == (0, 0, 180)


@pytest.mark.parametrize("convert", [list, np.array, lambda objects: list(np.array(objects))])
@pytest.mark.parametrize(
    "objects",
    [
        [[[0, 0, 10, 10], [0, 20, 10, 30]]] * 2,  # frames of boxes, or masks of 2 × 4 pixels
        [[[0, 0], [4, 0], [0, 3]], [[6, 0], [9, 0], [9, 4]]],  # triangles, or masks of 3 × 2 pixels
        [[1, 1, 0, 2, 2], [1, 1, 0, 2, 2]],  # a label map, or a single mask
    ],
)
def test_a_shape_with_two_meanings_needs_a_kind(objects, convert):
    with pytest.raises(ValueError, match="kind="):
        pairwise(convert(objects))


def test_narrow_masks_stay_masks():
    masks = np.array([[[0, 0, 1, 1]], [[1, 1, 0, 0]]])
    assert pairwise_relations(masks).main[0, 1] == "right"
    assert pairwise_relations(masks.tolist()).main[0, 1] == "right"
    assert pairwise_relations(masks * [1, 2, 3, 4], kind="masks").main[0, 1] == "right"
