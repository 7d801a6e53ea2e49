"""Choosing the distance terms' weights and the ridge, by L-BFGS on the leave-one-out loss.

`search_tuning` draws its sample and minimizes its own loss with the same functions.
"""

import functools
import itertools
from collections.abc import Callable

import numpy as np

from ..runtime import Array, Backend, to_host
from .confidence import class_probabilities
from .copies import originals_of
from .features import DistanceTerm
from .ridge import RidgeFit, gaussian_kernel, squared_distances

#: The loss is evaluated this often. Each evaluation costs the cube of the rows, so a small sample gets more.
_STEPS = 12
_STEPS_IF_SMALL = 25
_SMALL_SAMPLE_ROWS = 1000
#: Tuning uses at most this many rows.
_SAMPLE_ROWS = 1500
#: With very many classes, the sample takes this many rows of some of them, rather than one or two rows of all.
_MIN_ROWS_PER_CLASS = 6

# The search starts from these values, and a small collection stays near them.
_MEAN_SQUARED_DISTANCE = 0.7
_EQUALIZATION = 0.25  # 0 keeps the descriptor's own weights, and 1 makes all terms contribute equally.
_RIDGE = 0.05  # From a smaller one, the search often fails to reach the large ridge that noisy classes need.
_SHARPNESS = 10.0
#: This weighs a Gaussian prior on the logarithm of each setting against the summed loss of the images.
_PRIOR = 0.5
#: The natural logarithm of each setting stays within this distance of its start.
_LOG_RANGE = 7.0
#: This fraction of class labels is taken to be wrong, so that a few wrong ones cannot dominate the loss.
_LABEL_NOISE = 0.01
#: A term that varies less than this fraction of the most varying one holds only rounding errors.
_NEGLIGIBLE = 1e-5
#: The vector of tuned values holds one weight for each term, then the ridge, and then the sharpness.
_RIDGE_POSITION = -2


def shuffled_ranks(labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return each row's position, from 0, in a random order of the rows of its class."""
    counts = np.bincount(labels)
    rows = np.lexsort((rng.permutation(len(labels)), labels))  # by class, and shuffled within each
    return rows.argsort() - (counts.cumsum() - counts)[labels]


def tuning_sample(labels: np.ndarray, size: int = _SAMPLE_ROWS) -> np.ndarray:
    """Return the sorted numbers of up to `size` rows, drawn with a fixed seed from each class in turn.

    Small classes are therefore sampled whole, and large ones fill what room is left.
    """
    rng = np.random.default_rng(0)
    counts = np.bincount(labels)
    # Classes take turns in random order. Those with one row cannot be validated, and come last.
    class_order = rng.permutation(len(counts)) + len(counts) * (counts < 2)
    # The first round takes `_MIN_ROWS_PER_CLASS` rows of each class, and each later round takes one.
    ranks = shuffled_ranks(labels, rng)
    rounds = np.maximum(ranks, _MIN_ROWS_PER_CLASS - 1)
    return np.sort(np.lexsort((ranks, class_order[labels], rounds))[:size])


def tune(
    backend: Backend, terms: list[DistanceTerm], labels: np.ndarray, on_step: Callable[[float], None]
) -> tuple[np.ndarray, float, np.ndarray]:
    """Return the term weights and the ridge under which each row is best classified by the other rows.

    `labels` holds the class number of each of the terms' points. `on_step` is called with the fraction that is done.
    The third result is the fraction of the mean squared distance that each part of the vector then contributes.
    """
    xp = backend.xp
    tables = xp.empty((len(terms), len(labels), len(labels)), np.float32)
    for number, term in enumerate(terms):
        points = backend.to_device(np.ascontiguousarray(term.points))
        tables[number] = squared_distances(points, points)
    mean_distances = to_host(tables.mean(axis=(1, 2))).astype(float)
    varies = mean_distances > _NEGLIGIBLE * mean_distances.max()

    def start_weights(equalization: float) -> np.ndarray:
        """Return weights that even out the terms by this exponent, scaled to the starting mean squared distance."""
        weights = np.zeros(len(terms))
        weights[varies] = mean_distances[varies] ** -equalization
        return weights * _MEAN_SQUARED_DISTANCE / max(weights @ mean_distances, 1e-30)

    # With no two images of a class, nothing can be learned, and the descriptor's own weights stay.
    weights = start_weights(0)
    ridge = _RIDGE

    # Near-copies would make any setting look good, so only their originals are tuned on.
    distances = to_host(_weighted_sum(backend, tables, weights))
    originals = np.unique(originals_of(distances, labels))
    _, classes, counts = np.unique(labels[originals], return_inverse=True, return_counts=True)
    if varies.any() and len(counts) > 1 and counts.max() > 1:
        if len(originals) < len(labels):
            kept = backend.to_device(originals)
            tables = xp.take(xp.take(tables, kept, axis=1), kept, axis=2)
        loss = functools.partial(leave_one_out_loss, backend, tables, classes)
        start = np.array([*start_weights(_EQUALIZATION), _RIDGE, _SHARPNESS])
        values, _ = minimize_loss(loss, start, np.eye(len(start)), len(classes), on_step)
        weights = values[:_RIDGE_POSITION]
        ridge = float(values[_RIDGE_POSITION])

    amounts = np.bincount([term.part for term in terms], weights * mean_distances)
    return weights, ridge, amounts / max(amounts.sum(), 1e-30)


def minimize_loss(
    loss: Callable[[np.ndarray], tuple[float, np.ndarray]],
    start: np.ndarray,
    exponents: np.ndarray,
    n_rows: int,
    on_step: Callable[[float], None],
) -> tuple[np.ndarray, float]:
    """Return the positive values that minimize a loss plus a prior that holds them near `start`, and that minimum.

    `loss` returns a sum over `n_rows` rows, and its gradient. Each value is its start times some factors, raised to
    its row of the (values, factors) `exponents`. L-BFGS works on the factors' logarithms.
    """
    from scipy.optimize import Bounds, minimize

    n_steps = _STEPS_IF_SMALL if n_rows <= _SMALL_SAMPLE_ROWS else _STEPS
    steps = itertools.count()
    # L-BFGS starts with a step as long as the gradient, which this scale keeps near 1.
    scale = 10 / n_rows

    def objective(logarithms: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the loss with the prior, and its gradient with respect to the logarithms."""
        on_step(min(next(steps) / n_steps, 1))
        values = start * np.exp(exponents @ logarithms)
        total, gradient = loss(values)
        total += _PRIOR * (logarithms @ logarithms) / 2
        gradient = (gradient * values) @ exponents + _PRIOR * logarithms
        return total * scale, gradient * scale

    found = minimize(
        objective,
        np.zeros(exponents.shape[1]),
        jac=True,
        method="L-BFGS-B",
        bounds=Bounds(-_LOG_RANGE, _LOG_RANGE),
        options={"maxfun": n_steps},
    )
    return start * np.exp(exponents @ found.x), found.fun / scale


def leave_one_out_loss(
    backend: Backend, tables: Array, labels: np.ndarray, values: np.ndarray
) -> tuple[float, np.ndarray]:
    """Return the summed cross-entropy of the leave-one-out scores, and its gradient with respect to `values`.

    `tables` is (terms, n, n) squared distances between n images, and `labels` their class numbers from 0. `values`
    holds a weight for each table, then the ridge, then the *sharpness*, which multiplies the scores in the softmax.
    The only image of a class cannot be classified by the others, and does not count.

    The classifier is kernel ridge regression onto one-hot targets Y, with K = exp(−weighted sum of the tables). With
    A = (K + ridge · I)⁻¹ and the coefficients α = A Y, each image's scores when it is left out are its row of Y − α /
    diag(A).
    """
    ridge, sharpness = values[_RIDGE_POSITION:].tolist()
    kernel = gaussian_kernel(_weighted_sum(backend, tables, values[:_RIDGE_POSITION]))
    targets = (labels[:, None] == np.arange(labels.max() + 1)).astype(np.float32)
    fit = RidgeFit(backend, kernel, ridge, targets)
    probabilities = class_probabilities(sharpness, fit.left_out_scores)
    # A class label is either right, or drawn at random from all classes.
    if_right = (1 - _LABEL_NOISE) * probabilities[np.arange(len(labels)), labels]
    likelihoods = if_right + _LABEL_NOISE / probabilities.shape[1]
    is_counted = np.bincount(labels)[labels] > 1
    loss = -np.log(likelihoods[is_counted]).sum()

    # Apply the chain rule back through the softmax and the scores, to α and to diag(A). Each `by_x` is the gradient
    # of the loss with respect to x.
    by_logits = (probabilities - targets) * (is_counted * if_right / likelihoods)[:, None]
    by_sharpness = (by_logits * fit.left_out_scores).sum()
    by_coefficients = -sharpness * by_logits / fit.diagonal
    by_diagonal = -(by_coefficients * fit.coefficients).sum(axis=1) / fit.diagonal[:, 0]

    # `fit.factor` is the inverse of the Cholesky factor of K + ridge · I, so this product is A.
    inverse = fit.factor.T @ fit.factor
    # The gradient by A is G = by_coefficients Yᵀ + diag(by_diagonal), and Yᵀ A = αᵀ gives G A without forming G.
    # `_small_as_zero` copies to the device as float32, zeroing tiny values whose products would be denormal and slow.
    by_inverse_times_inverse = (
        _small_as_zero(backend, by_coefficients) @ backend.to_device(fit.coefficients).T
    )
    by_inverse_times_inverse += _small_as_zero(backend, by_diagonal)[:, None] * inverse
    # Since dA = −A dK A, the gradient by K is −A G A. The ridge adds to K's diagonal, so its gradient is the trace.
    minus_by_kernel = inverse @ by_inverse_times_inverse
    by_ridge = -float(minus_by_kernel.reshape(-1)[:: len(labels) + 1].sum())
    by_distances = minus_by_kernel
    by_distances *= kernel  # The derivative of exp(−d²) is minus itself.
    by_weights = to_host(tables.reshape(len(tables), -1) @ by_distances.reshape(-1))
    return float(loss), np.array([*by_weights, by_ridge, by_sharpness])


def _small_as_zero(backend: Backend, values: np.ndarray) -> Array:
    """Return float32 values on the device, without the tiny ones whose products would be denormal and slow."""
    return backend.to_device(np.where(np.abs(values) < 1e-15, 0, values).astype(np.float32))


def _weighted_sum(backend: Backend, tables: Array, weights: np.ndarray) -> Array:
    """Return the (n, n) weighted sum of (terms, n, n) tables, on the device."""
    flat = backend.to_device(weights.astype(np.float32)) @ tables.reshape(len(tables), -1)
    return flat.reshape(tables.shape[1:])
