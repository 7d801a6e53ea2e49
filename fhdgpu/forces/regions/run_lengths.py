"""Decoding COCO's run-length encoding, plain or compressed, without making a mask of the whole image."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...runtime import MAX_SIDE, Backend, Batch
from ..cropping import BOX_SHAPE, CroppedObjects

# A compressed count is a string of digits of five bits, the lowest first. Each is stored as a character.
_FIRST_CHARACTER = 48
_DIGIT_BITS = 5
_MORE_BIT = 1 << _DIGIT_BITS  # set in every digit of a count but the last
_SIGN_BIT = 1 << (_DIGIT_BITS - 1)  # of the last digit; counts are in two's complement
_MAX_PIXELS = 2**31
# A frame's objects are decoded to pixels only if that gives at most this many, and this many more for each run.
# Any image that is up to 4096 pixels high allows it, unless its objects are in far-flung parts.
_FREE_PIXELS = 1 << 25
_PIXELS_PER_RUN = 4096


class ColumnRuns(NamedTuple):
    """An object's vertical runs of pixels, from left to right. Each array has one entry for each run."""

    columns: np.ndarray
    widths: np.ndarray  # 1, except that adjacent columns which are full from top to bottom may be one run
    tops: np.ndarray
    bottoms: np.ndarray  # one past the last row

    def box(self) -> tuple[int, int, int, int]:
        """Return the top, left, height and width of the bounding box."""
        if not len(self.columns):
            return 0, 0, 0, 0
        top, left = self.tops.min(), self.columns[0]
        return top, left, self.bottoms.max() - top, self.columns[-1] + self.widths[-1] - left


def run_lengths_of(item: Any) -> list[Mapping] | None:
    """Return the run-length encodings whose union `item` is, or holds as a COCO annotation; else None.

    pycocotools' `frPyObjects` gives a list, with one encoding for each part of a polygon.
    """
    if isinstance(item, Mapping) and "counts" not in item:
        item = item.get("segmentation")
    parts = item if isinstance(item, list) else [item]
    return parts if parts and all(isinstance(part, Mapping) and "counts" in part for part in parts) else None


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


def _read_intervals(encoding: Mapping) -> tuple[int, np.ndarray]:
    """Return the height of `{"size": [height, width], "counts": ...}`, and the (runs, 2) starts and stops of its runs.

    Positions are counted down the columns.
    """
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

    # The counts alternate between outside and inside.
    intervals = np.cumsum(counts)[: len(counts) // 2 * 2].reshape(-1, 2)
    return height, intervals[intervals[:, 1] > intervals[:, 0]]


def read_runs(encodings: Sequence[Mapping]) -> ColumnRuns:
    """Decode the union of some encodings, at a cost that follows their number of runs."""
    heights, intervals = zip(*map(_read_intervals, encodings), strict=True)
    if len(set(heights)) > 1:
        raise ValueError("its run-length encodings differ in `size`")
    height = heights[0]
    starts, stops = np.sort(np.concatenate(intervals), axis=0, kind="stable").T
    # With starts and stops sorted separately, the union has a gap wherever a start lies beyond the previous stop.
    is_joined = np.flatnonzero(starts[1:] <= stops[:-1])
    starts, stops = np.delete(starts, is_joined + 1), np.delete(stops, is_joined)

    # A run may go on at the top of the next column. It is cut into its first column, full columns, and the rest.
    first_cuts = np.minimum((starts // height + 1) * height, stops)
    last_cuts = np.maximum(stops // height * height, first_cuts)
    cuts = np.column_stack([starts, first_cuts, last_cuts, stops])
    has_pixels = cuts[:, 1:] > cuts[:, :-1]
    columns, tops = np.divmod(cuts[:, :-1][has_pixels], height)
    last_columns, last_rows = np.divmod(cuts[:, 1:][has_pixels] - 1, height)
    return ColumnRuns(columns, last_columns - columns + 1, tops, last_rows + 1)


def crop_run_lengths(
    backend: Backend, encodings: Sequence[Any], names: Sequence[str]
) -> CroppedObjects | None:
    """Decode each object into the crop of its bounding box. Errors call the objects by their `names`.

    Return None if the crops would be far larger than the runs, so that the objects are better taken as polygons.
    """
    objects = []
    for encoding, name in zip(encodings, names, strict=True):
        try:
            objects.append(read_runs(encoding))
        except ValueError as error:
            raise ValueError(f"{name}: {error}.") from None
    boxes = np.array([runs.box() for runs in objects], np.int64)
    n_runs = sum(len(runs.columns) for runs in objects)
    if boxes[:, BOX_SHAPE].prod(axis=1).sum() > _FREE_PIXELS + _PIXELS_PER_RUN * n_runs:
        return None
    pixels = np.concatenate([_crop(runs).ravel() for runs in objects])
    return CroppedObjects(Batch.of(backend.to_device(pixels), boxes[:, BOX_SHAPE]), boxes)


def _crop(runs: ColumnRuns) -> np.ndarray:
    """Return the uint8 mask of an object's bounding box."""
    top, left, height, width = runs.box()
    columns = runs.columns - left
    # Mark where each run starts and stops, and sum down the columns.
    changes = np.zeros((height + 1, width), np.int8)
    changes[runs.tops - top, columns] = 1
    changes[runs.bottoms - top, columns] = -1
    for run in np.flatnonzero(runs.widths > 1).tolist():
        changes[0, columns[run] : columns[run] + runs.widths[run]] = 1
    return np.cumsum(changes[:-1], axis=0, dtype=np.int8).view(np.uint8)
