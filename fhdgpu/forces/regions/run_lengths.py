"""Decoding COCO's run-length encoding, plain or compressed, without making a mask of the whole image."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...images.ops.boxes import BoxField
from ...runtime import MAX_SIDE, Backend, Batch
from ..cropping import BOX_SHAPE, CroppedObjects

# A compressed count is a string of digits of five bits, the lowest first. Each is stored as a character.
_FIRST_CHARACTER = 48
_DIGIT_BITS = 5
_MORE_BIT = 1 << _DIGIT_BITS  # set in every digit of a count but the last
_SIGN_BIT = 1 << (_DIGIT_BITS - 1)  # of the last digit; counts are in two's complement
_MAX_PIXELS = 2**31


class ColumnRuns(NamedTuple):
    """An object's vertical runs of pixels, from left to right. Each array has one entry for each run."""

    columns: np.ndarray
    tops: np.ndarray
    bottoms: np.ndarray  # one past the last row


def run_lengths_of(item: Any) -> Mapping | None:
    """Return the run-length encoding that `item` is, or holds as a COCO annotation; else None."""
    if isinstance(item, Mapping) and "counts" not in item:
        item = item.get("segmentation")
    return item if isinstance(item, Mapping) and "counts" in item else None


def _decompress(text: str | bytes) -> np.ndarray:
    """Return the int64 run lengths in a string that pycocotools has compressed."""
    digits = np.frombuffer(text.encode() if isinstance(text, str) else text, np.uint8).astype(np.int64)
    digits -= _FIRST_CHARACTER
    if not len(digits) or digits.min() < 0 or digits.max() >= 2 * _MORE_BIT or digits[-1] & _MORE_BIT:
        raise ValueError("its `counts` are not COCO's compressed run lengths")

    # Find each count's digits, shift them to their places, and add them up.
    last_digits = np.flatnonzero((digits & _MORE_BIT) == 0)
    n_digits = np.diff(last_digits, prepend=-1)
    first_digits = last_digits + 1 - n_digits
    places = np.arange(len(digits)) - np.repeat(first_digits, n_digits)
    counts = np.add.reduceat((digits & (_MORE_BIT - 1)) << (_DIGIT_BITS * places), first_digits)
    is_negative = (digits[last_digits] & _SIGN_BIT) > 0
    counts -= is_negative.astype(np.int64) << (_DIGIT_BITS * n_digits)

    # From the fourth on, a count is stored as its difference from the one two places before.
    counts[1::2] = np.cumsum(counts[1::2])
    counts[2::2] = np.cumsum(counts[2::2])
    return counts


def read_runs(encoding: Mapping) -> ColumnRuns:
    """Decode `{"size": [height, width], "counts": ...}`, whose runs go down the columns and start outside."""
    try:
        height, width = map(int, encoding["size"])
        given = encoding["counts"]
        counts = _decompress(given) if isinstance(given, str | bytes) else np.array(given, np.int64)
    except (KeyError, TypeError, OverflowError):
        raise ValueError("run lengths need a `size` of height and width, and `counts`") from None
    if not (0 < height <= MAX_SIDE and 0 < width <= MAX_SIDE and height * width <= _MAX_PIXELS):
        raise ValueError(f"its `size` is {height} × {width}; sides can be 1 to {MAX_SIDE}, and pixels 2³¹")
    is_in_range = counts.ndim == 1 and ((counts >= 0) & (counts <= height * width)).all()
    if not is_in_range or counts.sum() != height * width:
        raise ValueError(f"its `counts` do not add up to its `size` of {height} × {width}")

    # The counts alternate between outside and inside. Positions are counted down the columns.
    ends = np.cumsum(counts)
    stops = ends[1::2]
    starts = ends[::2][: len(stops)]
    has_pixels = stops > starts
    starts = starts[has_pixels]
    stops = stops[has_pixels]

    # A run may go on at the top of the next column, so it is cut into one run for each column that it reaches.
    first_columns = starts // height
    n_columns = (stops - 1) // height - first_columns + 1
    runs = np.repeat(np.arange(len(starts)), n_columns)
    columns_into_run = np.arange(len(runs)) - (np.cumsum(n_columns) - n_columns)[runs]
    columns = first_columns[runs] + columns_into_run
    tops = np.maximum(starts[runs] - columns * height, 0)
    bottoms = np.minimum(stops[runs] - columns * height, height)
    return ColumnRuns(columns, tops, bottoms)


def crop_run_lengths(backend: Backend, encodings: Sequence[Any], names: Sequence[str]) -> CroppedObjects:
    """Decode each object into the crop of its bounding box. Errors call the objects by their `names`."""
    boxes = np.zeros((len(encodings), len(BoxField)), np.int64)
    crops = [np.empty(0, np.uint8)]
    for box, encoding, name in zip(boxes, encodings, names, strict=True):
        try:
            columns, tops, bottoms = read_runs(encoding)
        except ValueError as error:
            raise ValueError(f"{name}: {error}.") from None
        if not len(columns):
            continue
        top, left = tops.min(), columns[0]
        height, width = bottoms.max() - top, columns[-1] + 1 - left
        box[:] = top, left, height, width

        # Mark where each run starts and stops, and sum down the columns.
        changes = np.zeros((height + 1, width), np.int8)
        changes[tops - top, columns - left] += 1
        changes[bottoms - top, columns - left] -= 1
        crops.append(np.cumsum(changes[:-1], axis=0, dtype=np.int8).view(np.uint8).ravel())
    return CroppedObjects(Batch.of(backend.to_device(np.concatenate(crops)), boxes[:, BOX_SHAPE]), boxes)
