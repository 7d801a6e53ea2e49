"""A view at one resolution, in the form that verification compares with scenes."""

from functools import cached_property

import cv2
import numpy as np

from ...backends import offsets_of
from ...backends.host import CELL_NOISE, CellField, CellTemplate
from .cutouts import Cutout
from .pyramid import smooth, without_color
from .transforms import resize_transform, transform_points, translation

_MARGIN = 3  # pixels of padding, which the blur spreads into
_MIN_ALPHA = 0.9 * 255  # Nearer to the contour than this, a scene's pixel is mixed with the background.
_CONTOUR_WEIGHT = 0.2  # what a square's contour counts for, if an inside full of detail counts for 1
_N_COLOR_SAMPLES = 256

# For each sum that a cell holds, the two factors of its products: 0 is the color, 1 and 2 its x and y slopes.
_CELL_PRODUCTS = {
    CellField.VV: (0, 0),
    CellField.XX: (1, 1),
    CellField.XY: (1, 2),
    CellField.YY: (2, 2),
    CellField.XV: (1, 0),
    CellField.YV: (2, 0),
}


class Rendering:
    """A cut-out that is resized so that the square root of its area is `size` pixels, and smoothed like a scene.

    Attributes
    ----------
    colors : (H, W, 3) float32
        The colors, which continue a little beyond the contour.
    inside : (H, W) bool
        The pixels that a scene's background cannot reach through the blur.
    from_pixels : (3, 3) array
        The transform from these pixels to object coordinates.
    """

    def __init__(self, cutout: Cutout, size: int, gray: bool) -> None:
        self._cutout = cutout
        self.size = size
        pixels = without_color(cutout.pixels) if gray else cutout.pixels
        height, width = (max(round(side * size / cutout.size), 1) for side in pixels.shape[:2])
        interpolation = cv2.INTER_AREA if size < cutout.size else cv2.INTER_LINEAR
        resized = cv2.resize(pixels, (width, height), interpolation=interpolation)
        padded = cv2.copyMakeBorder(resized, _MARGIN, _MARGIN, _MARGIN, _MARGIN, cv2.BORDER_CONSTANT)
        blurred = smooth(padded.astype(np.float32))
        self._alpha = blurred[..., 3]
        # Dividing by alpha undoes the darkening by the zeros outside the object.
        self.colors = blurred[..., :3] * (255 / np.maximum(blurred[..., 3:], 1e-3))
        self.inside = self._alpha >= _MIN_ALPHA
        to_cutout = resize_transform(resized.shape, pixels.shape)
        self.from_pixels = cutout.from_pixels @ to_cutout @ translation(-_MARGIN, -_MARGIN)

    def coordinates(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Return the (n, 2) object coordinates of pixels."""
        return transform_points(self.from_pixels, np.column_stack([columns, rows]))

    def slopes(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the (H, W, 3) central differences of the colors, along x and along y."""
        along_x = cv2.Sobel(self.colors, -1, 1, 0, ksize=1, scale=0.5)
        along_y = cv2.Sobel(self.colors, -1, 0, 1, ksize=1, scale=0.5)
        return along_x, along_y

    @cached_property
    def color_samples(self) -> tuple[np.ndarray, np.ndarray]:
        """An even sample of the object's inside, as (n, 2) object coordinates and their (n, 3) colors."""
        # A thin object is nowhere opaque after the blur, so its most opaque pixels serve.
        opaque = np.flatnonzero(self._alpha >= min(_MIN_ALPHA, 0.9 * self._alpha.max()))
        chosen = opaque[even_indices(len(opaque), _N_COLOR_SAMPLES)]
        rows, columns = np.divmod(chosen, self.inside.shape[1])
        return self.coordinates(rows, columns), self.colors[rows, columns]

    @cached_property
    def template(self) -> CellTemplate:
        """The object's pixels, grouped into square cells with the sums that `fit_homography` needs."""
        rows, columns, counts = self._pixels_by_cell()
        starts = offsets_of(counts)
        points = self.coordinates(rows, columns).astype(np.float32)
        flat_indices = rows * self.inside.shape[1] + columns
        values = np.zeros((len(points), 3, 4), np.float32)  # The fourth channel pads colors to a SIMD vector.
        for i, plane in enumerate([self.colors, *self.slopes()]):
            values[:, i, :3] = plane.reshape(-1, 3).take(flat_indices, axis=0)

        cells = np.zeros((len(counts), len(CellField)))
        if len(counts):
            means = np.add.reduceat(values, starts[:-1]) / counts[:, None, None].astype(np.float32)
            values -= np.repeat(means, counts, axis=0)
            cells[:, [CellField.X, CellField.Y]] = np.add.reduceat(points, starts[:-1]) / counts[:, None]
            for field, (first, second) in _CELL_PRODUCTS.items():
                products = np.einsum("ij,ij->i", values[:, first], values[:, second])
                cells[:, field] = np.add.reduceat(products, starts[:-1])
            variances = cells[:, CellField.VV] / counts
            cells[:, CellField.WEIGHT] = variances / (variances + CELL_NOISE + 0.1 * variances.mean())
        return CellTemplate(float(self.size), points, values, starts, cells, self.contour_samples)

    def _pixels_by_cell(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the rows and columns of the inside pixels, cell after cell, and each cell's pixel count.

        Cells that are less than a third full are left out.
        """
        rows, columns = np.nonzero(self.inside)
        cell_side = 3 + round(self.size / 22)
        cell_rows = (rows - _MARGIN - 1) // cell_side
        cell_columns = (columns - _MARGIN - 1) // cell_side
        cell_numbers = cell_rows * self.inside.shape[1] + cell_columns
        order = np.argsort(cell_numbers, kind="stable")
        counts = np.unique(cell_numbers, return_counts=True)[1]
        is_kept = counts >= cell_side**2 / 3
        order = order[np.repeat(is_kept, counts)]
        return rows[order], columns[order], counts[is_kept]

    @cached_property
    def _contour_pixels(self) -> np.ndarray:
        """The (n, 2) x and y of the cut-out's pixels along its outer contour and around its holes."""
        alpha = self._cutout.pixels[..., 3].copy()
        contours, _ = cv2.findContours(alpha, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
        return np.concatenate([np.zeros((0, 1, 2), np.int32), *contours])[:, 0]

    @cached_property
    def contour_samples(self) -> np.ndarray:
        """An even sample of the contour, as (n, 4) object coordinates x and y and the outward unit normal."""
        count = round(min(self.contour_length, 3) * 4 * (5 + self.size / 3))
        pixels = self._contour_pixels[even_indices(len(self._contour_pixels), count)]
        pad = 4
        alpha = cv2.copyMakeBorder(self._cutout.pixels[..., 3], pad, pad, pad, pad, cv2.BORDER_CONSTANT)
        columns, rows = pixels.T + pad
        along_x = cv2.Sobel(alpha, cv2.CV_32F, 1, 0, ksize=7)[rows, columns]
        along_y = cv2.Sobel(alpha, cv2.CV_32F, 0, 1, ksize=7)[rows, columns]
        normals = -np.column_stack([along_x, along_y])
        normals /= np.linalg.norm(normals, axis=1, keepdims=True) + 1e-9
        # The true contour runs between the last pixel inside and the first outside.
        points = pixels + 0.5 * normals * np.abs(normals).max(axis=1, keepdims=True, initial=0)
        return np.hstack([transform_points(self._cutout.from_pixels, points), normals])

    @property
    def contour_length(self) -> float:
        """The length of the contour, relative to that of a square of the same area."""
        return len(self._contour_pixels) / (4 * self._cutout.size)

    @cached_property
    def detail_weight(self) -> float:
        """How much the inside counts in a comparison, which is about the fraction of it that has contrast."""
        template = self.template
        return float(template.cells[:, CellField.WEIGHT] @ np.diff(template.starts)) / self.size**2

    @cached_property
    def contour_weight(self) -> float:
        """How much the contour counts in a comparison, on the scale of `detail_weight`."""
        return _CONTOUR_WEIGHT * min(max(self.contour_length, 0.5), 2.5)


def even_indices(total: int, count: int) -> np.ndarray:
    """Return up to `count` distinct, evenly spaced indices below `total`."""
    count = min(count, total)
    return np.arange(count) * total // max(count, 1)
