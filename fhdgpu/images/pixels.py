"""Converting arrays of any pixel type to 8-bit RGB, and masks to booleans."""

import math
import warnings
from typing import Any

import numpy as np
from PIL import Image

from ..runtime import MAX_SIDE, Array, namespace, on_gpu_of_arguments, to_host
from .errors import ImageError
from .mask_images import to_mask

#: The most pixels in an image. Pillow's own guard is just above, and window sums fit 32 bits.
MAX_PIXELS = 178_000_000
LIMITS = f"{MAX_PIXELS:,} pixels, and at most {MAX_SIDE:,} a side"
#: How far outside [0, 1] rounding can leave a float, as after resizing. It is under half of an 8-bit level.
UNIT_ROUNDING = 1e-3


def check_header_size(width: int, height: int) -> None:
    """Refuse a file, before it is decoded, if its header announces too many pixels.

    Pillow's limit applies too, because a program that lowers it expects it to hold for every decoder. As in Pillow,
    a file over `MAX_IMAGE_PIXELS` gives a warning, and one over twice that an error.
    """
    if width * height > MAX_PIXELS or max(width, height) > MAX_SIDE:
        raise ImageError(f"over the limit of {LIMITS}")
    limit = Image.MAX_IMAGE_PIXELS or MAX_PIXELS
    if width * height > 2 * limit:
        raise ImageError(f"over the limit of {2 * limit:,} pixels, twice `PIL.Image.MAX_IMAGE_PIXELS`")
    if width * height > limit:
        message = f"Image size ({width * height:,} pixels) exceeds limit of {limit:,} pixels."
        warnings.warn(message, Image.DecompressionBombWarning, stacklevel=2)


@on_gpu_of_arguments
def as_rgb(images: Array, name: str) -> tuple[Array, Array | None]:
    """Convert (n, H, W, channels) images to (n, H, W, 3) uint8 and their (n, H, W) alpha channel, or None.

    `name` is what error messages call the images.
    """
    _, height, width, channels = images.shape
    if channels > 4 or channels == 0:
        raise ValueError(
            f"{name} has shape {images.shape[1:]}, but its last axis must hold 1 to 4 channels. "
            "If channels come first, as in PyTorch, set `channel_axis=1`."
        )
    if not 0 < height * width <= MAX_PIXELS or max(height, width) > MAX_SIDE:
        raise ValueError(f"{name} is {height} × {width} pixels; it must have from 1 to {LIMITS}.")
    images = as_bytes(images, name)
    alpha = images[..., -1] if channels in (2, 4) else None
    rgb = images[..., :3] if channels > 2 else namespace(images).repeat(images[..., :1], 3, axis=3)
    return rgb, alpha


def as_bytes(images: Array, name: str) -> Array:
    """Scale booleans, uint8, uint16 or floats in [0, 1] to uint8 from 0 to 255."""
    kind = images.dtype.kind
    size = images.dtype.itemsize
    if kind == "b":
        return images.astype(np.uint8) * np.uint8(255)
    # 65535 is 255 · 257, and adding 128 first rounds to the nearest level.
    if kind == "u" and size <= 2:
        return images if size == 1 else ((images.astype(np.uint32) + 128) // 257).astype(np.uint8)
    if kind == "f":
        images = check_unit_range(images, name, "Divide by 255, undo any normalization, or convert to uint8.")
        return namespace(images).rint(images.astype(np.float32) * 255).astype(np.uint8)
    raise ValueError(
        f"{name} has type {images.dtype}, which does not say what white is. "
        "Convert it to uint8 (0 to 255), uint16, bool, or floats in [0, 1]."
    )


def check_unit_range(values: Array, name: str, advice: str) -> Array:
    """Return floats in [0, 1], clipped if rounding left them just outside. Others raise a ValueError with `advice`."""
    if not values.size:
        return values
    low, high = float(values.min()), float(values.max())
    if math.isnan(low):
        raise ValueError(f"{name} holds NaN. Replace it, for example with `numpy.nan_to_num`.")
    if low < -UNIT_ROUNDING or high > 1 + UNIT_ROUNDING:
        raise ValueError(
            f"{name} holds floats from {low:.9g} to {high:.9g}; they must lie in [0, 1]. {advice}"
        )
    xp = namespace(values)
    return xp.minimum(xp.maximum(values, 0), 1) if low < 0 or high > 1 else values


@on_gpu_of_arguments
def as_mask(mask: Array, shape: Any, name: str) -> Array:
    """Convert one mask or a stack of them to booleans of their images' `shape`, which ends in the height and width.

    A mask may differ from that shape by axes of length 1, and by a last axis of up to 4 channels. Booleans, and masks
    of only 0 and 1, stay on their device. Any other is read on the host, as its image file would be.
    """
    shape = tuple(shape)
    has_channels = mask.shape[:-1] == shape and 1 < mask.shape[-1] <= 4
    if not has_channels and _squeezed(mask.shape) != _squeezed(shape):
        raise ValueError(f"{name} has shape {mask.shape}, but must have its image's: {shape}.")
    if mask.dtype.kind not in "biuf":
        raise ValueError(f"{name} has type {mask.dtype}; it must hold booleans, integers or floats.")
    if not has_channels:
        inside = mask if mask.dtype.kind == "b" else mask != 0
        if inside is mask or (mask == inside).all():
            return inside.reshape(shape)
    planes = to_host(mask).reshape(math.prod(shape[:-2]), *shape[-2:], -1)
    return np.stack([to_mask(plane) for plane in planes]).reshape(shape)


@on_gpu_of_arguments
def opaque_parts(alpha: Array) -> Array:
    """Return where each of (n, H, W) alpha channels is above half of its own maximum."""
    return alpha > alpha.max(axis=(1, 2), keepdims=True) // 2


def _squeezed(shape: Any) -> list[int]:
    """Return a shape without its axes of length 1."""
    return [side for side in shape if side != 1]
