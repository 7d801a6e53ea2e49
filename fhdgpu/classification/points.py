"""This module holds points with linear and quadratic coordinates, and the Euclidean distances between them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..runtime import Array, Backend, namespace


@dataclass(frozen=True)
class Points:
    """This batch of points has linear coordinates, and quadratic ones that are never written out.

    A quadratic block holds a few vectors v for each point, and stands for the matrix Σ v vᵀ. That matrix stays
    the same when the vectors change sign or are rotated into each other, which is how a pose is disregarded.
    The inner product of two such matrices is Σ (v · w)².
    """

    linear: Array  # (points, dimensions)
    quadratic: tuple[Array, ...]  # each (points, vectors, dimensions)
    squared_norms: Array  # (points,)

    @classmethod
    def of_linear(cls, coordinates: np.ndarray) -> "Points":
        """Return points that have only these (points, dimensions) linear coordinates."""
        return cls(coordinates, (), np.einsum("nd,nd->n", coordinates, coordinates))

    @classmethod
    def of_quadratic(cls, blocks: Sequence[np.ndarray]) -> "Points":
        """Return points that have only these (points, vectors, dimensions) quadratic blocks.

        Each block is scaled so that the norm of its matrix grows like the norm of its vectors, and not like its square.
        """
        scaled = []
        squared_norms = np.zeros(len(blocks[0]), np.float32)
        for block in blocks:
            energy = np.einsum("nvd,nvd->n", block, block)
            block = np.multiply(block, (energy[:, None, None] + 1e-20) ** -0.25, order="C")
            squared_norms += np.square(np.einsum("nvd,nwd->nvw", block, block)).sum(axis=(1, 2))
            scaled.append(block)
        return cls(np.empty((len(squared_norms), 0), np.float32), tuple(scaled), squared_norms)

    @classmethod
    def joined(cls, terms: Sequence["Points"], weights: np.ndarray) -> "Points":
        """Concatenate the coordinates of several terms, scaled so that squared distances are their weighted sum."""
        weighted = list(zip(terms, weights.tolist(), strict=True))
        return cls(
            np.hstack([term.linear * weight**0.5 for term, weight in weighted]),
            tuple(block * weight**0.25 for term, weight in weighted for block in term.quadratic),
            sum(term.squared_norms * weight for term, weight in weighted),
        )

    def __len__(self) -> int:
        return len(self.squared_norms)

    def __getitem__(self, rows: slice) -> "Points":
        return Points(
            self.linear[rows], tuple(block[rows] for block in self.quadratic), self.squared_norms[rows]
        )

    def to_device(self, backend: Backend) -> "Points":
        """Return these points with their arrays on the backend's device."""
        quadratic = tuple(map(backend.to_device, self.quadratic))
        return Points(backend.to_device(self.linear), quadratic, backend.to_device(self.squared_norms))


def squared_distances(backend: Backend, first: Points, second: Points | None = None) -> Array:
    """Return the (first, second) float32 squared Euclidean distances, on the device that the points are on.

    It computes |x|² + |y|² − 2 x · y. The inner product adds that of the ordinary, linear coordinates and that of the
    quadratic ones, which `Points` keeps only as the vectors whose outer products they are. Without `second`, the
    distances are among `first`.
    """
    xp = backend.xp
    other = first if second is None else second
    # NumPy computes only half of the product of a matrix with its own transpose.
    table = first.linear @ other.linear.T
    if first.quadratic:
        # Tiles keep the many temporary products in the cache.
        side = backend.SIZES.product_tile
        for top in range(0, len(first), side):
            rows = slice(top, top + side)
            for left in range(0, top + 1 if second is None else len(other), side):
                columns = slice(left, left + side)
                products = _quadratic_products(first[rows], other[columns])
                table[rows, columns] += products
                # Among `first`, only the tiles up to the diagonal are computed. Those below it are mirrored above.
                if second is None and left < top:
                    table[columns, rows] += products.T
    table *= -2
    table += first.squared_norms[:, None]
    table += other.squared_norms
    return xp.maximum(table, 0, out=table)


def _quadratic_products(first: Points, second: Points) -> Array:
    """Return the (first, second) inner products of the quadratic coordinates: the sums of (v · w)² over each block."""
    total = namespace(first.linear).zeros((len(first), len(second)), np.float32)
    for left, right in zip(first.quadratic, second.quadratic, strict=True):
        for left_vector in range(left.shape[1]):
            for right_vector in range(right.shape[1]):
                products = left[:, left_vector] @ right[:, right_vector].T
                products *= products
                total += products
    return total
