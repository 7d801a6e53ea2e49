"""Measuring recognition in a store, by leaving out one image, leaving out one group, or a train-test split."""

import itertools
import os
from collections.abc import Callable
from typing import Any

import numpy as np

from ..distances import Comparator
from ..runtime import map_threads
from ..search import Index, rerank_depth
from ..store import Store, as_store
from ..store.tuning import rows_among
from .folds import TRAINING_ONLY, assign_folds, predict_folds
from .scores import Evaluation, retrieval_scores
from .splits import split_rows

# Up to this many χ² terms, which take some ten seconds on two cores, all rows are ranked by default.
_MAX_TERMS_FOR_DEFAULT_RANKING = 5e11
# Ranking holds about this many distances at a time in each thread.
_DISTANCES_PER_BATCH = 1 << 21
_MIN_QUERIES_PER_BATCH = 64


def evaluate(
    store: Store | str | os.PathLike,
    *,
    labels: Any = None,
    file_column: str | int | None = None,
    label_column: str | int | None = None,
    label_pattern: str | None = None,
    group_pattern: str | None = None,
    train_pattern: str | None = None,
    classifier: bool = False,
    ranking: bool | None = None,
    rerank: bool | int = False,
    progress: Callable[[int, int], None] | None = None,
    device: str = "auto",
    n_jobs: int | None = None,
    **options: Any,
) -> Evaluation:
    """Measure how often a stored image gets its own class label from its nearest neighbor, or from a classifier.

    By default each image is compared with all the others, which is leave-one-out cross-validation. A store that
    `tune` has tuned is searched by its tuning, and the images which that was learned from are not scored.

    Parameters
    ----------
    store : Store or path
        The images, as `extract` stored them.
    labels : path, DataFrame, dict, Series or list, optional
        A CSV file or DataFrame with file names and labels, a dict or Series from file names to labels, or
        one label for each row. Images with no label, None or NaN are left out. Without `labels` and
        `label_pattern`, an image's label is the name of its folder.
    file_column, label_column : str or int, optional
        The columns of a table of labels, each by its heading or its number from 1. By default they are
        detected.
    label_pattern : str, optional
        A regular expression whose first group, searched in the stored path, is the label.
    group_pattern : str, optional
        A regular expression whose first group names the image's group, such as the specimen that it shows.
        An image is then never matched with one of its own group.
    train_pattern : str, optional
        A regular expression. The images whose paths match are the known ones, and the rest are the queries.
    classifier : bool
        Whether to score `Classifier` in place of the nearest neighbor. It is tested on the images outside
        `train_pattern`, or else by three-fold cross-validation that keeps groups together.
    ranking : bool, optional
        Whether to rank all rows for each query, which the retrieval scores need. By default this is done
        if it takes no more than about ten seconds, or if `rerank` is given.
    rerank : bool or int
        Whether to re-rank each query's nearest rows by diffusion, or how many, as in `Index.search`. It
        changes only the retrieval scores.
    progress : callable, optional
        Called with the steps done and their total, while classifiers are fitted.
    device : str
        Where to compute: "auto", "cpu", "cuda" or "cuda:N".
    n_jobs : int, optional
        The number of CPU threads. By default all cores are used.
    **options
        The `alpha`, `matching`, `invariance` and `weights` of `Index.search`. A classifier takes only
        `invariance`.

    Returns
    -------
    Evaluation
        The predictions, and the scores that follow from them.

    Examples
    --------
    >>> from pathlib import Path
    >>> from PIL import Image
    >>> import fhdgpu
    >>> for label, color in [("red", "red"), ("red", "firebrick"), ("blue", "blue"), ("blue", "mediumblue")]:
    ...     Path("images", label).mkdir(parents=True, exist_ok=True)
    ...     Image.new("RGB", (9, 9), color).save(f"images/{label}/{color}.png")
    >>> store = fhdgpu.extract("images", "colors.fhd", fhdgpu.ColorHistogram(object="whole"))
    >>> evaluation = fhdgpu.evaluate(store)
    >>> evaluation.recognition_rate, evaluation.f1
    (1.0, {'blue': 1.0, 'red': 1.0})
    """
    store = as_store(store)
    depth = rerank_depth(rerank)
    if classifier and (ranking or depth):
        raise ValueError(
            "`ranking` and `rerank` do not go with `classifier`, since a classifier ranks no images."
        )

    rows = split_rows(
        store,
        group_pattern,
        train_pattern,
        labels=labels,
        label_pattern=label_pattern,
        file_column=file_column,
        label_column=label_column,
    )
    is_used, classes, truth, groups, queries = rows
    index = rows.index_of(store, device, n_jobs)
    paths = list(itertools.compress(store.paths, is_used))

    extras: dict[str, Any] = {}  # the fields of `Evaluation` that only some protocols have
    if classifier:
        folds = assign_folds(paths, truth, groups)
        if train_pattern is not None:
            folds = np.where(groups == 0, 0, TRAINING_ONLY)
        predicted, nearest, confidences, is_unknown = predict_folds(index, truth, folds, options, progress)
        extras = {"confidences": confidences, "is_unknown": is_unknown}
    else:
        if tuning := store.tuning:
            queries = queries[~rows_among(store, tuning.seen)[is_used][queries]]
            extras["n_seen"] = len(rows.queries) - len(queries)
            if not len(queries):
                raise ValueError(
                    "The store was tuned on all the images that would be scored. Tune it with the same "
                    "`train_pattern`, or undo the tuning."
                )
        options = index.comparison(**options)
        n_terms = len(queries) * len(index) * Comparator(index.metric, index.width, **options).n_terms
        if ranking is None:
            ranking = depth > 0 or n_terms <= _MAX_TERMS_FOR_DEFAULT_RANKING
        if ranking:
            is_leave_one_out = group_pattern is None and train_pattern is None
            nearest, scores = _rank_all_rows(index, truth, groups, queries, is_leave_one_out, depth, options)
            extras |= scores
        else:
            nearest = index.all_neighbors(1, groups=groups, ids=queries, **options).ids[:, 0]
        predicted = truth[nearest]
    return Evaluation(
        classes,
        truth[queries],
        predicted,
        unlabelled=[store.paths[id] for id in np.flatnonzero(~is_used)],
        paths=[paths[id] for id in queries],
        nearest=[paths[id] for id in nearest],
        **extras,
    )


def _rank_all_rows(
    index: Index,
    truth: np.ndarray,
    groups: np.ndarray,
    queries: np.ndarray,
    is_leave_one_out: bool,
    depth: int,
    options: dict[str, Any],
) -> tuple[np.ndarray, dict[str, float | None]]:
    """Return each query's nearest row, and the retrieval scores by their names in `Evaluation`.

    `truth` and `groups` number each row's class and group, and `queries` are the ids of the rows that are tested.
    Each query's nearest `depth` rows are re-ranked by diffusion. `options` are those of the comparison.
    """
    if depth:
        reranked = index.all_neighbors(depth, groups=groups, ids=queries, rerank=depth, **options).ids

    def rank_batch(batch: slice) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the nearest row, average precision and bull's-eye score of each of some queries."""
        ids = queries[batch]
        distances = index.distances(index.vectors(ids), **options)
        distances[groups[ids, None] == groups] = np.inf
        if depth:
            # Negative distances put the re-ranked rows before all others, in their new order.
            neighbors = reranked[batch]
            query, rank = np.nonzero(neighbors >= 0)
            distances[query, neighbors[query, rank]] = rank - depth
        is_relevant = truth[ids, None] == truth
        return distances.argmin(axis=1), *retrieval_scores(distances, is_relevant, is_leave_one_out)

    batch_size = max(_DISTANCES_PER_BATCH // len(index), _MIN_QUERIES_PER_BATCH)
    batches = [slice(start, start + batch_size) for start in range(0, len(queries), batch_size)]
    results = map_threads(rank_batch, batches, index.n_jobs)
    nearest, average_precisions, bulls_eyes = map(np.concatenate, zip(*results, strict=True))
    return nearest, {"mean_average_precision": _mean(average_precisions), "bulls_eye": _mean(bulls_eyes)}


def _mean(scores: np.ndarray) -> float | None:
    """Return the mean of the scores that are not NaN, or None if all are."""
    return None if np.isnan(scores).all() else float(np.nanmean(scores))
