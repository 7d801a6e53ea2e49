"""`Classifier` on images and on vectors: its answers, confidence, unknown classes and scikit-learn's conventions."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import cross_validate
from sklearn.pipeline import make_pipeline

import fhdgpu
from fhdgpu.classification import Classifier, training
from tests import pictures

GFD = fhdgpu.GFD()


def clouds(rng, labels, spread, centers=None):
    """Return vectors of GFD's width, scattered by `spread` around one fixed center for each class number."""
    width = GFD.metric.width
    centers = np.random.default_rng(1).random((100, width)) if centers is None else centers
    return np.square(3 + centers[labels] + rng.normal(0, spread, (len(labels), width))).astype(np.float32)


def variations(rng, specimen, count):
    """Return `count` copies of a specimen under lights of slightly different colors."""
    return [(specimen * rng.uniform(0.85, 1.1, 3)).clip(0, 255).astype(np.uint8) for _ in range(count)]


@pytest.fixture
def specimens(rng):
    """Return six images of each of three classes, and their class labels."""
    images = [image for _ in range(3) for image in variations(rng, pictures.specimen(rng), 6)]
    return images, np.repeat(["cat", "dog", "owl"], 6)


@pytest.mark.parametrize(
    "descriptor",
    [None, *map(fhdgpu.FHD, ["quantiles", "levels", "palette"]), fhdgpu.ColorHistogram(), fhdgpu.Compass()],
    ids=repr,
)
def test_new_images_get_their_class_with_any_descriptor(descriptor, specimens):
    images, labels = specimens
    classifier = Classifier(descriptor).fit(images[::2], labels[::2])
    found = classifier.classify(images[1::2])
    assert found.labels.tolist() == labels[::2][found.nearest].tolist() == labels[1::2].tolist()
    assert (found.runners_up != found.labels).all()
    probabilities = classifier.predict_proba(images[1::2])
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    if_known = np.sort(probabilities)[:, -2:].T
    np.testing.assert_allclose(
        if_known * (1 - found.unknown_scores), [found.runner_up_confidences, found.confidences]
    )
    assert sum(classifier.part_weights_.values()) == pytest.approx(1)


def test_one_example_of_each_class_is_enough(specimens):
    images, labels = specimens
    assert Classifier().fit(images[::6], labels[::6]).score(images, labels) == 1


def test_a_class_with_one_example_is_named_among_large_ones_as_often_as_by_its_nearest_neighbor(rng):
    labels = np.append(np.arange(300) % 3, 3)
    vectors = clouds(rng, labels, 0.25)
    truth = np.arange(800) % 4
    queries = clouds(rng, truth, 0.25)
    is_right = Classifier(GFD).fit(vectors, labels).predict(queries) == truth
    by_nearest = labels[GFD.distances(queries, vectors).argmin(axis=1)] == truth
    assert is_right[truth == 3].mean() >= by_nearest[truth == 3].mean() > 0.1
    assert is_right[truth < 3].mean() >= by_nearest[truth < 3].mean()


def test_an_invariance_names_poses_that_were_never_seen(rng):
    image = pictures.specimen(rng, 41)
    mirrored = image[:, ::-1]
    classifier = Classifier(invariance="rotation").fit([image, mirrored], ["left", "right"])
    rotated = [np.rot90(one, turns) for one in (image, mirrored) for turns in (1, 2, 3)]
    assert classifier.predict(rotated).tolist() == ["left"] * 3 + ["right"] * 3


def test_the_part_that_tells_the_classes_apart_gets_the_weight(rng):
    fhd = fhdgpu.FHD("quantiles", n_directions=4)
    labels = np.arange(120) % 4
    roots = 1 + rng.random((120, fhd.metric.width))
    colors = slice(fhd.metric.layout.n_directed, None)
    roots[:, colors] = 1 + 0.1 * (roots[:, colors] + 0.25 * rng.random((4, roots.shape[1]))[labels, colors])
    classifier = Classifier(fhd).fit(roots[:80] ** 2, labels[:80])
    assert max(classifier.part_weights_, key=classifier.part_weights_.get) == "color"
    assert classifier.score(roots[80:] ** 2, labels[80:]) > 0.9


@pytest.mark.parametrize("copies", [1, 2])
def test_mean_confidence_is_near_accuracy_even_if_training_images_repeat(copies, rng):
    labels = np.arange(600) % 6
    classifier = Classifier(GFD).fit(np.tile(clouds(rng, labels, 0.9), (copies, 1)), np.tile(labels, copies))
    truth = np.arange(3000) % 6
    queries = clouds(rng, truth, 0.9)
    found = classifier.classify(queries)
    accuracy = (found.labels == truth).mean()
    assert 0.5 < accuracy < 0.95
    assert found.confidences.mean() == pytest.approx(accuracy, abs=0.05)
    assert classifier.predict_proba(queries).max(axis=1).mean() == pytest.approx(accuracy, abs=0.05)
    assert found.is_unknown.mean() < 0.04


@pytest.mark.parametrize("n_classes", [2, 30])
def test_the_reject_rate_is_the_fraction_of_known_images_that_are_refused(n_classes, rng):
    labels = np.arange(600) % n_classes
    classifier = Classifier(GFD).fit(clouds(rng, labels, 0.2), labels)
    known = clouds(rng, np.arange(2000) % n_classes, 0.2)
    assert 0.015 < classifier.classify(known).is_unknown.mean() < 0.045
    for rate in 0.1, 0.4:
        found = classifier.set_params(reject_rate=rate).classify(known)
        assert found.is_unknown.mean() == pytest.approx(rate, rel=0.3)


def test_images_of_other_classes_get_no_confidence_and_are_unknown_when_asked(rng):
    labels = np.arange(200) % 10
    classifier = Classifier(GFD).fit(clouds(rng, labels, 0.1), labels)
    strangers = clouds(rng, np.arange(10, 100), 0.1)
    assert (classifier.predict(strangers, unknown="?") == "?").all()
    assert set(classifier.predict(strangers)) <= set(classifier.classes_)
    found = classifier.set_params(reject_rate=0).classify(strangers)
    assert not found.is_unknown.any()
    assert found.confidences.max() < 0.05


def test_an_image_is_unknown_if_it_differs_only_in_a_part_that_tells_no_classes_apart(rng):
    fhd = fhdgpu.FHD("quantiles", n_directions=4)
    labels = np.arange(140) % 2
    roots = 1 + 0.3 * rng.random((140, fhd.metric.width))
    roots[:, fhd.metric.layout.n_directed :] += 0.1 * labels[:, None]
    roots[100:, : fhd.metric.layout.n_directed] += 0.2
    found = Classifier(fhd).fit(roots[:100] ** 2, labels[:100]).classify(roots[100:] ** 2)
    assert found.is_unknown.all()


def test_classes_of_nearly_equal_images_do_not_make_a_slightly_different_one_unknown(rng):
    labels = np.arange(60) % 3
    classifier = Classifier(GFD).fit(clouds(rng, labels, 0.001), labels)
    assert not classifier.classify(clouds(rng, labels, 0.01)).is_unknown.any()


def test_an_image_far_from_both_of_two_classes_is_unknown(rng):
    labels = np.arange(40) % 2
    classifier = Classifier(GFD).fit(clouds(rng, labels, 0.1), labels)
    assert not classifier.classify(clouds(rng, [0, 1], 0.1)).is_unknown.any()
    assert classifier.classify(clouds(rng, [2, 3], 0.5)).is_unknown.all()


def test_cells_name_queries_as_well_as_one_regression_on_every_device(device, rng, monkeypatch):
    labels = np.arange(600) % 40
    truth = np.arange(400) % 40
    vectors = clouds(rng, labels, 0.3)
    queries = clouds(rng, truth, 0.3)
    whole = Classifier(GFD).fit(vectors, labels).score(queries, truth)
    monkeypatch.setattr(training, "_MAX_ROWS_IN_ONE", 200)
    monkeypatch.setattr(training, "_CELL_ROWS", 200)
    steps = []
    classifier = Classifier(GFD, device=device).fit(
        vectors, labels, progress=lambda *step: steps.append(step)
    )
    assert classifier.score(queries, truth) > whole - 0.06 > 0.85
    assert classifier.classify(vectors).nearest.tolist() == list(range(600))
    assert steps == sorted(steps)
    assert steps[-1][0] == steps[-1][1]


def test_a_cell_that_holds_one_class_names_it_and_has_a_runner_up(rng, monkeypatch):
    monkeypatch.setattr(training, "_MAX_ROWS_IN_ONE", 50)
    monkeypatch.setattr(training, "_CELL_ROWS", 50)
    labels = np.arange(240) % 3
    found = Classifier(GFD).fit(clouds(rng, labels, 0.1), labels).classify(clouds(rng, labels, 0.1))
    assert found.labels.tolist() == labels.tolist()
    assert (found.runners_up != labels).all()
    assert found.confidences.mean() > 0.9


def test_equal_images_give_even_odds_in_any_number(monkeypatch):
    monkeypatch.setattr(training, "_MAX_ROWS_IN_ONE", 50)
    monkeypatch.setattr(training, "_CELL_ROWS", 50)
    vectors = np.ones((200, GFD.metric.width))
    assert Classifier(GFD).fit(vectors[:4], [0, 1, 0, 1]).predict_proba(vectors[:1]) == pytest.approx(
        0.5, 0.1
    )
    assert Classifier(GFD).fit(vectors, np.arange(200) % 2).classify(vectors[:1]).confidences < 0.7


def test_scikit_learns_tools_work(specimens):
    images, labels = specimens
    classifier = clone(Classifier(fhdgpu.FHD())).set_params(descriptor__max_side=64)
    assert is_classifier(classifier)
    for estimator in classifier, make_pipeline(fhdgpu.FHD(), Classifier()):
        scores = cross_validate(estimator, images, labels, cv=2, scoring=["accuracy", "neg_log_loss"])
        assert scores["test_accuracy"].tolist() == [1, 1]
        assert (scores["test_neg_log_loss"] > -0.3).all()
    with pytest.raises(NotFittedError):
        classifier.predict(images)
    restored = pickle.loads(pickle.dumps(classifier.fit(images, labels)))
    np.testing.assert_array_equal(restored.predict_proba(images), classifier.predict_proba(images))


def test_labels_keep_their_type_and_missing_ones_are_left_out(specimens):
    images, _ = specimens
    classifier = Classifier().fit(images, pd.Series([None] * 6 + [10] * 6 + [2] * 6, dtype="Int64"))
    assert classifier.classes_.tolist() == [2, 10]
    assert classifier.classify(images[6:]).nearest.min() >= 6
    assert classifier.predict([]).shape == (0,)


@pytest.mark.parametrize(
    ("settings", "labels", "message"),
    [
        ({}, ["a"] * 18, "at least two classes"),
        ({}, ["a", "b"], "2 entries"),
        ({}, None, "one label for each image"),
        ({"invariance": "turn"}, [0, 1] * 9, "invariance must be"),
        ({"reject_rate": 5}, [0, 1] * 9, "reject_rate must be"),
        ({"descriptor": "quantiles"}, [0, 1] * 9, "descriptor must"),
    ],
)
def test_wrong_arguments_are_named(settings, labels, message, specimens):
    with pytest.raises(ValueError, match=message):
        Classifier(**settings).fit(specimens[0], labels)


@pytest.mark.parametrize(("metric", "scale"), [(None, 1), (None, 1e-25), (None, 1e25), ("cosine", 1)])
def test_signed_vectors_of_any_width_and_scale_are_classified(metric, scale, rng):
    labels = np.arange(200) % 4
    vectors = scale * (rng.normal(size=(5, 7))[np.append(labels, 4)] + rng.normal(0, 0.05, (201, 7)))
    classifier = Classifier(metric=metric).fit(vectors[:100], labels[:100])
    found = classifier.classify(vectors[100:])
    assert found.labels[:-1].tolist() == labels[100:].tolist()
    assert found.is_unknown[-1]
    assert found.is_unknown.mean() < 0.1
    labels[3] = 0
    assert fhdgpu.suspect_labels(vectors[:200], labels, metric=metric)[0][:2] == (3, 3)
    with pytest.raises(ValueError, match="7 columns"):
        classifier.predict(vectors[:, :6])
    with pytest.raises(ValueError, match="vectors from elsewhere"):
        classifier.predict([pictures.specimen(rng)])


@pytest.mark.parametrize(("telling", "contrast"), [("color", 0.004), ("network", 0.012)])
def test_a_signed_part_beside_histograms_is_weighed_by_what_it_tells(telling, contrast, rng):
    metric = fhdgpu.FHD("quantiles", n_directions=4).metric.with_cosine_part("network", 40, weight=10)
    labels = np.arange(160) % 4
    vectors = 0.01 * (1 + rng.random((160, metric.width)))
    vectors[:, metric.parts["network"]] -= 0.015
    vectors[:, metric.parts[telling]] += (
        contrast * rng.random((4, metric.width))[labels, metric.parts[telling]]
    )
    classifier = Classifier(metric=metric).fit(vectors[:80], labels[:80])
    assert max(classifier.part_weights_, key=classifier.part_weights_.get) == telling
    assert classifier.score(vectors[80:], labels[80:]) > 0.95


def test_one_gray_image_is_not_taken_for_vectors(specimens):
    with pytest.raises(ValueError, match=r"pass `\[image\]`"):
        Classifier().fit(*specimens).predict(np.zeros((30, 30), np.uint8))
