"""Deciding whether the local differences between two aligned images are a watermark on one of them.

A print on a product and a word added to a page are overlays too, but they make another image. So a watermark must be
in one image only, be of one ink and lie where watermarks do, and pages never have one.
Captions and subtitles count as watermarks.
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
# The thinnest letters measure this many pixels wide in a small, compressed image.
_BLURRED_STROKE_WIDTH = 7.0
# The next five are fractions of the image's side. Lettering has strokes up to this wide.
_MAX_STROKE_WIDTH = 0.035
# A mark at the border lies within this band along the edges, comes this near to one, and is at least this long.
_BORDER_BAND = 0.27
_MAX_GAP_TO_EDGE = 0.12
_MIN_SPAN_AT_BORDER = 0.08
# Elsewhere, it must be this long.
_MIN_SPAN_ACROSS = 0.45
# The contour of the change must show in one image by this much more than in the other, and there by at most this.
_MIN_CONTOUR_LEAD = 0.1
_MAX_CONTOUR_IN_CLEAN = 0.7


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
    in_first, in_second, stroke_width = _measure_contour(first, second, changed)
    in_clean, in_marked = sorted([in_first, in_second])
    if in_marked - in_clean < _MIN_CONTOUR_LEAD or in_clean > _MAX_CONTOUR_IN_CLEAN:
        return 0
    clean, marked = (first, second) if in_first < in_second else (second, first)

    # It has one ink, and is lettering or else translucent. Someone who walks into a frame is none of these.
    is_lettering = stroke_width <= max(_MAX_STROKE_WIDTH * max(height, width), _BLURRED_STROKE_WIDTH)
    is_translucent = (
        _opacity(clean[changed], marked[changed]) <= _MAX_TRANSLUCENT and in_clean < in_marked / 2
    )
    has_one_ink = _has_one_ink(smooth_luma(clean)[changed], smooth_luma(marked)[changed])
    if not (has_one_ink and (is_lettering or is_translucent)) or _is_drawing(clean):
        return 0
    return 1 if clean is first else -1


def _distance_to_edge(positions: np.ndarray, side: int) -> np.ndarray:
    """Return how far each pixel position along one axis is from the nearer edge, as a fraction of the side."""
    return np.minimum(positions, side - 1 - positions) / side


def _measure_contour(first: np.ndarray, second: np.ndarray, changed: np.ndarray) -> tuple[float, ...]:
    """Return the fraction of the difference's contour that shows in each RGB image, and its strokes' width in pixels.

    An overlay's contour shows in the marked image alone. That of a recolored or replaced part shows in both.
    """
    gradients = []  # (changed pixels, 6): horizontal and vertical, for three channels
    for rgb in first, second:
        smooth = cv2.GaussianBlur(rgb, (3, 3), 0)
        along_axes = [cv2.Sobel(smooth, cv2.CV_32F, *order, ksize=1)[changed] for order in ((1, 0), (0, 1))]
        gradients.append(np.hstack(along_axes) / 2)
    contour = gradients[0] - gradients[1]
    strength = np.linalg.norm(contour, axis=1) + 1e-3
    along_contour = [np.abs((gradient * contour).sum(axis=1)) / strength for gradient in gradients]
    fractions = [np.minimum(along, strength).sum() / strength.sum() for along in along_contour]
    # A stroke has two edges, so its width is twice its area over the length of its contour.
    area = np.linalg.norm(cv2.absdiff(first, second)[changed], axis=1).sum()
    return *fractions, 2 * area / strength.sum()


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
