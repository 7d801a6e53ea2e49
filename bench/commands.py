"""Time the commands and the jobs on whole collections.

    python -m bench.commands DATA WORK [start] [growth] [--only WORD]

`start` runs each command as a whole process on a tiny input, with its code already compiled. `growth` times
each job in this process on one core, on a usual and a tenfold input, beside a peer or a part of the job that
no implementation can avoid. WORK keeps the images and stores for the next run.
"""

import argparse
import functools
import io
import os
import shutil
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure
from PIL import Image
from sklearn.decomposition import PCA
from sklearn.manifold import TSNE
from sklearn.metrics import ConfusionMatrixDisplay
from sklearn.metrics.pairwise import additive_chi2_kernel
from threadpoolctl import threadpool_limits

import fhdgpu
from fhdgpu import figures
from fhdgpu.drawings import draw_butterflies

from .measures import peak_megabytes, print_table, run_command

N_START_RUNS = 3
#: scikit-learn's χ² is timed for this many queries, and scaled to all of them.
N_PEER_QUERIES = 20


def write_tiny_inputs(work):
    """Write 16 drawn butterflies of 8 species, one more as a query, a tray of two, and two masks."""
    *labelled, (_, query) = draw_butterflies(17, side=64)
    for number, (species, image) in enumerate(labelled):
        (work / "images" / species).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(work / "images" / species / f"{number}.png")
    Image.fromarray(query).save(work / "query.png")
    (work / "views" / "one").mkdir(parents=True, exist_ok=True)
    Image.fromarray(query).save(work / "views" / "one" / "view.png")
    Image.fromarray(np.tile(np.pad(query, ((8, 8), (8, 8), (0, 0)), "edge"), (1, 2, 1))).save(
        work / "tray.png"
    )
    for name, corner in ("a", 4), ("b", 20):
        mask = np.zeros((32, 32), bool)
        mask[corner : corner + 8, corner : corner + 8] = True
        Image.fromarray(mask).save(work / f"{name}.png")


def start(options):
    """Print the time and memory of each command as a whole process, beside that of starting its libraries."""
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # An installed package has its bytecode.
    work = options.work / "tiny"
    write_tiny_inputs(work)
    store = work / "images.fhd"
    query = work / "query.png"
    fhdgpu.extract(work / "images", store)
    commands = {
        "Python with NumPy and Numba": ["-c", "import numpy, numba"],
        "`--help`": ["--help"],
        "`info`": ["info"],
        "`info STORE`": ["info", store],
        "`extract`": ["extract", work / "images", "-o", work / "new.fhd"],
        "`search`": ["search", store, query],
        "`classify`": ["classify", store, query],
        "`evaluate`": ["evaluate", store],
        "`export`": ["export", store, "-o", work / "vectors.npy"],
        "`export --dimensions 8`": ["export", store, "-o", work / "short.npy", "--dimensions", 8],
        "`duplicates`": ["duplicates", store],
        "`review`": ["review", store, "-o", work / "review.html"],
        "`split`": ["split", work / "tray.png", "-o", work / "specimens"],
        "`relate`": ["relate", work / "a.png", work / "b.png"],
        "`detect`": ["detect", work / "views", work / "tray.png"],
        "`show`": ["show", query, "-o", work / "figure.png"],
    }

    def measure(name):
        runs = []
        for _ in range(N_START_RUNS):
            shutil.rmtree(work / "new.fhd", ignore_errors=True)
            runs.append(run_command(*commands[name]))
        seconds, megabytes = min(runs)  # The first run may have compiled.
        return name, seconds, round(megabytes)

    print_table(["command", "seconds", "MB"], (measure(name) for name in commands if options.only in name))


class Comparison(NamedTuple):
    """A job at one size, and what it is timed beside."""

    ours: Callable
    peer: Callable
    peer_fraction: float = 1  # of the whole job that the peer's call does


@functools.cache
def catalogue_store(data, work, count):
    """Return a store of `count` evenly spaced shop images, labelled by their folders."""
    paths = sorted(Path(data, "catalogue").glob("*/*.jpg"))
    chosen = [paths[i * len(paths) // count] for i in range(count)]
    return fhdgpu.extract(chosen, work / f"catalogue-{count}.fhd")


def beside_chi2(store, ours):
    """Compare a job that needs all pairs of a store with scikit-learn's χ² distances alone."""
    vectors = np.array(store.vectors())
    queries = vectors[:N_PEER_QUERIES]
    return Comparison(ours, lambda: additive_chi2_kernel(queries, vectors), len(queries) / len(vectors))


def neighbor_table_job(data, work, count):
    """List the ten nearest images of every image."""
    store = catalogue_store(data, work, count)
    return beside_chi2(store, lambda: fhdgpu.neighbor_table(store, n_jobs=1))


def evaluate_job(data, work, count):
    """Leave one image out, with the retrieval scores."""
    store = catalogue_store(data, work, count)
    return beside_chi2(store, lambda: fhdgpu.evaluate(store, n_jobs=1))


def embedding_job(data, work, count):
    """Fit 256 dimensions and export the short vectors."""
    store = catalogue_store(data, work, count)
    return Comparison(
        lambda: fhdgpu.export(store, work / "short.npy", dimensions=256),
        lambda: PCA(256, random_state=0).fit_transform(np.sqrt(store.vectors())),
    )


def review_job(data, work, count):
    """Write the review page. The peer only decodes the files and maps as many images as the page does."""
    store = catalogue_store(data, work, count)

    def decode_and_map():
        for path in store.paths:
            Image.open(Path(store.root, path)).load()
        TSNE(max_iter=500, random_state=0).fit(np.sqrt(store.vectors()[:1200]))

    return Comparison(lambda: fhdgpu.review(store, work / "review.html", n_jobs=1), decode_and_map)


def split_job(data, work, count):
    """Split one tray of `count` drawn butterflies. The peer only decodes it and writes crops at known places."""
    side = 256
    n_columns = 5 if count <= 20 else 20
    tray = Image.new("RGB", (n_columns * side, count // n_columns * side), "white")
    butterflies = [image for _, image in draw_butterflies(8, side, seed=5)]
    boxes = []
    for number in range(count):
        row, column = divmod(number, n_columns)
        image = butterflies[number % len(butterflies)]
        boxes.append((column * side, row * side, (column + 1) * side, (row + 1) * side))
        tray.paste(Image.fromarray(image), boxes[-1], Image.fromarray(fhdgpu.find_objects(image) > 0))
    file = work / f"tray-{count}.jpg"
    tray.save(file, quality=90)

    def split():
        assert len(fhdgpu.split(file, work / "specimens", n_jobs=1).boxes) == count

    def crop():
        image = Image.open(file)
        for box in boxes:
            image.crop(box).save(work / "crop.png", compress_level=3)

    return Comparison(split, crop)


def as_png(figure):
    """Render a figure, which Matplotlib does only when it is saved."""
    figure.savefig(io.BytesIO(), format="png", dpi=130)


def contact_sheet_job(data, work, count):
    """Draw a sheet of objects. The peer shows the whole images in Matplotlib's subplots of the same size."""
    paths = sorted(Path(data, "potato-leaves").glob("*/*.jpg"))[:count]
    names = [path.name for path in paths]

    def plain_subplots():
        n_columns = int(np.ceil(np.sqrt(1.5 * count)))
        n_rows = int(np.ceil(count / n_columns))
        figure = Figure(figsize=(1.25 * n_columns, 1.4 * n_rows))
        for number, path in enumerate(paths, 1):
            axes = figure.add_subplot(n_rows, n_columns, number, xlabel=path.name, xticks=[], yticks=[])
            axes.imshow(Image.open(path))
        as_png(figure)

    return Comparison(lambda: as_png(figures.contact_sheet(paths, names)), plain_subplots)


def confusion_job(data, work, count):
    """Draw the confusion matrix of `count` classes, with 20 queries each and a fifth of them wrong."""
    rng = np.random.default_rng(0)
    truth = np.repeat(np.arange(count), 20)
    predicted = np.where(rng.random(len(truth)) < 0.2, rng.integers(count, size=len(truth)), truth)
    evaluation = fhdgpu.Evaluation([f"class {number}" for number in range(count)], truth, predicted)

    def scikit_learn():
        axes = Figure(
            figsize=figures.confusion(evaluation).get_size_inches(), layout="constrained"
        ).subplots()
        display = ConfusionMatrixDisplay(evaluation.confusion, display_labels=evaluation.classes)
        as_png(display.plot(ax=axes, include_values=count <= 30, xticks_rotation=60).figure_)

    return Comparison(lambda: as_png(figures.confusion(evaluation)), scikit_learn)


#: Each job's name, what it is timed beside, its usual size, and the function that prepares it.
GROWTH_JOBS = [
    ("`neighbor_table`: images", "scikit-learn's χ² alone", 290, neighbor_table_job),
    ("`evaluate`: images", "scikit-learn's χ² alone", 290, evaluate_job),
    ("`export`, 256 dimensions: images", "scikit-learn's PCA alone", 290, embedding_job),
    ("`review`: images", "decoding and t-SNE alone", 290, review_job),
    ("`split`: objects", "Pillow's decoding and cropping alone", 20, split_job),
    ("`contact_sheet`: images", "Matplotlib's subplots", 24, contact_sheet_job),
    ("`confusion`: classes", "scikit-learn's display", 10, confusion_job),
]


def cpu_seconds(function):
    """Return the processor time of one call, which other programs disturb less than the clock's."""
    started = time.process_time()
    function()
    return time.process_time() - started


def growth(options):
    """Print each job's time and memory at its usual and its tenfold size, and its peer's time."""

    os.environ["OMP_NUM_THREADS"] = "1"  # This also limits fhdgpu's own threads.

    def measure(prepare, count):
        job = prepare(options.data, options.work, count)
        with threadpool_limits(1):
            megabytes = peak_megabytes(job.ours)  # This call also loads and compiles all that the job needs.
            seconds = cpu_seconds(job.ours)
            peer_seconds = cpu_seconds(job.peer) / job.peer_fraction
        return f"{seconds:.2f} s ({peer_seconds:.2f} s), {megabytes:.0f} MB"

    def rows():
        for name, peer_name, usual, prepare in GROWTH_JOBS:
            if options.only in name:
                prepare(options.data, options.work, usual).ours()  # Imports must not count as memory.
                cells = [measure(prepare, count) for count in (usual, 10 * usual)]
                yield f"{name} {usual:,} / {10 * usual:,}", peer_name, *cells

    print_table(["job", "beside", "usual", "tenfold"], rows())


def main():
    """Print the tables that the command line names."""
    tables = {"start": start, "growth": growth}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("tables", nargs="*", default=list(tables))
    parser.add_argument("--only", default="", metavar="WORD", help="only the rows with this in their name")
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    for name in options.tables:
        tables[name](options)


if __name__ == "__main__":
    main()
