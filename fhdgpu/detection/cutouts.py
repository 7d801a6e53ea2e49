"""Cut-outs, which are RGB and 255 inside an object and zeros outside: from samples, and to vectors."""

from collections.abc import Sequence

import numpy as np

from ..backends import Backend, Batch, run, to_host
from ..descriptors import Descriptor, describe_objects
from ..images import Objects

#: A cut-out on the host, with the side of one of its pixels in its picture.
SizedCutout = tuple[np.ndarray, float]


def cutouts_of(backend: Backend, objects: Objects) -> list[SizedCutout]:
    pixels = objects.pixels.holding(to_host(objects.pixels.values))
    sides = objects.boxes[:, 2:].max(axis=1) / pixels.shapes.max(axis=1)
    return [(pixels[i], side) for i, side in enumerate(sides.tolist())]


def describe(backend: Backend, descriptor: Descriptor, cutouts: Sequence[np.ndarray]) -> np.ndarray:
    """Vectors on the host, of the cut-outs at the size they have."""

    def vectors(piece: slice) -> np.ndarray:
        own = cutouts[piece]
        values = backend.to_device(np.concatenate([cutout.reshape(-1, 4) for cutout in own]))
        pixels = Batch.of(values, [cutout.shape[:2] for cutout in own])
        boxes = np.pad(pixels.shapes, ((0, 0), (2, 0)))
        zeros = np.zeros(len(own), np.uint8)
        return to_host(describe_objects(descriptor, backend, Objects(pixels, boxes, zeros, zeros)))

    metric, sizes = descriptor.metric, [cutout.size // 4 for cutout in cutouts]
    return np.concatenate([np.empty((0, metric.width or 0), metric.dtype), *run(backend, vectors, sizes, 1)])
