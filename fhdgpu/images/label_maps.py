"""Reading label images, whose stored values are numbers of objects and not shades."""

from typing import IO

import numpy as np

from .conversion import is_deep_color_png, orientation_of, stored_png_mode
from .errors import LOSSY_LABELS, ImageError
from .files import File, open_for_decoding
from .formats import TIFF_SIGNATURES, open_by_content

_LOSSY_FORMATS = ("JPEG", "MPO", "AVIF", "HEIF")
#: Pillow multiplies the levels of 2-bit and 4-bit gray PNG files by these factors.
_STRETCHES = {"L;2": 85, "L;4": 17}
#: The steps along rows and columns for the EXIF orientations 1 to 4, and for 5 to 8 after transposing.
_STEPS = ((1, 1), (1, -1), (-1, -1), (-1, 1))


def read_label_image(file: File) -> np.ndarray:
    """Return the upright (H, W) integers of an image in which each object has its own value, palette entry or color.

    The label of an 8-bit color is R + 256 G + 256² B, as in COCO's panoptic format, and a deeper one has the base
    65,536. Transparent pixels and missing values get 0, the label of the background. A stack is refused.
    """
    with open_for_decoding(file) as stream:
        is_tiff = stream.read(4) in TIFF_SIGNATURES
        stream.seek(0)
        if is_tiff:
            from .tiff import read_tiff_labels  # Importing tifffile is slow.

            samples, orientation = read_tiff_labels(stream)
        else:
            samples, orientation = _read_samples(stream)
        labels = _labels_of(samples)
    if orientation not in range(2, 9):
        return labels
    row_step, column_step = _STEPS[(orientation - 1) % 4]
    return (labels.T if orientation > 4 else labels)[::row_step, ::column_step]


def _read_samples(stream: IO[bytes]) -> tuple[np.ndarray, int]:
    """Return the (H, W, samples) values of a file that is not TIFF, and its EXIF orientation."""
    image = open_by_content(stream)
    if image.format in _LOSSY_FORMATS or image.info.get("is_lossy", False):
        raise ImageError(LOSSY_LABELS)
    if getattr(image, "is_animated", False):
        raise ImageError("it has several frames. Save each as a label image of its own")
    stretch = _STRETCHES.get(stored_png_mode(image))
    if is_deep_color_png(image):
        import imagecodecs

        stream.seek(0)
        samples = imagecodecs.png_decode(stream.read())
    else:
        samples = np.asarray(image) // stretch if stretch else np.asarray(image)
    return np.atleast_3d(samples), orientation_of(image)


def _labels_of(samples: np.ndarray) -> np.ndarray:
    """Return one integer for each pixel of gray or color samples, either of which may be followed by alpha."""
    if samples.dtype.kind == "f":
        samples = np.where(np.isnan(samples), 0, samples)
        if not (np.isfinite(samples) & (samples == np.rint(samples))).all():
            raise ImageError("it holds fractions, so it is not a label image")
        samples = samples.astype(np.int64)
    n_samples = samples.shape[2]
    colors = samples[..., : 1 if n_samples < 3 else 3]
    labels = colors[..., 0]
    is_color = n_samples > 2 and (colors != colors[..., :1]).any()
    if n_samples > 4 or (is_color and samples.dtype not in (np.uint8, np.uint16)):
        raise ImageError(
            f"it has {n_samples} bands that are not colors. Save each as a label image of its own"
        )
    if is_color:
        labels = colors @ (1 << 8 * samples.itemsize) ** np.arange(3)
    return labels * (samples[..., -1] > 0) if n_samples in (2, 4) else labels
