"""Tables of distances and exact search, beside scikit-learn, OpenCV and FAISS."""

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


@pytest.fixture(scope="module")
def collection(request):
    """An index of 100,000 rows that has encoded them, those rows, and 1,000 queries that are not among them."""
    folder = request.config.option.million
    if not folder:
        pytest.skip("search is measured on a large collection: give --million DIR")
    rows = np.array(np.load(folder / "rows.npy", "r")[:100_000])
    queries = np.load(folder / "strangers.npy")
    index = fhdgpu.Index(rows, fhdgpu.FHD().metric)
    nearest = fhdgpu.chi2_distances(queries[:20], rows).argsort(axis=1, kind="stable")[:, :10]
    for _ in range(2):  # the second search encodes the rows
        np.testing.assert_array_equal(index.search(queries).ids[:20], nearest)
    return index, rows, queries


@pytest.mark.parametrize(
    ("peer_name", "brute_force", "n_peer_rows", "target"),
    [
        ("scikit-learn", additive_chi2_kernel, 1000, 100),
        ("our brute force", fhdgpu.chi2_distances, 20_000, 8),
    ],
)
def test_exact_search_beside_brute_force(compare, collection, peer_name, brute_force, n_peer_rows, target):
    index, rows, queries = collection
    compare(
        f"exact top 10, 1000 queries among {len(rows):,}",
        lambda: index.search(queries),
        f"{peer_name}, from {n_peer_rows:,} rows",
        lambda: brute_force(queries, rows[:n_peer_rows]),
        target,
        n_peer_rows / len(rows),
    )


def test_exact_search_beside_faiss(compare, collection):
    """FAISS has no χ², so it gets the square roots, whose Euclidean distance ranks the rows nearly alike."""
    faiss = pytest.importorskip("faiss")
    faiss.omp_set_num_threads(1)
    index, rows, queries = collection
    flat = faiss.IndexFlatL2(rows.shape[1])
    flat.add(np.sqrt(rows))
    roots = np.sqrt(queries)
    assert np.mean(list(map(np.isin, flat.search(roots[:50], 10)[1], index.search(queries[:50]).ids))) > 0.8
    compare(
        f"exact top 10, 1000 queries among {len(rows):,}",
        lambda: index.search(queries),
        "FAISS's flat index on square roots",
        lambda: flat.search(roots, 10),
        7,
    )
