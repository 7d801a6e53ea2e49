import numpy as np
import pytest
from sklearn.metrics import average_precision_score, confusion_matrix, f1_score

import fhdgpu
from tests import oracles, pictures


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    """Labels mean nothing here, so that every kind of error occurs."""
    folder, rng = tmp_path_factory.mktemp("images"), np.random.default_rng(0)
    for i in range(30):
        pictures.save(folder / "abc"[i % 3] / f"group{i % 5}_view{i:02}.png", pictures.specimen(rng))
    return fhdgpu.extract(folder, folder / "a.fhd")


@pytest.mark.parametrize("ranking", [False, True])
@pytest.mark.parametrize("protocol", [{}, {"group_pattern": r"group(\d)"}, {"train_pattern": "view[01]"}])
def test_scores_are_those_of_scikit_learn(store, ranking, protocol):
    labels = np.array([path[0] for path in store.paths])
    groups = np.array(
        [
            path[7] if "group_pattern" in protocol else path[13] < "2" if protocol else path
            for path in store.paths
        ]
    )
    asked = ~groups if "train_pattern" in protocol else np.ones(30, bool)
    table = np.where(groups[:, None] == groups, np.inf, oracles.chi2(store.vectors(), store.vectors()))[asked]
    truth, predicted = labels[asked], labels[table.argmin(axis=1)]
    found = fhdgpu.evaluate(store.path, ranking=ranking, **protocol)
    assert (found.n_queries, found.recognition_rate) == (len(truth), (truth == predicted).mean())
    assert list(found.f1.values()) == pytest.approx(f1_score(truth, predicted, average=None))
    np.testing.assert_array_equal(found.confusion, confusion_matrix(truth, predicted))
    precisions = [
        average_precision_score(labels[row < np.inf] == name, -row[row < np.inf])
        for name, row in zip(truth, table, strict=True)
    ]
    assert found.mean_average_precision == (pytest.approx(np.mean(precisions)) if ranking else None)


def test_the_bulls_eye_score_is_the_class_among_twice_as_many(store):
    labels, order = (
        np.array([path[0] for path in store.paths]),
        oracles.chi2(store.vectors(), store.vectors()).argsort(axis=1),
    )
    assert fhdgpu.evaluate(store).bulls_eye == pytest.approx(
        (labels[order[:, :20]] == labels[:, None]).sum() / 300
    )


def test_images_without_a_label_are_reported_and_take_no_part(store):
    found = fhdgpu.evaluate(store, label_pattern=r"group([01])")
    assert (found.classes, found.n_queries, len(found.unlabelled)) == (["0", "1"], 12, 18)


@pytest.mark.parametrize(
    ("options", "words"),
    [({"label_pattern": "(png)"}, "two classes"), ({"label_pattern": "obj"}, "none of the stored"),
    ({"label_pattern": "("}, "regular"),
     ({"train_pattern": "png"}, "one side"), ({"labels": ["a"]}, "1 entries")],
)  # fmt: skip
def test_protocols_that_measure_nothing_are_refused(store, options, words):
    with pytest.raises(ValueError, match=words):
        fhdgpu.evaluate(store, **options)


def test_the_columns_of_a_table_can_be_named(store, tmp_path):
    rows = [f"{path},{path[0]},{path[7]}" for path in store.paths]
    (tmp_path / "labels.csv").write_text("\n".join(["path,letter,group", *rows]))
    found = fhdgpu.evaluate(store, labels=tmp_path / "labels.csv", file_column=1, label_column="group")
    assert found.classes == ["0", "1", "2", "3", "4"]
