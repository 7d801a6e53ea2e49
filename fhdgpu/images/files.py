"""Reading pictures and masks from files."""

import functools
import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
from PIL import Image, ImageOps

from ..backends import MAX_SIDE
from .pixels import LIMITS, MAX_PIXELS, as_bytes

# Only these decoders see a file, whatever its name says.
_FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "PPM")
_SIXTEEN_BITS = ("I", "I;16", "I;16B", "I;16L", "I;16N")

File = str | os.PathLike | IO[bytes]


class ImageError(ValueError):
    """A file, or a sample, that cannot be described. `reason` says why without saying which."""

    def __init__(self, reason: str, name: Any = None) -> None:
        super().__init__(reason, name)
        self.reason, self.name = reason, name

    def __str__(self) -> str:
        return self.reason if self.name is None else f"{self.name}: {self.reason}"


def cause_of(error: Exception) -> str:
    """Why a file cannot be used, without its name."""
    return getattr(error, "reason", None) or getattr(error, "strerror", None) or str(error)


@contextmanager
def open_image(file: File) -> Iterator[Image.Image]:
    """The file with only its header read. A missing file is an OSError, a bad one an ImageError."""
    name = os.fspath(file) if isinstance(file, str | os.PathLike) else None
    try:
        with Image.open(file, formats=_FORMATS) as image:
            if image.width * image.height > MAX_PIXELS or max(image.size) > MAX_SIDE:
                raise ImageError(f"over the limit of {LIMITS}", name)
            yield image
    except (ImageError, MemoryError):
        raise
    except Image.DecompressionBombError:
        most = 2 * (Image.MAX_IMAGE_PIXELS or 0)
        limit = LIMITS if most >= MAX_PIXELS else f"{most:,} pixels, twice `PIL.Image.MAX_IMAGE_PIXELS`"
        raise ImageError(f"over the limit of {limit}", name) from None
    except Image.UnidentifiedImageError:
        if name is not None and not Path(name).stat().st_size:
            raise ImageError("the file is empty", name) from None
        raise ImageError("not a JPEG, PNG, WebP, TIFF, BMP, GIF or PNM picture", name) from None
    except Exception as error:  # decoders raise many types on damaged data
        if isinstance(error, OSError) and error.filename is not None:
            raise
        raise ImageError(f"damaged picture ({error})", name) from error


def read_image(path: File) -> np.ndarray:
    """A picture file as it is meant to be seen: upright, in sRGB, 8 bits a channel.

    Parameters
    ----------
    path : path or binary file
        JPEG, PNG, WebP, TIFF, BMP, GIF or PNM, told by its content. Of several frames, the first.

    Returns
    -------
    (H, W, 3) uint8, or (H, W, 4) if the file has transparency
    """
    with open_image(path) as image:
        return np.require(to_pixels(image), requirements="W")


def to_pixels(image: Image.Image) -> np.ndarray:
    """(H, W, 3 or 4) uint8, perhaps read-only. `image` is left as it is."""
    profile, key = image.info.get("icc_profile"), _transparent_color(image)
    image = _upright(image)
    if image.mode in (*_SIXTEEN_BITS, "F"):
        levels = np.asarray(image)
        if image.mode == "I" and not 0 <= levels.min() <= levels.max() <= 65535:
            raise ImageError("32-bit integer pixels do not say what white is; save it with 8 or 16 bits")
        gray = Image.fromarray(
            as_bytes(levels if image.mode == "F" else levels.astype(np.uint16), "the picture")
        )
        image = (
            gray if key is None else Image.merge("LA", (gray, Image.fromarray(levels != key).convert("L")))
        )
    elif key is not None:
        image = image.copy()
        image.info["transparency"] = key
    if image.has_transparency_data:
        gray_source = image.mode in ("1", "L", "LA")
        image = image.convert("RGBA")
        colors = _to_srgb(image.convert("L" if gray_source else "RGB"), profile) if profile else None
        return np.asarray(
            image if colors is None else Image.merge("RGBA", (*colors.split(), image.getchannel("A")))
        )
    return np.asarray(_to_srgb(image, profile))


def _upright(image: Image.Image) -> Image.Image:
    image.load()
    return ImageOps.exif_transpose(image) if image.getexif().get(0x0112, 1) != 1 else image


def _transparent_color(image: Image.Image) -> Any:
    """A PNG's color key in the scale of the decoded pixels; Pillow leaves it in the file's."""
    key, tiles = image.info.get("transparency"), getattr(image, "tile", None)
    stored = tiles[0][3] if tiles and image.format == "PNG" else None
    if key is not None and stored == "RGB;16B":
        return tuple(level >> 8 for level in key)
    if key is not None and stored in ("L;2", "L;4") and key < 2 ** int(stored[2]):
        return key * 255 // (2 ** int(stored[2]) - 1)
    return key


def _to_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    if profile:
        image = image if image.mode in ("L", "RGB", "CMYK") else image.convert("RGB")
        if (transform := _transform(profile, image.mode)) is not None:
            return transform.apply(image)
    return image if image.mode == "RGB" else image.convert("RGB")


@functools.lru_cache(maxsize=32)
def _transform(profile: bytes, mode: str) -> Any:
    """From a profile to sRGB. None if that changes nothing or, as in viewers, if the profile is unusable."""
    from PIL import ImageCms

    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        # Without its one-pixel cache a transform can be shared between threads.
        transform = ImageCms.buildTransform(
            source, ImageCms.createProfile("sRGB"), mode, "RGB", flags=ImageCms.Flags.NOCACHE
        )
    except (OSError, ImageCms.PyCMSError):
        return None
    if mode == "RGB":
        colors = (np.indices((16, 16, 16)).T.reshape(1, -1, 3) * 17).astype(np.uint8)
        if np.abs(np.asarray(transform.apply(Image.fromarray(colors)), int) - colors).max() <= 1:
            return None
    return transform


def read_mask(file: File) -> np.ndarray:
    """(H, W) booleans."""
    with open_image(file) as image:
        return to_mask(image)


def read_shape(path: str | os.PathLike) -> np.ndarray:
    """As `read_mask`; but a drawing that is dark on white, all around its border, is the dark part."""
    mask = read_mask(path)
    if not mask.any():
        raise ImageError("it holds no object: it is all black or transparent", os.fspath(path))
    border = np.concatenate([mask[0], mask[-1], mask[:, 0], mask[:, -1]])
    with open_image(path) as image:
        is_drawing = border.mean() > 0.75 and not image.has_transparency_data
        darkest = to_pixels(image).min(axis=2) if is_drawing else None
    return (
        mask
        if darkest is None or np.ptp(darkest) < 64
        else darkest < (int(darkest.min()) + int(darkest.max())) / 2
    )


def to_mask(image: Image.Image) -> np.ndarray:
    """Inside is what is opaque; else what is lighter than half of the lightest; or any label but 0."""
    image = _upright(image)
    if image.has_transparency_data:
        image = image.convert("RGBA")
        alpha = np.asarray(image.getchannel("A"))
        if not (opaque := alpha > alpha.max() // 2).all():
            return opaque
    if len(image.getbands()) == 1 and image.mode != "P":
        levels = np.asarray(image)
    else:
        red, green, blue = map(np.asarray, image.convert("RGB").split())
        levels = np.maximum(np.maximum(red, green), blue)
        if image.mode == "P" and ((red != green) | (red != blue)).any():
            return levels > 0  # a palette of class colors
    top = levels.max()
    # Small labels, perhaps with 255 for an outline; a soft or lossy edge has levels between.
    are_labels = levels.dtype.kind != "f" and (
        top < 64 or (top == 255 and not ((levels >= 64) & (levels < 255)).any())
    )
    return levels > (0 if are_labels else top / 2)
