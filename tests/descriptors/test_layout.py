"""`Layout`: label maps described by their own classes, from arrays, files and COCO's annotations."""

import json

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

import fhdgpu
from fhdgpu.cli import app

#: Each class's left, top, width and height. Together they span 64 pixels, which a COCO file's map multiplies by 10.
BOXES = {1: (0, 0, 20, 10), 2: (30, 5, 34, 20), 3: (5, 30, 10, 18)}


def scene(labels=(1, 2, 3), background=0):
    label_map = np.full((48, 64), background)
    for label, (left, top, width, height) in zip(labels, BOXES.values(), strict=True):
        label_map[top : top + height, left : left + width] = label
    return label_map


def layout(classes=None, **settings):
    return fhdgpu.FHD(fhdgpu.Layout(3, classes=classes), **settings)


def run(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    return result.exit_code, " ".join(result.output.split())


def coco_file(path, ids=(1, 2, 3)):
    """Write the scene three times: as boxes, as polygons and as run lengths."""
    annotations = []
    for label, (x, y, width, height) in zip(ids, BOXES.values(), strict=True):
        is_inside = np.append(scene(ids, -1).ravel("F") == label, False)
        counts = np.diff([0, *np.flatnonzero(np.diff(is_inside, prepend=False)), 48 * 64])
        shapes = (
            {"bbox": [x, y, width, height]},
            {"segmentation": [[x, y, x + width, y, x + width, y + height, x, y + height]]},
            {"segmentation": {"size": [48, 64], "counts": counts.tolist()}},
        )
        annotations += [{"image_id": id, "category_id": label, **shape} for id, shape in enumerate(shapes)]
    images = [{"id": id, "file_name": f"{name}.jpg"} for id, name in enumerate(("boxes", "polygons", "runs"))]
    path.write_text(json.dumps({"images": images, "annotations": annotations}))
    return path


def test_the_columns_are_the_force_histograms_of_the_classes(device):
    label_map = scene()
    label_map[label_map == 0] = 3  # Nothing is background, so nothing may be taken for it.
    vector = layout(normalization="sum", device=device).transform([label_map])[0].reshape(6, 32)
    pairs = (1, 1), (2, 2), (3, 3), (1, 2), (1, 3), (2, 3)
    for found, (a, b) in zip(vector, pairs, strict=True):
        expected = fhdgpu.force_histogram(label_map == a, label_map == b, n_directions=32)
        # Digital lines start from the corner of a crop, which differs.
        np.testing.assert_allclose(found / found.sum(), expected / expected.sum(), atol=2e-3)


def test_scaling_down_never_mixes_classes():
    stripes = np.tile([1, 1, 1, 3, 3, 3, 3], (300, 80))
    shapes = layout(max_side=100).transform([stripes])[0].reshape(6, 32)[:3].sum(axis=1)
    assert (shapes > 0).tolist() == [True, False, True]


def test_search_finds_a_scene_that_is_moved_scaled_rotated_and_renumbered():
    fhd = layout()
    index = fhdgpu.Index(fhd.transform([scene()[::-1], scene()]), fhd.metric)
    query = np.pad(np.rot90(np.kron(scene((3, 1, 2)), np.ones((7, 7), int))), ((90, 0), (3, 50)))
    found = index.search(fhd.transform([query]), 2, invariance="rotation", matching="optimal")
    assert (found.ids[0, 0], found.angles[0, 0]) == (1, 90)
    assert found.distances[0, 0] < found.distances[0, 1] / 20


def test_every_form_of_a_label_map_gives_the_same_vector(tmp_path):
    expected = layout().transform([scene()])
    indexed = Image.fromarray(scene(background=255).astype(np.uint8))
    indexed.putpalette([9, 99, 199] * 256)
    indexed.save(tmp_path / "indexed.png")
    for form in indexed, tmp_path / "indexed.png":
        np.testing.assert_array_equal(layout().transform([form]), expected)
    Image.fromarray(scene((0, 300, 7), background=8).astype(np.uint16)).save(tmp_path / "deep.png")
    np.testing.assert_array_equal(layout([0, 300, 7]).transform([tmp_path / "deep.png"]), expected)


@pytest.mark.parametrize(
    ("sample", "message"),
    [
        (scene((1, 2, 9)), "holds the label 9"),
        (scene() * 0, "no object"),
        (scene() / 3, "array of integers"),
        (np.zeros((4, 4, 3), np.uint8), "array of integers"),
        (fhdgpu.Masked(scene(), scene() > 1), "without masks"),
    ],
)
def test_what_is_no_label_map_of_these_classes_is_refused(sample, message):
    with pytest.raises(ValueError, match=message):
        layout().transform([sample])


@pytest.mark.parametrize("classes", [[1, 2], [1, 2, 2], [1, 2, -3], [1, 2, "cat"]])
def test_wrong_classes_are_refused(classes):
    with pytest.raises(ValueError, match="classes"):
        layout(classes).settings()


def test_a_coco_file_gives_a_row_for_each_image_and_resumes(tmp_path):
    file = coco_file(tmp_path / "scenes.json")
    store = fhdgpu.extract(file, tmp_path / "store", layout())
    assert store.paths == [f"scenes.json/{name}.jpg" for name in ("boxes", "polygons", "runs")]
    assert layout().distances(store.vectors(), layout().transform([scene()])).max() < 1e-3
    assert "Nothing is new" in run("extract", file, "-o", store.path)[1]
    content = json.loads(file.read_text())
    file.write_text(json.dumps({"images": content["images"][:1], "annotations": content["annotations"][::3]}))
    assert fhdgpu.extract(file, store, prune=True).paths == ["scenes.json/boxes.jpg"]


def test_the_category_0_is_never_taken_for_background(tmp_path):
    file = coco_file(tmp_path / "scenes.json", ids=(0, 1, 2))
    assert "holds the label 0" in run("extract", file, "-o", tmp_path / "a", "--method", "layout")[1]
    assert run("extract", file, "-o", tmp_path / "b", "--method", "layout", "--classes", "0,1,2")[0] == 0
    assert (
        layout().distances(fhdgpu.open_store(tmp_path / "b").vectors(), layout().transform([scene()])).max()
        < 1e-3
    )


def test_other_methods_do_not_describe_annotations(tmp_path):
    assert not len(fhdgpu.extract(coco_file(tmp_path / "scenes.json"), tmp_path / "store"))


def test_the_commands_search_label_images_by_a_coco_file_and_draw_them(tmp_path):
    (tmp_path / "maps").mkdir()
    for name, label_map in {
        "same.png": scene(),
        "mirrored.png": scene()[:, ::-1],
        "lossy.jpg": scene(),
    }.items():
        Image.fromarray(label_map.astype(np.uint8)).save(tmp_path / "maps" / name)
    store = tmp_path / "store"
    status, output = run("extract", tmp_path / "maps", "-o", store, "--method", "layout", "--layers", 3)
    assert status == 3
    assert "lossy.jpg" in output
    output = run(
        "search", store, coco_file(tmp_path / "query.json"), "-k", 1, "--plot", tmp_path / "plot.png"
    )[1]
    assert output.count("same.png") == 3
    colors = np.asarray(Image.open(tmp_path / "plot.png").convert("RGB"))
    assert (np.ptp(colors, axis=2) > 100).mean() > 0.05


def test_one_image_of_a_coco_file_is_a_query_and_no_image_to_another_method(tmp_path):
    file = coco_file(tmp_path / "scenes.json")
    store = fhdgpu.extract(file, tmp_path / "store", layout())
    status, output = run("search", store.path, file / "runs.jpg", "-k", 3)
    assert status == 0
    assert "scenes.json/boxes.jpg" in output
    assert "not in its archive" in run("search", store.path, file / "typo.jpg")[1]
    assert not len(fhdgpu.extract(file / "runs.jpg", tmp_path / "colors", fhdgpu.ColorHistogram()))


def test_a_small_and_distant_class_is_kept_and_large_labels_cost_nothing():
    label_map = np.zeros((100, 200), np.int64)
    label_map[:, :100], label_map[50, 199] = 2**40, 7
    fhd = fhdgpu.FHD(fhdgpu.Layout(2, classes=np.array([7, 2**40])))
    _, _, spatial = fhd.transform([label_map])[0].reshape(3, 32)
    assert np.flatnonzero(spatial).tolist() == [0, 1, 2, 30, 31]  # within 27° of "right"
