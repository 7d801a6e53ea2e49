"""Encoding small JPEG images of a store's files, for a page whose size has to stay bounded."""

import io
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageColor

from ..backends import Backend, map_threads, use_device
from ..figures.canvas import background_for
from ..images import Loader, Objects, mask_objects, pack
from ..inputs import Entry, images_of
from .contours import draw_contour

#: The longer side of a thumbnail in pixels, as the page's style has it.
THUMBNAIL_SIDE = 112
CONTOUR_THUMBNAIL_SIDE = 200
# The JPEG qualities are tried in turn, until a thumbnail has at most this many bytes for each pixel of its square.
_MAX_BYTES_PER_PIXEL = 0.3
_QUALITIES = (75, 50, 25, 10, 3)


def plain_thumbnails(entries: Sequence[Entry], n_jobs: int | None) -> dict[str, bytes]:
    """Return a JPEG thumbnail of each readable file, by its path. A mask or transparency cuts the object out."""

    def encode_batch(backend: Backend, objects: Objects) -> list[bytes]:
        images = (objects.pixels[row] for row in range(len(objects.pixels)))
        return [_encode_jpeg(_on_background(rgba), THUMBNAIL_SIDE) for rgba in images]

    loader = Loader("whole", THUMBNAIL_SIDE, device="cpu", n_jobs=n_jobs)
    return {
        entries[position].path: batch.objects[row]
        for batch in loader.batches(images_of(entries), encode_batch)
        for row, position in enumerate(batch.positions)
    }


def contour_thumbnails(entries: Sequence[Entry], loader: Loader) -> dict[str, bytes]:
    """Return a JPEG thumbnail of each readable file, whole, with the contour of the object that `loader` finds."""

    def draw(entry: Entry) -> bytes | None:
        try:
            stack = loader.decode(entry.sample())
        except (OSError, ValueError):
            return None
        with use_device("cpu") as backend:
            images = pack(backend, [stack])
            mask_objects(backend, images, loader.object)
        drawn = draw_contour(stack.rgb[0], images.masks[0] > 0, CONTOUR_THUMBNAIL_SIDE)
        return _encode_jpeg(drawn, CONTOUR_THUMBNAIL_SIDE)

    jpegs = map_threads(draw, entries, loader.n_jobs)
    return {entry.path: jpeg for entry, jpeg in zip(entries, jpegs, strict=True) if jpeg}


def _on_background(rgba: np.ndarray) -> np.ndarray:
    """Return an RGBA image as RGB, with its transparent pixels in a color that the object stands out from."""
    background = np.array(ImageColor.getrgb(background_for(rgba)), np.uint8)
    return np.where(rgba[..., 3:] > 0, rgba[..., :3], background)


def _encode_jpeg(rgb: np.ndarray, side: int) -> bytes:
    """Return an image as a JPEG of the best quality that fits the size allowed for a thumbnail of this side."""
    image = Image.fromarray(rgb)
    for quality in _QUALITIES:
        encoded = io.BytesIO()
        image.save(encoded, "JPEG", quality=quality, optimize=True)
        if encoded.tell() <= _MAX_BYTES_PER_PIXEL * side**2:
            break
    return encoded.getvalue()
