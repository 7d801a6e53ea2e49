"""Encoding small JPEG images of a store's files, for a page whose size has to stay bounded."""

import functools
import io

import numpy as np
from PIL import Image, ImageColor

from ..descriptors import from_settings, loader_for
from ..figures.canvas import background_for
from ..figures.pages import data_url
from ..figures.tiles import cut_outs
from ..images import Loader, mask_objects, pack
from ..inputs import Entry, images_of
from ..runtime import map_threads, use_device
from ..store import Store, StoredImages
from .contours import draw_contour

#: The longer side of a thumbnail in pixels, as the page's style has it.
THUMBNAIL_SIDE = 112
CONTOUR_THUMBNAIL_SIDE = 200
# The JPEG qualities are tried in turn, until a thumbnail has at most this many bytes for each pixel of its square.
_MAX_BYTES_PER_PIXEL = 0.3
_QUALITIES = (75, 50, 25, 10, 3)


class Gallery:
    """Hands out a CSS class for each thumbnail that a page shows, and afterwards encodes them all."""

    def __init__(self, store: Store, n_jobs: int | None) -> None:
        self._store = store
        self._n_jobs = n_jobs
        # The CSS class of each path that was asked for, as a plain thumbnail and as one with a contour.
        self._plain: dict[str, str] = {}
        self._with_contour: dict[str, str] = {}

    def css_class(self, path: str, with_contour: bool) -> str:
        """Return the CSS class of a stored path's thumbnail."""
        classes, prefix = (self._with_contour, "o") if with_contour else (self._plain, "t")
        return classes.setdefault(path, f"{prefix}{len(classes)}")

    def encode(self) -> tuple[dict[str, str], int]:
        """Return the URL of each readable thumbnail by its class, and how many plain ones could not be read.

        In a plain thumbnail, a mask or transparency cuts the object out.
        """
        images = StoredImages(self._store)
        entry_of = images.entry
        entries = list(map(entry_of, sorted(self._plain)))
        jpegs = {}
        for position, rgba in cut_outs(
            images_of(entries, images.picture), "whole", THUMBNAIL_SIDE, self._n_jobs
        ):
            jpegs[self._plain[entries[position].path]] = _encode_jpeg(_on_background(rgba), THUMBNAIL_SIDE)
        n_unreadable = len(entries) - len(jpegs)

        entries = list(map(entry_of, sorted(self._with_contour)))
        if entries:  # An imported store has neither these nor a descriptor.
            draw = functools.partial(_contour_thumbnail, loader_for(from_settings(self._store.settings)))
            for entry, jpeg in zip(entries, map_threads(draw, entries, self._n_jobs), strict=True):
                jpegs[self._with_contour[entry.path]] = jpeg
        return {name: data_url(jpeg, "jpeg") for name, jpeg in jpegs.items() if jpeg}, n_unreadable


def _contour_thumbnail(loader: Loader, entry: Entry) -> bytes:
    """Return a JPEG of a whole image with the contour of the object that `loader` finds; empty if it is unreadable."""
    try:
        stack = loader.decode(entry.sample())
    except (OSError, ValueError):
        return b""
    with use_device("cpu") as backend:
        images = pack(backend, [stack])
        mask_objects(backend, images, loader.object)
    drawn = draw_contour(stack.rgb[0], images.masks[0] > 0, CONTOUR_THUMBNAIL_SIDE)
    return _encode_jpeg(drawn, CONTOUR_THUMBNAIL_SIDE)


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
