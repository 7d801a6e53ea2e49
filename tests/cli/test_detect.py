import json
import pickle
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
from typer.testing import CliRunner

import fhdgpu
from fhdgpu.cli import app
from fhdgpu.detection.database import learning
from tests import pictures
from tests.detection.known import LABELS, views
from tests.detection.scenes import make_scene


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


@pytest.fixture
def truth(tmp_path, monkeypatch):
    """Write views/, their store known.fhd and scene.png in the current folder, and return the scene's objects."""
    monkeypatch.chdir(tmp_path)
    for label, view in zip(LABELS, views(), strict=True):
        pictures.save(tmp_path / "views" / f"{label}$_$.png", view)
    fhdgpu.extract("views", "known.fhd", fhdgpu.Compass())
    scene, placed = make_scene(views(), LABELS, 5, n_objects=3, shape=(160, 220))
    pictures.save(tmp_path / "scene.png", scene)
    return placed


def test_json_has_each_objects_box_and_mask_and_bad_files_are_skipped(truth, tmp_path):
    (tmp_path / "broken.png").write_text("no")
    result = run("detect", "known.fhd", "scene.png", "broken.png", "--label-pattern", "[a-z]+", "--json")
    assert result.exit_code == 3
    assert "broken.png: not a" in result.stderr
    (scene,) = json.loads(result.stdout)
    assert (scene["scene"], len(scene["detections"])) == ("scene.png", 3)
    for found in scene["detections"]:
        counts = found["mask"]["counts"]
        mask = np.repeat(np.arange(len(counts)) % 2 > 0, counts).reshape(found["mask"]["size"], order="F")
        (placed,) = [one for one in truth if (one.mask & mask).sum() > 0.9 * (one.mask | mask).sum()]
        assert (found["label"], found["view"]) == (placed.label, f"{placed.label}$_$.png")
        rows, columns = np.nonzero(mask)
        assert found["box"] == [columns.min(), rows.min(), np.ptp(columns) + 1, np.ptp(rows) + 1]


def test_the_table_and_the_figure_show_labels_as_text(truth, tmp_path):
    result = run("detect", "known.fhd", "scene.png", "--label-pattern", r"(.*)\.png", "--plot", "found.svg")
    assert result.exit_code == 0
    heading, _, *rows = result.stdout.splitlines()
    assert heading == "scene.png: 3 objects"
    assert sorted(row.split()[0] for row in rows) == sorted(f"{placed.label}$_$" for placed in truth)
    assert truth[0].label in (tmp_path / "found.svg").read_text()


def test_a_view_that_is_gone_or_has_no_label_is_left_out(truth, tmp_path):
    store, gone = fhdgpu.open_store("known.fhd"), truth[0].label
    (tmp_path / "views" / f"{gone}$_$.png").unlink()
    labels = [None if path.startswith(truth[1].label) else path.partition("$")[0] for path in store.paths]
    found = pickle.loads(pickle.dumps(fhdgpu.Detector().fit(store, labels))).detect("scene.png")
    assert {one.label for one in found} == {placed.label for placed in truth} - {gone, truth[1].label}
    assert all(labels[one.view] == one.label for one in found)


def found_labels(*arguments):
    result = run("detect", *arguments, "--json")
    assert result.exit_code == 0, result.stderr
    return sorted(one["label"] for one in json.loads(result.stdout)[0]["detections"])


def test_a_folder_or_a_store_of_any_method_serves_and_files_in_one_folder_name_their_objects(truth):
    run("extract", "views", "--method", "gfd", "-o", "other.fhd")
    expected = sorted(f"{placed.label}$_$" for placed in truth)
    assert found_labels("views", "scene.png") == found_labels("other.fhd", "scene.png") == expected


def test_subfolders_name_their_objects_and_an_unreadable_view_is_reported(truth, tmp_path, caplog):
    for label, view in zip(LABELS, views(), strict=True):
        pictures.save(tmp_path / "sorted" / label / "front.png", view)
    (tmp_path / "sorted" / "cat" / "back.png").write_text("no")
    assert found_labels("sorted", "scene.png") == sorted(placed.label for placed in truth)
    assert "cat/back.png is left out" in caplog.text


def test_views_that_are_not_there_are_refused_with_the_cause(truth, tmp_path):
    def error(views):
        result = run("detect", views, "scene.png")
        assert result.exit_code == 1
        return result.stderr

    shutil.rmtree("views")
    (tmp_path / "empty").mkdir()
    assert "none can be read" in error("known.fhd")
    assert "holds no images" in error("empty")
    assert "No such file" in error("nowhere")


def test_a_store_keeps_what_is_learned_until_its_labels_or_images_change(truth, tmp_path, monkeypatch):
    def learn(labels=None):
        passes.clear()
        found = fhdgpu.Detector().fit("known.fhd", labels).detect("scene.png")
        return len(passes), [(one.label, one.box, one.score) for one in found]

    passes = []
    make_catalog = learning.make_catalog
    monkeypatch.setattr(
        learning, "make_catalog", lambda *arguments: passes.append(1) or make_catalog(*arguments)
    )
    n_passes, fresh = learn()
    assert (n_passes, len(fresh)) == (1, 3)
    assert learn() == (0, fresh)
    (file,) = (tmp_path / "known.fhd" / "detectors").iterdir()
    file.write_bytes(file.read_bytes()[:-50])
    assert learn() == (1, fresh)
    assert learn(["a", "a", "b", None])[0] == 1
    pictures.save(tmp_path / "views" / "cat$_$.png", views()[3][::-1])
    assert learn()[0] == 1


def test_the_object_flag_says_how_the_objects_in_views_are_found(truth, tmp_path):
    pictures.save(tmp_path / "whole" / "part.png", fhdgpu.read_image("scene.png")[..., :3])
    result = run("detect", "whole", "scene.png", "--object", "whole", "--json")
    (found,) = json.loads(result.stdout)[0]["detections"]
    assert found["box"] == [0, 0, 220, 160]


def test_a_scene_without_a_detection_says_what_came_closest_and_why(truth):
    output = run("detect", "views", "scene.png", "--least-agreement", "1").stdout
    assert output.startswith("scene.png: 0 objects\nClosest was ")
    assert "is below --least-agreement" in output


def test_views_are_never_read_without_the_masks_that_made_their_rows(tmp_path):
    for label, view in zip(LABELS, views(), strict=True):
        pictures.save(tmp_path / "views" / f"{label}.png", view[..., :3])
        pictures.save(tmp_path / "masks" / f"{label}.png", view[..., 3])
    store = fhdgpu.extract(
        tmp_path / "views", tmp_path / "known.fhd", fhdgpu.Compass(), masks=tmp_path / "masks"
    )
    shutil.rmtree(tmp_path / "masks")
    with pytest.raises(ValueError, match=r"its mask .* No such file"):
        fhdgpu.Detector().fit(store, store.paths)


def test_flags_choose_the_columns_of_a_labels_file(truth, tmp_path):
    rows = [f"{label}$_$.png;thing;{label}é" for label in LABELS]
    (tmp_path / "labels.csv").write_text("\n".join(["Datei;Art;Name", *rows]), encoding="utf-16")
    columns = ("--file-column", "Datei", "--label-column", "3")
    result = run("detect", "known.fhd", "scene.png", "--labels", "labels.csv", *columns, "--json")
    found = json.loads(result.stdout)[0]["detections"]
    assert {one["label"] for one in found} == {f"{placed.label}é" for placed in truth}
    assert all(one["corners"][2] == one["box"][0] + one["box"][2] for one in found)


def write_annotations(placed):
    """Write truth.json, in which the last object of scene.png is missing and one that is not there is added."""
    boxes = [(one.label, cv2.boundingRect(np.uint8(one.mask))) for one in placed[:-1]] + [
        ("cat", (0, 0, 5, 5))
    ]
    annotations = [
        {
            "id": i,
            "image_id": 17,
            "category_id": 10 + LABELS.index(label),
            "bbox": box,
            "area": 1,
            "iscrowd": 0,
        }
        for i, (label, box) in enumerate(boxes, 1)
    ]
    content = {
        "info": {},
        "images": [{"id": 17, "file_name": "photos\\scene.png", "width": 220, "height": 160}],
        "categories": [{"id": 10 + i, "name": label} for i, label in enumerate(LABELS)],
        "annotations": annotations,
    }
    Path("truth.json").write_text(json.dumps(content), encoding="utf-8-sig")
    return content


def test_a_run_is_scored_and_its_coco_results_have_the_ids_of_the_annotations(truth):
    content = write_annotations(truth)
    shutil.copy("scene.png", "other.png")
    arguments = "known.fhd", "scene.png", "other.png", "--label-pattern", "[a-z]+", "--truth", "truth.json"
    result = run("detect", *arguments, "-o", "found.json")
    assert "Found 2 of 3 objects, with 1 false detection." in result.stderr
    assert "other.png: --truth has no image of this name" in result.stderr
    results = json.loads(Path("found.json").read_text())
    expected = [(17, 10 + LABELS.index(one.label)) for one in truth]
    assert sorted((one["image_id"], one["category_id"]) for one in results) == sorted(expected)
    assert len(json.loads(run("relate", "found.json", "--json").stdout)) == 6

    annotations = pytest.importorskip("pycocotools.coco").COCO()
    annotations.dataset = content
    annotations.createIndex()
    loaded = annotations.loadRes("found.json")
    for one in loaded.anns.values():
        assert list(cv2.boundingRect(np.ascontiguousarray(loaded.annToMask(one)))) == one["bbox"]


def test_annotations_that_cannot_serve_are_refused_with_the_cause(truth):
    write_annotations(truth)
    assert "No category of --truth" in run("detect", "views", "scene.png", "--truth", "truth.json").stderr
    Path("truth.json").write_text('{"images": []}')
    assert "'categories' is missing" in run("detect", "views", "scene.png", "--truth", "truth.json").stderr


def test_the_file_has_each_scene_before_the_next_is_searched_and_after_an_interruption(truth, monkeypatch):
    def examine_once(detector, *arguments):
        if Path("found.csv").exists():
            seen.append(Path("found.csv").read_text())
            raise KeyboardInterrupt
        return examine(detector, *arguments)

    seen = []
    examine = fhdgpu.Detector.examine
    monkeypatch.setattr(fhdgpu.Detector, "examine", examine_once)
    shutil.copy("scene.png", "second.png")
    assert run("detect", "views", "scene.png", "second.png", "-o", "found.csv").exit_code != 0
    assert seen == [Path("found.csv").read_text()]
    assert [line.split(",")[0] for line in seen[0].splitlines()] == ["scene", *["scene.png"] * 3]
    assert len(json.loads(run("relate", "found.csv", "--json").stdout)) == 6


def test_every_scene_gets_a_figure_and_a_plain_view_gets_a_warning(truth, tmp_path, caplog):
    pictures.save(
        tmp_path / "views" / "disk.png",
        cv2.circle(np.zeros((60, 60, 4), np.uint8), (30, 30), 25, (0, 0, 0, 255), -1),
    )
    pictures.save(tmp_path / "more" / "scene.png", np.zeros((40, 40, 3), np.uint8))
    result = run(
        "detect", "views", "scene.png", "more", "--plot-folder", "drawn", "--plot-views", "learned.svg"
    )
    assert result.exit_code == 0
    assert sorted(path.name for path in Path("drawn").glob("*.png")) == ["0001-scene.png", "0002-scene.png"]
    assert "1 of the objects, such as disk, are tiny or plain" in caplog.text
    assert "disk" in Path("learned.svg").read_text()
