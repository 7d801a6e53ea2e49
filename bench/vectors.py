"""Exact cosine search beside FAISS's flat index: 1,000 queries for their ten nearest among 100,000 vectors.

    python -m bench.vectors DATA WORK [THREADS]

The real embeddings are DINOv2-small's patch tokens, 49 for each image of the public sets at 98². The queries are tokens
of other images, one from each. WORK keeps them. Among the Gaussian vectors, no few coordinates rule a row out.
"""

import sys
import tempfile
from pathlib import Path

import faiss
import numpy as np
import threadpoolctl

import fhdgpu

from .embeddings import dinov2_patch_tokens
from .measures import print_table, wall_seconds

N_ROWS = 100_000
N_QUERIES = 1000
K = 10
REPEATS = 3
SETS = ("catalogue", "leeds-butterfly/images", "potato-leaves")


def embeddings(data, work):
    """Return real rows and queries."""
    file = work / "patch tokens.npz"
    if not file.exists():
        rng = np.random.default_rng(0)
        paths = rng.permutation(sorted(path for name in SETS for path in (data / name).glob("*/*.jpg")))
        tokens = dinov2_patch_tokens(paths[: N_QUERIES + N_ROWS // 49 + 1], 98)
        rows = tokens[N_QUERIES:].reshape(-1, tokens.shape[2])[:N_ROWS]
        work.mkdir(parents=True, exist_ok=True)
        np.savez(file, rows, tokens[np.arange(N_QUERIES), rng.integers(49, size=N_QUERIES)])
    return tuple(np.load(file).values())


def gaussian(width):
    """Return rows and queries without any structure."""
    vectors = np.random.default_rng(0).standard_normal((N_ROWS + N_QUERIES, width), np.float32)
    return np.split(vectors, [N_ROWS])


def flat_index(rows):
    """Return FAISS's exact index for the cosine distance."""
    unit_rows = rows.copy()
    faiss.normalize_L2(unit_rows)
    flat = faiss.IndexFlatIP(rows.shape[1])
    flat.add(unit_rows)
    return flat


def compare(name, rows, queries, n_threads):
    """Yield a table's rows for one kind of vectors, after checking that both programs agree."""
    flat = flat_index(rows)
    index = fhdgpu.Index(rows, "cosine", device="cpu", n_jobs=n_threads).prepare()
    similarities = flat.search(queries[:100], K)[0] / np.linalg.norm(queries[:100], axis=1)[:, None]
    np.testing.assert_allclose(index.search(queries[:100], K).distances, 1 - similarities, atol=1e-5)
    with tempfile.TemporaryDirectory() as folder:
        store = fhdgpu.import_vectors(rows, map(str, range(len(rows))), folder)
        store.index().prepare()
        calls = {
            "FAISS": lambda: flat.search(queries, K),
            "FAISS from the array": lambda: flat_index(rows).search(queries, K),
            "a prepared index": lambda: index.search(queries, K),
            "a newly opened store": lambda: (
                fhdgpu.open_store(folder).index(device="cpu", n_jobs=n_threads).search(queries, K)
            ),
            "from the array": lambda: fhdgpu.Index(rows, "cosine", device="cpu", n_jobs=n_threads).search(
                queries, K
            ),
        }
        # The calls take turns, so that a change in the machine's load meets all alike.
        times = np.median([list(map(wall_seconds, calls.values())) for _ in range(REPEATS)], axis=0)
    searching, building, *own_times = times.tolist()
    for case, own, peer in zip(list(calls)[2:], own_times, (searching, searching, building), strict=True):
        yield name, case, own, peer, peer / own


def main():
    """Print the times for each kind of vectors."""
    data, work = map(Path, sys.argv[1:3])
    n_threads = int(sys.argv[3]) if sys.argv[3:] else 1
    kinds = {"patch tokens, 384": embeddings(data, work), "Gaussian, 384": gaussian(384)}
    with threadpoolctl.threadpool_limits(n_threads):
        rows = (row for name, vectors in kinds.items() for row in compare(name, *vectors, n_threads))
        print_table(["vectors", "case", "seconds", "FAISS", "times faster"], rows)


if __name__ == "__main__":
    main()
