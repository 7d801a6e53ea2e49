import json
import pickle
import shutil

import numpy as np
import pytest
from typer.testing import CliRunner

import fhdgpu
from fhdgpu.cli import app
from fhdgpu.detection.scenes import make_scene
from tests import pictures
from tests.detection.known import LABELS, views


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


@pytest.fixture
def truth(tmp_path, monkeypatch):
    """Of scene.png, in a folder that also holds known.fhd."""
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


def test_unusable_stores_are_refused_with_the_remedy(truth):
    def error(*arguments):
        result = run("detect", *arguments)
        assert result.exit_code == 1
        return result.stderr

    run("extract", "views", "--method", "gfd", "-o", "other.fhd")
    assert "--method compass" in error("other.fhd", "scene.png", "--label-pattern", "[a-z]+")
    assert "Give --label-pattern" in error("known.fhd", "scene.png")
    shutil.rmtree("views")
    assert "views" in error("known.fhd", "scene.png", "--label-pattern", "[a-z]+")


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
