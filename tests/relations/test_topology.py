"""Containment, enclosure and distance, and the words for them."""

import pickle
import tracemalloc

import numpy as np
import pytest
import shapely

from fhdgpu import pairwise_relations, relate
from tests.outlines import mask_of, rectangle, run_lengths, star
from tests.pictures import blobs

NUMBERS = [
    "right",
    "above",
    "strength",
    "inside",
    "contains",
    "overlap",
    "surrounded",
    "surrounds",
    "between",
]
CONVERSES = {"right": "left", "above": "below", "inside": "contains", "none": "none"}
CONVERSES |= {second: first for first, second in CONVERSES.items()}

SQUARE = shapely.box(13, 13, 17, 17)
RING = shapely.box(2, 2, 28, 28) - shapely.box(6, 6, 24, 24)
POSTS = shapely.box(3, 11, 6, 19) | shapely.box(24, 11, 27, 19)


@pytest.fixture(params=["polygons", "masks"])
def relate_shapes(request):
    """Relate two shapely geometries in image coordinates, as they are or as masks."""

    def run(a, b, **options):
        if request.param == "masks":
            return relate(mask_of(a, (30, 30)), mask_of(b, (30, 30)), **options)
        return relate(a, b, y_up=False, **options)

    return run


def test_a_contained_box_is_inside_wherever_it_lies():
    found = relate([[80, 45, 90, 55], [45, 45, 55, 55], [0, 0, 5, 5], [0, 0, 100, 100]], [0, 0, 100, 100])
    assert found.phrase.tolist() == [
        "inside, toward the right",
        "inside",
        "inside, toward the upper left",
        "inside",
    ]
    assert found.inside.tolist() == [1, 1, 1, 1]
    assert found.contains[0] == found.overlap[0] == pytest.approx(0.01)
    assert relate([0, 0, 100, 100], [80, 45, 90, 55]).main == "contains"


def test_fractions_of_area_follow_their_definition(relate_shapes):
    found = relate_shapes(shapely.box(0, 0, 10, 10), shapely.box(0, 6, 10, 26))
    assert (found.inside, found.contains, found.overlap) == pytest.approx((0.4, 0.2, 40 / 260))
    assert (found.phrase, found.distance, found.touching) == ("above, overlapping", 0, True)


def test_an_object_in_a_ring_is_surrounded(relate_shapes, device):
    found = relate_shapes(shapely.box(19, 13, 23, 17), RING, n_directions=8, device=device)
    assert found.main == "surrounded"
    assert (found.surrounded, found.between, found.inside, found.distance) == (1, 0, 0, 1)
    assert relate_shapes(RING, SQUARE).main == "surrounds"


def test_an_object_between_two_posts_has_no_direction(relate_shapes, device):
    found = relate_shapes(shapely.box(19, 13, 23, 17), POSTS, n_directions=8, device=device)
    assert (found.phrase, found.between, found.surrounded) == ("between", 1, 0)
    assert relate_shapes(POSTS, SQUARE).phrase == "on both sides"


def test_a_long_corridor_does_not_surround(relate_shapes):
    assert relate_shapes(SQUARE, shapely.box(10, 0, 12, 30) | shapely.box(18, 0, 20, 30)).main == "between"


def test_half_an_object_in_a_ring_is_half_surrounded():
    ring = shapely.Point(0, 0).buffer(10) - shapely.Point(0, 0).buffer(8)
    assert relate(shapely.box(-1, -1, 1, 1) | shapely.box(20, -1, 22, 1), ring).surrounded == pytest.approx(
        0.5, abs=0.03
    )


def test_an_open_ring_surrounds_by_the_fraction_of_lines_that_it_closes():
    opening = shapely.Polygon([(0, 0), (20, -20 * np.tan(np.pi / 6)), (20, 20 * np.tan(np.pi / 6))])
    ring = shapely.Point(0, 0).buffer(10) - shapely.Point(0, 0).buffer(8) - opening
    assert relate(shapely.Point(0, 0).buffer(0.5), ring).surrounded == pytest.approx(1 - 60 / 180, abs=0.01)


def test_adjacent_objects_touch(relate_shapes):
    found = relate_shapes(shapely.box(10, 0, 14, 4), shapely.box(0, 4, 24, 9))
    assert (found.phrase, found.distance, found.overlap) == ("above, touching", 0, 0)
    assert not relate_shapes(shapely.box(10, 0, 14, 3), shapely.box(0, 4, 24, 9)).touching


@pytest.mark.parametrize("spacing", [(1, 1), (2.5, 0.5)])
def test_the_distance_of_masks_is_the_gap_between_their_nearest_pixels(device, rng, spacing):
    masks = np.zeros((5, 45, 40), bool)
    masks[0] = rng.random((45, 40)) > 0.995  # scattered pixels
    masks[1, :22, :9] = blobs(rng, (22, 9))
    masks[2, 20:, 15:] = True
    masks[3, 30:33, 20:23] = True  # inside the one before
    masks[4, 2, 30:] = True  # one row
    found = pairwise_relations(masks, spacing=spacing, n_directions=4, device=device).distance

    def gap(a, b):
        steps = np.abs(np.argwhere(a)[:, None] - np.argwhere(b)) - 1
        return np.linalg.norm(steps.clip(0) * spacing, axis=-1).min()

    np.testing.assert_allclose(found, [[gap(a, b) for b in masks] for a in masks])


def test_a_faint_background_is_no_part_of_a_soft_mask(device):
    a, b = np.full((2, 12, 30), 0.01)
    a[4:8, 2:6], b[4:8, 20:24] = 0.9, 0.4
    found = relate(a, b, n_directions=8, device=device)
    assert (found.main, found.distance, found.inside) == ("left", 14, 0)


@pytest.mark.parametrize(("scale", "shift"), [(1e-3, 0), (1 / 7, 0.3), (1e-4, 51.5), (1e4, -3e7)])
@pytest.mark.parametrize("kind", ["boxes", "polygons"])
def test_relations_do_not_depend_on_the_unit_or_the_origin(rng, kind, scale, shift):
    corners = rng.integers(0, 12, (14, 2))
    objects = np.hstack([corners, corners + rng.integers(1, 9, (14, 2))])
    if kind == "polygons":
        objects = [*map(np.array, map(rectangle, objects[:8])), *(star(rng, x, y, 7) for x, y in corners[8:])]
    expected = pairwise_relations(objects, kind=kind)
    found = pairwise_relations([np.multiply(one, scale) + shift for one in objects], kind=kind)
    np.testing.assert_array_equal(found.phrase, expected.phrase)
    np.testing.assert_allclose(found.distance / scale, expected.distance, rtol=1e-6)
    for name in NUMBERS:
        np.testing.assert_allclose(getattr(found, name), getattr(expected, name), atol=1e-5, err_msg=name)


def test_main_words_of_boxes_come_in_converse_pairs_and_overlap_keeps_its_direction(rng):
    corners = rng.uniform(0, 100, (60, 2))
    found = pairwise_relations(np.hstack([corners, corners + rng.uniform(2, 70, (60, 2))]), kind="boxes")
    np.testing.assert_array_equal(np.vectorize(CONVERSES.get)(found.main), found.main.T)
    assert (found.main[found.strength > 0.05] != "none").all()


def test_y_points_up_in_geometries():
    north, south = [10.1, 59.2, 10.4, 59.4], [10.2, 41.1, 10.6, 41.3]
    assert relate(shapely.box(*north), shapely.box(*south)).main == "above"
    assert relate(north, south, y_up=True).main == "above"
    assert relate(north, south).main == "below"


def test_points_and_lines_have_relations_too():
    road = shapely.LineString([(0, 20), (10, 20)])
    found = pairwise_relations(
        [shapely.Point(5, 5), shapely.box(0, 0, 10, 10), road, shapely.Point(35, 5), None]
    )
    assert found.main[0].tolist() == ["none", "inside", "below", "left", "none"]
    assert found.distance[0].tolist() == [0, 0, 15, 30, np.inf]


def test_run_lengths_beside_polygons_keep_their_exact_contour(rng):
    mask = blobs(rng, (14, 15))
    found = relate(run_lengths(mask), rectangle([0, 0, 15, 14]))
    assert (found.inside, found.contains) == pytest.approx((1, mask.mean()))


def test_two_boxes_are_not_taken_for_masks():
    assert relate([[0, 0, 10, 10]], [[0, 20, 10, 30]]).main.tolist() == ["above"]
    assert relate(np.array([[0, 0, 1, 1]]), np.array([[1, 1, 0, 0]])).main == "right"
    with pytest.raises(ValueError, match="kind='polygons'"):
        relate(rectangle([0, 0, 5, 6]), rectangle([9, 0, 15, 6]))


def test_absent_labels_and_large_boxes_cost_no_histograms_or_pixels():
    labels = np.zeros((64, 64), int)
    labels[:5, :5], labels[:5, 50:] = 1, 1000
    pairwise_relations(labels.clip(0, 2), kind="labels")
    relate([0, 0, 1, 1], [0, 2, 1, 3])
    tracemalloc.start()
    sparse = pairwise_relations(labels, kind="labels")[0, 999].main
    large = relate([0, 0, 40_000, 40_000], [50_000, 0, 90_000, 40_000]).main
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (sparse, large) == ("left", "left")
    assert peak < 20e6


def test_a_relation_can_be_pickled():
    assert pickle.loads(pickle.dumps(relate(SQUARE, RING))).main == "surrounded"


def test_an_object_in_a_shallow_bay_keeps_its_direction():
    dish = shapely.box(0, 0, 30, 12) - shapely.box(2, 9, 28, 12)
    found = relate(shapely.box(14, 10, 16, 12), dish)
    assert (found.main, found.between > 0.5) == ("above", True)
