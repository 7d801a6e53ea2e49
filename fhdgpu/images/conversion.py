"""Converting a Pillow image to the pixels that a viewer would show: upright, in sRGB, with 8 bits a channel."""

import functools
import io
from typing import Any

import numpy as np
from PIL import ExifTags, Image

from .levels import alpha_to_eight_bits, to_eight_bits

DEEP_GRAY_MODES = ("I", "I;16", "I;16B", "I;16L", "I;16N", "F")
_FULL_RANGE = 65535
#: For each EXIF orientation, what rotates or mirrors the stored pixels upright.
_TRANSPOSITIONS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def to_pixels(image: Image.Image) -> np.ndarray:
    """Return an image as (H, W, 3 or 4) uint8, perhaps read-only. `image` is left as it is."""
    profile = image.info.get("icc_profile")
    # `key` is the color that is transparent.
    key = _transparent_color(image, stored_png_mode(image))
    if is_deep_color_png(image) and not profile and key is None:
        image = _read_deep_color_png(image)
    white = _stated_white(image)
    image = upright(image)
    if image.mode in DEEP_GRAY_MODES:
        levels = np.asarray(image)
        image = Image.fromarray(to_eight_bits(levels, white))
        if key is not None:
            image.putalpha(Image.fromarray(levels != key).convert("L"))
    elif key is not None:
        image = image.copy()
        image.info["transparency"] = key
    if not image.has_transparency_data:
        return np.asarray(_to_srgb(image, profile))
    color_mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
    image = image.convert("RGBA")
    if profile:
        colors = _to_srgb(image.convert(color_mode), profile)
        image = Image.merge("RGBA", (*colors.split(), image.getchannel("A")))
    return np.asarray(image)


def orientation_of(image: Image.Image) -> int:
    """Return the EXIF orientation, from 1 to 8. As in viewers, it is 1 if the EXIF data is unreadable."""
    try:
        orientation = image.getexif().get(ExifTags.Base.Orientation)
        return int(orientation) if orientation in _TRANSPOSITIONS else 1
    except Exception:  # Pillow raises many types on malformed tags.
        return 1


def upright(image: Image.Image) -> Image.Image:
    """Decode an image, and rotate or mirror it as its EXIF orientation says."""
    image.load()
    orientation = orientation_of(image)
    return image if orientation == 1 else image.transpose(_TRANSPOSITIONS[orientation])


def _stated_white(image: Image.Image) -> int | None:
    """Return the level of white in a deep gray image, if its file leaves no doubt about it.

    A deep image has more than 8 bits a sample. The TIFF reader puts the level in `info["white"]`, and a 16-bit image
    with a color profile is taken to use its full range.
    """
    is_color_managed = image.mode.startswith("I;16") and image.info.get("icc_profile")
    return image.info.get("white") or (_FULL_RANGE if is_color_managed else None)


def stored_png_mode(image: Image.Image) -> str:
    """Return Pillow's name for the samples in a PNG file that is not yet decoded, and otherwise ""."""
    tiles = getattr(image, "tile", None)
    arguments = tiles[0].args if tiles and image.format == "PNG" else ""
    # For an interlaced file, Pillow 13 adds a second argument.
    return arguments if isinstance(arguments, str) else arguments[0]


def is_deep_color_png(image: Image.Image) -> bool:
    """Return whether an image is a PNG file with several 16-bit channels that is not yet decoded."""
    return stored_png_mode(image).endswith(";16B") and image.mode in ("RGB", "RGBA")


def _read_deep_color_png(image: Any) -> Image.Image:
    """Decode a 16-bit color PNG file. Pillow keeps only the high bytes, which are nearly empty in 12-bit data."""
    import imagecodecs

    image.fp.seek(0)
    samples = imagecodecs.png_decode(image.fp.read())
    n_colors = 3 if samples.shape[2] >= 3 else 1
    bands = [to_eight_bits(samples[..., :n_colors])]
    if samples.shape[2] > n_colors:
        bands.append(alpha_to_eight_bits(samples[..., n_colors:]))
    decoded = Image.fromarray(np.dstack(bands))
    decoded.getexif()[ExifTags.Base.Orientation] = orientation_of(image)
    return decoded


def _transparent_color(image: Image.Image, stored: str) -> Any:
    """Return a PNG's color key in the scale of the decoded pixels; Pillow leaves it in the file's.

    The key is the one color that stands for transparent, or None. `stored` is Pillow's name for the file's samples.
    Decoding keeps the high byte of 16-bit colors, and stretches 2-bit and 4-bit gray to 255.
    """
    key = image.info.get("transparency")
    if key is not None and stored == "RGB;16B":
        return tuple(level >> 8 for level in key)
    white = {"L;2": 3, "L;4": 15}.get(stored)  # Gray with 2 or 4 bits a pixel.
    if key is not None and white and key <= white:
        return key * 255 // white
    return key


def _to_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    """Return an image in mode RGB, converted from its ICC profile to sRGB if it has a usable one."""
    if profile:
        image = image if image.mode in ("L", "RGB", "CMYK") else image.convert("RGB")
        transform = _srgb_transform(profile, image.mode)
        if transform is not None:
            return transform.apply(image)
    return image if image.mode == "RGB" else image.convert("RGB")


@functools.lru_cache(maxsize=32)
def _srgb_transform(profile: bytes, mode: str) -> Any:
    """Return the transform to sRGB, or None if it changes nothing or the profile is unusable."""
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
        # Most profiles are some variant of sRGB. Those move no color of a 16 × 16 × 16 grid by more than 1.
        colors = (np.indices((16, 16, 16)).T.reshape(1, -1, 3) * 17).astype(np.uint8)
        if np.abs(np.asarray(transform.apply(Image.fromarray(colors)), int) - colors).max() <= 1:
            return None
    return transform
