"""Duplicates beside pHash: edited copies, look-alikes, whole sets, and time. It needs the package ImageHash.

python -m bench.duplicates DATA FOLDER [copies] [lookalikes] [sets] [speed] [--images N]

FOLDER takes the generated files, and is reused by later runs. The thresholds in `fhdgpu.duplicates`
were set on the even-numbered files of the catalogue and of Leeds, with other seeds. Here it gets the odd ones.
"""

import argparse
import itertools
import shutil
import time
from collections import Counter
from pathlib import Path
from typing import NamedTuple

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


class Found(NamedTuple):
    """This is what a method reports."""

    pairs: list  # the paths of a group's first file and of another
    marked: list  # the paths of the files that are not needed


def find_ours(folder):
    """Return what fhdgpu reports. Folders count as no classes, which would only keep more files."""
    groups = fhdgpu.find_duplicates(folder, labels=False)
    pairs = [(group[0].path, copy.path) for group in groups for copy in group[1:]]
    return Found(pairs, [copy.path for group in groups for copy in group if not copy.keep])


def phashes(files):
    """Return the (images, 4) uint64 perceptual hashes of some files."""
    hashes = (imagehash.phash(Image.open(file), PHASH_SIDE).hash for file in files)
    return np.array([np.packbits(bits).view(np.uint64) for bits in hashes])


def phash_pairs(folder):
    """Return each pair of files in a folder whose hashes are near, by comparing all with all."""
    files = sorted(Path(folder).rglob("*.*"))
    paths = [file.relative_to(folder).as_posix() for file in files]
    words = phashes(files).T.copy()
    pairs = []
    for i, path in enumerate(paths):
        distances = sum(np.bitwise_count(word[:i] ^ word[i]).astype(np.uint16) for word in words)
        pairs += [(paths[j], path) for j in np.flatnonzero(distances <= PHASH_MAX_BITS)]
    return pairs


def source_of(path):
    """Return the number of the original in a name such as `17-cropped.jpg`."""
    return Path(path).stem.split("-")[0]


def edit_of(path):
    """Return the edit in a name such as `17-cropped.jpg`."""
    return Path(path).stem.split("-")[1]


def write_copies(originals, chosen_edits, folder, rng):
    """Write each original and one edited copy of it, in random order so that their times say nothing."""
    folder.mkdir(parents=True)
    for i, (original, edit) in enumerate(zip(originals, itertools.cycle(chosen_edits))):
        files = [
            (f"{i}-original{original.suffix}", original.read_bytes()),
            (f"{i}-{edit.__name__}.{edits.ending_of(edit)}", edits.encode(Image.open(original), edit, rng)),
        ]
        for j in rng.permutation(2):
            (folder / files[j][0]).write_bytes(files[j][1])


def copies(data, folder, _):
    """Print precision and recall on edited copies, and how many copies and originals are marked as not needed.

    Every reported pair counts for precision, and every original with its copy for recall.
    """
    products = held_out(data, "catalogue/*/*.jpg")
    photographs = held_out(data, "leeds-butterfly/images/*/*.jpg") + held_out(data, "potato-leaves/*/*.jpg")
    # Most of these are lossless, so no earlier compression tells which file came first.
    renderings = held_out(data, "coil-100/*__45.webp") + sorted(Path(data).glob("scenes/*/views/*/0.*"))
    sets = {
        "catalogue": (products, edits.EDITS),
        "photographs": (photographs, edits.EDITS),
        "subtle edits": (products[::5] + photographs, edits.SUBTLE_EDITS),
        "views": (renderings, edits.EDITS + edits.SUBTLE_EDITS),
    }
    for name, (originals, chosen_edits) in sets.items():
        if not (folder / name).exists():
            write_copies(originals, chosen_edits, folder / name, np.random.default_rng(SEED + 1))
        edit_by_source = {
            source_of(file): edit_of(file)
            for file in (folder / name).iterdir()
            if edit_of(file) != "original"
        }
        totals = Counter(edit_by_source.values())
        edit_names = [edit.__name__ for edit in chosen_edits]
        ours = find_ours(folder / name)
        columns = []
        for pairs in ours.pairs, phash_pairs(folder / name):
            true = [pair for pair in pairs if source_of(pair[0]) == source_of(pair[1])]
            found = Counter(edit_by_source[source_of(first)] for first, _ in true)
            recalls = [found[edit] / totals[edit] for edit in edit_names]
            columns.append([len(true) / len(pairs), len(true) / len(originals), *recalls])
        marked = Counter(map(edit_of, ours.marked))
        columns.append([np.nan, np.nan, *(marked[edit] / totals[edit] for edit in edit_names)])
        rows = zip(["precision", "recall", *edit_names], *(100 * np.array(columns)), strict=True)
        print_table([f"{len(originals)} of {name}", "fhdgpu", "pHash", "marked"], rows)
        plain = [edit.__name__ for edit in edits.PLAIN_EDITS]
        print(
            f"Plain copies marked: {sum(marked[edit] for edit in plain)} of {sum(totals[edit] for edit in plain)}"
        )
        print("Originals marked:", [path for path in ours.marked if edit_of(path) == "original"])
        print("Counted as false:", [pair for pair in ours.pairs if source_of(pair[0]) != source_of(pair[1])])


def lookalikes(data, folder, _):
    """Print how many pairs that differ in one small thing are listed, and how many lose a file.

    The second of each pair is also recompressed, resized or brightened.
    """
    rng = np.random.default_rng(SEED)
    products = (Image.open(path) for path in rng.permutation(held_out(data, "catalogue/*/*.jpg")))
    photographs = map(Image.open, held_out(data, "leeds-butterfly/images/*/*.jpg"))
    views = (
        [Image.open(Path(data, f"coil-100/obj{n}__{angle + turn}.webp")) for turn in (0, 5)]
        for angle in (0, 120, 240)
        for n in range(1, 101)
    )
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
        "products in black and in charcoal": (
            150,
            lambda: edits.products_in_other_shade(next(products), rng),
        ),
        "frames with another subtitle": (
            150,
            lambda: edits.frames_with_other_subtitle(next(photographs), rng),
        ),
        "COIL views 5° apart": (300, lambda: next(views)),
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
        ours = find_ours(images)
        listed = [
            sum(source_of(a) == source_of(b) for a, b in pairs) for pairs in (ours.pairs, phash_pairs(images))
        ]
        print(name, "that are marked:", *ours.marked)
        rows.append([name, count, len(ours.marked), *listed])
    print_table(["look-alikes", "pairs", "marked", "listed by fhdgpu", "by pHash"], rows)


def sets(data, folder, _):
    """Print how many files are marked in unedited sets, how many pairs are listed, and how many join two classes."""
    class_of = {
        "leaves": lambda path: Path(path).parent,
        "mpeg-7": lambda path: Path(path).parent,
        "omniglot": lambda path: Path(path).parent,
        "coil-100": lambda path: path.split("__")[0],
        "formats/awkward/scans": lambda path: path,
        "formats/awkward/not-copies": lambda path: Path(path).parent,
        "formats/awkward/worse-copies": source_of,
    }
    rows = []
    for name, label in class_of.items():
        ours = find_ours(Path(data, name))
        print(name, "marked:", *ours.marked)
        found = ours.pairs, phash_pairs(Path(data, name))
        cells = [f"{len(pairs)} ({sum(label(a) != label(b) for a, b in pairs)})" for pairs in found]
        rows.append([name, len(ours.marked), *cells])
    print_table(["pairs (across classes)", "marked", "fhdgpu", "pHash"], rows)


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
    """Time the search, with the files in the page cache."""
    rows = []
    workloads = [
        ("a tenth are copies", write_collection, count, count // 10),
        ("all are copies of one", write_copies_of_one, count // 10, count // 10 - 1),
    ]
    for name, write, n_images, n_copies in workloads:
        images = folder / f"{write.__name__}-{n_images}"
        if not images.exists():
            write(data, images, n_images)
        start = time.perf_counter()
        pairs, marked = find_ours(images)
        seconds = time.perf_counter() - start
        phashes(images.rglob("*.jpg"))
        hashing_seconds = time.perf_counter() - start - seconds
        n_true = sum(source_of(first) == source_of(second) for first, second in pairs)
        found = f"{n_true} of {n_copies}"
        rows.append([name, n_images, seconds, found, len(pairs) - n_true, len(marked), hashing_seconds])
    print_table(["workload", "images", "seconds", "found", "false", "marked", "pHash: hashing"], rows)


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
