"""Learning the weights and the invariance under which a row's nearest neighbors have its class.

It is neighborhood components analysis (Goldberger and others, NIPS 2004) with one weight for each histogram. The
classifier's own weights would not do: they are for other terms, and for a kernel that reaches far past the neighbors.
"""

import functools
from collections.abc import Callable, Sequence

import numpy as np

from ..distances import Comparator
from ..runtime import use_device
from ..runtime.linear_algebra import blas_threads
from ..search import Index
from ..search.part_distances import PartDistances
from .copies import originals_of
from .tuning import minimize_loss

#: The weights start as the descriptor's own, scaled so that the nearest row is at this mean distance.
_NEAREST_DISTANCE = 10.0
#: This is added to each row's likelihood, so that a few wrong labels cannot dominate the loss.
_LABEL_NOISE = 0.01
#: A row that is this much farther than the nearest counts as no farther, which avoids slow denormal numbers.
_MAX_EXCESS = 40
#: More poses make every search slower, so they must lower the loss by this factor and by this amount.
_MIN_LOSS_RATIO = 1.05
_MIN_LOSS_DIFFERENCE = 3.0


def learn_comparison(
    index: Index,
    ids: np.ndarray,
    labels: np.ndarray,
    groups: np.ndarray,
    invariances: Sequence[str],
    on_step: Callable[[float], None],
) -> tuple[dict[str, float], str]:
    """Return the best weights for the rows `ids`, and the best of some invariances, which have the fewest poses first.

    `labels` and `groups` number those rows' classes and groups. A row is never the neighbor of one in its own group.
    `on_step` is called with the fraction that is done.
    """
    vectors = index.vectors(ids)
    histograms = index.metric.subparts
    # A weight is the product of its own factor, its part's, and one that all share. The prior on these factors lets
    # the histograms of a part differ only as far as the rows demand.
    parts = np.array([name.partition(".")[0] for name in histograms])
    exponents = np.column_stack(
        [np.eye(len(parts)), parts[:, None] == np.unique(parts), np.full(len(parts), 2)]
    )

    def tables_of(rows: np.ndarray, invariance: str) -> np.ndarray:
        """Return the (histograms, rows, rows) distances, with each histogram in the pose that suits it best."""
        tables = np.empty((len(histograms), len(rows), len(rows)), np.float32)
        with use_device(index.device) as backend:
            comparator = Comparator(index.metric, index.width, invariance=invariance)
            PartDistances(backend, comparator, index.n_jobs, histograms).fill(None, rows, tables)
        return tables

    # Near-copies would make any weights look good, so only their originals are tuned on.
    distances = tables_of(vectors, "none").sum(axis=0)
    originals = np.unique(originals_of(distances, labels))
    is_candidate = groups[originals, None] != groups[originals]
    is_right = is_candidate & (labels[originals, None] == labels[originals])
    is_apart = is_candidate & (distances[originals][:, originals] > 0)
    if not (is_right.any() and is_apart.any(axis=1).all()):
        return {}, invariances[0]
    nearest = np.min(distances[originals][:, originals], axis=1, where=is_apart, initial=np.inf)
    start = np.full(len(histograms), _NEAREST_DISTANCE / nearest.mean())

    def fit(number: int) -> tuple[np.ndarray, float]:
        """Return the weights and the loss under one of the invariances. The mean distance stays as it was."""
        tables = tables_of(vectors[originals], invariances[number])
        loss = functools.partial(neighbor_loss, tables, is_candidate, is_right)
        with blas_threads(index.n_jobs):
            weights, least_loss = minimize_loss(
                loss,
                start,
                exponents,
                len(originals),
                lambda done: on_step((number + done) / len(invariances)),
            )
        means = tables.mean(axis=(1, 2))
        return weights * (means.sum() / (weights @ means) if means.any() else 1), least_loss

    weights, losses = zip(*map(fit, range(len(invariances))), strict=True)
    best = int(np.argmax(np.array(losses) <= min(losses) * _MIN_LOSS_RATIO + _MIN_LOSS_DIFFERENCE))
    rounded = (float(f"{weight:.3g}") for weight in weights[best])
    return dict(zip(histograms, rounded, strict=True)), invariances[best]


def neighbor_loss(
    tables: np.ndarray, is_candidate: np.ndarray, is_right: np.ndarray, weights: np.ndarray
) -> tuple[float, np.ndarray]:
    """Return the negative log-likelihood that each row picks a neighbor of its class, and its gradient by `weights`.

    A row picks one of its candidates by the softmax of minus their distances, which are the weighted sum of the
    (histograms, n, n) `tables`. The (n, n) masks mark each row's candidates, and those of its own class among them.
    A row without any of the latter does not count.
    """
    distances = np.where(is_candidate, np.tensordot(weights.astype(np.float32), tables, 1), np.inf)
    picks = np.exp(np.maximum(distances.min(axis=1, keepdims=True) - distances, -_MAX_EXCESS))
    picks /= picks.sum(axis=1, keepdims=True)
    right = (picks * is_right).sum(axis=1, keepdims=True)
    likelihoods = right + _LABEL_NOISE
    by_distances = picks * (is_right - right) / likelihoods
    return float(-np.log(likelihoods[is_right.any(axis=1)]).sum()), np.tensordot(tables, by_distances)
