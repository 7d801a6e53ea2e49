"""Drawing a mask's contour on a scaled copy of its image."""

import cv2
import numpy as np

#: Magenta, which few objects and backgrounds have.
CONTOUR_COLOR = (255, 0, 160)


def draw_contour(rgb: np.ndarray, mask: np.ndarray, side: int) -> np.ndarray:
    """Return an image scaled to `side` pixels on its longer side, with the contour of a boolean mask of its size."""
    scale = side / max(mask.shape)
    width_and_height = [max(round(length * scale), 1) for length in mask.shape[::-1]]
    scaled = cv2.resize(np.ascontiguousarray(rgb), width_and_height, interpolation=cv2.INTER_AREA)
    scaled_mask = cv2.resize(mask * np.uint8(255), width_and_height, interpolation=cv2.INTER_AREA) > 127
    contours, _ = cv2.findContours(scaled_mask.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
    return cv2.drawContours(scaled, contours, -1, CONTOUR_COLOR, 1, cv2.LINE_AA)
