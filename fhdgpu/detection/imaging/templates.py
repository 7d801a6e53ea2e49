"""Templates: the cells and contour points of a view, which Lucas-Kanade steps compare with a scene.

A *cell* is a small square of the view's pixels. All positions are in object coordinates.
"""

from typing import NamedTuple

import numpy as np

#: The variance of a pixel, summed over the channels, that is as likely noise as detail.
CELL_NOISE = 20.0
#: The channels of RGBA that are compared.
RGB = np.array([1, 1, 1, 0], np.float32)
#: A small change of a homography multiplies it on the right by the identity plus a combination of these.
GENERATORS = np.array(
    [
        [[0, 0, 1], [0, 0, 0], [0, 0, 0]],  # shift along x
        [[0, 0, 0], [0, 0, 1], [0, 0, 0]],  # shift along y
        [[1, 0, 0], [0, 1, 0], [0, 0, 0]],  # growth
        [[0, -1, 0], [1, 0, 0], [0, 0, 0]],  # rotation
        [[1, 0, 0], [0, -1, 0], [0, 0, 0]],  # stretch
        [[0, 1, 0], [1, 0, 0], [0, 0, 0]],  # shear
        [[0, 0, 0], [0, 0, 0], [1, 0, 0]],  # tilt along x
        [[0, 0, 0], [0, 0, 0], [0, 1, 0]],  # tilt along y
    ],
    float,
)


class Cells(NamedTuple):
    """A view's cells. Each has two *axes*, along which its colors change least and most."""

    points: np.ndarray  # (cells, pixels, 2) x and y
    #: (cells, pixels, 4): 1 for the color channels of the pixels that a cell has, and 0 for padding
    masks: np.ndarray
    #: (cells, 3, 4 * pixels): the RGBA values and their slopes along the axes, less their means
    basis: np.ndarray
    products: np.ndarray  # (cells, 3): of the values with each row of the basis
    energies: np.ndarray  # (cells, 2): the sum of the squared slopes along each axis
    motions: np.ndarray  # (cells, 2, generators): how far each generator moves the cell along each axis
    weights: np.ndarray  # (cells,) from 0 to 1: how far the cell's contrast stands out from noise
    areas: np.ndarray  # (cells,) the number of pixels

    @classmethod
    def of(cls, points: np.ndarray, values: np.ndarray, areas: np.ndarray) -> "Cells":
        """Make cells from the (cells, 3, pixels, 4) RGBA `values` at `points`: colors, x slopes and y slopes."""
        n_cells, _, n_pixels, _ = values.shape
        is_own = (np.arange(n_pixels) < areas[:, None]).astype(np.float32)
        averaging = (is_own / is_own.sum(axis=1, keepdims=True))[:, None]
        masks = is_own[..., None] * RGB
        basis = (values - averaging[:, None] @ values) * masks[:, None]
        basis = basis.reshape(n_cells, 3, 4 * n_pixels)
        slopes = basis[:, 1:]
        energies, axes = np.linalg.eigh(slopes @ slopes.transpose(0, 2, 1))
        axes = axes.transpose(0, 2, 1)
        basis[:, 1:] = axes @ slopes
        products = (basis @ basis[:, 0, :, None])[..., 0]
        variances = products[:, 0] / areas
        weights = variances / (variances + CELL_NOISE + 0.1 * variances.sum() / max(n_cells, 1))
        motions = axes @ jacobians((averaging @ points)[:, 0])
        return cls(points, masks, basis, products, energies, motions, weights, areas)


class Contour(NamedTuple):
    """An even sample of the points on a view's contour."""

    points: np.ndarray  # (points, 2) x and y
    normals: np.ndarray  # (points, 2): a step of one pixel outward
    motions: np.ndarray  # (points, generators): how far each generator moves the point outward


def jacobians(points: np.ndarray) -> np.ndarray:
    """Return the (n, 2, generators) motions along x and y of (n, 2) points under each generator."""
    homogeneous = np.column_stack([points, np.ones(len(points))])
    changes = (homogeneous @ GENERATORS.T.reshape(3, -1)).reshape(-1, 3, len(GENERATORS))
    return changes[:, :2] - points[..., None] * changes[:, 2:]
