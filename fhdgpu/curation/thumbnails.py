"""Encoding small JPEG images of a store's files, for a page whose size has to stay bounded."""

import io
from collections import defaultdict

import numpy as np
from PIL import Image, ImageColor

from ..figures.canvas import background_for
from ..figures.pages import data_url
from ..figures.tiles import cut_outs
from ..inputs import images_of
from ..store import Store, StoredImages

#: The longer side of a thumbnail in pixels, as the page's style has it.
THUMBNAIL_SIDE = 112
# The JPEG qualities are tried in turn, until a thumbnail has at most this many bytes.
_MAX_BYTES = 3800
_QUALITIES = (75, 50, 25, 10, 3)


class Gallery:
    """Hands out a CSS class for each thumbnail that a page shows, and afterwards encodes them all."""

    def __init__(self, store: Store, n_jobs: int | None) -> None:
        self._store = store
        self._n_jobs = n_jobs
        # The CSS class of each path that was asked for, by the rule that finds its object.
        self._classes: dict[str, dict[str, str]] = defaultdict(dict)

    def css_class(self, path: str, object: str) -> str:
        """Return the CSS class of a stored path's thumbnail, which shows what the rule `object` cuts out of it."""
        classes = self._classes[object]
        return classes.setdefault(path, f"{object}{len(classes)}")

    def encode(self) -> tuple[dict[str, str], int]:
        """Return the URL of each thumbnail by its class, and how many whole images could not be read."""
        images = StoredImages(self._store)
        urls: dict[str, str] = {}
        for object, classes in self._classes.items():
            paths = sorted(classes)
            samples = images_of(list(map(images.entry, paths)), images.picture)
            for position, rgba in cut_outs(samples, object, THUMBNAIL_SIDE, self._n_jobs):
                urls[classes[paths[position]]] = data_url(_encode_jpeg(_on_background(rgba)), "jpeg")
        return urls, sum(name not in urls for name in self._classes["whole"].values())


def _on_background(rgba: np.ndarray) -> np.ndarray:
    """Return an RGBA image as RGB, with its transparent pixels in a color that the object stands out from."""
    background = np.array(ImageColor.getrgb(background_for(rgba)), np.uint8)
    return np.where(rgba[..., 3:] > 0, rgba[..., :3], background)


def _encode_jpeg(rgb: np.ndarray) -> bytes:
    """Return an image as a JPEG of the best quality that fits the size allowed for a thumbnail."""
    image = Image.fromarray(rgb)
    for quality in _QUALITIES:
        encoded = io.BytesIO()
        image.save(encoded, "JPEG", quality=quality, optimize=True)
        if encoded.tell() <= _MAX_BYTES:
            break
    return encoded.getvalue()
