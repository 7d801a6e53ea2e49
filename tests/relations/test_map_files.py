"""Reading GeoJSON, Shapefiles and GeoPackages."""

import json
import sys

import pytest
from shapely import Point, box

from fhdgpu import relation_table

METERS_PER_DEGREE = 110574


def feature(geometry, id=None, **properties):
    geometry = getattr(geometry, "__geo_interface__", geometry)
    return {"type": "Feature", "id": id, "geometry": geometry, "properties": properties}


def collection(*features, **members):
    return {"type": "FeatureCollection", "features": features, **members}


@pytest.fixture
def rows(tmp_path):
    def read(content, **options):
        (tmp_path / "a.geojson").write_text(json.dumps(content))
        return relation_table(tmp_path / "a.geojson", device="cpu", **options).to_pylist()

    return read


def named(name):
    return {"type": "name", "properties": {"name": name}}


@pytest.mark.parametrize(
    ("x", "members", "options", "distance"),
    [
        (0, {}, {}, METERS_PER_DEGREE),
        (0, {"crs": None}, {}, METERS_PER_DEGREE),
        (200, {}, {}, 1),
        (200, {"crs": named("urn:ogc:def:crs:EPSG::4326")}, {}, METERS_PER_DEGREE),
        (200, {}, {"crs": "EPSG:4326"}, METERS_PER_DEGREE),
        (0, {"crs": named("EPSG:3857")}, {}, 0.9933),
        (0, {"crs": {"type": "EPSG", "properties": {"code": 3857}}}, {}, 0.9933),
        (0, {"crs": named("nonsense")}, {"crs": "planar"}, 1),
    ],
)
def test_geojson_is_geographic_unless_something_says_otherwise(rows, x, members, options, distance):
    first = rows(collection(feature(Point(x, 1)), feature(Point(x, 0)), **members), **options)[0]
    assert (first["main"], first["distance"]) == ("above", pytest.approx(distance, rel=1e-4))


@pytest.mark.parametrize("wrap", [list, lambda shapes: {"type": "GeometryCollection", "geometries": shapes}])
def test_a_file_may_hold_geometries_without_features(rows, wrap):
    first = rows(wrap([Point(0, 1).__geo_interface__, Point(0, 0).__geo_interface__]))[0]
    assert (first["phrase"], first["distance"]) == ("north", pytest.approx(METERS_PER_DEGREE, abs=1))


def test_a_linked_system_is_refused(rows):
    with pytest.raises(ValueError, match="not a known coordinate system"):
        rows(collection(feature(Point(0, 0)), crs={"type": "link", "properties": {"href": "a.prj"}}))


@pytest.mark.parametrize(
    "marks", [{"objectType": "cell"}, {"object_type": "annotation"}, {"id": "PathAnnotationObject"}]
)
@pytest.mark.parametrize("wrap", [list, lambda features: collection(*features)])
def test_qupath_writes_pixels_with_y_down_and_classes(rows, marks, wrap):
    features = [
        feature(box(0, 0, 5, 5), name="first", classification={"names": ["Tumor", "Positive"]}, **marks),
        feature(box(0, 20, 5, 25), classification={"name": "Stroma"}, **marks),
    ]
    first = rows(wrap(features))[0]
    assert (first["a_label"], first["phrase"], first["b_label"]) == ("Tumor: Positive", "above", "Stroma")
    assert first["distance"] == 15
    assert first["a"] != first["b"]


def test_qupath_objects_are_found_in_the_hierarchy_and_related_within_their_plane(rows):
    cells = [
        feature({"type": "Point", "coordinates": [0, y], "plane": {"c": -1, "z": z, "t": 0}}, f"{z}{y}")
        for z in (0, 1)
        for y in (0, 5)
    ]
    found = rows(
        [
            feature(
                {},
                objectType="root",
                childObjects=[{**cells[0], "properties": {"objectType": "cell"}}, *cells[1:]],
            )
        ]
    )
    assert [(row["plane"], row["a"], row["b"]) for row in found[::2]] == [
        ("z0 t0", "00", "05"),
        ("z1 t0", "10", "15"),
    ]


def test_a_feature_is_labelled_by_the_first_property_that_has_a_value(rows):
    hall = feature(Point(0, 0), names={"primary": "Hall"}, **{"class": "civic"})
    first = rows([hall, feature(Point(0, 1), names=None, **{"class": "shed"})])[0]
    assert (first["a_label"], first["b_label"]) == ("Hall", "shed")


@pytest.mark.parametrize(
    "odd", [7, {"type": "Feature"}, feature("text"), feature({"type": "Point", "coordinates": [None, 1]})]
)
def test_an_odd_feature_is_reported_and_skipped(rows, odd):
    with pytest.warns(UserWarning, match="feature 1"):
        found = rows(collection(feature(Point(0, 0)), odd, feature(Point(0, 1))))
    assert [row["a"] for row in found] == [0, 2]


def test_a_stray_point_is_skipped_but_many_mean_that_the_system_is_wrong(rows):
    features = [feature(Point(-999, -999)), *(feature(Point(x, 0)) for x in range(10))]
    with pytest.warns(UserWarning, match="feature 0: it is off the map"):
        assert {row["a"] for row in rows(features, crs=4326)} == set(range(1, 11))
    with pytest.raises(ValueError, match="off the map of WGS 84"):
        rows(features[:3], crs=4326)


@pytest.fixture
def towns():
    geopandas = pytest.importorskip("geopandas")
    pytest.importorskip("pyogrio")
    return geopandas.GeoDataFrame({"NAME": ["Å", None]}, geometry=[Point(3, 1), Point(3, 0)], crs=4326)


@pytest.mark.parametrize("name", ["a.shp", "a.gpkg"])
def test_a_map_file_is_read_in_its_own_system(tmp_path, towns, name):
    towns.to_crs(32631).to_file(tmp_path / name)
    first = relation_table(tmp_path / name, device="cpu").to_pylist()[0]
    assert (first["a_label"], first["phrase"], first["b_label"]) == ("Å", "north", None)
    assert first["distance"] == pytest.approx(METERS_PER_DEGREE, abs=1)


def test_each_layer_of_a_geopackage_is_a_scene(tmp_path, towns):
    towns.to_file(tmp_path / "a.gpkg", layer="towns")
    towns[["geometry"]].assign(id=["p", "q"]).to_file(tmp_path / "a.gpkg", layer="wells")
    table = relation_table(tmp_path / "a.gpkg", device="cpu")
    assert table.select(["layer", "a"]).to_pydict() == {
        "layer": ["towns", "towns", "wells", "wells"],
        "a": ["1", "2", "p", "q"],
    }


def test_a_map_file_that_cannot_be_read_says_why(tmp_path, towns, monkeypatch):
    (tmp_path / "text.gpkg").write_text("<OGRVRTDataSource/>")
    with pytest.raises(ValueError, match="neither a Shapefile nor a GeoPackage"):
        relation_table(tmp_path / "text.gpkg")
    towns.to_file(tmp_path / "a.shp.zip", driver="ESRI Shapefile")
    towns.to_file(tmp_path / "a.fgb")
    towns.to_parquet(tmp_path / "a.parquet")
    for name in "a.shp.zip", "a.fgb", "a.parquet":
        with pytest.raises(ValueError, match="Unzip it, or convert it"):
            relation_table(tmp_path / name)
    towns.to_file(tmp_path / "a.shp")
    (tmp_path / "a.shx").unlink()
    with pytest.raises(ValueError, match=r"a\.shx"):
        relation_table(tmp_path / "a.shp")
    monkeypatch.setitem(sys.modules, "pyogrio", None)
    with pytest.raises(ValueError, match="pip install pyogrio"):
        relation_table(tmp_path / "a.shp")
