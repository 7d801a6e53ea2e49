"""Ranking a store's rows by how likely their labels are wrong."""

import math
import os
from typing import Any, NamedTuple

import numpy as np

from ..labels import store_labels
from ..store import Store, as_store
from .confidence import fit_sharpness
from .labelled import training_set
from .training import Progress, train

#: The list goes on past the rows that the classifier would name otherwise, by this share of their number.
_BORDERLINE_SHARE = 1 / 3


class Suspect(NamedTuple):
    """A row whose label may be wrong. `score`, from 0 to 1, is the probability of `suggested` against the label."""

    id: int
    suggested: Any
    score: float


def suspect_labels(
    store: Store | str | os.PathLike,
    labels: Any = None,
    *,
    invariance: str = "none",
    device: str = "auto",
    n_jobs: int | None = None,
    progress: Progress | None = None,
) -> list[Suspect]:
    """Find the rows that a classifier would name otherwise, had it seen neither them nor their copies.

    Parameters
    ----------
    store : Store or path
    labels, invariance, device, n_jobs, progress
        As in `Classifier` and its `fit`.

    Returns
    -------
    list of Suspect
        The most suspect first, and at the end some borderline rows, with scores under 0.5. It is empty if there
        are fewer than two classes.

    Examples
    --------
    >>> for row, suggested, score in suspect_labels("photos.fhd"):  # doctest: +SKIP
    ...     print(row, suggested, score)
    """
    store = as_store(store)
    names = store_labels(store, labels)
    if len(set(names) - {None}) < 2:
        return []
    data, classes = training_set(store.index(device=device, n_jobs=n_jobs), names)
    regressions, validations = train(data, invariance, progress, small_cells=True)

    margins = np.full(len(data.ids), -np.inf)
    suggested = np.zeros(len(data.ids), np.int64)
    for cell, validation in zip(regressions.cells, validations, strict=True):
        scores = validation.answers.scores
        is_own = validation.labels[:, None] == np.arange(len(cell.classes))
        other_scores = np.where(is_own, -np.inf, scores)
        best_other = other_scores.max(axis=1)
        # The only image of a class has no score for it, and gets what the best other class leaves.
        own = np.where(validation.is_alone, 1 - best_other, scores[is_own])
        margins[validation.rows] = best_other - own
        suggested[validation.rows] = cell.classes[other_scores.argmax(axis=1)]

    count = math.ceil(np.count_nonzero(margins > 0) * (1 + _BORDERLINE_SHARE))
    rows = np.argsort(-margins, kind="stable")[: min(count, np.count_nonzero(np.isfinite(margins)))]
    probabilities = (1 + np.tanh(fit_sharpness(validations) * margins[rows] / 2)) / 2
    return list(
        map(Suspect, data.ids[rows].tolist(), classes[suggested[rows]].tolist(), probabilities.tolist())
    )
