"""scikit-learn's conventions hold for every estimator."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks, get_tags
from sklearn.utils.validation import check_is_fitted

import fhdgpu
from tests import pictures

DESCRIPTORS = [
    fhdgpu.FHD(),
    fhdgpu.FHD("quantiles"),
    fhdgpu.FHD("levels", n_directions=8),
    fhdgpu.GFD(),
    fhdgpu.ColorHistogram(),
    fhdgpu.Compass(["hue", "moments"]),
]
NEED_FITTING = [fhdgpu.FHD("palette"), fhdgpu.Detector()]
ESTIMATORS = [*DESCRIPTORS, *NEED_FITTING, fhdgpu.DenseSIFT()]


@pytest.fixture
def table(tmp_path, rng):
    paths = [str(pictures.save(tmp_path / f"{name}.png", pictures.specimen(rng))) for name in "ab"]
    return pd.DataFrame({"path": paths, "price": [1.0, 2.0]}, index=["first", "second"])


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_parameters_tags_and_fitted_checks_follow_scikit_learn(estimator):
    estimator_checks.check_get_params_invariance("", estimator)
    estimator_checks.check_no_attributes_set_in_init("", estimator)
    assert get_tags(estimator).requires_fit == (estimator in NEED_FITTING)
    if estimator in NEED_FITTING:
        with pytest.raises(NotFittedError):
            check_is_fitted(estimator)
    else:
        check_is_fitted(estimator)


def test_using_an_unfitted_estimator_raises_not_fitted_error(rng):
    with pytest.raises(NotFittedError):
        fhdgpu.FHD("palette").transform([pictures.specimen(rng)])
    with pytest.raises(NotFittedError):
        fhdgpu.Detector().detect(pictures.specimen(rng))


@pytest.mark.parametrize("descriptor", DESCRIPTORS, ids=repr)
def test_set_output_gives_a_table_with_the_inputs_index_and_distinct_names(descriptor, table):
    expected = descriptor.transform(list(table["path"]))
    pipeline = clone(make_pipeline(clone(descriptor)).set_output(transform="pandas"))
    found = pipeline.fit_transform(table[["path"]])
    np.testing.assert_array_equal(found, expected)
    assert list(found.index) == ["first", "second"]
    assert len(set(found.columns)) == expected.shape[1]
    np.testing.assert_array_equal(descriptor.distances(found), descriptor.distances(expected))
    with sklearn.config_context(transform_output="polars"):
        assert descriptor.transform(table["path"]).columns == list(found.columns)


def test_a_column_transformer_describes_a_column_of_paths(table):
    columns = ColumnTransformer([("image", fhdgpu.GFD(), ["path"]), ("number", StandardScaler(), ["price"])])
    found = columns.set_output(transform="pandas").fit_transform(table)
    assert list(found.columns[[1, -1]]) == ["image__radial0_angular1", "number__price"]


def test_a_columns_name_says_what_it_measures():
    light_above_dark = np.repeat(np.uint8([[250], [5]]), 20, axis=0).repeat(3, axis=1)
    fhd = fhdgpu.FHD(fhdgpu.Levels(2), n_directions=4, object="whole").set_output(transform="pandas")
    vector = fhd.transform([light_above_dark]).iloc[0]
    assert vector.filter(like="from").idxmax() == "gray_layer1_from2_270deg"


def test_a_layerings_revision_is_its_own(monkeypatch):
    monkeypatch.setattr(fhdgpu.Segments, "revision", 2)
    assert (fhdgpu.FHD("segments").revision, fhdgpu.FHD("levels").revision) == (2, 1)
