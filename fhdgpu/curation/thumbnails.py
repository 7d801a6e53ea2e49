"""Small JPEG images of a store's files, for a page whose size has to stay bounded."""

import io
from collections.abc import Sequence

import cv2
import numpy as np
from PIL import Image

from ..backends import Backend, map_threads, use_device
from ..figures.canvas import is_pale
from ..images import Loader, Objects, mask_objects, pack
from ..inputs import Entry, images_of

THUMBNAIL_SIDE = 112
OUTLINED_SIDE = 200
OUTLINE_COLOR = (255, 0, 160)
# Quality falls until an image has no more bytes than this for each pixel of its square.
_BYTES_PER_PIXEL = 0.3
_QUALITIES = (75, 50, 25, 10, 3)
_LIGHT_GROUND = (238, 240, 243)
_DARK_GROUND = (107, 115, 128)


def thumbnails(entries: Sequence[Entry], n_jobs: int | None) -> dict[str, bytes]:
    """Return the thumbnail of each file that can be read, by its path. A mask or transparency cuts it out."""

    def encode_all(backend: Backend, objects: Objects) -> list[bytes]:
        return [
            _encode(_on_ground(objects.pixels[row]), THUMBNAIL_SIDE) for row in range(len(objects.pixels))
        ]

    loader = Loader("whole", THUMBNAIL_SIDE, device="cpu", n_jobs=n_jobs)
    return {
        entries[position].path: batch.objects[row]
        for batch in loader.batches(images_of(entries), encode_all)
        for row, position in enumerate(batch.positions)
    }


def outlined_thumbnails(entries: Sequence[Entry], loader: Loader) -> dict[str, bytes]:
    """Return each readable file whole, with the outline of the object that the loader's settings find."""

    def outlined(entry: Entry) -> bytes | None:
        try:
            stack = loader.decode(entry.sample())
        except (OSError, ValueError):
            return None
        with use_device("cpu") as backend:
            pictures = pack(backend, [stack])
            mask_objects(backend, pictures, loader.object)
        return _encode(draw_outline(stack.rgb[0], pictures.masks[0] > 0, OUTLINED_SIDE), OUTLINED_SIDE)

    drawn = map_threads(outlined, entries, loader.n_jobs)
    return {entry.path: image for entry, image in zip(entries, drawn, strict=True) if image}


def draw_outline(rgb: np.ndarray, mask: np.ndarray, side: int) -> np.ndarray:
    """Return an image scaled to `side` pixels on its longer side, with the outline of a mask of its size."""
    scale = side / max(mask.shape)
    size = [max(round(length * scale), 1) for length in mask.shape[::-1]]
    scaled = cv2.resize(np.ascontiguousarray(rgb), size, interpolation=cv2.INTER_AREA)
    inside = cv2.resize(mask * np.uint8(255), size, interpolation=cv2.INTER_AREA) > 127
    contours, _ = cv2.findContours(inside.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
    return cv2.drawContours(scaled, contours, -1, OUTLINE_COLOR, 1, cv2.LINE_AA)


def _on_ground(rgba: np.ndarray) -> np.ndarray:
    ground = _DARK_GROUND if is_pale(rgba) else _LIGHT_GROUND
    return np.where(rgba[..., 3:] > 0, rgba[..., :3], np.array(ground, np.uint8))


def _encode(rgb: np.ndarray, side: int) -> bytes:
    image = Image.fromarray(rgb)
    for quality in _QUALITIES:
        encoded = io.BytesIO()
        image.save(encoded, "JPEG", quality=quality, optimize=True)
        if encoded.tell() <= _BYTES_PER_PIXEL * side**2:
            break
    return encoded.getvalue()
