"""A view at one resolution, in the form that is laid over scenes."""

from functools import cached_property

import cv2
import numpy as np

from ..backends import offsets_of
from ..backends.host import CELL_NOISE, CellField, Template
from .cutouts import Cutout
from .pyramid import smoothed, without_color
from .transforms import apply, resizing, similarity

#: The resolutions of verification, as pixels in the square root of an object's area.
COARSE, MEDIUM, FINE = 16, 32, 64

_MARGIN = 3  # pixels, for the blur
_LEAST_OPACITY = 0.9 * 255  # nearer to the outline, a scene's pixel is mixed with the background
_OUTLINE_WEIGHT = 0.2  # of a square's outline, against its inside if that has detail everywhere
_N_COLOR_POINTS = 256


class Rendering:
    """A cut-out, resized so that the square root of its area is `side` pixels, and blurred as a scene's levels are.

    Attributes
    ----------
    colors : (H, W, 3) float32
        They continue a little beyond the outline.
    inside : (H, W) bool
        The pixels that the background does not reach.
    from_pixels : (3, 3) array
        The transform to object coordinates.
    """

    def __init__(self, cutout: Cutout, side: int, gray: bool) -> None:
        self._cutout = cutout
        self.side = side
        pixels = without_color(cutout.pixels) if gray else cutout.pixels
        height, width = (max(round(length * side / cutout.size), 1) for length in pixels.shape[:2])
        interpolation = cv2.INTER_AREA if side < cutout.size else cv2.INTER_LINEAR
        small = cv2.resize(pixels, (width, height), interpolation=interpolation)
        padded = cv2.copyMakeBorder(small, _MARGIN, _MARGIN, _MARGIN, _MARGIN, cv2.BORDER_CONSTANT)
        blurred = smoothed(padded.astype(np.float32))
        self._opacity = blurred[..., 3]
        self.colors = blurred[..., :3] * (255 / np.maximum(blurred[..., 3:], 1e-3))
        self.inside = self._opacity >= _LEAST_OPACITY
        unpadded = similarity(-complex(_MARGIN, _MARGIN), 1)
        self.from_pixels = cutout.from_pixels @ resizing(small.shape, pixels.shape) @ unpadded

    def points(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Return the (n, 2) object coordinates of pixels."""
        return apply(self.from_pixels, np.column_stack([columns, rows]))

    def slopes(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the colors' change from one pixel to the next, along x and along y."""
        along_x = cv2.Sobel(self.colors, -1, 1, 0, ksize=1, scale=0.5)
        along_y = cv2.Sobel(self.colors, -1, 0, 1, ksize=1, scale=0.5)
        return along_x, along_y

    @cached_property
    def color_points(self) -> tuple[np.ndarray, np.ndarray]:
        """An even sample of the object: (n, 2) points and their (n, 3) colors."""
        chosen = np.flatnonzero(self._opacity >= min(_LEAST_OPACITY, 0.9 * self._opacity.max()))
        chosen = chosen[_evenly(len(chosen), _N_COLOR_POINTS)]
        rows, columns = np.divmod(chosen, self.inside.shape[1])
        return self.points(rows, columns), self.colors[rows, columns]

    @cached_property
    def template(self) -> Template:
        """What `fit_homography` takes."""
        rows, columns = np.nonzero(self.inside)
        cell_side = 3 + round(self.side / 22)
        numbers = (rows - _MARGIN - 1) // cell_side * self.inside.shape[1] + (
            columns - _MARGIN - 1
        ) // cell_side
        order = np.argsort(numbers, kind="stable")
        counts = np.unique(numbers, return_counts=True)[1]
        is_full = counts >= cell_side**2 / 3
        order = order[np.repeat(is_full, counts)]
        rows, columns, counts = rows[order], columns[order], counts[is_full]
        starts = offsets_of(counts)
        points = self.points(rows, columns).astype(np.float32)

        values = np.zeros((len(order), 3, 4), np.float32)
        for i, plane in enumerate([self.colors, *self.slopes()]):
            values[:, i, :3] = plane.reshape(-1, 3).take(rows * plane.shape[1] + columns, axis=0)
        cells = np.zeros((len(counts), len(CellField)))
        if len(counts):
            means = np.add.reduceat(values, starts[:-1]) / counts[:, None, None].astype(np.float32)
            values -= np.repeat(means, counts, axis=0)
            cells[:, [CellField.X, CellField.Y]] = np.add.reduceat(points, starts[:-1]) / counts[:, None]
            for field, (first, second) in _PRODUCTS.items():
                products = np.einsum("ij,ij->i", values[:, first], values[:, second])
                cells[:, field] = np.add.reduceat(products, starts[:-1])
            variances = cells[:, CellField.VV] / counts
            cells[:, CellField.WEIGHT] = variances / (variances + CELL_NOISE + 0.1 * variances.mean())
        return Template(float(self.side), points, values, starts, cells, self.outline)

    @cached_property
    def _contour(self) -> np.ndarray:
        """The (n, 2) x and y of the cut-out's pixels along its outline and its holes."""
        contours = cv2.findContours(self._cutout.pixels[..., 3].copy(), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[
            0
        ]
        return np.concatenate([np.zeros((0, 1, 2), np.int32), *contours])[:, 0]

    @cached_property
    def outline(self) -> np.ndarray:
        """An even sample of the outline: (n, 4) x, y and the outward normal."""
        count = round(min(self.outline_length, 3) * 4 * (5 + self.side / 3))
        contour = self._contour[_evenly(len(self._contour), count)]
        padded = cv2.copyMakeBorder(self._cutout.pixels[..., 3], 4, 4, 4, 4, cv2.BORDER_CONSTANT)
        gradients = [cv2.Sobel(padded, cv2.CV_32F, dx, 1 - dx, ksize=7) for dx in (1, 0)]
        normals = -np.column_stack([gradient[contour[:, 1] + 4, contour[:, 0] + 4] for gradient in gradients])
        normals /= np.linalg.norm(normals, axis=1, keepdims=True) + 1e-9
        # The outline runs between the last pixel inside and the first outside.
        places = contour + 0.5 * normals * np.abs(normals).max(axis=1, keepdims=True, initial=0)
        return np.hstack([apply(self._cutout.from_pixels, places), normals])

    @cached_property
    def detail_amount(self) -> float:
        """About the share of the object that has detail."""
        template = self.template
        return float(template.cells[:, CellField.WEIGHT] @ np.diff(template.starts)) / self.side**2

    @property
    def outline_length(self) -> float:
        """The length of the outline, against that of a square of the same area."""
        return len(self._contour) / (4 * self._cutout.size)

    @cached_property
    def outline_amount(self) -> float:
        """How much the outline counts beside `detail_amount`."""
        return _OUTLINE_WEIGHT * min(max(self.outline_length, 0.5), 2.5)


# For each sum of a cell, the two rows of a point's values that it multiplies.
_PRODUCTS = {
    CellField.VV: (0, 0),
    CellField.XX: (1, 1),
    CellField.XY: (1, 2),
    CellField.YY: (2, 2),
    CellField.XV: (1, 0),
    CellField.YV: (2, 0),
}


def _evenly(total: int, count: int) -> np.ndarray:
    """Return up to `count` evenly spaced indices below `total`."""
    count = min(count, total)
    return np.arange(count) * total // max(count, 1)
