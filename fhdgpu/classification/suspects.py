"""This module ranks a store's rows by how likely their class labels are wrong."""

import math
import os
from typing import Any, NamedTuple

import numpy as np

from ..labels import store_labels
from ..store import Store, as_store
from .confidence import fit_sharpness
from .labelled import training_set
from .training import Progress, train

#: The list goes on past the misclassified rows, by this fraction of their number.
_BORDERLINE_FRACTION = 1 / 3


class Suspect(NamedTuple):
    """This record names a row whose class label may be wrong."""

    id: int  # in the store
    suggested: Any  # the likeliest other class label
    score: float  # the probability of `suggested` against the present class label, from 0 to 1


def suspect_labels(
    store: Store | str | os.PathLike,
    labels: Any = None,
    *,
    invariance: str = "none",
    device: str = "auto",
    n_jobs: int | None = None,
    progress: Progress | None = None,
) -> list[Suspect]:
    """Find the rows of a store whose class labels are probably wrong.

    They are the rows that a `Classifier` would put in another class, had it seen neither them nor their near-copies.

    Parameters
    ----------
    store : Store or path
        The store whose rows are checked.
    labels : sequence, path, DataFrame, Series or dict, optional
        The class labels, as in `Classifier.fit`. By default these are the names of the images' folders.
    invariance : {"none", "mirror", "rotation", "both"}
        The changes of pose to disregard altogether.
    device : str
        Where to compute: "auto", "cpu", "cuda" or "cuda:N".
    n_jobs : int, optional
        The number of CPU threads. By default all cores are used.
    progress : callable, optional
        It is called with the number of steps that are done and their total.

    Returns
    -------
    list of tuple
        Each named tuple has the row's `id`, the `suggested` class label, and a `score`: the probability of that label
        against the present one. The most suspect row is first, and some borderline rows with scores under 0.5 are
        last. The list is empty if there are fewer than two classes.

    Examples
    --------
    >>> from pathlib import Path
    >>> from PIL import Image, ImageOps
    >>> import fhdgpu
    >>> def save(path, color):
    ...     Path(path).parent.mkdir(parents=True, exist_ok=True)
    ...     ImageOps.expand(Image.new("RGB", (20, 20), color), 8).save(path)
    >>> for level in range(150, 250, 10):
    ...     save(f"tiles/red/{level}.png", (level, 40, 40))
    ...     save(f"tiles/blue/{level}.png", (40, 40, level))
    >>> save("tiles/blue/misfiled.png", (205, 40, 40))
    >>> store = fhdgpu.extract("tiles", "tiles.fhd")
    >>> first = fhdgpu.suspect_labels(store)[0]
    >>> store.paths[first.id], first.suggested
    ('blue/misfiled.png', 'red')
    """
    store = as_store(store)
    names = store_labels(store, labels)
    if len(set(names) - {None}) < 2:
        return []
    data, classes = training_set(store.index(device=device, n_jobs=n_jobs), names)
    regressions, validations = train(data, invariance, progress, small_cells=True)

    # A row's margin is by how much the best other class outscores its own, when the row is left out.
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

    count = math.ceil(np.count_nonzero(margins > 0) * (1 + _BORDERLINE_FRACTION))
    rows = np.argsort(-margins, kind="stable")[: min(count, np.count_nonzero(np.isfinite(margins)))]
    # The logistic function of a margin is the softmax of the two scores.
    probabilities = (1 + np.tanh(fit_sharpness(validations) * margins[rows] / 2)) / 2
    ids = data.ids[rows].tolist()
    return list(map(Suspect, ids, classes[suggested[rows]].tolist(), probabilities.tolist()))
