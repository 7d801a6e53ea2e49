"""Seeded workloads for benchmarks. They need no data."""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..backends import Batch, convert_like, run, use_device
from ..descriptors import FHD
from ..distances import chi2_distances
from ..drawings import draw_butterflies
from ..forces import (
    force_histogram,
    forces_of,
    layer_histograms,
    lines_of,
    pairwise_force_histograms,
    volume_force_histogram,
)
from ..search import Index
from .soft_masks import softmax_pairs

#: Raised whenever a workload's inputs or work change, so that figures of different versions are not compared.
VERSION = 1

_PIXELS = 128 * 128
_FRAME = (720, 1280)
_FORCES = [0, 2, "hybrid"]


@dataclass(frozen=True)
class Job:
    """A workload at one size, on one device."""

    data: np.ndarray
    run: Callable[[Any], Any]  # on `data`, or on its copy on the device
    is_right: Callable[[Any], bool]  # of `run(data)`, by a slower way on the CPU
    units: float
    # The least that any implementation must do.
    operations: float
    bytes: float


@dataclass(frozen=True)
class Workload:
    name: str
    unit: str
    make: Callable[[int, str], Job]
    cpu_size: int
    gpu_size: int


@functools.cache
def _drawn() -> np.ndarray:
    return np.stack([picture for _, picture in draw_butterflies(64, seed=1)])


def pictures(count: int) -> np.ndarray:
    """(count, 128, 128, 3): butterflies in every quarter turn and order of channels."""
    drawn = _drawn()
    return np.stack([np.roll(np.rot90(drawn[i % 64], i // 64), i // 256, axis=2) for i in range(count)])


def vectors(count: int, seed: int) -> np.ndarray:
    """Default descriptors: blends of those of three pictures."""
    pure, rng = _pure_vectors(), np.random.default_rng(seed)
    rows = np.empty((count, pure.shape[1]), np.float32)
    for block in np.split(rows, range(1024, count, 1024)):
        shares = rng.dirichlet([3, 1, 0.5], len(block)).astype(np.float32)
        block[:] = np.einsum("ij,ijk->ik", shares, pure[rng.integers(len(pure), size=shares.shape)])
    return rows


@functools.cache
def _pure_vectors() -> np.ndarray:
    return FHD(device="cpu").transform(pictures(768))


def frame(seed: int, count: int = 20, shapes: Sequence[np.ndarray] = ()) -> np.ndarray:
    """(count, 720, 1280) masks of butterflies, or of other `shapes`, from 64 to 256 pixels wide; some overlap."""
    rng, masks = np.random.default_rng(seed), np.zeros((count, *_FRAME), bool)
    shapes = shapes or list(_drawn().min(axis=3) < 150)
    for mask, chosen in zip(masks, rng.permutation(len(shapes)), strict=False):
        side, shape = int(rng.integers(64, 257)), shapes[chosen]
        top, left = rng.integers(np.subtract(_FRAME, side))
        rows, columns = (np.arange(side) * size // side for size in shape.shape)
        mask[top : top + side, left : left + side] = shape[rows][:, columns]
    return masks


def histograms_of_maps(maps: Any, device: str, n_jobs: int | None = None) -> Any:
    """(maps, 10, 180) for label maps of four layers, as an FHD computes them."""
    with use_device(device) as backend:

        def sweep(piece: slice) -> Any:
            batch = Batch.of(backend.to_device(maps[piece]).reshape(-1), [maps.shape[1:]] * len(maps[piece]))
            return layer_histograms(backend, batch, 4, lines_of(180), forces_of(0))

        return convert_like(backend.join(run(backend, sweep, [maps[0].size] * len(maps), n_jobs)), maps)


def _histograms(count: int, device: str) -> Job:
    maps = pictures(count)[..., 1] // 64
    maps[:, 0, 0] = maps[:, -1, -1] = 0  # so that a pair's box is the whole map

    def is_right(found: Any) -> bool:
        return np.allclose(
            found[-1, 4], force_histogram(maps[-1] == 0, maps[-1] == 1, device="cpu"), rtol=1e-12
        )

    # For each pixel and pair of directions: four comparisons, four counts and six sums, of 16 bits, so halved.
    return Job(
        maps,
        lambda maps: histograms_of_maps(maps, device),
        is_right,
        count,
        7 * 90 * maps.size,
        maps.size + count * 14_400,
    )


def _describing(layering: str, operations: float, count: int, device: str) -> Job:
    images, fhd = pictures(count), FHD(layering, device=device)
    sample = slice(None, None, max(count // 8, 1))

    def is_right(found: Any) -> bool:
        return np.array_equal(
            found[sample], [FHD(layering, device="cpu").transform([image])[0] for image in images[sample]]
        )

    area = (images[:64].min(axis=3) < 150).mean() * count * _PIXELS
    return Job(
        images,
        fhd.transform,
        is_right,
        count,
        operations * area,
        images.size + 4 * count * (fhd.metric.width or 0),
    )


def _chi2(count: int, device: str) -> Job:
    rows = np.ascontiguousarray(vectors(count, 2)[:, :1800])

    def is_right(found: Any) -> bool:
        x, y = rows[-1].astype(float), rows.astype(float)
        return np.allclose(
            found[-1], ((x - y) ** 2 / np.maximum(x + y, 1e-300)).sum(axis=1), rtol=1e-5, atol=0
        )

    terms = count * count * 1800
    return Job(
        rows,
        lambda x: chi2_distances(x, device=device),
        is_right,
        terms,
        5 * terms,
        rows.nbytes + 4 * count**2,
    )


def _search(n_queries: int, count: int, device: str) -> Job:
    rows, queries = vectors(count, 3), vectors(min(n_queries, count), 4)
    index = Index(rows, FHD().metric, device=device)

    def is_right(found: Any) -> bool:
        return np.allclose(
            found[-1], np.sort(chi2_distances(queries[-1:], rows, device="cpu")[0])[:10], rtol=1e-5
        )

    # Every row's outline is read once, and compared with every query's.
    outline = 76 * count
    return Job(
        queries,
        lambda x: index.search(x, 10).distances,
        is_right,
        len(queries),
        5 * outline * len(queries),
        4 * outline,
    )


def _pairs(count: int, device: str) -> Job:
    frames = np.stack([frame(seed) for seed in range(count)])
    options: dict[str, Any] = {"force": _FORCES, "n_directions": 360}

    def is_right(found: Any) -> bool:
        return np.allclose(
            found[-1, 1:, 0],
            force_histogram(frames[-1, 1:], frames[-1, 0], **options, device="cpu"),
            rtol=1e-9,
        )

    def pair_up(masks: Any) -> Any:
        return pairwise_force_histograms(masks, **options, device=device)

    return Job(frames, pair_up, is_right, count, 0, frames.size + count * 400 * 3 * 360 * 8)


def _correlating(shape: tuple[int, ...], count: int, device: str) -> Job:
    """Return a job of soft pairs of this shape: images at 180 directions, or volumes at 256."""
    masks = softmax_pairs(count, shape)
    function = force_histogram if len(shape) == 2 else volume_force_histogram

    def is_right(found: Any) -> bool:
        expected = function(*masks[:, -1].astype(float), device="cpu")
        return np.allclose(found[-1], expected, rtol=0, atol=1e-4 * expected.max())

    # Three real transforms, each twice as long as the masks on every axis.
    n_points = 2 ** len(shape) * math.prod(shape)
    operations = count * 3 * 2.5 * n_points * math.log2(n_points)
    return Job(
        masks, lambda x: function(x[0], x[1], device=device), is_right, count, operations, masks.nbytes
    )


WORKLOADS = (
    Workload("histograms of 4 layers", "images", _histograms, 1024, 16_384),
    # Three Sobel filters and three sets of patterns on a canvas that holds 6,000 of an image's pixels.
    Workload("composite", "images", functools.partial(_describing, "composite", 100), 1024, 16_384),
    # Seven sweeps of three layers in 16 pairs of directions.
    Workload(
        "quantiles", "images", functools.partial(_describing, "quantiles", 7 * 16 * 9 / 2), 1024, 16_384
    ),
    # One step of mean shift over 201 pixels, and the sweep.
    Workload("segments", "images", functools.partial(_describing, "segments", 201 * 17 + 7 * 90), 144, 4096),
    Workload("chi2", "terms", _chi2, 2000, 16_384),
    Workload("top 10, in batches", "queries", functools.partial(_search, 1024), 32_768, 131_072),
    Workload("top 10, one query", "queries", functools.partial(_search, 1), 32_768, 131_072),
    Workload("all pairs of 20 masks", "frames", _pairs, 4, 32),
    Workload("soft masks of 128²", "pairs", functools.partial(_correlating, (128, 128)), 256, 4096),
    Workload("soft volumes of 64³", "pairs", functools.partial(_correlating, (64, 64, 64)), 8, 128),
)
