"""The workloads of `fhdgpu bench`: what each runs, how its result is checked, and the least work it needs."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..descriptors import FHD
from ..distances import chi2_distances
from ..forces import (
    force_histogram,
    forces_of,
    layer_histograms,
    lines_of,
    pairwise_force_histograms,
    volume_force_histogram,
)
from ..runtime import Batch, convert_like, run, use_device
from ..search import Index
from .inputs import IMAGE_SIDE, blended_vectors, butterfly_images, frame_masks, rough_masks, softmax_pairs

#: Raise this whenever a workload's inputs or work change, so that figures of different versions are not compared.
VERSION = 2

_N_LAYERS = 4
_N_LAYER_PAIRS = 10  # including each layer with itself
_N_DIRECTIONS = 180
_CHI2_COLUMNS = _N_LAYER_PAIRS * _N_DIRECTIONS
_OPERATIONS_PER_CHI2_TERM = 5  # a difference, a square, a sum, a division and an addition
_COARSE_SUMMARY_COLUMNS = 76  # what a search compares first, for the default descriptor


@dataclass(frozen=True)
class Job:
    """A workload at one size, on one device."""

    data: np.ndarray
    #: Does the work on `data`, or on its copy on the device.
    run: Callable[[Any], Any]
    #: Checks the result of `run(data)` against a slower computation on the CPU.
    is_correct: Callable[[Any], bool]
    #: How many of the workload's unit, such as images, one run does.
    units: float
    #: The float32 operations that any implementation needs.
    min_operations: float
    #: The bytes that it must read besides `data`.
    other_bytes: float = 0


@dataclass(frozen=True)
class Workload:
    """A kind of work to time, with its usual size on a CPU and on a GPU."""

    name: str
    unit: str
    #: Returns the job for a size and a device.
    make: Callable[[int, str], Job]
    cpu_size: int
    gpu_size: int


def histograms_of_maps(maps: Any, device: str, n_jobs: int | None = None) -> Any:
    """Return the (maps, 10, 180) force histograms of label maps of four layers, as an FHD computes them."""
    with use_device(device) as backend:

        def histograms_of_batch(span: slice) -> Any:
            shapes = [maps.shape[1:]] * len(maps[span])
            batch = Batch.of(backend.to_device(maps[span]).reshape(-1), shapes)
            return layer_histograms(backend, batch, _N_LAYERS, lines_of(_N_DIRECTIONS), forces_of(0))

        pixel_counts = [maps[0].size] * len(maps)
        return convert_like(backend.join(run(backend, histograms_of_batch, pixel_counts, n_jobs)), maps)


def _histograms_job(count: int, device: str) -> Job:
    """Return the job of computing the force histograms of `count` label maps of four layers."""
    maps = butterfly_images(count)[..., 1] // (256 // _N_LAYERS)
    # `force_histogram` crops to a pair's bounding box, which these two corners make the whole map.
    maps[:, 0, 0] = 0
    maps[:, -1, -1] = 0

    def is_correct(histograms: Any) -> bool:
        expected = force_histogram(maps[-1] == 0, maps[-1] == 1, device="cpu")
        return np.allclose(histograms[-1, _N_LAYERS], expected, rtol=1e-12)  # The pairs follow the shapes.

    # Each pixel needs four comparisons, four counts and six sums for each pair of opposite directions. They
    # have 16 bits, so each counts as half an operation.
    operations_per_pixel = (4 + 4 + 6) // 2 * (_N_DIRECTIONS // 2)
    return Job(
        data=maps,
        run=lambda maps: histograms_of_maps(maps, device),
        is_correct=is_correct,
        units=count,
        min_operations=operations_per_pixel * maps.size,
    )


def _descriptor_job(layering: str, operations_per_pixel: float, count: int, device: str) -> Job:
    """Return the job of describing `count` images. `operations_per_pixel` counts only the objects' pixels."""
    images = butterfly_images(count)
    fhd = FHD(layering, device=device)
    checked = slice(None, None, max(count // 8, 1))

    def is_correct(vectors: Any) -> bool:
        one_by_one = [FHD(layering, device="cpu").transform([image])[0] for image in images[checked]]
        return np.array_equal(vectors[checked], one_by_one)

    n_object_pixels = rough_masks(images[:64]).mean() * count * IMAGE_SIDE**2
    return Job(
        data=images,
        run=fhd.transform,
        is_correct=is_correct,
        units=count,
        min_operations=operations_per_pixel * n_object_pixels,
    )


def _chi2_job(count: int, device: str) -> Job:
    """Return the job of computing the χ² distances between all pairs of `count` vectors."""
    vectors = np.ascontiguousarray(blended_vectors(count, seed=2)[:, :_CHI2_COLUMNS])

    def is_correct(distances: Any) -> bool:
        exact = vectors.astype(float)
        terms = (exact[-1] - exact) ** 2 / np.maximum(exact[-1] + exact, 1e-300)
        return np.allclose(distances[-1], terms.sum(axis=1), rtol=1e-5, atol=0)

    n_terms = count * count * _CHI2_COLUMNS
    return Job(
        data=vectors,
        run=lambda vectors: chi2_distances(vectors, device=device),
        is_correct=is_correct,
        units=n_terms,
        min_operations=_OPERATIONS_PER_CHI2_TERM * n_terms,
    )


def _search_job(n_queries: int, n_rows: int, device: str) -> Job:
    """Return the job of finding the exact ten nearest of `n_rows` vectors for each query."""
    rows = blended_vectors(n_rows, seed=3)
    queries = blended_vectors(min(n_queries, n_rows), seed=4)
    index = Index(rows, FHD().metric, device=device).prepare()

    def is_correct(distances: Any) -> bool:
        brute_force = chi2_distances(queries[-1:], rows, device="cpu")[0]
        return np.allclose(distances[-1], np.sort(brute_force)[:10], rtol=1e-5)

    # Every row's coarse summary is read once, and compared with every query's.
    n_summary_values = _COARSE_SUMMARY_COLUMNS * n_rows
    return Job(
        data=queries,
        run=lambda queries: index.search(queries, 10).distances,
        is_correct=is_correct,
        units=len(queries),
        min_operations=_OPERATIONS_PER_CHI2_TERM * n_summary_values * len(queries),
        other_bytes=4 * n_summary_values,
    )


def _all_pairs_job(n_frames: int, device: str) -> Job:
    """Return the job of computing three forces' histograms for all pairs of the 20 masks of each frame."""
    frames = np.stack([frame_masks(seed) for seed in range(n_frames)])
    options: dict[str, Any] = {"force": [0, 2, "hybrid"], "n_directions": 360}

    def is_correct(histograms: Any) -> bool:
        last_frame = frames[-1]
        expected = force_histogram(last_frame[1:], last_frame[0], **options, device="cpu")
        return np.allclose(histograms[-1, 1:, 0], expected, rtol=1e-9)

    return Job(
        data=frames,
        run=lambda frames: pairwise_force_histograms(frames, **options, device=device),
        is_correct=is_correct,
        units=n_frames,
        min_operations=0,  # Only the memory traffic gives a bound that holds for any masks.
    )


def _soft_pairs_job(shape: tuple[int, ...], count: int, device: str) -> Job:
    """Return the job of `count` pairs of soft masks of this shape: images at 180 directions, or volumes at 256."""
    pairs = softmax_pairs(count, shape)
    histogram_of = force_histogram if len(shape) == 2 else volume_force_histogram

    def is_correct(histograms: Any) -> bool:
        expected = histogram_of(*pairs[:, -1].astype(float), device="cpu")
        return np.allclose(histograms[-1], expected, rtol=0, atol=1e-4 * expected.max())

    # A correlation takes three real FFTs, each twice as long as the masks on every axis.
    n_points = 2 ** len(shape) * math.prod(shape)
    operations_per_fft = 2.5 * n_points * math.log2(n_points)
    return Job(
        data=pairs,
        run=lambda pairs: histogram_of(pairs[0], pairs[1], device=device),
        is_correct=is_correct,
        units=count,
        min_operations=count * 3 * operations_per_fft,
    )


# The least operations of each layering, for each pixel of an object.
# Three Sobel filters and three sets of binary patterns, on a canvas that holds 6,000 of an image's pixels.
_composite_job = functools.partial(_descriptor_job, "composite", 100)
# Seven channels, 16 pairs of directions, and nine 16-bit operations for three layers.
_quantiles_job = functools.partial(_descriptor_job, "quantiles", 7 * 16 * 9 / 2)
# One step of mean shift, of 17 operations for each of the 201 pixels in its window; and the histograms.
_segments_job = functools.partial(_descriptor_job, "segments", 201 * 17 + 7 * 90)

WORKLOADS = (
    Workload("histograms of 4 layers", "images", _histograms_job, 1024, 16_384),
    Workload("composite", "images", _composite_job, 1024, 16_384),
    Workload("quantiles", "images", _quantiles_job, 1024, 16_384),
    Workload("segments", "images", _segments_job, 144, 4096),
    Workload("chi2", "terms", _chi2_job, 2000, 16_384),
    Workload("top 10, in batches", "queries", functools.partial(_search_job, 1024), 32_768, 131_072),
    Workload("top 10, one query", "queries", functools.partial(_search_job, 1), 32_768, 131_072),
    Workload("all pairs of 20 masks", "frames", _all_pairs_job, 4, 32),
    Workload("soft masks of 128²", "pairs", functools.partial(_soft_pairs_job, (128, 128)), 256, 4096),
    Workload("soft volumes of 64³", "pairs", functools.partial(_soft_pairs_job, (64, 64, 64)), 8, 128),
)
