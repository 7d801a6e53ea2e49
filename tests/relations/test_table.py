"""`relation_table`, and the command that writes it."""

import csv
import io
import json

import numpy as np
import pandas as pd
import pytest
import shapely
import tifffile
from PIL import Image
from pyarrow import parquet
from typer.testing import CliRunner

from fhdgpu import figures, pairwise_relations, relation_table
from fhdgpu.cli import app
from tests.outlines import rectangle, run_lengths

CROWD = np.zeros((40, 60), bool)
CROWD[10:20, :5], CROWD[10:20, 40:45] = True, True
COCO = {
    "images": [{"id": 7, "file_name": "kitchen.jpg"}, {"id": 8, "file_name": "alone.jpg"}],
    "categories": [{"id": 1, "name": "cup"}, {"id": 2, "name": "=table"}, {"id": 3, "name": "crowd"}],
    "annotations": [
        {
            "id": 11,
            "image_id": 7,
            "category_id": 1,
            "bbox": [20, 12, 5, 6],
            "segmentation": [[20, 12, 25, 12, 22, 18]],
        },
        {"id": 40, "image_id": 8, "category_id": 1, "bbox": [0, 0, 1, 1]},
        {"id": 12, "image_id": 7, "category_id": 2, "bbox": [10, 18, 25, 9], "segmentation": []},
        {
            "id": 13,
            "image_id": 7,
            "category_id": 3,
            "bbox": [0, 10, 45, 10],
            "segmentation": run_lengths(CROWD),
        },
    ],
}


def mains(table):
    """Return the main word of each pair of ids in a table."""
    return {(row["a"], row["b"]): row["main"] for row in table.to_pylist()}


def call(*words, status=0):
    """Run `fhdgpu relate` with these arguments, and check its exit status."""
    result = CliRunner().invoke(app, ["relate", *words], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def rows_of(result):
    """Return the rows of the CSV that a command printed, as dictionaries."""
    return list(csv.DictReader(io.StringIO(result.stdout)))


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def boxes(rng):
    """Return twelve random boxes, of which some overlap, touch or are empty."""
    corners = rng.integers(0, 40, (12, 2))
    return np.hstack([corners, corners + rng.integers(0, 15, (12, 2))])


def test_all_pairs_are_those_of_pairwise_relations(boxes):
    table = relation_table(boxes, kind="boxes")
    expected = pairwise_relations(boxes, kind="boxes")[~np.eye(12, dtype=bool)]
    assert list(mains(table)) == [(a, b) for a in range(12) for b in range(12) if a != b]
    for name in table.column_names[2:]:
        np.testing.assert_array_equal(table[name], getattr(expected, name), name)


@pytest.mark.parametrize("max_distance", [0, 6.5])
@pytest.mark.parametrize("kind", ["boxes", "polygons", "labels"])
def test_a_greatest_distance_keeps_exactly_the_pairs_within_it(boxes, kind, max_distance):
    labels = np.zeros((55, 55), int)
    for label, (x1, y1, x2, y2) in enumerate(boxes, 1):
        labels[y1:y2, x1:x2] = label
    objects = {"boxes": boxes, "polygons": list(map(rectangle, boxes)), "labels": labels}[kind]
    expected = [
        row for row in relation_table(objects, kind=kind).to_pylist() if row["distance"] <= max_distance
    ]
    assert relation_table(objects, kind=kind, max_distance=max_distance).to_pylist() == expected != []


@pytest.mark.parametrize("step", [3, 10**12])
def test_limited_pairs_have_no_cap_on_objects_or_labels(step):
    labels = np.arange(1, 3001).reshape(50, 60) * step
    table = relation_table(labels, kind="labels", pairs=[(2 * step, step), (step, 61 * step), (step, step)])
    assert table["phrase"].to_pylist() == ["right, touching", "above, touching", "no direction"]
    with pytest.raises(ValueError, match="max_distance"):
        relation_table(labels, kind="labels")
    with pytest.raises(ValueError, match="no object has the id 1"):
        relation_table(labels, kind="labels", pairs=[(1, step)])


def test_neighbors_in_a_label_map_are_the_same_on_every_device(device):
    labels = np.kron([[5, 0, 9, 2, 0, 0, 4, 0, 0, 6]], np.ones((2, 2), int))
    table = relation_table(labels, kind="labels", max_distance=1, n_directions=8, device=device)
    assert mains(table) == {(2, 9): "right", (9, 2): "left"}


def test_objects_keep_their_own_ids():
    shapes = {"north": shapely.box(0, 5, 1, 6), "south": shapely.box(0, 0, 1, 1)}
    features = [
        {"type": "Feature", "id": id, "geometry": shape.__geo_interface__} for id, shape in shapes.items()
    ]
    for table in (
        relation_table(shapes),
        relation_table(pd.DataFrame({"geometry": shapes})),
        relation_table({"type": "FeatureCollection", "features": features}),
        relation_table(list(shapes.values()), ids=list(shapes)),
    ):
        assert mains(table) == {("north", "south"): "above", ("south", "north"): "below"}


def test_nested_polygons_are_the_parts_of_objects():
    posts = [np.array(rectangle(box)) for box in ([0, 0, 2, 9], [20, 0, 22, 9])]
    table = relation_table([[np.array(rectangle([5, 3, 8, 6]))], posts], kind="polygons")
    assert mains(table)[0, 1] == "between"


@pytest.mark.parametrize(
    ("objects", "kind"),
    [([], "boxes"), ([], "polygons"), (np.zeros((3, 3), int), "labels"), ({"annotations": []}, "masks")],
)
@pytest.mark.parametrize("max_distance", [None, 1])
def test_no_objects_give_no_rows(objects, kind, max_distance):
    assert relation_table(objects, kind=kind, max_distance=max_distance)["main"].to_pylist() == []


def test_a_coco_dictionary_is_related_within_each_image():
    found = mains(relation_table(COCO))
    assert (len(found), found[11, 12], found[11, 13]) == (6, "above", "between")
    assert mains(relation_table(COCO, kind="boxes", pairs=[(11, 13)])) == {(11, 13): "inside"}
    with pytest.raises(ValueError, match="one image"):
        relation_table(COCO, pairs=[(11, 40)])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_command_writes_a_coco_file_as_csv_and_parquet(tmp_path, encoding):
    (tmp_path / "a.json").write_text(json.dumps(COCO), encoding)
    expected = {
        "image": "kitchen.jpg",
        "a": "11",
        "b": "12",
        "b_label": "'=table",
        "phrase": "above, touching",
    }
    assert expected.items() <= rows_of(call("a.json"))[0].items()
    call("a.json", "-o", "a.parquet")
    assert parquet.read_table("a.parquet") == relation_table(COCO)


def test_the_command_reads_geojson_with_y_up_and_draws_it(tmp_path):
    features = [
        {
            "type": "Feature",
            "properties": {"NAME": name},
            "geometry": shapely.box(10, y, 10.1, y + 0.1).__geo_interface__,
        }
        for name, y in [("Oslo", 59.9), ("Tunis", 36.8)]
    ]
    (tmp_path / "a.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    first = rows_of(call("a.geojson", "--plot", "graph.png"))[0]
    assert (first["a_label"], first["main"], first["phrase"]) == ("Oslo", "above", "north")
    assert float(first["distance"]) == pytest.approx(2_557_000, rel=1e-3)
    assert "longitude and latitude" in call("a.geojson").stderr
    assert rows_of(call("a.geojson", "--crs", "planar"))[0]["distance"] == "23"
    assert rows_of(call("a.geojson", "--y-axis", "down"))[0]["main"] == "below"
    assert Image.open("graph.png").width > 500


def test_the_command_reads_label_images_of_every_depth(tmp_path):
    (tmp_path / "maps").mkdir()
    labels = np.kron([[1, 0, 2]], np.ones((5, 5), np.uint8)).astype(np.uint8)
    Image.fromarray(labels.astype(np.uint16) * 300).save("maps/a.png")
    Image.fromarray(np.dstack([labels * 0, labels, labels * 0])).save("maps/b.png")
    tifffile.imwrite("maps/c.tif", np.where(labels, labels + np.uint32(2**31), 0))
    rows = rows_of(call("maps", "--max-distance", "5"))[::2]
    assert [(row["a"], row["main"]) for row in rows] == [
        ("300", "left"),
        ("256", "left"),
        (str(2**31 + 1), "left"),
    ]
    assert len(rows_of(call("maps/a.png", "maps/b.png", "--label-images"))) == 4
    Image.fromarray(labels > 0).save("binary.png")
    assert "has no pairs" in call("binary.png").stderr
    Image.fromarray(labels).save("maps/d.jpg")
    result = call("maps", status=3)
    assert len(rows_of(result)) == 6
    assert "d.jpg: it is compressed with loss" in result.stderr


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("{", "not JSON"),
        ("{}", "neither"),
        ('{"annotations": [{"id": 1}]}', "annotation 1"),
        ('[{"id": 5, "image_id": 1, "bbox": [0, 0, 4, 1, 0.5]}]', "rotated box"),
        ('[{"id": 5, "image_id": 1, "segmentation": [[0, 0, 1, 1, "x", 2]]}]', "annotation 5"),
        ('{"type": "FeatureCollection", "features": [{"geometry": {"type": "Blob"}}]}', "feature 0"),
    ],
)
def test_a_bad_file_is_named_and_leaves_no_output(tmp_path, content, words):
    (tmp_path / "a.json").write_text(content)
    assert words in call("a.json", "-o", "a.csv", status=1).output
    assert not (tmp_path / "a.csv").exists()


def test_figures_name_the_relations_that_they_draw():
    texts = {text.get_text() for text in figures.scene_graph(COCO, relation_table(COCO)).axes[0].texts}
    assert {"cup", "crowd", "above"} <= texts
    masks = [CROWD, np.roll(CROWD, 10, axis=1)]
    assert "between" in {
        text.get_text() for text in figures.scene_graph(masks, relation_table(masks)).axes[0].texts
    }
    assert len(figures.enlacement(*masks).legends[0].texts) == 3


def test_a_contour_without_area_is_empty_and_such_an_annotation_is_its_box():
    contours = [np.array([[3, 4], [5, 4]]), np.array(rectangle([0, 9, 9, 12]))]
    assert mains(relation_table(contours, kind="polygons"))[0, 1] == "none"
    annotations = [
        {"segmentation": [[3, 4, 5, 4]], "bbox": [3, 4, 2, 1]},
        {"segmentation": [[0, 9, 9, 9, 5, 12]]},
    ]
    assert mains(relation_table(annotations))[0, 1] == "above"


@pytest.mark.parametrize("categories", [[], [{"id": 1}], [{"id": 1, "name": None}], [{"id": 1, "name": ""}]])
def test_a_category_without_a_name_goes_by_its_id(categories):
    assert relation_table(COCO | {"categories": categories})["a_label"][0].as_py() == "1"


def test_ids_that_a_data_frame_turned_into_floats_stay_integers():
    annotations = [
        {**entry, "id": float(entry["id"]), "image_id": float(entry["image_id"])}
        for entry in COCO["annotations"]
    ]
    assert relation_table(COCO | {"annotations": annotations}) == relation_table(COCO)
