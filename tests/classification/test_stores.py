"""Classifiers of stores: how they are kept, the command, and suspect labels."""

import csv
import errno
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import fhdgpu
from fhdgpu.classification import Classifier, suspect_labels
from fhdgpu.store import kept
from tests import pictures
from tests.classification.test_classifier import variations
from tests.cli.test_commands import call


@pytest.fixture(autouse=True)
def store(tmp_path, monkeypatch, rng):
    """Return a store of eight images of each of three classes, in a new current folder that also has `new/`."""
    monkeypatch.chdir(tmp_path)
    for name in ("cat", "dog", "owl"):
        new, *known = variations(rng, pictures.specimen(rng), 9)
        pictures.save(tmp_path / f"new/{name}.png", new)
        for number, image in enumerate(known):
            pictures.save(tmp_path / f"images/{name}/{number}.png", image)
    return fhdgpu.extract("images", "a.fhd")


def was_fitted(labels=None, **settings):
    """Fit a classifier on the store, and return whether it was trained rather than read from there."""
    steps = []
    Classifier(**settings).fit("a.fhd", labels, progress=lambda *step: steps.append(step))
    return bool(steps)


def table(text):
    """Return the rows of CSV text, as dictionaries."""
    return list(csv.DictReader(text.splitlines()))


def test_a_kept_classifier_answers_as_a_fresh_one(store):
    queries = sorted(Path("new").iterdir())
    fresh = Classifier().fit(store).classify(queries)
    assert not was_fitted()
    np.testing.assert_equal(vars(Classifier().fit(store).classify(queries)), vars(fresh))


def test_other_rows_labels_settings_or_code_mean_a_new_fit(store, monkeypatch, rng):
    assert was_fitted()
    assert was_fitted(["cat"] * 9 + ["dog"] * 15)
    assert was_fitted(invariance="mirror")
    assert not was_fitted(reject_rate=0.2)
    pictures.save(Path("images/owl/7.png"), pictures.specimen(rng))
    fhdgpu.extract("images", "a.fhd")
    assert was_fitted()
    monkeypatch.setattr(kept, "_code_digest", lambda packages: "other code")
    assert was_fitted()
    assert len(list(Path("a.fhd/classifiers").iterdir())) == 3


def test_a_kept_classifier_outlives_an_idle_extract_and_a_move():
    assert was_fitted()
    call("extract", "images", "-o", "a.fhd", "--prune")
    shutil.move("a.fhd", "b.fhd")
    shutil.copytree("b.fhd", "a.fhd")
    assert not was_fitted()


def test_a_damaged_classifier_is_replaced():
    was_fitted()
    (file,) = Path("a.fhd/classifiers").iterdir()
    whole = file.read_bytes()
    for damaged in b"", whole[:-50], whole[:2000] + b"damage" + whole[2006:]:
        file.write_bytes(damaged)
        assert was_fitted()
        assert not was_fitted()


def test_a_read_only_store_classifies_all_the_same(monkeypatch):
    def refuse(path):
        raise OSError(errno.EROFS, "Read-only file system")

    monkeypatch.setattr(kept, "replacing", refuse)
    assert [row["label"] for row in table(call("classify", "a.fhd", "new").stdout)] == ["cat", "dog", "owl"]


def test_stores_of_other_settings_are_refused(store):
    whole = fhdgpu.extract("new", "whole.fhd", fhdgpu.FHD(object="whole"))
    classifier = Classifier(fhdgpu.FHD()).fit(store)
    assert classifier.predict(fhdgpu.extract("new", "new.fhd")).tolist() == ["cat", "dog", "owl"]
    with pytest.raises(ValueError, match="other settings"):
        classifier.predict(whole)
    with pytest.raises(ValueError, match="another descriptor"):
        classifier.fit(whole, [0, 1, 2])


def test_a_classifier_of_a_store_with_masks_refuses_queries_without_them(store):
    for path in store.paths:
        pictures.save(
            Path("masks", path), np.full(fhdgpu.read_image(Path("images", path)).shape[:2], 255, np.uint8)
        )
    classifier = Classifier().fit(fhdgpu.extract("images", "masked.fhd", masks="masks"))
    assert classifier.predict([fhdgpu.Masked("images/dog/0.png", "masks/dog/0.png")]).tolist() == ["dog"]
    for queries in ["new/dog.png"], store:
        with pytest.raises(ValueError, match="made with masks"):
            classifier.predict(queries)
    assert "made with masks" in call("classify", "masked.fhd", "new", status=1).stderr
    classifier.descriptor_.set_params(object="whole")
    assert classifier.predict(["new/dog.png"]).tolist() == ["dog"]


def test_a_store_of_deep_images_with_another_range_is_refused(rng):
    for folder, white in ("dark", 1000), ("light", 60_000):
        for number in range(2):
            Path(folder).mkdir(exist_ok=True)
            Image.fromarray(rng.integers(white, size=(20, 20), dtype=np.uint16)).save(
                f"{folder}/{number}.png"
            )
    fhd = fhdgpu.FHD(object="whole")
    classifier = Classifier().fit(fhdgpu.extract("dark", "dark.fhd", fhd), [0, 1])
    with pytest.raises(ValueError, match="another range"):
        classifier.predict(fhdgpu.extract("light", "light.fhd", fhd))
    assert classifier.predict("dark.fhd").tolist() == [0, 1]


def test_the_command_names_images_says_unknown_and_reports_bad_files():
    pictures.save(
        Path("new/stripe.png"), np.pad(np.full((4, 60, 3), (0, 255, 0), np.uint8), ((9, 9), (9, 9), (0, 0)))
    )
    Path("new/torn.png").write_bytes(Path("new/cat.png").read_bytes()[:80])
    result = call("classify", "a.fhd", "new", "-o", "names.csv", status=3)
    assert "torn.png" in result.stderr
    *known, stripe = table(Path("names.csv").read_text())
    for row in known:
        assert row["path"] == f"new/{row['label']}.png"
        assert row["nearest"].startswith(row["label"] + "/")
        assert row["nearest_label"] == row["label"] != row["runner_up"]
        assert float(row["confidence"]) > 0.8
        assert row["is_unknown"] == "false"
    assert (stripe["label"], stripe["is_unknown"]) == ("unknown", "true")
    assert stripe["runner_up"] in ("cat", "dog", "owl")
    (stripe,) = table(call("classify", "a.fhd", "new/stripe.png", "--reject-rate", 0).stdout)
    assert stripe["label"] in ("cat", "dog", "owl")
    assert float(stripe["confidence"]) < 0.1

    Path("images/owl").rename("images/unknown")
    call("extract", "images", "-o", "a.fhd", "--prune")
    rows = table(call("classify", "a.fhd", "new/owl.png", "new/stripe.png").stdout)
    assert [(row["label"], row["is_unknown"]) for row in rows] == [("unknown", "false"), ("", "true")]


def test_the_command_names_a_stores_unlabelled_images_and_keeps_labels_as_text(store):
    lines = [f"{path},={path[:3]}" for path in store.paths if not path.endswith("0.png")]
    Path("labels.csv").write_text("\n".join(["file,label", *lines]))
    result = call(
        "classify", "a.fhd", "images/dog/0.png", "--labels", "labels.csv", "--reject-rate", 0, status=3
    )
    assert table(result.stdout)[0]["label"] == "'=dog"
    assert "3 stored images without a label" in result.stderr
    call("classify", "a.fhd", "new", "--labels", "labels.csv", "-o", "labels.csv", "--overwrite", status=2)


def test_a_folder_named_like_a_missing_value_is_a_class():
    Path("images/owl").rename("images/NA")
    call("extract", "images", "-o", "a.fhd", "--prune")
    assert table(call("classify", "a.fhd", "new/owl.png").stdout)[0]["label"] == "NA"


def test_labels_come_from_a_pattern_or_from_chosen_columns(store):
    files = sorted(Path("images").glob("*/*.png"))
    for images in store, files:
        assert Classifier().fit(images, label_pattern="^(.)").classes_.tolist() == ["c", "d", "o"]
    lines = [f"{path},{path[0]},{path[:3].replace('owl', 'cat')}" for path in store.paths]
    Path("labels.csv").write_text("\n".join(lines))
    assert Classifier().fit(store, "labels.csv", label_column=3).classes_.tolist() == ["cat", "dog"]
    Path("images/dog/0.png").rename("images/dog/owl.png")
    renamed = fhdgpu.extract("images", "a.fhd")
    first = suspect_labels(renamed, label_pattern=r"(\w{3})(/\d)?\.png")[0]
    assert (renamed.paths[first.id], first.suggested) == ("dog/owl.png", "dog")


def test_wrong_labels_come_first_with_the_right_one(store):
    labels = [path[:3] for path in store.paths]
    assert suspect_labels(store) == []
    labels[0] = None
    labels[3] = "owl"
    labels[12] = "dgo"
    first, second, *rest = suspect_labels(store, labels)
    assert {first[:2], second[:2]} == {(3, "cat"), (12, "dog")}
    assert first.score >= second.score > 0.5 > max(one.score for one in rest)
    assert suspect_labels(store, ["cat"] * 24) == []


def test_evaluate_scores_the_classifier_as_three_folds_by_hand_do(store):
    labels = np.array([path[:3] for path in store.paths])
    labels[3] = "owl"
    folds = np.argsort(np.argsort(labels, kind="stable")) % 3
    scores = fhdgpu.evaluate(store, labels=labels, classifier=True)
    vectors = store.vectors()
    for is_tested in (folds == fold for fold in range(3)):
        expected = Classifier().fit(vectors[~is_tested], labels[~is_tested]).classify(vectors[is_tested])
        np.testing.assert_allclose(scores.confidences[is_tested], expected.confidences, atol=1e-4)
        assert np.array(scores.classes)[scores.predicted[is_tested]].tolist() == expected.labels.tolist()
        assert scores.is_unknown[is_tested].tolist() == expected.is_unknown.tolist()
    assert not Path("a.fhd/classifiers").exists()


def test_evaluate_never_fits_on_a_querys_group_or_outside_the_train_pattern(store):
    by_groups = fhdgpu.evaluate(store, classifier=True, group_pattern=r"/(\d)")
    assert all(
        path[4] != nearest[4] for path, nearest in zip(by_groups.paths, by_groups.nearest, strict=True)
    )
    split = fhdgpu.evaluate(store, classifier=True, train_pattern="/[0-2]")
    assert (split.n_queries, split.recognition_rate) == (15, 1)
    assert {path[4] for path in split.nearest} <= set("012")
    assert (
        "--alpha does not apply" in call("evaluate", "a.fhd", "--classifier", "--alpha", 0, status=1).stderr
    )
    assert "too few" in call("evaluate", "a.fhd", "--classifier", "--train-pattern", "cat/0", status=1).stderr


@pytest.mark.parametrize("flags", [[], ["--classifier"]])
def test_evaluate_lists_each_wrongly_named_file(flags):
    Path("images/dog/0.png").rename("images/owl/stray.png")
    call("extract", "images", "-o", "a.fhd", "--prune")
    scores = json.loads(call("evaluate", "a.fhd", *flags, "--json", "--mistakes", "wrong.csv").stdout)
    rows = {row["path"]: row for row in table(Path("wrong.csv").read_text())}
    assert len(rows) == round(24 * (1 - scores["recognition_rate"]))
    stray = rows["owl/stray.png"]
    assert (stray["label"], stray["predicted"], stray["nearest"][:4]) == ("owl", "dog", "dog/")
    assert bool(stray["confidence"]) == ("mean_confidence" in scores) == bool(flags)
