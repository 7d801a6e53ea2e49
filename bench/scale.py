"""Whole commands and large collections, on all cores.

    python -m bench.scale DATA WORK [start] [threads] [extract] [photos] [files] [dask] [search] [matching]

WORK is a scratch folder that grows to 20 GB. `search` needs `python -m bench.million DATA WORK/million`, and
`matching` needs `python -m bench.million DATA WORK/segments --method segments --rows 20000`.
"""

import os
import shutil
import sys
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
from PIL import Image
from skimage import data as shipped

import fhdgpu
from fhdgpu import FHD
from fhdgpu.backends import count_threads
from fhdgpu.descriptors import to_settings
from fhdgpu.search import Block, summarized
from fhdgpu.store import FileRecord, Manifest, Place, create, described_rows, write_shard, writing

from . import datasets
from .measures import median_seconds, print_table, run_command

DATA, WORK = map(Path, sys.argv[1:3])
COIL = DATA / "coil-100"


def seconds(function, repeats=3):
    return median_seconds(function, 0, repeats)


def typical(*words):
    return f"{np.median([run_command(*words)[0] for _ in range(3)]):.2f} s"


def fresh(name):
    shutil.rmtree(WORK / name, ignore_errors=True)
    return WORK / name


def start():
    image = COIL / "obj1__0.webp"
    yield "`import fhdgpu`, with Python's own start", typical("-c", "import fhdgpu")
    yield "`fhdgpu --help`", typical("--help")
    with tempfile.TemporaryDirectory() as cache:
        yield (
            "first `extract`, compiling",
            f"{run_command('extract', image, '-o', fresh('one'), NUMBA_CACHE_DIR=cache)[0]:.1f} s",
        )
        yield (
            "first `search`, compiling",
            f"{run_command('search', WORK / 'one', image, NUMBA_CACHE_DIR=cache)[0]:.1f} s",
        )
    yield (
        "`extract` of one image",
        f"{np.median([run_command('extract', image, '-o', fresh('one'))[0] for _ in range(3)]):.2f} s",
    )
    yield "`search` with an outside query", typical("search", WORK / "one", COIL / "obj2__0.webp")


def threads():
    images = list(map(fhdgpu.read_image, datasets.coil(DATA)[0]))
    x = FHD().transform(images[:3000])
    jobs = {
        "`composite`": lambda n: FHD(n_jobs=n).transform(images),
        "`segments`": lambda n: FHD("segments", n_jobs=n).transform(images[::24]),
        "`chi2_distances`": lambda n: fhdgpu.chi2_distances(x, n_jobs=n),
    }
    for name, job in jobs.items():
        yield (
            f"{name}, two cores against one",
            f"{seconds(lambda job=job: job(1)) / seconds(lambda job=job: job(2)):.2f}×",
        )


def extract():
    yield (
        "`fhdgpu extract`, all of COIL",
        "{:.1f} s, {:.0f} MB".format(*run_command("extract", COIL, "-o", fresh("coil"))),
    )
    paths, images = datasets.coil(DATA)[0], []
    decode = seconds(lambda: images.extend(map(fhdgpu.read_image, paths)), 1)
    floor = (decode + seconds(lambda: FHD(n_jobs=1).transform(images))) / count_threads()
    whole = seconds(lambda: fhdgpu.extract(COIL, fresh("coil")))
    yield (
        "`extract` over decoding plus computing, shared by the cores",
        f"{whole:.2f} s / {floor:.2f} s = {whole / floor:.2f}",
    )


def photos():
    rng, folder = np.random.default_rng(0), fresh("photos")
    folder.mkdir()
    for i, picture in enumerate(
        [shipped.astronaut(), shipped.coffee(), shipped.chelsea(), shipped.rocket()] * 4
    ):
        large = np.asarray(Image.fromarray(picture).resize((4000, 3000), Image.BICUBIC))
        Image.fromarray((large + rng.normal(0, 8, (3000, 4000, 1))).clip(0, 255).astype(np.uint8)).save(
            folder / f"{i}.jpg", quality=87
        )
    size = np.mean([file.stat().st_size for file in folder.iterdir()]) / 1e6
    rate = 16 / seconds(lambda: fhdgpu.extract(folder, fresh("large"), FHD(n_jobs=1)))
    yield f"12-megapixel JPEGs of {size:.1f} MB, one core", f"{rate:.1f} a second"


def linked_files(count):
    folder, paths = WORK / f"files{count}", datasets.coil(DATA)[0]
    for i in range(0 if folder.exists() else count):
        (link := folder / str(i % 100) / f"{i}.webp").parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(paths[i % len(paths)].resolve())
    return folder


def files():
    for count in 10_000, 100_000:
        yield (
            f"`fhdgpu extract`, {count:,} files",
            "{:.1f} s, {:.0f} MB".format(*run_command("extract", linked_files(count), "-o", fresh("many"))),
        )
    yield "the same again, with nothing new", typical("extract", linked_files(100_000), "-o", WORK / "many")


def dask():
    from distributed import LocalCluster

    def on(n_workers):
        with (
            LocalCluster(
                n_workers=n_workers, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
            ) as cluster,
            cluster.get_client() as client,
        ):
            return seconds(lambda: fhdgpu.extract(linked_files(10_000), fresh("dask"), scheduler=client))

    with mock.patch.dict(os.environ):  # a local cluster sets OMP_NUM_THREADS=1 in this process too
        ratio = on(1) / on(2)
    yield "two Dask workers against one", f"{ratio:.2f}×"


def store_of(rows, name):
    """Ready-made vectors as a store."""
    if not (path := WORK / name).exists():
        create(path, Manifest(to_settings(FHD()), FHD().revision, Place.of(path, str(WORK))))
        with writing(path) as writer:
            writer.clear_leftovers()
            for ids in np.split(np.arange(len(rows)), range(4304, len(rows), 4304)):
                batch = described_rows(
                    [FileRecord(f"{i % 100}/{i}.png", i) for i in ids],
                    *np.zeros((2, len(ids)), np.uint8),
                    rows[ids],
                    summarized(Block(rows[ids]), FHD().metric).summaries,
                )
                writer.commit([write_shard(path, batch)])
    return fhdgpu.open_store(path)


def search():
    rows = np.load(WORK / "million/rows.npy", "r")
    store, small = store_of(rows, "million.fhd"), store_of(rows[:100_000], "tenth.fhd")
    index, queries = store.index(), np.load(WORK / "million/strangers.npy")
    exact = index.search(queries)
    yield (
        "one query among a million",
        f"{1e3 * np.median([seconds(lambda q=q: index.search(q[None]), 1) for q in queries[:100]]):.0f} ms",
    )
    yield "as a whole `fhdgpu search`", typical("search", store.path, COIL / "obj1__0.webp")
    plain, part = seconds(lambda: index.search(queries)), np.array(rows[:50_000])
    brute = seconds(lambda: fhdgpu.chi2_distances(queries, part)) * len(rows) / len(part)
    yield "1000 queries", f"{plain:.2f} s; {brute / plain:.0f}× faster than brute force"
    both = seconds(lambda: index.search(queries, invariance="both"), 1)
    yield 'with `invariance="both"`', f"{both:.1f} s; {both / plain:.1f}× the time without"
    for size in 100, 300:
        recall = np.mean(list(map(np.isin, index.search(queries, shortlist=size).ids, exact.ids)))
        yield (
            f"with `shortlist={size}`, by scikit-learn",
            f"{seconds(lambda size=size: index.search(queries, shortlist=size), 1):.1f} s; "
            f"recall at 10 of {recall:.3f}",
        )
    yield (
        "`fhdgpu evaluate`, 100,000 images",
        "{:.0f} s, {:.0f} MB".format(*run_command("evaluate", small.path)),
    )


def matching():
    fhd, rows, queries = (
        FHD("segments"),
        np.load(WORK / "segments/rows.npy"),
        np.load(WORK / "segments/strangers.npy"),
    )
    index = fhdgpu.Index(rows, fhd.metric)
    for name, job in (
        ("`distances`", lambda **o: fhd.distances(queries[:200], rows, **o)),
        ("`search`", lambda **o: index.search(queries, **o)),
    ):
        optimal, aligned = seconds(lambda job=job: job(matching="optimal")), seconds(job)
        yield (
            f"{name} among {len(rows):,}, optimal against aligned",
            f"{optimal:.2f} s / {aligned:.2f} s = {optimal / aligned:.1f}",
        )


if __name__ == "__main__":
    PARTS = {part.__name__: part for part in (start, threads, extract, photos, files, dask, search, matching)}
    WORK.mkdir(exist_ok=True)
    print_table(["work", "measured"], (row for name in sys.argv[3:] or PARTS for row in PARTS[name]()))
