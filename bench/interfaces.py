"""Each public function on tiny, usual and tenfold inputs, beside its fastest peer or else its floor, on one core.

    python -m bench.interfaces PEERS [WORD...]

A floor is the time that a call's least operations, or least bytes, take at the core's measured peak.
"""

import functools
import os
import shutil
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image
from scipy import ndimage
from skimage import color, data, draw, filters, measure, transform
from sklearn.metrics.pairwise import additive_chi2_kernel, chi2_kernel
from threadpoolctl import threadpool_limits

import fhdgpu
from fhdgpu import FHD
from fhdgpu.benchmark.inputs import blended_vectors
from fhdgpu.benchmark.timing import measure_peak
from fhdgpu.compat import fhd as old
from fhdgpu.compat import hofpy
from fhdgpu.drawings import draw_butterflies
from fhdgpu.outputs import replacing
from fhdgpu.runtime import use_device

from .measures import median_seconds, print_table
from .peers import Original
from .test_forces import PEER, pair

RNG = np.random.default_rng(0)
SIDES = (16, 128, 1280)
call = functools.partial


class Floor(NamedTuple):
    operations: float
    bytes: float


class Part(NamedTuple):
    """A peer's call that does only this share of the job."""

    function: object
    share: float


def photo(side):
    return np.asarray(Image.fromarray(data.astronaut()).resize((side, side)))


def forces(original):
    """Each case is a name, three sizes, what it stands beside, and a function from a size to both."""

    def crisp(kind, force, side):
        given = pair(kind, side)
        return call(fhdgpu.force_histogram, *given, force=force), call(original.histogram, *given, force)

    def soft(force, side):
        a, b = (cv2.blur(mask, (5, 5)) for mask in pair("horses", side))
        return call(fhdgpu.force_histogram, a / 255, b / 255, force=force), call(
            original.fuzzy_histogram, a, b, force
        )

    for force in 0, 2:
        for kind in "horses", "noise", "thin lines":
            yield f"`force_histogram`, {kind}, r = {force}: side", SIDES, PEER, call(crisp, kind, force)
        yield f"`force_histogram`, memberships, r = {force}: side", SIDES, PEER, call(soft, force)

    def of_horses(function, force, side):
        return call(function, *pair("horses", side)), call(original.histogram, *pair("horses", side), force)

    yield "`compat.hofpy.F02Hist`: side", SIDES, PEER, call(of_horses, hofpy.F02Hist, "hybrid")
    yield "`compat.fhd.fhistogram`: side", SIDES, PEER, call(of_horses, old.fhistogram, 0)

    def frame(function, kind, count):
        turns = np.exp(2j * np.pi * np.arange(12) / 12) * RNG.uniform(20, 90, (count, 12))
        polygons = (turns + RNG.uniform(90, 630, (count, 2)).view(complex)).view(float).reshape(count, 12, 2)
        given = polygons if kind == "polygons" else np.hstack([polygons.min(axis=1), polygons.max(axis=1)])
        a, b = (np.uint8(255) * draw.polygon2mask((720, 720), polygon) for polygon in polygons[:2])
        return call(function, given, kind=kind), Part(call(original.histogram, a, b), 2 / count / (count - 1))

    for function, kind in [
        (fhdgpu.pairwise_force_histograms, "boxes"),
        (fhdgpu.pairwise_force_histograms, "polygons"),
    ]:
        yield (
            f"`{function.__name__}`: {kind}",
            (2, 20, 200),
            f"{PEER}, from one pair",
            call(frame, function, kind),
        )


def descriptors(original):
    def layers(side):
        return [np.uint8(255) * (photo(side)[..., 1] // 64 == layer) for layer in range(4)]

    pipeline = functools.cache(
        lambda side: median_seconds(lambda: original.histograms(original.layers(photo(side))))
    )
    histograms = functools.cache(lambda side: median_seconds(call(original.histograms, layers(side))))

    def described(descriptor, peer):
        return lambda side: (call(descriptor.transform, [photo(side)]), peer(side))

    yield (
        "`mean_shift`: side",
        SIDES,
        "EDISON",
        lambda s: (call(fhdgpu.mean_shift, photo(s)), call(original.segment, photo(s), 8, 4, 100)),
    )
    for fhd in FHD(), FHD(max_side=None), FHD("segments", max_side=None), FHD(force="hybrid"):
        yield f"`{fhd!r}`: side", SIDES, "the original", described(fhd, pipeline)
    for fhd in FHD("levels", max_side=None), FHD("palette", max_side=None).fit([photo(128)]):
        yield f"`{fhd!r}`: side", SIDES, "its histograms alone", described(fhd, histograms)
    yield (
        "`compat.fhd.fhd`: side",
        SIDES,
        "its histograms alone",
        lambda s: (call(old.fhd, layers(s)), histograms(s)),
    )
    yield (
        "`compat.fhd.decomposition`: side",
        SIDES,
        "the original",
        lambda s: (call(old.decomposition, photo(s), 4, 8, 4, 100), call(original.layers, photo(s))),
    )

    def batch(descriptor, peer, count):
        images = [photo(side) for side in RNG.integers(16, 200, count)]
        return call(descriptor.transform, images), peer(images)

    def each(function):
        return lambda images: Part(lambda: list(map(function, images[:20])), min(20 / len(images), 1))

    def lab_histogram(image):
        return cv2.calcHist(
            [cv2.cvtColor(image, cv2.COLOR_RGB2Lab)], [0, 1, 2], None, [5, 11, 11], [0, 256] * 3
        )

    def polar_spectrum(image):
        return np.abs(np.fft.fft2(transform.warp_polar(color.rgb2gray(image), output_shape=(128, 48))))

    def lab_histograms(images):
        return lambda: list(map(lab_histogram, images))

    def compass_floor(images):
        """Each pixel adds to 6 bins, and each of its four pairs to 10, with a product for each."""
        n_bytes = sum(image.size for image in images)
        return Floor(2 * 46 * n_bytes / 3, n_bytes)

    for descriptor, name, peer in [
        (FHD(), "the original", each(lambda image: original.histograms(original.layers(image)))),
        (fhdgpu.ColorHistogram(), "OpenCV, with hard bins and no object", lab_histograms),
        (fhdgpu.GFD(), "scikit-image's polar warp, and an FFT", each(polar_spectrum)),
        (fhdgpu.Compass(), "floor", compass_floor),
    ]:
        yield (
            f"`{descriptor!r}`: images of mixed sizes",
            (3, 100, 1000),
            name,
            call(batch, descriptor, peer),
        )

    def tray(spacing, side):
        """Return `find_objects` and its peer for speckled disks, `spacing` pixels apart on a grainy card."""
        spacing = min(spacing, side)
        y, x = np.indices((side, side)) % spacing - spacing / 2
        inside = np.hypot(y, x)[..., None] < spacing / 3
        disks = RNG.integers(20, 160, (side, side, 3), np.uint8)
        image = np.where(inside, disks, RNG.integers(238, 243, (side, side, 1), np.uint8))
        return call(fhdgpu.find_objects, image), call(threshold_and_label, image)

    def threshold_and_label(image):
        gray = color.rgb2gray(image)
        return measure.label(ndimage.binary_fill_holes(gray < filters.threshold_otsu(gray)))

    for name, spacing in ("few", 320), ("dense", 8):
        peer = "scikit-image's threshold, filled and labelled"
        yield f"`find_objects`, {name} objects: side", SIDES, peer, call(tray, spacing)


def distances(original):
    def table(ours, theirs, count):
        x = blended_vectors(count, 0)
        return call(ours, x), Part(call(theirs, x[:100], x), min(100 / count, 1))

    for ours, theirs in (fhdgpu.chi2_distances, additive_chi2_kernel), (fhdgpu.chi2_kernel, chi2_kernel):
        yield f"`{ours.__name__}`: rows", (3, 300, 3000), "scikit-learn", call(table, ours, theirs)

    def build(count):
        return call(fhdgpu.Index, x := blended_vectors(count, 0), FHD().metric), Floor(0, x.nbytes)

    def search(count):
        x, query = blended_vectors(count, 0), blended_vectors(1, 1)
        return call(fhdgpu.Index(x, FHD().metric).search, query), lambda: additive_chi2_kernel(
            query, x
        ).argsort()

    yield "`Index`: rows", (30, 3000, 30_000), "floor", build
    yield "`search`, one query: rows", (30, 3000, 30_000), "scikit-learn", search

    def compared(function, size, **options):
        shapes = [(size, size, 180)] * 2 if function == "distance" else [(4, 4, 180), (size, 4, 4, 180)]
        given = list(map(RNG.random, shapes))
        return [
            call(getattr(module, function), *given, metric="CHI2", **options)
            for module in (old, original.module)
        ]

    yield "`compat.fhd.distance`: layers", (2, 4, 16), "the original", call(compared, "distance")
    yield (
        "the same, optimal: layers",
        (2, 4, 6),
        "the original",
        call(compared, "distance", matching="optimal"),
    )
    yield (
        "`compat.fhd.nearest_neighbors`: FHDs",
        (1, 300, 3000),
        "the original",
        call(compared, "nearest_neighbors"),
    )


def stores(original):
    with tempfile.TemporaryDirectory() as work:

        @functools.cache
        def store(count):
            for i, (species, picture) in enumerate(draw_butterflies(count, 64)):
                Path(work, str(count), species).mkdir(parents=True, exist_ok=True)
                Image.fromarray(picture).save(Path(work, str(count), species, f"{i}.png"))
            return fhdgpu.extract(Path(work, str(count)), Path(work, f"{count}.fhd"))

        def read(side):
            Image.fromarray(photo(side)).save(path := Path(work, "photo.jpg"))
            return call(fhdgpu.read_image, path), lambda: np.asarray(Image.open(path))

        def extract(count):
            def ours():
                shutil.rmtree(Path(work, "new.fhd"), ignore_errors=True)
                fhdgpu.extract(store(count).root, Path(work, "new.fhd"))

            picture = fhdgpu.read_image(Path(store(count).root, store(count).paths[0]))
            return ours, Part(lambda: original.histograms(original.layers(picture)), 1 / count)

        def whole(function):
            return lambda n: (call(function, store(n).path), Floor(0, 2 * store(n).vectors().nbytes))

        def all_pairs(function, count):
            x = store(count).vectors()
            return call(function, store(count)), Part(
                call(additive_chi2_kernel, x[:100], x), min(100 / count, 1)
            )

        def export(count):
            path = Path(work, "rows.npy")

            def plainly():
                with replacing(path) as file:
                    np.save(file, np.concatenate([vectors for _, vectors in store(count).chunks()]))

            return call(fhdgpu.export, store(count), path), plainly

        counts = 12, 600, 6000
        yield "`read_image`, JPEG: side", SIDES, "Pillow, which it calls", read
        yield "`extract`: files", counts, "the original", extract
        yield (
            "`open_store`, `vectors`: rows",
            counts,
            "floor",
            whole(lambda path: fhdgpu.open_store(path).vectors()),
        )
        yield "`export` to .npy: rows", counts, "`numpy.save` of the shards, made durable", export
        yield "`evaluate`: rows", counts, "scikit-learn's distances alone", call(all_pairs, fhdgpu.evaluate)


def rows(original, words, groups=(forces, descriptors, distances, stores)):
    with use_device("cpu") as backend:
        peak = measure_peak(backend, "cpu", 1)

    def cell(ours, other):
        ours()
        own = median_seconds(ours, 0.2)
        if isinstance(other, Floor):
            least = max(
                other.operations / peak["operations_per_second"], other.bytes / peak["bytes_per_second"]
            )
            return f"{own * 1e3:,.2f}; {own / least:,.1f} floors"
        function, share = other if isinstance(other, Part) else (other, 1)
        theirs = median_seconds(function, 0.2) / share if callable(function) else function
        return f"{own * 1e3:,.2f}; {theirs / own:,.1f}×"

    for cases in groups:
        for name, sizes, beside, make in cases(original):
            if not words or any(word in name for word in words):
                yield [
                    f"{name} {' / '.join(map(str, sizes))}",
                    beside,
                    *(cell(*make(size)) for size in sizes),
                ]


if __name__ == "__main__":
    os.environ.update(OMP_NUM_THREADS="1", FHDGPU_DEVICE="cpu")
    cv2.setNumThreads(1)
    with threadpool_limits(1):
        header = ["call", "beside", "tiny, ms", "usual, ms", "tenfold, ms"]
        print_table(header, rows(Original(Path(sys.argv[1])), sys.argv[2:]))
