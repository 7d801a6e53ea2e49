"""Recognition in a store: leave one out, leave one group out, or train and test."""

import os
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..backends import map_threads
from ..distances import Comparator
from ..labels import pattern_labels, search_paths, store_labels
from ..search import Index, rerank_depth
from ..store import Store, as_store
from .folds import TRAINING_ONLY, deal_folds, predict_folds
from .scores import Evaluation, number_classes, ranking_scores

_QUICK_RANKING = 5e11  # terms: some ten seconds on two cores
_TABLE_CELLS = 1 << 21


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
    """Name each image by its nearest neighbor among the others, or by a classifier.

    Parameters
    ----------
    store : Store or path
    labels : optional
        A CSV file or DataFrame with file names and labels, a dict or Series from file names to labels, or
        one label for each row. Images with no label, None or NaN are left out.
    file_column, label_column : str or int, optional
        The table's columns, each by its heading or its number from 1. By default they are recognized.
    label_pattern : str, optional
        A regular expression whose first group, in the stored path, is the label. Without either,
        labels are folder names.
    group_pattern : str, optional
        Likewise for groups: an image is then never matched with one of its own group.
    train_pattern : str, optional
        The images whose paths match are the database, and the rest are the queries.
    classifier : bool
        Score `Classifier` in place of the nearest neighbor: on the images outside `train_pattern`, or else
        over three folds, which keep groups together. Of the comparison's options it takes `invariance`.
    ranking : bool, optional
        Whether to rank all rows for each query, for the retrieval scores. By default, when that is quick, or
        with `rerank`, which changes only those scores.
    progress : function of the steps done and their total, optional
        It is called while classifiers are fitted.
    device, n_jobs, alpha, matching, invariance, weights, rerank
        As in `Index` and its `search`.
    """
    store = as_store(store)
    if group_pattern is not None and train_pattern is not None:
        raise ValueError("Give `group_pattern` or `train_pattern`, not both.")
    if classifier and ranking:
        raise ValueError("Give `classifier` or `ranking`, not both: a classifier ranks no images.")
    if rerank_depth(rerank) and classifier:
        raise ValueError("Give `classifier` or `rerank`, not both: a classifier ranks no images.")
    splits = []
    if train_pattern is not None:
        splits = search_paths(store.paths, train_pattern, "train_pattern")
    elif group_pattern is not None:
        splits = search_paths(store.paths, group_pattern, "group_pattern")
    columns = {"file_column": file_column, "label_column": label_column}
    names = store_labels(store, labels, label_pattern=label_pattern, splits=splits, **columns)
    groups: Sequence[Any] = (
        range(len(store))
        if group_pattern is None
        else pattern_labels(store.paths, group_pattern, "group_pattern")
    )
    usable = np.array(
        [name is not None and group is not None for name, group in zip(names, groups, strict=True)]
    )
    kept = np.flatnonzero(usable).tolist()
    classes, truth = number_classes([names[i] for i in kept])
    apart = np.unique([groups[i] for i in kept], return_inverse=True)[1]
    queries = np.arange(len(kept))
    if train_pattern is not None:
        apart = np.array([splits[i] is not None for i in kept], np.int64)
        queries = np.flatnonzero(apart == 0)
    if apart.min() == apart.max():
        raise ValueError("Nothing is left to compare with: the pattern puts all labelled images on one side.")

    index = store.index(device=device, n_jobs=n_jobs)
    index = index if usable.all() else index.subset(usable)
    paths = [store.paths[i] for i in kept]
    unlabelled = [store.paths[i] for i in np.flatnonzero(~usable)]

    def evaluation_of(predicted: np.ndarray, nearest: np.ndarray, **more: Any) -> Evaluation:
        return Evaluation(
            classes,
            truth[queries],
            predicted,
            unlabelled=unlabelled,
            paths=[paths[i] for i in queries],
            nearest=[paths[i] for i in nearest],
            **more,
        )

    if classifier:
        folds = (
            deal_folds(paths, truth, apart) if train_pattern is None else np.where(apart, TRAINING_ONLY, 0)
        )
        found = predict_folds(index, truth, folds, options, progress)
        return evaluation_of(
            found.labels, found.nearest, confidences=found.confidences, is_unknown=found.is_unknown
        )

    work = len(queries) * len(index) * Comparator(index.metric, index.width, **options).work
    scores: list[Any] = [None, None]
    if ranking or (ranking is None and (rerank or work <= _QUICK_RANKING)):
        counts_itself = group_pattern is None and train_pattern is None
        nearest, scores = _rank(index, queries, truth, apart, counts_itself, rerank_depth(rerank), options)
    else:
        nearest = index.all_neighbors(1, groups=apart, ids=queries, **options).ids[:, 0]
    return evaluation_of(truth[nearest], nearest, mean_average_precision=scores[0], bulls_eye=scores[1])


def _rank(
    index: Index,
    queries: np.ndarray,
    truth: np.ndarray,
    groups: np.ndarray,
    counts_itself: bool,
    depth: int,
    options: dict[str, Any],
) -> tuple[np.ndarray, list[float | None]]:
    """Each query's nearest row, and the mean average precision and bull's-eye score.

    Each query's nearest `depth` rows are re-ranked first.
    """
    if depth:
        leaders = index.all_neighbors(depth, groups=groups, ids=queries, rerank=depth, **options).ids

    def rank(own: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        distances = index.distances(index.vectors(own), **options)
        distances[groups[own, None] == groups] = np.inf
        if depth:
            # Negative numbers put the re-ranked rows before all others, in their order.
            ids = leaders[queries.searchsorted(own)]
            query, place = np.nonzero(ids >= 0)
            distances[query, ids[query, place]] = place - depth
        return distances.argmin(axis=1), ranking_scores(distances, truth[own, None] == truth, counts_itself)

    step = max(_TABLE_CELLS // len(index), 64)
    ranked = map_threads(rank, np.split(queries, range(step, len(queries), step)), index.n_jobs)
    nearest, scores = map(np.hstack, zip(*ranked, strict=True))
    return nearest, [None if np.isnan(row).all() else float(np.nanmean(row)) for row in scores]
