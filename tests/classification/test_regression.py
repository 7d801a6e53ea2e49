"""The classifier's pieces, against their definitions and scikit-learn."""

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics import pairwise_distances

import fhdgpu
from fhdgpu.classification.features import Features
from fhdgpu.classification.ridge import MIN_RIDGE, RidgeFit, squared_distances
from fhdgpu.classification.tuning import leave_one_out_loss, tuning_sample
from fhdgpu.distances import Comparator
from fhdgpu.runtime import to_host, use_device
from fhdgpu.runtime.linear_algebra import inverse_cholesky
from tests import pictures


def squared(points):
    """Return the float32 squared Euclidean distances between all rows."""
    return pairwise_distances(points, metric="sqeuclidean").astype(np.float32)


def test_the_inverse_cholesky_factor_gives_the_inverse(backend, rng):
    kernel = np.exp(-squared(rng.random((211, 5))))
    factor = to_host(inverse_cholesky(backend, backend.to_device(kernel), 0.1))
    np.testing.assert_allclose(factor.T @ factor, np.linalg.inv(kernel + 0.1 * np.eye(211)), atol=2e-3)


def test_left_out_scores_are_those_of_a_regression_that_never_saw_the_rows(backend, rng):
    kernel = np.exp(-squared(rng.random((30, 5))))
    labels = np.arange(30) % 3
    fit = RidgeFit(backend, backend.to_device(kernel), 0.05, np.eye(3, dtype=np.float32)[labels])

    def refitted(rows):
        rest = np.setdiff1d(np.arange(30), rows)
        model = KernelRidge(alpha=MIN_RIDGE + 0.05, kernel="precomputed").fit(
            kernel[np.ix_(rest, rest)], np.eye(3)[labels[rest]]
        )
        return model.predict(kernel[np.ix_(rows, rest)])

    np.testing.assert_allclose(fit.left_out_scores, [refitted([row])[0] for row in range(30)], atol=1e-3)


def test_the_gradient_of_the_loss_matches_finite_differences(backend, rng):
    labels = np.append(np.arange(39) % 3, 3)
    tables = np.stack([squared(rng.random((40, 4)) + 0.3 * labels[:, None]), squared(rng.random((40, 4)))])
    values = np.array([0.5, 0.4, 0.3, 4.0])

    def loss_and_gradient(at):
        return leave_one_out_loss(backend, backend.to_device(tables), labels, at)

    expected = approx_fprime(values, lambda at: loss_and_gradient(at)[0], 1e-3)
    np.testing.assert_allclose(loss_and_gradient(values)[1], expected, rtol=0.03, atol=0.05)


def test_squared_distances_are_those_of_scikit_learn(backend, rng):
    points = rng.normal(size=(30, 3)).astype(np.float32)
    found = squared_distances(backend.to_device(points[:7]), backend.to_device(points))
    np.testing.assert_allclose(to_host(found), squared(points)[:7], atol=1e-4)


@pytest.mark.parametrize("descriptor", [fhdgpu.FHD(), fhdgpu.FHD("levels", n_directions=10)], ids=repr)
@pytest.mark.parametrize("invariance", ["none", "mirror", "rotation", "both"])
def test_an_invariance_disregards_its_poses_and_no_others(descriptor, invariance, rng):
    vectors = descriptor.transform([pictures.specimen(rng) for _ in range(5)])
    features = Features(descriptor.metric, invariance, vectors.mean(axis=0))
    weights = np.ones(len(features.terms(vectors)))
    with use_device("cpu") as backend:
        comparator = Comparator(descriptor.metric, vectors.shape[1], invariance="both")
        posed = features.points(comparator.poses(backend, vectors[:1]).rows, weights)
        distances = squared_distances(posed[:1], posed)[0]
    allowed = (comparator.shifts == 0) | (invariance in ("rotation", "both"))
    allowed &= ~comparator.mirrors | (invariance in ("mirror", "both"))
    assert (distances < 1e-5).tolist() == allowed.tolist()


def test_the_tuning_sample_of_very_many_classes_has_several_rows_of_each():
    labels = np.arange(20_000) % 2000
    counts = np.bincount(labels[tuning_sample(labels)])
    assert set(counts.tolist()) == {0, 6}
