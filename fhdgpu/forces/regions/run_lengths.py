"""COCO's run-length encoding, plain or compressed, without a mask of the whole image."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...backends import MAX_SIDE, Backend, Batch
from ..cropping import CroppedObjects

# A compressed count is a string of characters that each hold five bits, and a sixth that says that more follow.
_FIRST_CHARACTER = 48
_BITS = 5
_MORE = 1 << _BITS
_NEGATIVE = 1 << (_BITS - 1)
_MAX_PIXELS = 2**31


class ColumnRuns(NamedTuple):
    """An object's vertical runs of pixels."""

    columns: np.ndarray
    tops: np.ndarray
    bottoms: np.ndarray  # one past the last row


def run_lengths_of(item: Any) -> Mapping | None:
    """Return the run-length encoding that `item` is, or holds as a COCO annotation; else None."""
    if isinstance(item, Mapping) and "counts" not in item:
        item = item.get("segmentation")
    return item if isinstance(item, Mapping) and "counts" in item else None


def _decompress(text: str | bytes) -> np.ndarray:
    codes = np.frombuffer(text.encode() if isinstance(text, str) else text, np.uint8).astype(np.int64)
    codes -= _FIRST_CHARACTER
    if not len(codes) or codes.min() < 0 or codes.max() >= 2 * _MORE or codes[-1] & _MORE:
        raise ValueError("its `counts` are not COCO's compressed run lengths")
    lasts = np.flatnonzero((codes & _MORE) == 0)
    lengths = np.diff(lasts, prepend=-1)
    firsts = lasts + 1 - lengths
    places = np.arange(len(codes)) - np.repeat(firsts, lengths)
    counts = np.add.reduceat((codes & (_MORE - 1)) << (_BITS * places), firsts)
    counts -= ((codes[lasts] & _NEGATIVE) > 0).astype(np.int64) << (_BITS * lengths)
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

    ends = np.cumsum(counts)
    stops = ends[1::2]
    starts = ends[::2][: len(stops)]
    starts, stops = starts[stops > starts], stops[stops > starts]
    # A run goes on at the top of the next column, so it is cut into one piece for each column.
    n_pieces = (stops - 1) // height - starts // height + 1
    runs = np.repeat(np.arange(len(starts)), n_pieces)
    columns = (starts // height)[runs] + np.arange(len(runs)) - (np.cumsum(n_pieces) - n_pieces)[runs]
    tops = np.maximum(starts[runs] - columns * height, 0)
    bottoms = np.minimum(stops[runs] - columns * height, height)
    return ColumnRuns(columns, tops, bottoms)


def crop_run_lengths(backend: Backend, encodings: Sequence[Any], names: Sequence[str]) -> CroppedObjects:
    """Decode each object into the crop of its bounding box. Errors call the objects by their `names`."""
    boxes = np.zeros((len(encodings), 4), np.int64)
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
        changes = np.zeros((height + 1, width), np.int8)
        changes[tops - top, columns - left] += 1
        changes[bottoms - top, columns - left] -= 1
        crops.append(np.cumsum(changes[:-1], axis=0, dtype=np.int8).view(np.uint8).ravel())
    return CroppedObjects(Batch.of(backend.to_device(np.concatenate(crops)), boxes[:, 2:]), boxes)
