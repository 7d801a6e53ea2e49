"""Ranking rows by how likely their class labels are wrong."""

import math
from typing import Any, NamedTuple

import numpy as np

from ..distances import Metric
from ..images import ImageList
from ..labels import image_labels, store_labels
from ..store import as_store
from .training import Progress, TrainingSet, train
from .vectors import are_vectors, index_of_vectors

#: The list goes on past the misclassified rows, by this fraction of their number.
_BORDERLINE_FRACTION = 1 / 3


class Suspect(NamedTuple):
    """A row whose class label may be wrong, from `suspect_labels`.

    Attributes
    ----------
    id : int
        The row's number in the store or the matrix.
    suggested : label
        The likeliest other class label.
    score : float
        The probability of `suggested` against the present class label, from 0 to 1.

    Examples
    --------
    >>> import fhdgpu
    >>> row, suggested, score = fhdgpu.Suspect(id=7, suggested="cat", score=0.98)
    >>> suggested
    'cat'
    """

    id: int
    suggested: Any
    score: float


def suspect_labels(
    store: Any,
    labels: Any = None,
    *,
    label_pattern: str | None = None,
    file_column: str | int | None = None,
    label_column: str | int | None = None,
    metric: Metric | str | None = None,
    invariance: str = "none",
    device: str = "auto",
    n_jobs: int | None = None,
    progress: Progress | None = None,
) -> list[Suspect]:
    """Find the rows of a store or a matrix whose class labels are probably wrong.

    They are the rows that a `Classifier` would put in another class, had it seen neither them nor their near-copies.

    Parameters
    ----------
    store : Store, path or (n, width) array
        The store whose rows are checked, or any vectors.
    labels : sequence, path, DataFrame, Series or dict, optional
        The class labels, as in `Classifier.fit`. By default these are the names of the images' folders.
    label_pattern : str, optional
        A regular expression whose first group, in an image's path, is its class label.
    file_column, label_column : str or int, optional
        The columns of a table of labels, each by its heading or its number from 1. By default they are detected.
    metric : str or Metric, optional
        The distance between vectors that are not in a store, as in `Classifier`.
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
    list of Suspect
        Each has the row's `id`, the `suggested` class label, and a `score`: the probability of that label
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
    from scipy.special import expit

    options = {"label_pattern": label_pattern, "file_column": file_column, "label_column": label_column}
    if are_vectors(store):
        index = index_of_vectors(store, "store", metric, device=device, n_jobs=n_jobs)
        names = image_labels(ImageList((), len(index)), labels, **options)
    elif metric is not None:
        raise ValueError("`metric` is for vectors alone. A store has its own.")
    else:
        store = as_store(store)
        index = store.index(device=device, n_jobs=n_jobs)
        names = store_labels(store, labels, **options)
    if len(set(names) - {None}) < 2:
        return []
    data = TrainingSet(index, names)
    *_, validation = train(data, invariance, progress, small_cells=True)

    log_odds = validation.rival_log_odds
    count = math.ceil(np.count_nonzero(log_odds > 0) * (1 + _BORDERLINE_FRACTION))
    listed = np.argsort(-log_odds, kind="stable")[:count]
    ids = data.ids[validation.rows[listed]]
    suggested = data.classes[validation.rivals[listed]]
    scores = expit(log_odds[listed].astype(float))
    return list(map(Suspect, ids.tolist(), suggested.tolist(), scores.tolist()))
