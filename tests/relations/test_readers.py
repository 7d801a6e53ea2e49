"""Annotations, detections and label images, as the programs that make them write them."""

import io
import json
import tracemalloc

import imagecodecs
import numpy as np
import pandas as pd
import pytest
import shapely
import tifffile
from PIL import Image, ImageOps

from fhdgpu import Detection, ImageError, pairwise_relations, relation_table
from fhdgpu.forces.regions import crop_run_lengths, read_geometries
from fhdgpu.images.label_maps import read_label_image
from fhdgpu.runtime import use_device
from tests.outlines import run_lengths
from tests.relations.test_table import _in_a_new_folder, call, mains, rows_of  # noqa: F401

MASKS = np.zeros((2, 30, 40), bool)
MASKS[0, 20:25, 3:9], MASKS[1, 2:5, 3:9] = True, True
BOXES = [(3, 20, 6, 5), (3, 2, 6, 3)]
LABELS = np.array([[1, 0, 0], [2, 2, 0]], np.uint8)


def coco(*annotations):
    """Return a dataset of one image, whose annotations are numbered from 1 unless they have an id."""
    return {"annotations": [{"id": id, "image_id": 1} | entry for id, entry in enumerate(annotations, 1)]}


def relate_json(tmp_path, content, *words, status=0):
    """Run the command on this content."""
    (tmp_path / "a.json").write_text(json.dumps(content))
    return call("a.json", *words, status=status)


@pytest.mark.parametrize("kind", [None, "boxes"])
def test_cvat_turns_a_box_clockwise_about_its_center(kind):
    pen = {"bbox": [-50, -1, 100, 2], "segmentation": [], "attributes": {"rotation": 45}}
    content = coco(pen, {"bbox": [29, 29, 2, 2]}, {"bbox": [29, -31, 2, 2]})
    for objects in content, content["annotations"]:
        distances = relation_table(objects, kind=kind, pairs=[(1, 2), (1, 3)])["distance"].to_pylist()
        assert distances == pytest.approx([0, 29 * 2**0.5 - 1])


def test_a_box_may_be_drawn_from_any_corner():
    backward, forward = (coco({"bbox": box}, {"bbox": BOXES[1]}) for box in ([9, 25, -6, -5], BOXES[0]))
    assert relation_table(backward) == relation_table(forward)


def test_repeated_ids_are_numbered_within_each_image(tmp_path):
    content = coco(*({"id": id, "bbox": [9 * x, 0, 5, 5]} for x, id in enumerate([7, 8, 7])))
    assert mains(relation_table(content, pairs=[("7#1", "8"), ("7#2", "8")])) == {
        ("7#1", "8"): "left",
        ("7#2", "8"): "right",
    }
    assert "share an id" in relate_json(tmp_path, content).stderr
    assert ("a#1", "a#2") in mains(relation_table(MASKS, ids="aa"))


@pytest.mark.parametrize(
    "odd",
    [
        {"bbox": [], "segmentation": []},
        {"bbox": [0, 0, 5, 5, 1.57]},
        {"bbox": [0, 0, None, 5]},
        {"bbox": [0, 0, 5, 5], "image_id": None},
        {"bbox": [0, 0, 5, 5], "attributes": {"rotation": "much"}},
        {"segmentation": {"size": [4, 4], "counts": [3]}},
        {"segmentation": [[0, 0, 1, 1, 2, 0, 3]]},
    ],
)
def test_an_odd_object_is_reported_and_skipped(tmp_path, odd):
    content = coco(odd, *({"bbox": box} for box in BOXES))
    result = relate_json(tmp_path, content, status=3)
    assert [(row["a"], row["main"]) for row in rows_of(result)] == [("2", "below"), ("3", "above")]
    assert "a.json: annotation 1: " in result.stderr
    with pytest.warns(UserWarning, match="annotation 1"):
        assert len(relation_table(content)) == 2


def test_the_files_and_records_of_sam_are_one_frame_each(tmp_path):
    records = [{"segmentation": run_lengths(mask), "bbox": [0, 0, 1, 1]} for mask in MASKS]
    assert rows_of(relate_json(tmp_path, records))[0]["main"] == "below"
    for name in "bc":
        content = {"image": {"image_id": ord(name), "file_name": f"{name}.jpg"}, "annotations": records}
        (tmp_path / f"{name}.json").write_text(json.dumps(content))
    assert [row["image"] for row in rows_of(call("b.json", "c.json"))[::2]] == ["b.jpg", "c.jpg"]
    assert [row["image"] for row in rows_of(call("b.json", "c.json", "--image", "c"))] == ["c.jpg"] * 2
    in_memory = [{"segmentation": mask, "bbox": [0, 0, 1, 1]} for mask in MASKS]
    assert relation_table(in_memory) == relation_table(MASKS)


def test_a_list_of_run_lengths_is_their_union(rng):
    for density in np.linspace(0.05, 0.98, 30):
        masks = rng.random((rng.integers(1, 4), 4, 9)) < density
        masks[0, :, 2 : rng.integers(7)] = masks[0, 0, 0] = True
        union = masks.any(axis=0)
        encodings = list(map(run_lengths, masks))
        with use_device("cpu") as cpu:
            crops, [(top, left, height, width)] = crop_run_lengths(cpu, [encodings], ["it"])
        assert crops[0].sum() == union.sum()
        np.testing.assert_array_equal(crops[0], union[top : top + height, left : left + width])
        [polygon] = read_geometries([{"segmentation": encodings}], ["it"])
        rows, columns = np.indices(union.shape) + 0.5
        np.testing.assert_array_equal(shapely.contains_xy(polygon, columns, rows), union)


def test_the_cost_of_run_lengths_follows_the_runs():
    side = 46_000
    corners, middle, half = [0, 5, side**2 - 10, 5], [side**2 // 2, 5, side**2 // 2 - 5], [side**2 // 2] * 2
    objects = [{"size": [side, side], "counts": counts} for counts in (corners, middle, half)]
    relation_table(objects)  # Compiling takes memory too.
    tracemalloc.start()
    table = relation_table(objects, pairs=[(0, 1), (1, 2)])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert table.select(["distance", "inside"]).to_pydict() == {"distance": [22_999, 0], "inside": [0, 1]}
    assert peak < 2e6


def test_every_output_of_detect_is_read(tmp_path):
    names = ("low", "high")
    found = list(zip(names, BOXES, MASKS, strict=True))
    results = [
        {
            "image_id": 1,
            "file_name": "s.png",
            "category_id": 0,
            "label": name,
            "segmentation": run_lengths(mask),
        }
        for name, _, mask in found
    ]
    detections = [{"label": name, "box": box, "mask": run_lengths(mask)} for name, box, mask in found]
    report = [{"scene": "none.png", "detections": []}, {"scene": "s.png", "detections": detections}]
    lines = [",".join(map(str, ["s.png", name, 0.9, *box])) for name, box, _ in found]
    (tmp_path / "a.csv").write_text("\n".join(["scene,label,score,left,top,width,height", *lines]))
    expected = {"image": "s.png", "a_label": "low", "b_label": "high", "main": "below", "distance": "15"}
    for result in relate_json(tmp_path, results), relate_json(tmp_path, report), call("a.csv"):
        assert expected.items() <= rows_of(result)[0].items()

    records = [Detection(name, mask, 1, 0, 1, False, 0, box, 1, np.eye(3), None) for name, box, mask in found]
    for kind in None, "boxes":
        [row, _] = relation_table(records, kind=kind).to_pylist()
        assert (row["a_label"], row["main"], row["distance"]) == ("low", "below", 15)


def test_a_detection_in_a_table_is_its_outline(tmp_path):
    header = "scene,label,left,top,width,height,x1,y1,x2,y2,x3,y3,x4,y4"
    rows = ["s,rod,0,0,50,50,0,2,2,0,50,48,48,50", "s,nut,40,5,5,5,40,5,45,5,45,10,40,10"]
    (tmp_path / "a.csv").write_text("\n".join([header, *rows]))
    assert rows_of(call("a.csv"))[1]["phrase"] == "above and right"
    assert rows_of(call("a.csv", "--boxes"))[1]["main"] == "inside"


def test_a_table_of_detections_may_be_parquet_or_have_decimal_commas(tmp_path):
    table = pd.DataFrame(
        {"scene": "s", "label": ["a", "b"], "left": [0.5, 12.125], "top": 0, "width": 2, "height": 2}
    )
    table.to_parquet("a.parquet")
    table.to_csv("a.csv", sep=";", decimal=",")
    for file in "a.parquet", "a.csv":
        assert rows_of(call(file))[0]["distance"] == "9.625"
    table.assign(left=["0", "1,040"]).to_csv("a.csv")
    assert "row 3" in call("a.csv", status=1).stderr


def test_a_multiindex_gives_ids():
    index = pd.MultiIndex.from_tuples([("x", 1), ("x", 2)])
    boxes = pd.DataFrame([[0, 0, 5, 5], [9, 0, 14, 5]], index)
    assert mains(relation_table(boxes, pairs=[index])) == {("('x', 1)", "('x', 2)"): "left"}


def test_the_detections_of_supervision_are_read_whole_or_in_part():
    sv = pytest.importorskip("supervision")
    corners = sv.mask_to_xyxy(MASKS)
    compact = sv.CompactMask.from_dense(MASKS, corners, MASKS.shape[1:])
    assert relation_table(compact) == relation_table(MASKS)
    for masks in None, MASKS, compact:
        detections = sv.Detections(corners, masks, class_id=np.array([4, 5]), tracker_id=np.array([70, 80]))
        first = relation_table(detections).to_pylist()[0]
        assert (first["a"], first["a_label"], first["main"]) == (70, "4", "below")
    empty = sv.Detections.empty()
    for objects in empty, empty.mask, empty.xyxy, compact[:0]:
        assert not len(relation_table(objects, ids=empty.tracker_id))
    assert [frame.main.shape for frame in pairwise_relations([detections, empty])] == [(2, 2), (0, 0)]


@pytest.mark.parametrize("n_objects", [2, 30, 45])
def test_the_stack_of_pycocotools_may_have_more_objects_than_rows(n_objects):
    masks = np.resize(MASKS, (n_objects, *MASKS.shape[1:]))
    decoded = np.asfortranarray(np.moveaxis(masks, 0, 2), np.uint8)
    assert relation_table(decoded, pairs=[(0, n_objects - 1)]) == relation_table(
        masks, pairs=[(0, n_objects - 1)]
    )
    if n_objects > 2:
        with pytest.raises(ValueError, match=r"\(H, W, K\)"):
            relation_table(decoded > 0)


def test_an_integer_stack_with_several_values_needs_a_kind():
    assert relation_table(MASKS * np.uint8(255)) == relation_table(MASKS)
    numbered = MASKS * np.array([1, 2])[:, None, None]
    assert relation_table(numbered, kind="masks") == relation_table(MASKS)
    for function in relation_table, pairwise_relations:
        with pytest.raises(ValueError, match="kind='labels'"):
            function(numbered)


def tiff(*planes, **options):
    """Return a TIFF file with a series for each array."""
    file = io.BytesIO()
    with tifffile.TiffWriter(file) as writer:
        for plane in planes:
            writer.write(plane, **options)
    return file


@pytest.mark.parametrize("orientation", range(1, 9))
def test_label_images_of_every_depth_obey_their_orientation(orientation):
    exif = Image.Exif()
    exif[274] = orientation
    png = io.BytesIO()
    Image.fromarray(LABELS).save(png, "png", exif=exif)
    expected = np.asarray(ImageOps.exif_transpose(Image.open(png)))
    tiffs = [tiff(LABELS.astype(dtype), extratags=[(274, "H", 1, orientation)]) for dtype in "BHIqf"]
    for file in png, *tiffs:
        np.testing.assert_array_equal(read_label_image(file), expected)


def test_labels_are_the_stored_values():
    deep = LABELS * np.uint16(300)
    np.testing.assert_array_equal(read_label_image(tiff(deep, photometric="miniswhite")), deep)
    for samples, expected in (
        (np.dstack([deep] * 3), deep),
        (np.dstack([deep, deep * 0, deep]), deep * np.int64(2**32 + 1)),
    ):
        for file in tiff(samples, photometric="rgb"), io.BytesIO(imagecodecs.png_encode(samples)):
            np.testing.assert_array_equal(read_label_image(file), expected)


@pytest.mark.parametrize(
    "file",
    [
        tiff(LABELS, LABELS, LABELS),
        tiff(np.stack([LABELS] * 3), photometric="minisblack"),
        tiff(np.stack([LABELS] * 3), photometric="rgb", planarconfig="separate"),
    ],
)
def test_a_stack_is_never_read_as_colors_or_as_its_first_page(file):
    with pytest.raises(ImageError, match="3 planes"):
        read_label_image(file)
