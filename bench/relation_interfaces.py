"""Time relations, soft masks, volumes, the classifier and duplicates on tiny, usual and tenfold inputs, on one core.

    python -m bench.relation_interfaces PEERS [WORD...] [--memory]

PEERS holds `fhd/`, `pymeanshift/` and `enlacement/`. Words choose the rows whose names hold them. With `--memory`, the
table has each call's peak of NumPy memory instead of its time. The cases have the form that `bench.interfaces` takes.
"""

import argparse
import functools
import itertools
import os
import tempfile
from pathlib import Path

import cv2
import numpy as np
import shapely
from PIL import Image
from scipy.signal import fftconvolve
from skimage import data, draw
from sklearn.model_selection import cross_val_predict
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

import fhdgpu
from fhdgpu.benchmark.inputs import softmax_pairs
from fhdgpu.drawings import draw_butterflies

from . import edits
from .datasets import organs
from .duplicates import phash_pairs
from .interfaces import SIDES, Part, call, rows
from .measures import peak_megabytes, print_table
from .peers import Original
from .relations import authors_enlacement, nuclei
from .test_forces import PEER, pair

FRAME_SIDE = 720
# The authors' code for enlacement is slow, so it is timed on this many of the 180 directions.
PEER_DIRECTIONS = 4


def random_polygons(count, n_vertices=12):
    """Return (count, vertices, 2) star-shaped polygons, of which many overlap in a large frame."""
    rng = np.random.default_rng(1)
    angles = 2 * np.pi * np.arange(n_vertices) / n_vertices
    radii = rng.uniform(20, 90, (count, n_vertices, 1))
    centers = rng.uniform(90, FRAME_SIDE - 90, (count, 1, 2))
    return centers + radii * np.column_stack([np.cos(angles), np.sin(angles)])


def awkward_pair(kind, side):
    """Return two uint8 masks: those of `pair`, or two kinds of noise that fill the same frame."""
    if kind != "mixed noise":
        return pair(kind, side)
    noise = np.random.default_rng(1).random((side, side))
    return np.uint8(255) * (noise < 0.4), np.uint8(255) * (noise > 0.6)


def relations(peers):
    """Yield the cases of `relate`, `pairwise_relations` and `relation_table`. The peer gives only histograms."""
    histogram = call(Original(peers).histogram, n=360)

    def one_pair(kind, side):
        a, b = awkward_pair(kind, side)
        return lambda: fhdgpu.relate(a, b).phrase, call(histogram, a, b)

    for kind, sides in ("horses", SIDES), ("disk in ring", SIDES), ("mixed noise", (16, 128, 400)):
        yield f"`relate`, {kind}: side", sides, f"{PEER}, the histogram alone", call(one_pair, kind)

    def frame(kind, count):
        polygons = random_polygons(count)
        masks = np.array([draw.polygon2mask((FRAME_SIDE, FRAME_SIDE), polygon) for polygon in polygons])
        objects = {
            "masks": masks,
            "labels": (masks * np.arange(1, count + 1, dtype=np.uint8)[:, None, None]).max(axis=0),
            "boxes": np.hstack([polygons.min(axis=1), polygons.max(axis=1)]),
            "polygons": polygons,
        }[kind]
        first_pair = call(histogram, *(masks[:2] * np.uint8(255)))
        n_pairs = count * (count - 1) / 2
        return lambda: fhdgpu.pairwise_relations(objects, kind=kind).phrase, Part(first_pair, 1 / n_pairs)

    for kind in "masks", "labels", "boxes", "polygons":
        yield f"`pairwise_relations`: {kind}", (2, 20, 64), f"{PEER}, from one pair", call(frame, kind)

    def neighbors(objects, **options):
        table = call(fhdgpu.relation_table, objects, **options)
        two_nuclei = [np.uint8(255) * (nuclei(2) == label) for label in (1, 4)]
        return table, Part(call(histogram, *two_nuclei), 2 / len(table()))

    def label_map(count):
        return neighbors(nuclei(round(count**0.5)), kind="labels", max_distance=30)

    def districts(count):
        seeds = shapely.multipoints(np.random.default_rng(1).random((count, 2)))
        cells = shapely.get_parts(shapely.voronoi_polygons(seeds))
        return neighbors(list(shapely.segmentize(cells, 0.1 / count**0.5)), max_distance=0)

    beside = f"{PEER}, from one pair at 60²"
    yield "`relation_table`, near pairs: nuclei", (4, 400, 4096), beside, label_map
    yield "`relation_table`, touching pairs: districts", (4, 100, 1000), beside, districts


def enlacements(peers):
    """Yield the cases of `enlacement` and `interlacement`."""
    authors = authors_enlacement(peers)

    def case(function, kind, side):
        a, b = awkward_pair(kind, side)
        n_orders = 2 if function is fhdgpu.interlacement else 1
        theirs = call(authors, a, b, PEER_DIRECTIONS, n_jobs=None)
        return call(function, a, b), Part(theirs, PEER_DIRECTIONS / 180 / n_orders)

    for function, kind, sides in [
        (fhdgpu.enlacement, "disk in ring", SIDES),
        (fhdgpu.enlacement, "mixed noise", (16, 64, 200)),
        (fhdgpu.interlacement, "disk in ring", SIDES),
    ]:
        yield f"`{function.__name__}`, {kind}: side", sides, "the authors' code", call(case, function, kind)


def correlations(peers):
    """Yield the cases of the loss and of volumes, beside the FFT convolution that they cannot do without."""
    beside = "one `fftconvolve`"

    def softmax(function, n_axes, side):
        a, b = softmax_pairs(1, (side,) * n_axes)[:, 0]
        return call(function, a, b), call(fftconvolve, a, b)

    for name, function, n_axes, sides in [
        ("`relation_loss`", call(fhdgpu.relation_loss, direction="left"), 2, SIDES),
        ("`relate_volumes`, softmax", fhdgpu.relate_volumes, 3, (8, 48, 104)),
    ]:
        yield f"{name}: side", sides, beside, call(softmax, function, n_axes)

    def all_pairs(function, count):
        labels = organs((64, 96, 96), count)
        a, b = (np.float32(labels == label) for label in (1, 2))
        return call(function, labels), Part(call(fftconvolve, a, b), 2 / count / (count - 1))

    for function in fhdgpu.pairwise_volume_force_histograms, fhdgpu.pairwise_volume_relations:
        yield f"`{function.__name__}`: organs", (2, 6, 20), f"{beside} a pair", call(all_pairs, function)


def classification(peers):
    """Yield the cases of `Classifier` and `suspect_labels`, beside an untuned SVC on the vectors' square roots."""
    counts = 12, 600, 6000
    beside = "scikit-learn's `SVC`, untuned"
    with tempfile.TemporaryDirectory() as work:

        @functools.cache
        def labelled(count):
            """Return a store of butterflies, its vectors, and its labels, of which a tenth are changed at random."""
            for number, (species, image) in enumerate(draw_butterflies(count, 64, seed=1)):
                Path(work, str(count), species).mkdir(parents=True, exist_ok=True)
                Image.fromarray(image).save(Path(work, str(count), species, f"{number}.png"))
            store = fhdgpu.extract(Path(work, str(count)), Path(work, f"{count}.fhd"))
            labels = np.array([Path(path).parent.name for path in store.paths])
            labels[5::10] = np.random.default_rng(1).choice(labels, len(labels[5::10]))
            return store, store.vectors(), labels

        @functools.cache
        def fitted(count):
            _, vectors, labels = labelled(count)
            return fhdgpu.Classifier().fit(vectors, labels), SVC().fit(np.sqrt(vectors), labels)

        def fit(count):
            _, vectors, labels = labelled(count)
            return call(fhdgpu.Classifier().fit, vectors, labels), call(SVC().fit, np.sqrt(vectors), labels)

        def predict(n_queries, count):
            ours, theirs = fitted(count)
            queries = labelled(600)[1][:n_queries]
            return call(ours.predict, queries), lambda: theirs.predict(np.sqrt(queries))

        def predict_image(count):
            ours, theirs = fitted(count)
            # The species take turns, so that a large classifier cannot answer from one cell.
            queries = itertools.cycle([image] for _, image in draw_butterflies(20, seed=2))
            describe = fhdgpu.FHD().transform
            return lambda: ours.predict(next(queries)), lambda: theirs.predict(
                np.sqrt(describe(next(queries)))
            )

        def suspects(count):
            store, vectors, labels = labelled(count)
            halves = np.arange(count).reshape(-1, 2).T
            theirs = call(cross_val_predict, SVC(), np.sqrt(vectors), labels, cv=[halves, halves[::-1]])
            return call(fhdgpu.suspect_labels, store, labels.tolist()), theirs

        yield "`Classifier.fit`: vectors", counts, beside, fit
        yield "`Classifier.predict`, 600 vectors: labelled", counts, beside, call(predict, 600)
        yield "`Classifier.predict`, one image: labelled", counts, beside, predict_image
        yield "`suspect_labels`: rows", counts, f"{beside}, on two folds", suspects


def duplicates(peers):
    """Yield the cases of `find_duplicates`, on warps of three photographs and edited copies of those."""
    photographs = [cv2.resize(image, (224, 224)) for image in (data.astronaut(), data.cat(), data.coffee())]
    grid = np.dstack(np.meshgrid(np.arange(224), np.arange(224))).astype(np.float32)
    with tempfile.TemporaryDirectory() as work:

        def case(is_original, count):
            rng = np.random.default_rng(1)
            folder = Path(tempfile.mkdtemp(dir=work))
            for number in range(count):
                if is_original(number):
                    shifts = cv2.resize(np.float32(rng.normal(0, 14, (5, 5, 2))), (224, 224))
                    source = photographs[number % len(photographs)]
                    original = Image.fromarray(cv2.remap(source, grid + shifts, None, cv2.INTER_LINEAR))
                    original.save(folder / f"{number}.jpg", quality=85)
                else:
                    edit = edits.pick(rng, edits.EDITS)
                    (folder / f"{number}.jpg").write_bytes(edits.encode(original, edit, rng))
            return call(fhdgpu.find_duplicates, folder), call(phash_pairs, folder)

        few_copies = call(case, lambda number: number % 10 < 9)
        all_copies = call(case, lambda number: number == 0)
        yield "`find_duplicates`, a tenth are copies: files", (10, 200, 2000), "pHash", few_copies
        yield "`find_duplicates`, all are edits of one: files", (3, 40, 400), "pHash", all_copies


GROUPS = relations, enlacements, correlations, classification, duplicates


def warm_peak_megabytes(function):
    """Return the peak memory of a call that has loaded and compiled all that it needs."""
    function()
    return peak_megabytes(function)


def memory_rows(peers, words):
    """Yield the name of each chosen case, and its peak memory at each size."""
    for cases in GROUPS:
        for name, sizes, _, make in cases(peers):
            if not words or any(word in name for word in words):
                peaks = [warm_peak_megabytes(make(size)[0]) for size in sizes]
                yield f"{name} {' / '.join(map(str, sizes))}", *peaks


def main():
    """Print the table of times, or that of memory."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peers", type=Path)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--memory", action="store_true")
    options = parser.parse_args()
    os.environ.update(OMP_NUM_THREADS="1", FHDGPU_DEVICE="cpu")
    cv2.setNumThreads(1)
    with threadpool_limits(1):
        if options.memory:
            print_table(
                ["call", "tiny, MB", "usual, MB", "tenfold, MB"], memory_rows(options.peers, options.words)
            )
        else:
            header = ["call", "beside", "tiny, ms", "usual, ms", "tenfold, ms"]
            print_table(header, rows(options.peers, options.words, GROUPS))


if __name__ == "__main__":
    main()
