"""Duplicates beside pHash: edited copies, look-alikes, whole sets, and time. It needs the package ImageHash.

python -m bench.duplicates DATA FOLDER [copies] [lookalikes] [sets] [speed] [--images N]

FOLDER takes the generated files and the stores, and is reused by later runs. The thresholds in `fhdgpu.duplicates`
were set on the even-numbered files of the catalogue and of Leeds, with other seeds. Here it gets the odd ones.
"""

import argparse
import itertools
import shutil
import time
from collections import Counter
from pathlib import Path

import cv2
import imagehash
import numpy as np
from PIL import Image

import fhdgpu

from . import edits
from .measures import print_table

SEED = 2718
PHASH_SIDE = 16  # 256 bits
PHASH_MAX_BITS = 32


def held_out(data, pattern):
    """Return the odd-numbered files that match a pattern, on which no threshold was tuned."""
    return sorted(Path(data).glob(pattern))[1::2]


def store_of(images, path):
    """Extract with the quickest method. Duplicates do not depend on it."""
    return fhdgpu.extract(images, path, fhdgpu.ColorHistogram(object="whole"))


def our_pairs(store):
    """Return each (file to keep, copy) that fhdgpu reports."""
    return [(group[0].path, copy.path) for group in fhdgpu.find_duplicates(store) for copy in group[1:]]


def phashes(store):
    """Return the (images, 4) uint64 perceptual hashes of a store's files."""
    hashes = (imagehash.phash(Image.open(Path(store.root, path)), PHASH_SIDE).hash for path in store.paths)
    return np.array([np.packbits(bits).view(np.uint64) for bits in hashes])


def phash_pairs(store, hashes=None):
    """Return each pair whose hashes are near, by comparing all with all."""
    words = (phashes(store) if hashes is None else hashes).T.copy()
    pairs = []
    for i, path in enumerate(store.paths):
        distances = sum(np.bitwise_count(word[:i] ^ word[i]).astype(np.uint16) for word in words)
        pairs += [(store.paths[j], path) for j in np.flatnonzero(distances <= PHASH_MAX_BITS)]
    return pairs


METHODS = {"fhdgpu": our_pairs, "pHash": phash_pairs}


def source_of(path):
    """Return the number of the original in a name such as `17-cropped.jpg`."""
    return Path(path).stem.split("-")[0]


def write_copies(originals, folder, rng):
    """Write each original and one edited copy of it, in random order so that their times say nothing."""
    folder.mkdir(parents=True)
    for i, (original, edit) in enumerate(zip(originals, itertools.cycle(edits.EDITS))):
        files = [
            (f"{i}-original{original.suffix}", original.read_bytes()),
            (f"{i}-{edit.__name__}.jpg", edits.encode(Image.open(original), edit, rng)),
        ]
        for j in rng.permutation(2):
            (folder / files[j][0]).write_bytes(files[j][1])


def copies(data, folder, _):
    """Print precision and recall on edited copies.

    Every reported pair counts for precision, and every original with its copy for recall.
    """
    sets = {
        "catalogue": held_out(data, "catalogue/*/*.jpg"),
        "photographs": held_out(data, "leeds-butterfly/images/*/*.jpg")
        + held_out(data, "potato-leaves/*/*.jpg"),
    }
    for name, originals in sets.items():
        if not (folder / name).exists():
            write_copies(originals, folder / name, np.random.default_rng(SEED + 1))
        store = store_of(folder / name, folder / f"{name}.fhd")
        edit_names = [edit.__name__ for edit in edits.EDITS]
        edit_of = {str(i): edit_names[i % len(edit_names)] for i in range(len(originals))}
        totals = Counter(edit_of.values())
        columns = []
        for method, find_pairs in METHODS.items():
            pairs = find_pairs(store)
            true = [pair for pair in pairs if source_of(pair[0]) == source_of(pair[1])]
            found = Counter(edit_of[source_of(first)] for first, _ in true)
            recalls = [found[edit] / totals[edit] for edit in edit_names]
            columns.append([len(true) / len(pairs), len(true) / len(originals), *recalls])
            if method == "fhdgpu":
                kept = Counter(edit_of[source_of(best)] for best, _ in true if "original" not in best)
                print(f"\nThe copy is kept instead of the original in {kept.total()} pairs:", dict(kept))
                print("Counted as false:", *sorted(set(pairs) - set(true)))
        rows = zip(["precision", "recall", *edit_names], *(100 * np.array(columns)), strict=True)
        print_table([f"{len(originals)} of {name}", *METHODS], rows)


def lookalikes(data, folder, _):
    """Print how many pairs that differ in one small thing are called copies.

    The second of each pair is also recompressed, resized or brightened.
    """
    rng = np.random.default_rng(SEED)
    products = (Image.open(path) for path in rng.permutation(held_out(data, "catalogue/*/*.jpg")))
    kinds = {
        "pages with one other word": (60, lambda: edits.pages_with_other_word(rng)),
        "products with another small print": (
            300,
            lambda: edits.products_with_other_print(next(products), rng),
        ),
        "products in a slightly other color": (
            300,
            lambda: edits.products_in_other_color(next(products), rng),
        ),
    }
    rows = []
    for name, (count, make_pair) in kinds.items():
        shutil.rmtree(images := folder / name, ignore_errors=True)
        images.mkdir(parents=True)
        for i, edit in zip(
            range(count), itertools.cycle([edits.recompressed, edits.resized, edits.brightened])
        ):
            first, second = make_pair()
            first.save(images / f"{i}-first.jpg", quality=90)
            (images / f"{i}-{edit.__name__}.jpg").write_bytes(edits.encode(second, edit, rng))
        store = store_of(images, folder / f"{name}.fhd")
        found = [
            [a for a, b in find_pairs(store) if source_of(a) == source_of(b)]
            for find_pairs in METHODS.values()
        ]
        print(name, "that fhdgpu calls copies:", *found[0])
        rows.append([name, count, *map(len, found)])
    print_table(["called copies", "pairs", *METHODS], rows)


def sets(data, folder, _):
    """Print how many pairs are reported in unedited sets, and how many of those join two classes or objects."""
    class_of = {
        "leaves": lambda path: Path(path).parent,
        "mpeg-7": lambda path: Path(path).parent,
        "coil-100": lambda path: path.split("__")[0],
        "formats/awkward/scans": lambda path: path,
    }
    rows = []
    for name, label in class_of.items():
        store = store_of(Path(data, name), folder / f"{Path(name).name}.fhd")
        found = [find_pairs(store) for find_pairs in METHODS.values()]
        print(name, "by fhdgpu:", *found[0][:100])
        cells = [f"{len(pairs)} ({sum(label(a) != label(b) for a, b in pairs)})" for pairs in found]
        rows.append([name, len(store), *cells])
    print_table(["pairs (across classes)", "images", *METHODS], rows)


def collection_sources(data, count):
    """Return the files that `write_collection` warps, one after the other, into `count` images."""
    patterns = "catalogue/*/*.jpg", "leeds-butterfly/images/*/*.jpg", "potato-leaves/*/*.jpg"
    paths = [path for pattern in patterns for path in sorted(Path(data).glob(pattern))]
    return list(np.random.default_rng(SEED).permutation(paths)[: count // 20])


def write_collection(data, folder, count):
    """Write 224 × 224 JPEG files, a tenth of them edited copies of others.

    The others are shop images and photographs, each warped at random. Many are look-alikes of each other.
    """
    rng = np.random.default_rng(SEED)
    sources = [cv2.resize(cv2.imread(str(path)), (224, 224)) for path in collection_sources(data, count)]
    grid = np.dstack(np.meshgrid(np.arange(224), np.arange(224))).astype(np.float32)
    for i in range(count * 9 // 10):
        shifts = cv2.resize(
            rng.normal(0, 14, (5, 5, 2)).astype(np.float32), (224, 224), interpolation=cv2.INTER_CUBIC
        )
        image = cv2.remap(
            sources[i % len(sources)], grid + shifts, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT
        )
        (part := folder / str(i // 1000)).mkdir(parents=True, exist_ok=True)
        cv2.imwrite(str(part / f"{i}-original.jpg"), image, [cv2.IMWRITE_JPEG_QUALITY, 85])
        if i % 9 == 0:
            edit = edits.EDITS[i // 9 % len(edits.EDITS)]
            content = edits.encode(Image.open(part / f"{i}-original.jpg"), edit, rng)
            (part / f"{i}-{edit.__name__}.jpg").write_bytes(content)


def write_copies_of_one(data, folder, count):
    """Write copies of one photograph that are all resized and compressed differently."""
    rng = np.random.default_rng(SEED)
    original = held_out(data, "leeds-butterfly/images/*/*.jpg")[0]
    image = Image.open(original)
    folder.mkdir(parents=True)
    shutil.copy(original, folder / "0-original.jpg")
    for i in range(count - 1):
        (folder / f"0-{i}.jpg").write_bytes(edits.encode(image, edits.resized, rng))


def speed(data, folder, count):
    """Time the search after extraction, with the files in the page cache."""
    rows = []
    workloads = [
        ("a tenth are copies", write_collection, count, count // 10),
        ("all are copies of one", write_copies_of_one, count // 10, count // 10 - 1),
    ]
    for name, write, n_images, n_copies in workloads:
        images = folder / f"{write.__name__}-{n_images}"
        if not images.exists():
            write(data, images, n_images)
        store = store_of(images, f"{images}.fhd")
        start = time.perf_counter()
        pairs = our_pairs(store)
        seconds = time.perf_counter() - start
        hashes = phashes(store)
        hashing_seconds = time.perf_counter() - start - seconds
        if write is write_collection:
            phash_pairs(store, hashes)
        peer_seconds = time.perf_counter() - start - seconds
        n_true = sum(source_of(first) == source_of(second) for first, second in pairs)
        rows.append(
            [
                name,
                n_images,
                seconds,
                f"{n_true} of {n_copies}",
                len(pairs) - n_true,
                hashing_seconds,
                peer_seconds,
            ]
        )
    print_table(["workload", "images", "seconds", "found", "false", "pHash: hashing", "and matching"], rows)


if __name__ == "__main__":
    PARTS = {part.__name__: part for part in (copies, lookalikes, sets, speed)}
    parser = argparse.ArgumentParser()
    parser.add_argument("data")
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="*", default=list(PARTS))
    parser.add_argument("--images", type=int, default=100_000)
    arguments = parser.parse_args()
    for name in arguments.parts:
        PARTS[name](arguments.data, arguments.folder, arguments.images)
