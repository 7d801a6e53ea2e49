"""Deciding whether the local differences between two aligned images are a watermark on one of them.

A print on a product and a word added to a page are overlays too, and deleting those loses something. So a
watermark must be in one image only, be of one ink, and lie where watermarks do; and pages never have one.
"""

import cv2
import numpy as np

from .differences import local_contrast, smooth_luma

_MAX_COVERED = 0.35  # of the compared pixels
_INKS = np.linspace(0, 255, 18, dtype=np.float32)[:, None]
_INK_TOLERANCE = 6.0  # gray levels
_MAX_UNEXPLAINED = 0.04  # of the change in luma
_MAX_TRANSLUCENT = 0.7
_MAX_STROKE_WIDTH = 0.035  # like the next five, a share of the image's side
_BORDER_BAND = 0.27
_MAX_GAP_TO_EDGE = 0.12
_MIN_SPAN_AT_BORDER = 0.08
_MIN_SPAN_ACROSS = 0.45
_MIN_SPAN_OF_BAND = 0.9
_MIN_LUMA_CHANGE = 8.0  # gray levels; a change of hue alone is another color of a product
_BLURRED_STROKE_WIDTH = 7.0  # pixels; the thinnest letters measure this wide in a small, compressed image
_MAX_SAMPLES = 5000


def find_watermark(first: np.ndarray, second: np.ndarray, changed: np.ndarray, valid: np.ndarray) -> int:
    """Return 1 if a watermark on the second RGB image explains the mask `changed`, -1 if on the first, else 0."""
    if changed.sum() > _MAX_COVERED * valid.sum():
        return 0
    rows, columns = np.nonzero(changed)
    span = max(np.ptp(rows) / changed.shape[0], np.ptp(columns) / changed.shape[1])
    to_edge = np.minimum(
        _distance_to_edge(rows, changed.shape[0]), _distance_to_edge(columns, changed.shape[1])
    )
    is_at_border = (
        (to_edge < _BORDER_BAND).mean() > 0.95
        and to_edge.min() < _MAX_GAP_TO_EDGE
        and span >= _MIN_SPAN_AT_BORDER
    )
    if not is_at_border and span < _MIN_SPAN_ACROSS:
        return 0

    stride = len(rows) // _MAX_SAMPLES + 1
    mark = rows[::stride], columns[::stride]
    first_share, second_share, stroke_width = _share_outline(first, second, mark)
    if abs(first_share - second_share) < 0.1 or min(first_share, second_share) > 0.7:
        return 0
    clean, marked = (first, second) if first_share < second_share else (second, first)
    clean_luma, marked_luma = smooth_luma(clean)[mark], smooth_luma(marked)[mark]
    if np.quantile(np.abs(marked_luma - clean_luma), 0.9) < _MIN_LUMA_CHANGE or not _has_one_ink(
        clean_luma, marked_luma
    ):
        return 0
    is_translucent = _opacity(clean[mark], marked[mark]) <= _MAX_TRANSLUCENT
    is_lettering = stroke_width <= max(_MAX_STROKE_WIDTH * max(changed.shape), _BLURRED_STROKE_WIDTH)
    if is_lettering:
        looks_like_watermark = is_at_border or is_translucent
    else:
        has_own_outline = min(first_share, second_share) < 0.5 * max(first_share, second_share)
        looks_like_watermark = (
            is_translucent and has_own_outline and (is_at_border or span >= _MIN_SPAN_OF_BAND)
        )
    if not looks_like_watermark or _is_drawing(clean):
        return 0
    return 1 if clean is first else -1


def _distance_to_edge(positions: np.ndarray, side: int) -> np.ndarray:
    return np.minimum(positions, side - 1 - positions) / side


def _share_outline(
    first: np.ndarray, second: np.ndarray, mark: tuple[np.ndarray, np.ndarray]
) -> tuple[float, float, float]:
    """Return how much of the difference's outline shows in each image, and the width of its strokes in pixels.

    An overlay's outline shows in the marked image alone. That of a recolored or replaced part shows in both.
    """
    rows, columns = mark
    height, width = first.shape[:2]

    def gradients(rgb: np.ndarray) -> np.ndarray:
        smooth = cv2.GaussianBlur(rgb, (3, 3), 0)
        right = smooth[rows, np.minimum(columns + 1, width - 1)].astype(np.float32)
        below = smooth[np.minimum(rows + 1, height - 1), columns].astype(np.float32)
        left = smooth[rows, np.maximum(columns - 1, 0)]
        above = smooth[np.maximum(rows - 1, 0), columns]
        return np.hstack([right - left, below - above]) / 2

    first_gradients, second_gradients = gradients(first), gradients(second)
    outline = first_gradients - second_gradients
    strength = np.linalg.norm(outline, axis=1) + 1e-3
    first_share, second_share = (
        float(np.minimum(np.abs((own * outline).sum(axis=1)) / strength, strength).sum() / strength.sum())
        for own in (first_gradients, second_gradients)
    )
    # A stroke has two edges, so its width is twice its area over the length of its outline.
    area = np.linalg.norm(first[mark].astype(np.float32) - second[mark], axis=1).sum()
    return first_share, second_share, float(2 * area / strength.sum())


def _has_one_ink(clean: np.ndarray, marked: np.ndarray) -> bool:
    """Return whether there is a gray level that every changed pixel has moved toward, and not beyond."""
    too_dark = np.minimum(clean, _INKS) - marked
    too_light = marked - np.maximum(clean, _INKS)
    unexplained = (np.maximum(too_dark, too_light) - _INK_TOLERANCE).clip(0).sum(axis=1)
    return bool(unexplained.min() <= _MAX_UNEXPLAINED * np.abs(marked - clean).sum())


def _opacity(clean: np.ndarray, marked: np.ndarray) -> float:
    """Return the least opacity with which some ink could turn the clean RGB values into the marked ones."""
    before = clean.astype(np.float32)
    change = marked - before
    room = np.where(change > 0, 255 - before, before)
    # Where a channel has little room to change, noise would look like full opacity.
    return float(np.quantile((np.abs(change) / np.maximum(room, 100)).max(axis=1), 0.95))


def _is_drawing(rgb: np.ndarray) -> bool:
    """Return whether an image is mostly strokes on a flat ground, as a page is, or has only two flat tones."""
    luma = cv2.GaussianBlur(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), (3, 3), 0)
    contrast = local_contrast(luma)
    edges = contrast > 30
    eraser = np.ones((max(max(luma.shape) // 100, 3) * 2 + 1,) * 2, np.uint8)
    for erasing in cv2.MORPH_CLOSE, cv2.MORPH_OPEN:
        ground_contrast = local_contrast(cv2.morphologyEx(luma, erasing, eraser))[edges]
        if (ground_contrast < 0.1 * contrast[edges]).sum() > 0.5 * len(ground_contrast):
            return True
    counts = np.bincount(luma[~edges], minlength=256)
    rest = counts * (np.abs(np.arange(256) - counts.argmax()) > 10)
    return bool(rest[np.abs(np.arange(256) - rest.argmax()) <= 3].sum() >= 0.9 * rest.sum())
