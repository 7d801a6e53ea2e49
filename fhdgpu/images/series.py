"""Choosing one value range for all deep images of a series, so that a dark frame stays darker than a light one.

`levels.py` defines the terms.
"""

import io
import os
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from PIL import Image

from ..runtime import map_threads
from .conversion import DEEP_GRAY_MODES, is_deep_color_png, to_pixels
from .decoding import open_binary
from .files import open_image
from .levels import ValueRanges, using_ranges
from .samples import is_file, template_of

#: Files with these endings are not looked into, since their formats leave no doubt about white.
SHALLOW_ENDINGS = (".jpg", ".jpeg", ".webp", ".gif", ".bmp", ".avif", ".heic")
_PNG_DEPTH_OFFSET = 24


def measure_ranges(samples: Iterable[Any], n_jobs: int | None = None) -> ValueRanges:
    """Decode the deep images among some samples, and return for each series a range that holds all its images."""
    ranges: ValueRanges = {}
    for own_range in map_threads(_own_range, filter(may_be_deep, map(template_of, samples)), n_jobs):
        ranges = join_ranges(ranges, own_range)
    return ranges


def join_ranges(first: ValueRanges, second: ValueRanges) -> ValueRanges:
    """Return, for each series of either argument, the smallest range that holds both of its ranges."""
    joined = dict(first)
    for series, (black, white) in second.items():
        other_black, other_white = first.get(series, (black, white))
        joined[series] = (min(black, other_black), max(white, other_white))
    return joined


def may_be_deep(image: Any) -> bool:
    """Return whether a file or a PIL image may need a value range, judging by its header."""
    if isinstance(image, Image.Image):
        return image.mode in DEEP_GRAY_MODES or is_deep_color_png(image)
    if not is_file(image):
        return False
    is_path = isinstance(image, str | os.PathLike)
    # A pipe can be read only once.
    if is_path and (os.fsdecode(image).lower().endswith(SHALLOW_ENDINGS) or not os.path.isfile(image)):  # noqa: PTH113
        return False
    # Parsers raise many types on damaged data. The file is reported when it is loaded.
    with suppress(Exception), open(image, "rb") if is_path else open_binary(image) as file:  # noqa: PTH123
        header = file.read(_PNG_DEPTH_OFFSET + 1)
        if header.startswith((b"II", b"MM")):
            from .tiff import states_its_white

            file.seek(0)
            return not states_its_white(file)
        is_pnm = header.startswith(b"P")
        return is_pnm or (header.startswith(b"\x89PNG") and header[_PNG_DEPTH_OFFSET] == 16)
    return False


def _own_range(image: Any) -> ValueRanges:
    """Return the range that an image would get by itself, or none if it needs none or cannot be read."""
    with using_ranges({}) as ranges, suppress(OSError, ValueError):
        if isinstance(image, Image.Image) and image.mode in DEEP_GRAY_MODES:
            to_pixels(image)
        else:
            with _open_again(image) as file, open_image(file) as opened:
                to_pixels(opened)
    return ranges


def _open_again(image: Any) -> Any:
    """Open a file, or a copy of the one behind a PIL image, which would lose its low bytes if it were decoded."""
    if not isinstance(image, Image.Image):
        return open_binary(image)
    file: Any = image.fp  # type: ignore[attr-defined]
    file.seek(0)
    return io.BytesIO(file.read())
