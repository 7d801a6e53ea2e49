"""Search among a million rows: exact, with a shortlist, and with matched layers.

    python -m bench.million DATA WORK/million
    python -m bench.million DATA WORK/segments --method segments --rows 20000
    python -m bench.search DATA WORK [one_query] [batches] [faiss] [shortlist] [matching] [evaluate]

WORK grows to 22 GB. The queries come from images that gave no row. Times are for all cores.
"""

import functools
import shutil
import sys
import time
from pathlib import Path

import numpy as np
import threadpoolctl

import fhdgpu

from .measures import median_seconds, print_table, run_command
from .million import write_store

DATA, WORK = map(Path, sys.argv[1:3])


def seconds(function, *arguments, repeats=3, **options):
    """Return the median time of a call."""
    return median_seconds(functools.partial(function, *arguments, **options), 0, repeats)


def seconds_once(function, *arguments, **options):
    """Return the time of a call that is made exactly once, for work that is kept afterwards."""
    start = time.perf_counter()
    function(*arguments, **options)
    return time.perf_counter() - start


def store_of(n_rows, name):
    """Return a store of the first rows that `bench.million` made, writing it if it does not exist."""
    path = WORK / name
    if not path.exists():
        rows = np.load(WORK / "million/rows.npy", "r")[:n_rows]
        write_store(path, rows, [f"{id % 100}/{id}.png" for id in range(len(rows))])
    return fhdgpu.open_store(path)


@functools.cache
def million():
    """Return the store of a million rows, an index of it that all parts share, and 1,000 queries."""
    store = store_of(1_000_000, "million.fhd")
    return store, store.index(), np.load(WORK / "million/strangers.npy")


def median_milliseconds(index, queries, **options):
    """Return the median time of a search for one of the first 100 queries."""
    return 1e3 * np.median([seconds_once(index.search, query[None], **options) for query in queries[:100]])


def one_query():
    """Time one exact query, as a call and as a command."""
    store, index, queries = million()
    median_milliseconds(index, queries)  # maps the files
    yield "one query among a million", f"{median_milliseconds(index, queries):.0f} ms"
    times = [run_command("search", store.path, DATA / "coil-100/obj1__0.webp")[0] for _ in range(3)]
    yield "as a whole `fhdgpu search`", f"{np.median(times):.2f} s"


def batches():
    """Time exact search for many queries, and projecting the rows."""
    store, index, queries = million()
    shutil.rmtree(store.path / "projection")
    yield "projecting a million rows, once", f"{seconds_once(store.index().prepare):.0f} s"
    exact = seconds(index.search, queries)
    some_rows = index.vectors(range(20_000))
    brute_force = seconds(fhdgpu.chi2_distances, queries, some_rows, repeats=1) * len(index) / len(some_rows)
    yield "1,000 queries", f"{exact:.2f} s; {brute_force / exact:.0f}× faster than brute force"
    both = seconds_once(index.search, queries[:100], invariance="both")
    yield '100 queries with `invariance="both"`', f"{both:.1f} s"


def faiss():
    """Time a newly opened store beside FAISS's flat index, on one core.

    FAISS has no χ², so it gets the square roots, whose Euclidean distance ranks the rows nearly alike.
    """
    import faiss

    store = store_of(100_000, "tenth.fhd")
    queries = np.load(WORK / "million/strangers.npy")
    faiss.omp_set_num_threads(1)
    flat = faiss.IndexFlatL2(queries.shape[1])
    flat.add(np.sqrt(store.vectors()))
    with threadpoolctl.threadpool_limits(1):
        peer = seconds(flat.search, np.sqrt(queries), 10)
    index = store.index(n_jobs=1)
    nearest = index.distances(queries[:20]).argsort(axis=1, kind="stable")[:, :10]
    np.testing.assert_array_equal(index.search(queries).ids[:20], nearest)
    at_once = seconds(lambda: fhdgpu.open_store(store.path).index(n_jobs=1).search(queries))
    again = seconds(index.search, queries)
    for name, own in ("newly opened", at_once), ("searched before", again):
        yield (
            f"1,000 queries among 100,000, {name}",
            f"{own:.2f} s; FAISS takes {peer:.2f} s, {peer / own:.1f}× as long",
        )


def shortlist():
    """Time building, loading and using the shortlist's index, and measure its recall of the ten nearest rows."""
    store, index, queries = million()
    folder = store.path / "shortlists"
    shutil.rmtree(folder, ignore_errors=True)
    build = seconds_once(store.index().search, queries[:1], shortlist=50)
    megabytes = sum(file.stat().st_size for file in folder.iterdir()) / 1e6
    load = seconds_once(index.search, queries[:1], shortlist=50)
    yield "the shortlist's index", f"built in {build:.0f} s, {megabytes:.0f} MB, loaded in {load:.1f} s"
    exact_ids = index.search(queries).ids
    exact = seconds(index.search, queries)
    for size in 50, 70, 100:
        recall = np.mean(list(map(np.isin, index.search(queries, shortlist=size).ids, exact_ids)))
        approximate = seconds(index.search, queries, shortlist=size)
        yield (
            f"1,000 queries with `shortlist={size}`",
            f"{approximate:.2f} s; {exact / approximate:.0f}× faster than exact; recall at 10 of {recall:.3f}",
        )
    yield "one query with `shortlist=70`", f"{median_milliseconds(index, queries, shortlist=70):.1f} ms"


def matching():
    """Time optimal matching against aligned layers, in a table of distances and in a search."""
    fhd = fhdgpu.FHD("segments")
    rows = np.load(WORK / "segments/rows.npy")
    queries = np.load(WORK / "segments/strangers.npy")

    def against_aligned(function, *arguments, repeats=3):
        optimal = seconds(function, *arguments, repeats=repeats, matching="optimal")
        aligned = seconds(function, *arguments)
        return f"{optimal:.3f} s / {aligned:.3f} s = {optimal / aligned:.1f}"

    among = f"among {len(rows):,}, optimal against aligned"
    yield f"`distances` {among}", against_aligned(fhd.distances, queries[:200], rows)
    index = fhdgpu.Index(rows, fhd.metric).prepare()
    yield f"`search` for 1,000 queries {among}", against_aligned(index.search, queries)


def evaluate():
    """Time a whole leave-one-out evaluation."""
    elapsed, megabytes = run_command("evaluate", store_of(100_000, "tenth.fhd").path)
    yield "`fhdgpu evaluate`, 100,000 images", f"{elapsed:.0f} s, {megabytes:.0f} MB"


if __name__ == "__main__":
    PARTS = {part.__name__: part for part in (one_query, batches, faiss, shortlist, matching, evaluate)}
    print_table(["work", "measured"], (row for name in sys.argv[3:] or PARTS for row in PARTS[name]()))
