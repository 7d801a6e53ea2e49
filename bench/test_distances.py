import cv2
import numpy as np
import pytest
from sklearn.metrics.pairwise import additive_chi2_kernel

import fhdgpu


@pytest.fixture(scope="module")
def rows(photographs):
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


@pytest.fixture(scope="module")
def collection(request):
    """An index and its rows, and queries that are not among them."""
    if not (folder := request.config.option.million):
        pytest.skip("search is measured on a large collection: give --million DIR")
    x = np.load(folder / "rows.npy", "r")
    return fhdgpu.Index(x, fhdgpu.FHD().metric), x, np.load(folder / "strangers.npy")


@pytest.mark.parametrize(("peer", "target"), [("scikit-learn", 100), ("our brute force", 8)])
def test_exact_search(compare, collection, peer, target):
    index, x, queries = collection
    table = fhdgpu.chi2_distances(queries[:2], x)
    np.testing.assert_array_equal(index.search(queries[:2]).ids, table.argsort(axis=1, kind="stable")[:, :10])
    brute, part = (
        (additive_chi2_kernel, np.array(x[:1000]))
        if peer == "scikit-learn"
        else (fhdgpu.chi2_distances, np.array(x[:20_000]))
    )
    work = f"exact top 10, 1000 queries among {len(x):,}"
    compare(
        work,
        lambda: index.search(queries),
        f"{peer}, from {len(part):,} rows",
        lambda: brute(queries, part),
        target,
        len(part) / len(x),
    )
