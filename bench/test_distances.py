"""Tables of distances, beside scikit-learn and OpenCV."""

import cv2
import numpy as np
import pytest
from sklearn.metrics.pairwise import additive_chi2_kernel

import fhdgpu


@pytest.fixture(scope="module")
def rows(photographs):
    """Default descriptors of 2,000 photographs."""
    return fhdgpu.FHD(on_empty="zeros", n_jobs=-1).transform(photographs(128, 2000))


@pytest.mark.parametrize(
    ("count", "dtype", "target"), [(2000, "float32", 20), (20, "float32", 2), (500, "float64", 2)]
)
def test_chi2_beside_scikit_learn(compare, rows, count, dtype, target):
    x = rows[:count].astype(dtype)
    np.testing.assert_allclose(
        fhdgpu.chi2_distances(x[:9], x),
        -additive_chi2_kernel(x[:9].astype(float), x.astype(float)),
        rtol=1e-5,
    )
    compare(
        f"`chi2_distances`, {count} × {count}, {dtype}",
        lambda: fhdgpu.chi2_distances(x, x.view()),
        "scikit-learn",
        lambda: additive_chi2_kernel(x, x),
        target,
    )


def test_chi2_beside_opencv(compare, rows):
    x = rows[:300]

    def peer():
        return [[cv2.compareHist(a, b, cv2.HISTCMP_CHISQR_ALT) / 2 for b in x] for a in x]

    np.testing.assert_allclose(fhdgpu.chi2_distances(x), peer(), rtol=1e-4)
    compare("`chi2_distances`, 300 × 300", lambda: fhdgpu.chi2_distances(x, x.view()), "OpenCV", peer)
