"""Force histograms of boxes and polygons, which have no pixels."""

import itertools

import numpy as np
import pytest
import shapely
from scipy.integrate import quad

from fhdgpu import pairwise_force_histograms as pairwise
from fhdgpu import pairwise_relations, relate
from tests.outlines import mask_of, rectangle, run_lengths, star
from tests.pictures import blobs

BOX = [0.5, 0, 9, 6.25]
OTHERS = {
    "apart": [12.3, 4.6, 20.5, 17.2],
    "far": [3000, -2, 3004, 5],
    "touching": [2, 6.25, 11, 9],
    "overlapping": [5, 3, 14, 9],
    "within": [2, 1, 4, 3],
}


def box_integral(a, b, angle, force):
    """Integrate the force times the area that `a` shares with `b` moved along a ray."""
    step = np.round([np.cos(angle), -np.sin(angle)], 15)

    def common(t):
        sides = np.minimum(a[2:], b[2:] + t * step) - np.maximum(a[:2], b[:2] + t * step)
        return sides.clip(0).prod()

    areas = [(box[2:] - box[:2]).prod() for box in (a, b)]
    cap = max(0.01 * np.sqrt(4 * min(areas) / np.pi), 3 * np.sqrt(4 * common(0) / np.pi))
    offsets = np.subtract.outer(a.reshape(2, 2).T, b.reshape(2, 2).T)
    kinks = [
        offset / step[axis] for axis in (0, 1) if step[axis] for offset in offsets[axis, :, axis].ravel()
    ]
    ends = np.unique(np.clip([0, cap, *kinks], 0, None))

    def integrand(t):
        return common(t) * (max(t, cap) ** -2 if force == "hybrid" else t**-force)

    return sum(quad(integrand, low, high)[0] for low, high in itertools.pairwise(ends))


@pytest.mark.parametrize("case", OTHERS)
def test_boxes_follow_the_integral_of_their_correlation(device, case):
    a, b = boxes = np.array([OTHERS[case], BOX], float)
    forces = [0, -1.5, 0.5, "hybrid", *{"apart": [1, 2, 3], "far": [2, 3.5], "touching": [1]}.get(case, [])]
    found = pairwise(boxes, kind="boxes", force=forces, n_directions=10, device=device)[0, 1]
    expected = [[box_integral(a, b, k * np.pi / 5, force) for k in range(10)] for force in forces]
    np.testing.assert_allclose(found, expected, rtol=1e-6)


@pytest.mark.parametrize("case", OTHERS)
def test_rectangles_as_polygons_agree_with_boxes_and_diverge_where_they_do(device, case):
    boxes = [OTHERS[case], BOX]
    options = {"force": [0, 0.5, 1, 2, "hybrid"], "n_directions": 8}
    found = pairwise(list(map(rectangle, boxes)), kind="polygons", device=device, **options)[0, 1]
    expected = pairwise(boxes, kind="boxes", **options)[0, 1]
    np.testing.assert_array_equal(np.isinf(found), np.isinf(expected))
    assert np.isinf(found[3]).any() == (case not in ("apart", "far"))
    for histogram, exact in zip(
        np.nan_to_num(found, posinf=0), np.nan_to_num(expected, posinf=0), strict=True
    ):
        assert np.abs(histogram - exact).sum() <= 0.02 * exact.sum()


def test_polygons_with_parts_and_holes_agree_with_their_fine_rasters(device, rng):
    holed = shapely.Polygon(star(rng, 150, 150, 140), [star(rng, 150, 150, 30)])
    parted = shapely.MultiPolygon([shapely.Polygon(star(rng, x, y, 70)) for x, y in [(220, 200), (330, 80)]])
    options = {"force": [0, "hybrid"], "n_directions": 12}
    found = pairwise([holed, parted], y_up=False, device=device, **options)[0, 1]
    expected = pairwise([mask_of(shape, (300, 400)) for shape in (holed, parted)], **options)[0, 1]
    assert (np.abs(found - expected).sum(axis=1) < 0.01 * expected.sum(axis=1)).all()


@pytest.mark.parametrize("scale", [1e-4, 4000])
def test_a_constant_force_is_a_length_cubed(scale):
    boxes = np.array([[0, 0, 10, 10], [0, 20, 10, 30]]) * scale
    assert pairwise(boxes, kind="boxes", n_directions=4)[0, 1, 1] == pytest.approx(1000 * scale**3)


def test_every_form_of_a_polygon_gives_the_same_histograms(rng):
    left, right, other = (star(rng, x, 20, 12) for x in (15, 30, 70))
    union = shapely.union(shapely.Polygon(left), shapely.Polygon(right))
    expected = pairwise([union, shapely.Polygon(other)], y_up=False)
    segmentations = [[left.ravel().tolist(), right.ravel().tolist(), [1, 2]], [other.ravel().tolist()]]
    contours = [[left[:, None], right[::-1, None]], [other[:, None]]]
    features = [
        {"type": "Feature", "geometry": shape.__geo_interface__} for shape in (union, shapely.Polygon(other))
    ]
    for found in (
        pairwise(segmentations, kind="polygons"),
        pairwise([segmentations, []], kind="polygons")[0],
        pairwise([{"segmentation": segmentation} for segmentation in segmentations]),
        pairwise([[left, right], [other]], kind="multipolygons"),
        pairwise(contours, kind="multipolygons"),
        pairwise({"type": "FeatureCollection", "features": features}, y_up=False),
    ):
        np.testing.assert_allclose(found, expected, rtol=1e-8, atol=1e-8)


def test_a_polygon_that_crosses_itself_is_filled_by_the_even_odd_rule():
    bow_tie = [[0, 0], [10, 10], [10, 0], [0, 10]]
    wings = [[[0, 0], [5, 5], [0, 10]], [[10, 0], [10, 10], [5, 5]]]
    other = rectangle([20, 3, 24, 30])
    np.testing.assert_allclose(
        pairwise([bow_tie, other], kind="polygons"),
        pairwise([wings, [other]], kind="multipolygons"),
        atol=1e-9,
    )


def test_run_lengths_are_their_masks(device, rng):
    masks = [blobs(rng, (14, 15)), np.ones((14, 15), bool), np.zeros((14, 15), bool)]
    found = pairwise(list(map(run_lengths, masks)), n_directions=8, device=device)
    np.testing.assert_array_equal(found, pairwise(masks, n_directions=8))


def test_compressed_run_lengths_are_those_of_pycocotools():
    mask = np.zeros((40, 50), bool)
    mask[3:30, 4:9], mask[10:12, 6:45], mask[:, 47] = True, True, True
    compressed = {
        "size": [40, 50],
        "counts": b"S5k0=00000007WOb0000000000000000000000000000000000000000000000000000000000000000000000V2V1TO",
    }
    np.testing.assert_array_equal(pairwise([compressed], with_self=True), pairwise([mask], with_self=True))


def comb(rng, left, n_teeth=600):
    """Return the boxes of thin, upright teeth at random places in a square of side 10."""
    sides = np.sort(rng.uniform(left, left + 10, 2 * n_teeth)).reshape(-1, 2)
    return np.column_stack([sides[:, 0], np.zeros(n_teeth), sides[:, 1], np.full(n_teeth, 10)])


@pytest.mark.parametrize(("left", "force"), [(11, 0), (4, 0), (10.1, 2), (4, 0.5), (11, -1)])
def test_forces_of_many_segments_are_the_sum_over_their_pairs(rng, left, force):
    a, b = comb(rng, left, 300), comb(rng, 0, 300)
    combs = [shapely.MultiPolygon(shapely.box(*teeth.T).tolist()) for teeth in (a, b)]
    found = pairwise(combs, force=force, n_directions=4, device="cpu")[0, 1, ::2]
    of_teeth = pairwise(np.vstack([a, b]), kind="boxes", force=force, n_directions=4)[:300, 300:, ::2]
    np.testing.assert_allclose(found, of_teeth.sum(axis=(0, 1)), rtol=1e-3 if force else 1e-9)


def test_jagged_polygons_overlap_as_geos_says_and_are_filled_by_the_even_odd_rule(rng):
    a, b = (shapely.MultiPolygon(shapely.box(*comb(rng, left).T).tolist()) for left in (4, 0))
    options = {"n_directions": 4, "device": "cpu"}
    assert relate(a, b, **options).inside == pytest.approx((a & b).area / a.area, rel=0.01)
    assert relate(a, a.envelope, **options).inside == 1
    # The two halves of this scribble wind in opposite senses, so its signed area is about 0.
    scribble = shapely.Polygon(rng.uniform(0, 1, (2000, 2)))
    filled = shapely.contains_xy(scribble, *rng.uniform(0, 1, (2, 4000))).mean()
    assert relate(scribble, shapely.box(0, 0, 1, 1), **options).contains == pytest.approx(filled, abs=0.03)


@pytest.mark.parametrize(
    "road",
    [
        shapely.MultiLineString([[(0, 1), (0, 10)], [(0, 10), (0, 10)]]),
        shapely.from_wkt(
            "GEOMETRYCOLLECTION (LINESTRING (0 1, 0 10), POLYGON ((0 9, 1 10, 1 9, 0 10, 0 9)))"
        ),
        shapely.LineString([(0.5, 1), (0.5, 1)]),
        {"type": "MultiLineString", "coordinates": [[[0, 1, 7], [0, 10, 7, 0.5]], [[0, 10]], []]},
        {"type": "Polygon", "coordinates": [[[0, 1], [1, 1, 3], [1, 6], [0, 1]], [[0.6, 2], [0.6, 2]]]},
    ],
)
def test_an_odd_part_does_not_erase_its_geometry(road):
    found = relate(road, shapely.box(0, 0, 1, 1))
    assert (found.main, found.touching) == ("above", True)


def test_a_track_of_many_laps_is_inside_by_its_length_even_where_it_is_retraced(rng):
    angles = np.arange(1200) * np.pi / 20
    laps = np.column_stack([80 * np.cos(angles), 40 * np.sin(angles)]) + rng.normal(size=(1200, 2))
    track, right = shapely.LineString([*laps, *laps[::-1]]), shapely.box(30, -90, 90, 90)
    edges = shapely.linestrings(np.stack([laps[:-1], laps[1:]], axis=1))
    expected = shapely.length(shapely.intersection(edges, right)).sum() / shapely.length(edges).sum()
    found = relate(track, [right, shapely.Point(0, 0)], n_directions=8)
    assert found.inside[0] == pytest.approx(expected, abs=0.02)
    assert found.distance[1] == pytest.approx(track.distance(shapely.Point(0, 0)))
    assert found.main[1] == "surrounds"


def test_gaps_between_geometries_are_those_of_geos(rng):
    shapes = [
        shapely.Polygon(star(rng, 0, 0, 90), [star(rng, 0, 0, 20)]),
        shapely.MultiPoint(rng.uniform(-3, 3, (5, 2))),
        shapely.LineString(rng.uniform(100, 200, (30, 2))),
        shapely.GeometryCollection([shapely.Point(), shapely.Point(150, 150), shapely.box(-200, 0, -150, 9)]),
        shapely.Point(-170, 5),
    ]
    found = pairwise_relations(shapes, n_directions=4).distance
    np.testing.assert_allclose(found, shapely.distance(np.array(shapes)[:, None], shapes))
