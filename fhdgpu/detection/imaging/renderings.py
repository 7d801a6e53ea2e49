"""A view at one resolution, in the form that verification compares with scenes."""

from functools import cached_property

import cv2
import numpy as np

from .cutouts import Cutout
from .pyramid import smooth, without_color
from .templates import Cells, Contour, jacobians
from .transforms import resize_transform, transform_points, translation

_MARGIN = 3  # pixels of padding, which the blur spreads into
_MIN_ALPHA = 0.9 * 255  # Nearer to the contour than this, a scene's pixel is mixed with the background.
_CONTOUR_WEIGHT = 0.2  # what a square's contour counts for, if an inside full of detail counts for 1
_N_COLOR_SAMPLES = 256


class Rendering:
    """A cut-out that is resized so that the square root of its area is `size` pixels, and smoothed like a scene.

    Attributes
    ----------
    colors : (H, W, 3) float32
        The colors, which continue a little beyond the contour.
    alpha : (H, W) float32
        The blurred silhouette, from 0 to 255.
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
        self.alpha = blurred[..., 3]
        # Dividing by alpha undoes the darkening by the zeros outside the object.
        self.colors = blurred[..., :3] * (255 / np.maximum(blurred[..., 3:], 1e-3))
        self.inside = self.alpha >= _MIN_ALPHA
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
        opaque = np.flatnonzero(self.alpha >= min(_MIN_ALPHA, 0.9 * self.alpha.max()))
        chosen = opaque[even_indices(len(opaque), _N_COLOR_SAMPLES)]
        rows, columns = np.divmod(chosen, self.inside.shape[1])
        return self.coordinates(rows, columns), self.colors[rows, columns]

    @cached_property
    def cells(self) -> Cells:
        """The object's cells, as `fit_homographies` takes them."""
        pixels, areas = self._pixels_by_cell()
        rows, columns = np.divmod(pixels.ravel(), self.inside.shape[1])
        points = self.coordinates(rows, columns).astype(np.float32).reshape(*pixels.shape, 2)
        planes = [cv2.cvtColor(plane, cv2.COLOR_RGB2RGBA) for plane in (self.colors, *self.slopes())]
        values = np.stack([plane.reshape(-1, 4).take(pixels, axis=0) for plane in planes], axis=1)
        return Cells.of(points, values, areas)

    def _pixels_by_cell(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the (cells, pixels) flat indices of the inside pixels, and how many each cell has.

        Cells that are less than a third full are left out, and the others are padded with repeats.
        """
        pixels = np.flatnonzero(self.inside)
        rows, columns = np.divmod(pixels, self.inside.shape[1])
        side = 3 + round(self.size / 22)
        cell_numbers = (rows - _MARGIN - 1) // side * self.inside.shape[1] + (columns - _MARGIN - 1) // side
        order = np.argsort(cell_numbers, kind="stable")
        _, starts, areas = np.unique(cell_numbers[order], return_index=True, return_counts=True)
        is_kept = areas >= side**2 / 3
        starts, areas = starts[is_kept], areas[is_kept]
        return pixels[order][starts[:, None] + np.arange(side**2) % areas[:, None]], areas

    @cached_property
    def _contour_pixels(self) -> np.ndarray:
        """The (n, 2) x and y of the cut-out's pixels along its outer contour and around its holes."""
        alpha = self._cutout.pixels[..., 3].copy()
        contours, _ = cv2.findContours(alpha, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
        return np.concatenate([np.zeros((0, 1, 2), np.int32), *contours])[:, 0]

    @cached_property
    def contour(self) -> Contour:
        """An even sample of the contour."""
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
        points = transform_points(self._cutout.from_pixels, points)
        return Contour(points, normals / self.size, (normals[:, None] @ jacobians(points))[:, 0])

    @property
    def contour_length(self) -> float:
        """The length of the contour, relative to that of a square of the same area."""
        return len(self._contour_pixels) / (4 * self._cutout.size)

    @cached_property
    def detail_weight(self) -> float:
        """How much the inside counts in a comparison, which is about the fraction of it that has contrast."""
        return float(self.cells.weights @ self.cells.areas) / self.size**2

    @cached_property
    def contour_weight(self) -> float:
        """How much the contour counts in a comparison, on the scale of `detail_weight`."""
        return _CONTOUR_WEIGHT * min(max(self.contour_length, 0.5), 2.5)


def even_indices(total: int, count: int) -> np.ndarray:
    """Return up to `count` distinct, evenly spaced indices below `total`."""
    count = min(count, total)
    return np.arange(count) * total // max(count, 1)
