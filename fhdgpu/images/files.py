"""Reading images and masks from files."""

import io
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import IO

import numpy as np
from PIL import Image

from .conversion import to_pixels
from .errors import ImageError
from .formats import open_by_content
from .mask_images import border_of, to_mask

File = str | os.PathLike | IO[bytes]


@contextmanager
def open_image(file: File) -> Iterator[Image.Image]:
    """Open an image file, for `to_pixels` or `to_mask`.

    TIFF and HEIC files are decoded at once; of the others only the header is read. A missing file raises an
    OSError. A bad one raises an ImageError, also when that shows only inside the `with` block.
    """
    with open_for_decoding(file) as stream:
        yield open_by_content(stream)


@contextmanager
def open_for_decoding(file: File) -> Iterator[IO[bytes]]:
    """Open a file as a seekable stream, and turn what a decoder raises in the `with` block into an ImageError."""
    name = os.fspath(file) if isinstance(file, str | os.PathLike) else None
    with ExitStack() as opened:
        if isinstance(file, str | os.PathLike):
            file = opened.enter_context(open(file, "rb"))  # noqa: PTH123 (pathlib is slow for many small files)
        try:
            yield _rewound(file)
        except MemoryError:
            raise
        except Image.DecompressionBombError as error:
            raise ImageError(f"over the limit of pixels ({error})", name) from None
        except ImageError as error:
            raise type(error)(error.reason, error.name or name) from error.__cause__
        except Exception as error:  # Decoders raise many types on damaged data.
            if isinstance(error, OSError) and error.filename is not None:
                raise
            raise ImageError(f"damaged image ({error})", name) from error


def _rewound(stream: IO[bytes]) -> IO[bytes]:
    """Return the stream at its start. One that cannot seek, such as a pipe, is read into memory."""
    try:
        stream.seek(0)
    except (AttributeError, OSError):
        return io.BytesIO(stream.read())
    return stream


def read_image(path: File) -> np.ndarray:
    """Read an image file as it is meant to be seen: upright, in sRGB, with 8 bits a channel.

    Parameters
    ----------
    path : path or binary file
        JPEG, PNG, WebP, TIFF, AVIF, BMP, GIF or PNM, told by its content; also HEIC, if pi-heif is installed.
        Of several frames, the first is read.

    Returns
    -------
    (H, W, 3) or (H, W, 4) ndarray of uint8
        The pixels, with a fourth channel if the file has transparency.

    Raises
    ------
    ImageError
        If the file is damaged, too large, or in another format.

    Examples
    --------
    >>> import io
    >>> from PIL import Image
    >>> import fhdgpu
    >>> file = io.BytesIO()
    >>> Image.new("L", (3, 2), 200).save(file, "png")
    >>> fhdgpu.read_image(file).shape
    (2, 3, 3)
    """
    with open_image(path) as image:
        return np.require(to_pixels(image), requirements="W")


def read_mask(file: File, is_dark: bool | None = None) -> np.ndarray:
    """Read a mask file as (H, W) booleans; see `to_mask`."""
    with open_image(file) as image:
        return to_mask(image, is_dark)


def read_shape(path: str | os.PathLike) -> np.ndarray:
    """Read a mask or a drawing, which must hold an object, as (H, W) booleans."""
    with open_image(path) as image:
        # A drawing's shape may lie anywhere, and cover up to a quarter of the border.
        mask = to_mask(image, is_dark=True)
        if border_of(mask).mean() >= 0.25 or not mask.any():
            mask = to_mask(image, is_dark=False)
        if not mask.any():
            raise ImageError("it holds no object: it is all black or transparent")
        return mask
