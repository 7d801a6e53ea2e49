"""Choosing the terms' weights and the ridge, by gradient descent on the leave-one-out loss."""

import itertools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..backends import Array, Backend, to_host
from .copies import distances_to_other_classes, originals_of
from .features import DistanceTerm
from .points import squared_distances
from .ridge import RidgeFit, gaussian_kernel

#: How often the loss is evaluated. Each time costs the cube of the rows, so a small sample gets more.
_STEPS = 12
_STEPS_IF_SMALL = 25
_SMALL_SAMPLE_ROWS = 1000
_SAMPLE_ROWS = 1500
_LEAST_ROWS_PER_CLASS = 6  # With very many classes, the sample has some of them this often.

# Where the search starts, and what a small collection stays near.
_MEAN_SQUARED_DISTANCE = 0.7
_EQUALIZATION = 0.25  # 0 is the descriptor's own weights, and 1 is equal shares for all terms.
_RIDGE = 0.01
_SHARPNESS = 10.0
#: The weight of the Gaussian prior on the logarithm of each setting, against the summed loss of the images.
_PRIOR = 0.5
_LEAST_RIDGE = 1e-3  # Below this, float32 could no longer factor the kernel matrix.
_LOG_RANGE = 7.0
#: The share of labels that are taken to be wrong, so that a few wrong ones cannot dominate the loss.
_LABEL_NOISE = 0.01
#: A term that varies less than this share of the most varying one holds only rounding errors.
_NEGLIGIBLE = 1e-5


class Settings(NamedTuple):
    """What cross-validation chose."""

    weights: np.ndarray  # one for each term
    ridge: float
    #: Each part's share of the mean squared distance.
    part_shares: dict[str, float]


def tuning_sample(labels: np.ndarray) -> np.ndarray:
    """Return the sorted numbers of a seeded sample of rows, in which large classes give way to small ones."""
    rng = np.random.default_rng(0)
    counts = np.bincount(labels)
    class_order = rng.permutation(len(counts)) + len(counts) * (counts < 2)
    rows = np.lexsort((rng.permutation(len(labels)), labels))
    rank_in_class = np.arange(len(rows)) - (counts.cumsum() - counts)[labels[rows]]
    rounds = np.maximum(rank_in_class, _LEAST_ROWS_PER_CLASS - 1)
    return np.sort(rows[np.lexsort((class_order[labels[rows]], rounds))[:_SAMPLE_ROWS]])


def tune(
    backend: Backend, terms: list[DistanceTerm], labels: np.ndarray, on_step: Callable[[float], None]
) -> Settings:
    """Return the settings under which each row is best named by the others. `on_step` is told the share done."""
    xp = backend.xp
    tables = xp.empty((len(terms), len(labels), len(labels)), np.float32)
    for number, term in enumerate(terms):
        tables[number] = squared_distances(backend, term.points.to_device(backend))
    spreads = to_host(tables.mean(axis=(1, 2))).astype(float)
    varies = spreads > _NEGLIGIBLE * spreads.max()

    def start_weights(equalization: float) -> np.ndarray:
        weights = np.zeros(len(terms))
        weights[varies] = spreads[varies] ** -equalization
        return weights * _MEAN_SQUARED_DISTANCE / max(weights @ spreads, 1e-30)

    # With no two images of a class, nothing can be learned, and the descriptor's own weights stay.
    weights = start_weights(0)
    ridge = _RIDGE

    distances = to_host(_weighted_sum(backend, tables, weights))
    originals = np.unique(originals_of(distances, labels, distances_to_other_classes(distances, labels)))
    _, classes, counts = np.unique(labels[originals], return_inverse=True, return_counts=True)
    if varies.any() and len(counts) > 1 and counts.max() > 1:
        if len(originals) < len(labels):
            kept = backend.to_device(originals)
            tables = xp.take(xp.take(tables, kept, axis=1), kept, axis=2)
        weights, ridge = _descend(backend, tables, classes, start_weights(_EQUALIZATION), on_step)

    shares = dict.fromkeys((term.part for term in terms), 0.0)
    for term, amount in zip(terms, weights * spreads, strict=True):
        shares[term.part] += float(amount / max(weights @ spreads, 1e-30))
    return Settings(weights, ridge, shares)


def _descend(
    backend: Backend,
    tables: Array,
    labels: np.ndarray,
    start_weights: np.ndarray,
    on_step: Callable[[float], None],
) -> tuple[np.ndarray, float]:
    """Return the weights and the ridge, by L-BFGS on the logarithms of their ratios to the start."""
    from scipy.optimize import minimize

    start = np.array([*start_weights, _RIDGE, _SHARPNESS])

    n_steps = _STEPS_IF_SMALL if len(labels) <= _SMALL_SAMPLE_ROWS else _STEPS
    steps = itertools.count()

    def objective(logarithms: np.ndarray) -> tuple[float, np.ndarray]:
        on_step(min(next(steps) / n_steps, 1))
        values = start * np.exp(logarithms)
        loss, gradient = leave_one_out_loss(backend, tables, labels, values)
        loss += _PRIOR * (logarithms @ logarithms) / 2
        gradient = gradient * values + _PRIOR * logarithms
        # L-BFGS starts with a step as long as the gradient, which this scale keeps near 1.
        scale = 10 / len(labels)
        return loss * scale, gradient * scale

    bounds = [(-_LOG_RANGE, _LOG_RANGE)] * len(start)
    bounds[-2] = (np.log(_LEAST_RIDGE / _RIDGE), _LOG_RANGE)
    found = minimize(
        objective,
        np.zeros(len(start)),
        jac=True,
        method="L-BFGS-B",
        bounds=bounds,
        options={"maxfun": n_steps},
    )
    *weights, ridge, _ = start * np.exp(found.x)
    return np.array(weights), float(ridge)


def leave_one_out_loss(
    backend: Backend, tables: Array, labels: np.ndarray, values: np.ndarray
) -> tuple[float, np.ndarray]:
    """Return the summed cross-entropy of the leave-one-out scores, and its gradient.

    `values` holds a weight for each table of squared distances, then the ridge, then the factor of the scores
    in the softmax. The only image of a class cannot be named by the others, and does not count.
    """
    from scipy.special import softmax

    ridge, sharpness = values[-2:].tolist()
    kernel = gaussian_kernel(backend, _weighted_sum(backend, tables, values[:-2]))
    fit = RidgeFit(backend, kernel, ridge, labels)
    probabilities = softmax(sharpness * fit.left_out_scores.astype(float), axis=1)
    right = (1 - _LABEL_NOISE) * probabilities[np.arange(len(labels)), labels]
    likelihoods = right + _LABEL_NOISE / probabilities.shape[1]
    counts = np.bincount(labels)[labels] > 1
    loss = -np.log(likelihoods[counts]).sum()

    # The chain rule, back through the softmax, the scores Y − α / diag(A), and the inverse A.
    by_logits = (probabilities - fit.targets) * (counts * right / likelihoods)[:, None]
    by_coefficients = -sharpness * by_logits / fit.diagonal
    by_diagonal = -(by_coefficients * fit.coefficients).sum(axis=1) / fit.diagonal[:, 0]
    inverse = fit.factor.T @ fit.factor
    outer = _small_as_zero(backend, by_coefficients) @ backend.to_device(fit.coefficients).T
    outer += _small_as_zero(backend, by_diagonal)[:, None] * inverse
    against_kernel = inverse @ outer  # The negated gradient with respect to the kernel matrix.
    by_ridge = -float(against_kernel.reshape(-1)[:: len(labels) + 1].sum())
    against_kernel *= kernel
    by_weights = to_host(tables.reshape(len(tables), -1) @ against_kernel.reshape(-1))
    return float(loss), np.array([*by_weights, by_ridge, (by_logits * fit.left_out_scores).sum()])


def _small_as_zero(backend: Backend, values: np.ndarray) -> Array:
    """Return float32 values on the device, without the tiny ones whose products would be denormal and slow."""
    return backend.to_device(np.where(np.abs(values) < 1e-15, 0, values).astype(np.float32))


def _weighted_sum(backend: Backend, tables: Array, weights: np.ndarray) -> Array:
    flat = backend.to_device(weights.astype(np.float32)) @ tables.reshape(len(tables), -1)
    return flat.reshape(tables.shape[1:])
