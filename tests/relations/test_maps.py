"""Relations of geometries on a globe. Expected values come from pyproj's geodesics."""

import numpy as np
import pandas as pd
import pyproj
import pytest
import shapely
from shapely import Point, box

from fhdgpu import pairwise_relations, relate, relation_table

geopandas = pytest.importorskip("geopandas")
GEOD = pyproj.Geod(ellps="WGS84")
DEGREES = {"crs": "EPSG:4326", "device": "cpu"}


def places(rng, count):
    return np.column_stack([rng.uniform(-180, 180, count), np.degrees(np.arcsin(rng.uniform(-1, 1, count)))])


def angle_error(found, expected):
    return np.abs((found - expected + 180) % 360 - 180)


@pytest.mark.parametrize("meters", [3, 5e4, 1e7, 1.99e7])
def test_points_have_the_length_of_their_geodesic_and_its_bearing_halfway(rng, meters):
    b = np.vstack([places(rng, 50), [(180, 0), (-179.9999, 40), (30, 89.9), (0, -90)]])
    azimuths = rng.uniform(0, 360, len(b))
    a = np.column_stack(GEOD.fwd(*b.T, azimuths, np.full(len(b), meters))[:2])
    back_azimuths = GEOD.fwd(*b.T, azimuths, np.full(len(b), meters / 2))[2]
    found = relate(shapely.points(a), shapely.points(b), **DEGREES)
    np.testing.assert_allclose(found.distance, meters, rtol=1e-6)
    assert angle_error(found.angle, 270 - back_azimuths).max() < 0.25


def test_the_gap_between_polygons_is_that_of_the_nearest_points_of_their_outlines(rng):
    shapes = [
        shapely.convex_hull(shapely.multipoints(center * 0.8 + rng.uniform(-9, 9, (6, 2))))
        for center in places(rng, 6)
    ]
    found = pairwise_relations(shapes, n_directions=4, **DEGREES).distance
    outlines = [shapely.get_coordinates(shape.segmentize(0.5)) for shape in shapes]
    for a, b in zip(*np.triu_indices(len(shapes), 1), strict=True):
        ends = np.concatenate(np.broadcast_arrays(outlines[a][:, None], outlines[b]), axis=2).reshape(-1, 4)
        assert found[a, b] == pytest.approx(GEOD.inv(*ends.T)[2].min(), rel=2e-3)


def test_a_small_map_gives_the_relations_of_its_local_projection(device):
    local = geopandas.GeoSeries(
        [
            box(0, 0, 90, 90) - box(30, 30, 90, 60),
            box(50, 40, 60, 50),
            box(-20, 70, 30, 200),
            Point(300, -99),
        ],
        crs="+proj=aeqd +lat_0=70 +lon_0=20 +ellps=WGS84",
    )
    expected = pairwise_relations(local, crs="planar", n_directions=72, device="cpu")
    found = pairwise_relations(local.to_crs(4326), n_directions=72, device=device)
    np.testing.assert_array_equal(found.main, expected.main)
    for name in "right", "above", "inside", "overlap", "surrounded", "between", "distance":
        np.testing.assert_allclose(getattr(found, name), getattr(expected, name), rtol=1e-4, atol=0.005)


@pytest.mark.parametrize(
    "crs", [3857, 32631, 2263, 3413, 4807, 5513, "+proj=ob_tran +o_proj=longlat +o_lat_p=40"]
)
def test_every_system_gives_the_same_relations(crs):
    shapes = [
        box(5, 50, 5.09, 50.09) - box(5.03, 50.03, 5.09, 50.06),
        box(5.04, 50.04, 5.05, 50.05),
        Point(6, 51),
    ]
    series = geopandas.GeoSeries(shapes, crs=4326)
    expected, found = (relation_table(given, device="cpu") for given in (series, series.to_crs(crs)))
    assert found["phrase"].to_pylist()[:3] == expected["phrase"].to_pylist()[:3]
    np.testing.assert_allclose(found["distance"], expected["distance"], rtol=2e-3)
    np.testing.assert_allclose(found["surrounded"], expected["surrounded"], atol=0.02)


@pytest.mark.parametrize(
    "across",
    [
        box(179, 0, 180, 1) | box(-180, 0, -179, 1),
        box(179, 0, 181, 1),
        box(-181, 0, -179, 1),
        shapely.Polygon([(179, 0), (-179, 0), (-179, 1), (179, 1)]),
    ],
)
def test_the_antimeridian_is_like_any_other(across):
    others = [box(-179.5, 0.2, -178.5, 0.8), box(177, 0, 178, 1), box(179, 1, 180, 2)]
    moved = [shapely.affinity.translate(shape, -np.copysign(180, shape.centroid.x)) for shape in others]
    found, expected = relate(others, across, **DEGREES), relate(moved, box(-1, 0, 1, 1), **DEGREES)
    np.testing.assert_array_equal(found.phrase, expected.phrase)
    for name in "strength", "inside", "distance":
        np.testing.assert_allclose(getattr(found, name), getattr(expected, name), rtol=1e-3)
    assert relate(box(179, 0, 180, 1), box(-180, 0, -179, 1), **DEGREES).phrase == "west, touching"


def test_a_ring_around_a_pole_encloses_it():
    cap = shapely.Polygon([(longitude, 80) for longitude in range(-170, 180, 20)])
    assert relate([Point(0, 90), Point(175, 85), Point(9, 70)], cap, **DEGREES).main.tolist() == [
        "inside",
        "inside",
        "below",
    ]
    assert relate(Point(0, 90), box(-180, 70, 180, 80), **DEGREES).main == "surrounded"


def test_areas_are_those_on_the_globe():
    world = box(-180, -90, 180, 90)
    assert relate(box(0, 0, 10, 90), box(-9, 30, 20, 90), **DEGREES).inside == pytest.approx(0.5, abs=0.005)
    assert relate(world, box(0, 0, 90, 90), **DEGREES).contains == 1
    assert relate(world, box(0, 0, 90, 90), **DEGREES).inside == pytest.approx(1 / 8)
    assert relate(box(0, 0, 5, 5), world - box(0, 0, 5, 5), **DEGREES).phrase == "surrounded, touching"


def test_a_long_border_follows_its_parallel():
    state = box(-116, 45, -104, 49) - box(-116, 45, -110, 47)
    houses = shapely.points(np.linspace(-111, -110, 7), 49.0003)
    found = relate(houses, state, **DEGREES)
    np.testing.assert_allclose(found.distance, GEOD.inv(0, 49, 0, 49.0003)[2], rtol=0.01)
    assert found.surrounded.max() < 0.1


def test_parcels_that_meet_in_the_middle_of_an_edge_touch_in_a_projected_system():
    parcels = shapely.box([3e5, 300400], [6e6, 6001000], [301000, 300600], [6001000, 6001100])
    found = relate(parcels[1], parcels[0], crs=32633)
    assert (found.touching, found.overlap) == (True, 0)


def test_max_distance_is_in_meters_and_misses_no_pair(rng):
    points = shapely.points(np.vstack([places(rng, 60), [(179, 0), (-179, 1), (0, 88), (180, 88)]]))
    everything = relation_table(points, n_directions=4, **DEGREES).to_pandas()
    near = relation_table(points, max_distance=2e6, n_directions=4, **DEGREES).to_pandas()
    pd.testing.assert_frame_equal(near, everything[everything.distance <= 2e6].reset_index(drop=True))


def test_phrases_of_a_map_have_compass_words():
    found = relate([Point(0, 9), Point(9, 9), Point(-3, -9), Point(-0.8, 0.8)], box(-1, -1, 1, 1), **DEGREES)
    assert found.phrase.tolist() == [
        "north",
        "northeast",
        "south and a little west",
        "inside, toward the northwest",
    ]
    assert (found[0].main, found[0].phrase) == ("above", "north")


def test_bare_geometries_are_planar_and_so_is_a_map_if_the_user_says_so():
    series = geopandas.GeoSeries([Point(0, 1), Point(0, 0)], crs=4326)
    assert relate(*series).distance == 1
    for options in {"crs": "planar"}, {"y_up": False}, {"spacing": 1}:
        assert relation_table(series, **options)["distance"][0].as_py() == 1
    for objects in series, series.to_frame("geometry"), series.values, series.__geo_interface__:
        assert relation_table(objects)["distance"][0].as_py() == pytest.approx(110574, abs=1)
        assert pairwise_relations(objects).distance[0, 1] == pytest.approx(110574, abs=1)


def test_series_are_related_row_by_row():
    a = geopandas.GeoSeries([box(0, 5, 1, 6), None, Point(0, 0)], index=[7, 8, 9], crs=4326)
    b = geopandas.GeoSeries([box(0, 0, 1, 1), Point(0, 0), Point(3, 0)], crs=4326)
    assert relate(a, b).phrase.tolist() == ["north", "no direction", "west"]
    assert relate(Point(0, -9), b).main.tolist() == ["below"] * 3
    assert relate(list(a), b.to_numpy()).distance.tolist() == [4, np.inf, 3]
    assert relate(a[:0], b[:0]).main.shape == (0,)
    with pytest.raises(ValueError, match="a has 3 geometries and b has 2"):
        relate(a, b[:2])
    with pytest.raises(ValueError, match="to_crs"):
        relate(a, b.to_crs(3857))


def test_ids_come_from_a_multiindex():
    index = pd.MultiIndex.from_tuples([("FR", 1), ("FR", 2)])
    series = geopandas.GeoSeries([Point(0, 1), Point(0, 0)], index=index)
    rows = relation_table(series, pairs=[(("FR", 2), ("FR", 1))]).to_pylist()
    assert [(row["a"], row["main"]) for row in rows] == [("('FR', 2)", "below")]


@pytest.mark.parametrize(
    ("a", "options", "message"),
    [
        (Point(50, 120), DEGREES, r"\(50, 120\) is off the map"),
        (box(0, 0, 1e14, 1), DEGREES, "off the map"),
        (Point(0, 0), {"crs": "EPSG:1"}, "not a known coordinate system"),
        (Point(0, 0), {"crs": 4326, "y_up": False}, "y points up"),
    ],
)
def test_a_wrong_system_is_refused(a, options, message):
    with pytest.raises(ValueError, match=message):
        relate(a, Point(1, 1), **options)


@pytest.mark.parametrize("meters", [30, 3000, 100_000])
def test_lines_pull_by_their_length_in_meters_and_are_inside_by_it(meters):
    # A road turns a corner, is joined by another and is partly retraced, far north, where degrees are not square.
    road = shapely.MultiLineString([[(-1, 1), (-1, 0), (1, 0), (-1, 0)], [(0.3, 0), (0.3, 0.5)]])
    shapes = [road, box(-2, 0.25, 2, 2), Point(0.4, -0.3), shapely.LineString([(1.5, -1), (1.1, 0.1)])]
    local = geopandas.GeoSeries(shapes, crs="+proj=aeqd +lat_0=70 +lon_0=20 +ellps=WGS84")
    local = local.scale(meters, meters, origin=(0, 0)).segmentize(meters / 10)
    expected = relate(local[:1], local[1:], crs="planar")
    found = relate(local[:1].to_crs(4326), local[1:].to_crs(4326))
    assert found.inside[0] == pytest.approx(1 / 3.5, abs=0.005)
    np.testing.assert_allclose(found.strength, expected.strength, atol=0.01)
    assert angle_error(found.angle, expected.angle).max() < 1 + meters / 40_000  # Meridians converge.
