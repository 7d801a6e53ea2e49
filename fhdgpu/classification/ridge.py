"""Kernel ridge regression onto class targets, with its exact leave-one-out cross-validation.

With A the inverse of the kernel matrix plus the ridge, and Y the targets, the coefficients are α = A Y. Had row i
been left out, its scores would have been Y[i] − α[i] / A[i, i]. So one inversion gives every fold.

References
----------
Rasmussen and Williams, Gaussian Processes for Machine Learning, 2006, section 5.4.2.
"""

import numpy as np

from ..runtime import Array, Backend, namespace, to_host
from ..runtime.linear_algebra import inverse_cholesky

#: Larger squared distances are clipped to this. Products of smaller kernel values would be denormal, and slow on a CPU.
_MAX_SQUARED_DISTANCE = 16
#: This is added to every ridge. With less, the Cholesky factorization of the kernel matrix could fail in float32.
MIN_RIDGE = 1e-3


def squared_distances(first: Array, second: Array) -> Array:
    """Return the (first, second) squared Euclidean distances between two sets of points on the device."""
    table = first @ second.T
    table *= -2
    table += (first[:, None] @ first[..., None])[:, 0]
    table += (second[:, None] @ second[..., None])[:, 0, 0]
    return namespace(table).maximum(table, 0, out=table)


def gaussian_kernel(squared_distances: Array) -> Array:
    """Return exp(−d²) for squared distances d², as a new array on their device."""
    xp = namespace(squared_distances)
    kernel = xp.minimum(squared_distances, _MAX_SQUARED_DISTANCE)
    kernel *= -1
    return xp.exp(kernel, out=kernel)


class RidgeFit:
    """This is a fitted kernel ridge regression. The letters are those of the module's docstring.

    Attributes
    ----------
    factor : (n, n), on the device
        The inverse Cholesky factor M, so that A = Mᵀ M.
    coefficients : (n, classes)
        α, by which a query's kernel values are multiplied to give its scores.
    diagonal : (n, 1)
        The diagonal of A.
    left_out_scores : (n, classes)
        Each row's scores by the regression on all other rows.
    """

    def __init__(self, backend: Backend, kernel: Array, ridge: float, targets: np.ndarray) -> None:
        """Fit the regression to an (n, n) kernel matrix on the device, and (n, classes) float32 targets."""
        self.factor = inverse_cholesky(backend, kernel, MIN_RIDGE + ridge)
        self.coefficients = to_host(self.factor.T @ (self.factor @ backend.to_device(targets)))
        self.diagonal = to_host((self.factor * self.factor).sum(axis=0))[:, None]
        self.left_out_scores = targets - self.coefficients / self.diagonal
