"""What a file holds beyond the 8-bit first frame that is compared: more frames, bands or bits."""

import hashlib
from typing import IO, NamedTuple

import numpy as np
from PIL import Image, ImageSequence


class Hidden(NamedTuple):
    """This record describes the part of a file that a comparison of pixels does not see."""

    has_more_frames: bool  # or pages, slices or bands
    is_deep: bool  # whether it has more than 8 bits for a sample
    digest: bytes  # equal for two files only if this part is equal; empty if there is no such part


def is_deep(image: Image.Image) -> bool:
    """Return whether an image that is opened but not yet loaded has more than 8 bits for a sample."""
    # Pillow opens 16-bit color as 8-bit RGB, and only its decoder's arguments, last in each tile, tell.
    raw_modes = (str(tile[3]) for tile in getattr(image, "tile", ()))
    return image.mode.startswith(("I", "F")) or any(";16B" in mode or ";16L" in mode for mode in raw_modes)


def inspect_hidden(image: Image.Image, file: IO[bytes], file_digest: bytes, was_deep: bool) -> Hidden:
    """Describe the hidden part of an open image, which may be left at its last frame.

    `was_deep` is what `is_deep` said before the image was loaded. Where Pillow does not decode the hidden part, the
    digest of the file's bytes stands for it.
    """
    if image.format == "TIFF":
        has_more_frames, was_deep = _inspect_tiff(file)
    elif image.format == "HEIF":
        has_more_frames = _count_heif_images(file) > 1
    else:
        has_more_frames = getattr(image, "n_frames", 1) > 1
    if not (has_more_frames or was_deep):
        return Hidden(False, False, b"")
    lost_levels = was_deep and not is_deep(image)
    if lost_levels or (has_more_frames and image.format in ("TIFF", "HEIF")):
        return Hidden(has_more_frames, was_deep, file_digest)
    return Hidden(has_more_frames, was_deep, _digest_frames(image))


def _inspect_tiff(file: IO[bytes]) -> tuple[bool, bool]:
    """Return whether a TIFF file has more than one plane of gray or color, and whether it is deep."""
    import tifffile  # It is slow to import, and most collections never need it.

    file.seek(0)
    with tifffile.TiffFile(file, name="image.tif", _multifile=False) as tiff:
        page = tiff.pages.first
        has_more_bands = tifffile.EXTRASAMPLE.UNSPECIFIED in page.extrasamples
        has_more_pages = len(tiff.pages) > 1 or tiff.series[0].size > page.size or page.imagedepth > 1
        return has_more_bands or has_more_pages, bool(np.max(page.bitspersample) > 8)


def _count_heif_images(file: IO[bytes]) -> int:
    """Return the number of top-level images in a HEIF file."""
    import pi_heif  # It is an extra, but this file has been decoded with it.

    file.seek(0)
    return len(pi_heif.open_heif(file))


def _digest_frames(image: Image.Image) -> bytes:
    """Return the SHA-256 of every frame's size, duration and pixels, at their full depth."""
    digest = hashlib.sha256()
    for frame in ImageSequence.Iterator(image) if getattr(image, "n_frames", 1) > 1 else [image]:
        samples = np.asarray(frame, np.float64) if is_deep(frame) else np.asarray(frame.convert("RGBA"))
        digest.update(repr((frame.size, float(frame.info.get("duration", 0)))).encode())
        digest.update(samples.tobytes())
    return digest.digest()
