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
from .measures import print_table, run_command, wall_seconds

N_ROWS = 100_000
N_QUERIES = 1000
K = 10
REPEATS = 3
SETS = ("catalogue", "leeds-butterfly/images", "potato-leaves")
FAISS_PROGRAM = f"""
import sys, faiss, numpy
found = faiss.read_index(sys.argv[1]).search(numpy.load(sys.argv[2]), {K})
numpy.savetxt(sys.stdout, numpy.column_stack([array.ravel() for array in found]))
"""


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
    with tempfile.TemporaryDirectory() as temporary:
        folder, query_file, faiss_file = (
            str(Path(temporary, name)) for name in ("a.fhd", "q.npy", "a.faiss")
        )
        fhdgpu.import_vectors(rows, map(str, range(len(rows))), folder).index().prepare()
        np.save(query_file, queries)
        faiss.write_index(flat, faiss_file)
        run = {"device": "cpu", "n_jobs": n_threads}
        threads = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), str(n_threads))
        # Each case has our call, and then FAISS's.
        cases = {
            "a prepared index": (lambda: index.search(queries, K), lambda: flat.search(queries, K)),
            "a saved index": (
                lambda: fhdgpu.open_store(folder).index(**run).search(queries, K),
                lambda: faiss.read_index(faiss_file).search(queries, K),
            ),
            "from the array": (
                lambda: fhdgpu.Index(rows, "cosine", **run).search(queries, K),
                lambda: flat_index(rows).search(queries, K),
            ),
            "a whole command": (
                lambda: run_command("search", folder, query_file, "--csv", "--jobs", n_threads, **threads),
                lambda: run_command("-c", FAISS_PROGRAM, faiss_file, query_file, **threads),
            ),
        }
        for case, calls in cases.items():
            # The calls take turns, so that a change in the machine's load meets both alike.
            own, peer = np.median([list(map(wall_seconds, calls)) for _ in range(REPEATS)], axis=0).tolist()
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
