"""This module decides whether the local differences between two aligned images are a watermark on one of them.

A print on a product and a word added to a page are overlays too, and deleting those loses something. So a
watermark must be in one image only, be of one ink, and lie where watermarks do; and pages never have one.
"""

import cv2
import numpy as np

from .differences import local_contrast, smooth_luma

# The thresholds here were tuned on edited photographs, as `bench.duplicates` says.
# A watermark covers at most this fraction of the compared pixels.
_MAX_COVERED = 0.35
# These gray levels are tried as the ink. Beyond a tolerance in gray levels, one of them must explain all but this
# fraction of the change in luma.
_INKS = np.linspace(0, 255, 18, dtype=np.float32)[:, None]
_INK_TOLERANCE = 6.0
_MAX_UNEXPLAINED = 0.04
# An overlay is translucent up to this opacity.
_MAX_TRANSLUCENT = 0.7
# The next six are fractions of the image's side. Lettering has strokes up to this wide.
_MAX_STROKE_WIDTH = 0.035
# A mark at the border lies within this band along the edges, comes this near to one, and is at least this long.
_BORDER_BAND = 0.27
_MAX_GAP_TO_EDGE = 0.12
_MIN_SPAN_AT_BORDER = 0.08
# Elsewhere, lettering must be this long, and a solid band this long.
_MIN_SPAN_ACROSS = 0.45
_MIN_SPAN_OF_BAND = 0.9
# The luma must change by this many gray levels. A change of hue alone is another color of a product.
_MIN_LUMA_CHANGE = 8.0
# The thinnest letters measure this many pixels wide in a small, compressed image.
_BLURRED_STROKE_WIDTH = 7.0
# The contour of the change must show in one image by this much more than in the other, and there by at most this.
_MIN_CONTOUR_LEAD = 0.1
_MAX_CONTOUR_IN_CLEAN = 0.7
# At most about this many of the changed pixels are looked at.
_MAX_SAMPLES = 5000


def find_watermark(first: np.ndarray, second: np.ndarray, changed: np.ndarray, valid: np.ndarray) -> int:
    """Return 1 if a watermark on the second RGB image explains the mask `changed`, −1 if on the first, and else 0.

    `valid` is the mask of all pixels that were compared.
    """
    if changed.sum() > _MAX_COVERED * valid.sum():
        return 0

    # A watermark lies along the border, or reaches far across the image.
    height, width = changed.shape
    rows, columns = np.nonzero(changed)
    span = max(np.ptp(rows) / height, np.ptp(columns) / width)
    to_edge = np.minimum(_distance_to_edge(rows, height), _distance_to_edge(columns, width))
    is_in_border_band = (to_edge < _BORDER_BAND).mean() > 0.95
    is_at_border = is_in_border_band and to_edge.min() < _MAX_GAP_TO_EDGE and span >= _MIN_SPAN_AT_BORDER
    if not is_at_border and span < _MIN_SPAN_ACROSS:
        return 0

    # Its contour shows in one image only, which is the marked one.
    stride = len(rows) // _MAX_SAMPLES + 1
    mark = rows[::stride], columns[::stride]
    in_first, in_second, stroke_width = _measure_contour(first, second, mark)
    in_clean, in_marked = sorted([in_first, in_second])
    if in_marked - in_clean < _MIN_CONTOUR_LEAD or in_clean > _MAX_CONTOUR_IN_CLEAN:
        return 0
    clean, marked = (first, second) if in_first < in_second else (second, first)

    # It changes the luma, always toward one ink.
    clean_luma = smooth_luma(clean)[mark]
    marked_luma = smooth_luma(marked)[mark]
    changes_luma = np.quantile(np.abs(marked_luma - clean_luma), 0.9) >= _MIN_LUMA_CHANGE
    if not (changes_luma and _has_one_ink(clean_luma, marked_luma)):
        return 0

    # It is lettering, or else a translucent band.
    is_translucent = _opacity(clean[mark], marked[mark]) <= _MAX_TRANSLUCENT
    is_lettering = stroke_width <= max(_MAX_STROKE_WIDTH * max(height, width), _BLURRED_STROKE_WIDTH)
    if is_lettering:
        looks_like_watermark = is_at_border or is_translucent
    else:
        has_own_contour = in_clean < in_marked / 2
        looks_like_watermark = (
            is_translucent and has_own_contour and (is_at_border or span >= _MIN_SPAN_OF_BAND)
        )
    if not looks_like_watermark or _is_drawing(clean):
        return 0
    return 1 if clean is first else -1


def _distance_to_edge(positions: np.ndarray, side: int) -> np.ndarray:
    """Return how far each pixel position along one axis is from the nearer edge, as a fraction of the side."""
    return np.minimum(positions, side - 1 - positions) / side


def _measure_contour(
    first: np.ndarray, second: np.ndarray, mark: tuple[np.ndarray, np.ndarray]
) -> tuple[float, float, float]:
    """Return the fraction of the difference's contour that shows in each RGB image, and its strokes' width in pixels.

    `mark` holds the rows and columns of changed pixels. An overlay's contour shows in the marked image alone. That of a
    recolored or replaced part shows in both.
    """
    rows, columns = mark
    height, width = first.shape[:2]

    def gradients(rgb: np.ndarray) -> np.ndarray:
        """Return (pixels, 6): the horizontal and vertical gradients of the three channels at the mark."""
        smooth = cv2.GaussianBlur(rgb, (3, 3), 0)
        right = smooth[rows, np.minimum(columns + 1, width - 1)].astype(np.float32)
        below = smooth[np.minimum(rows + 1, height - 1), columns].astype(np.float32)
        left = smooth[rows, np.maximum(columns - 1, 0)]
        above = smooth[np.maximum(rows - 1, 0), columns]
        return np.hstack([right - left, below - above]) / 2

    first_gradients = gradients(first)
    second_gradients = gradients(second)
    contour = first_gradients - second_gradients
    strength = np.linalg.norm(contour, axis=1) + 1e-3

    def fraction_shown(own_gradients: np.ndarray) -> float:
        """Return the fraction of the contour's strength that one image's gradients have along it."""
        along_contour = np.abs((own_gradients * contour).sum(axis=1)) / strength
        return float(np.minimum(along_contour, strength).sum() / strength.sum())

    # A stroke has two edges, so its width is twice its area over the length of its contour.
    area = np.linalg.norm(first[mark].astype(np.float32) - second[mark], axis=1).sum()
    return fraction_shown(first_gradients), fraction_shown(second_gradients), float(2 * area / strength.sum())


def _has_one_ink(clean: np.ndarray, marked: np.ndarray) -> bool:
    """Return whether there is one gray level that all (pixels,) lumas have moved toward, and not beyond."""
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

    # Closing erases thin dark strokes, and opening thin light ones. On a page, most edges vanish with them.
    eraser = np.ones((max(max(luma.shape) // 100, 3) * 2 + 1,) * 2, np.uint8)
    for erasing in cv2.MORPH_CLOSE, cv2.MORPH_OPEN:
        ground_contrast = local_contrast(cv2.morphologyEx(luma, erasing, eraser))[edges]
        if (ground_contrast < 0.1 * contrast[edges]).sum() > 0.5 * len(ground_contrast):
            return True

    # A silhouette has one commonest level, and nearly all other flat pixels have a second one.
    counts = np.bincount(luma[~edges], minlength=256)
    rest = counts * (np.abs(np.arange(256) - counts.argmax()) > 10)
    return bool(rest[np.abs(np.arange(256) - rest.argmax()) <= 3].sum() >= 0.9 * rest.sum())
