"""`evaluate` beside scikit-learn's scores of the same distances."""

import numpy as np
import pytest
from sklearn.metrics import average_precision_score, confusion_matrix, f1_score

import fhdgpu
from tests import oracles, pictures


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    """Return a store of 30 random images like `a/group0_view00.png`, so that every kind of mistake occurs."""
    folder = tmp_path_factory.mktemp("images")
    rng = np.random.default_rng(0)
    for i in range(30):
        pictures.save(folder / "abc"[i % 3] / f"group{i % 5}_view{i:02}.png", pictures.specimen(rng))
    return fhdgpu.extract(folder, folder / "a.fhd")


def folder_names(store):
    """Return each stored image's class label."""
    return np.array([path.partition("/")[0] for path in store.paths])


@pytest.mark.parametrize("ranking", [False, True])
@pytest.mark.parametrize(
    ("protocol", "group_of"),
    [
        ({}, lambda path: path),
        ({"group_pattern": r"group(\d)"}, lambda path: path.split("group")[1][0]),
        ({"train_pattern": "view[01]"}, lambda path: "test" if "view2" in path else "train"),
    ],
    ids=["one image out", "one group out", "train and test"],
)
def test_scores_are_those_of_scikit_learn(store, ranking, protocol, group_of):
    labels = folder_names(store)
    groups = np.array([group_of(path) for path in store.paths])
    is_query = groups != "train"
    distances = oracles.chi2(store.vectors(), store.vectors())
    distances[groups[:, None] == groups] = np.inf
    distances = distances[is_query]
    truth = labels[is_query]
    predicted = labels[distances.argmin(axis=1)]

    found = fhdgpu.evaluate(store.path, ranking=ranking, **protocol)
    assert found.n_queries == len(truth)
    assert found.recognition_rate == (truth == predicted).mean()
    assert list(found.f1.values()) == pytest.approx(f1_score(truth, predicted, average=None))
    np.testing.assert_array_equal(found.confusion, confusion_matrix(truth, predicted))
    precisions = [
        average_precision_score(labels[row < np.inf] == label, -row[row < np.inf])
        for label, row in zip(truth, distances, strict=True)
    ]
    assert found.mean_average_precision == (pytest.approx(np.mean(precisions)) if ranking else None)


def test_the_bulls_eye_score_is_the_class_among_twice_as_many(store):
    labels = folder_names(store)
    class_size = 10
    nearest = oracles.chi2(store.vectors(), store.vectors()).argsort(axis=1)[:, : 2 * class_size]
    n_hits = (labels[nearest] == labels[:, None]).sum(axis=1)
    assert fhdgpu.evaluate(store).bulls_eye == pytest.approx(n_hits.mean() / class_size)


def test_images_without_a_label_are_reported_and_take_no_part(store):
    found = fhdgpu.evaluate(store, label_pattern=r"group([01])")
    assert (found.classes, found.n_queries, len(found.unlabelled)) == (["0", "1"], 12, 18)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"label_pattern": "(png)"}, "two classes"),
        ({"label_pattern": "obj"}, "none of the stored"),
        ({"label_pattern": "("}, "regular"),
        ({"train_pattern": "png"}, "one side"),
        ({"labels": ["a"]}, "1 entries"),
    ],
)
def test_protocols_that_measure_nothing_are_refused(store, options, words):
    with pytest.raises(ValueError, match=words):
        fhdgpu.evaluate(store, **options)


def test_the_columns_of_a_table_can_be_named(store, tmp_path):
    rows = [f"{path},{path[0]},{path.split('group')[1][0]}" for path in store.paths]
    (tmp_path / "labels.csv").write_text("\n".join(["path,letter,group", *rows]))
    found = fhdgpu.evaluate(store, labels=tmp_path / "labels.csv", file_column=1, label_column="group")
    assert found.classes == ["0", "1", "2", "3", "4"]
