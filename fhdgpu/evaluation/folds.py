"""Cross-validating the classifier."""

import functools
from dataclasses import fields
from typing import Any

import numpy as np

from ..classification.model import REJECT_RATE, Predictions, VectorClassifier
from ..classification.training import Progress
from ..distances import Comparator
from ..search import Index

N_FOLDS = 3
#: The fold number of a row that is trained on but never tested.
TRAINING_ONLY = -1
_PROGRESS_STEPS_PER_FOLD = 1000


def assign_folds(paths: list[str], truth: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Return each row's fold, keeping groups together and spreading each class over the folds.

    `truth` and `groups` are each row's class and group, numbered from 0. The groups are sorted by the class
    and path of their first row, and go to the folds in turn.
    """
    sort_keys = list(zip(truth.tolist(), paths, strict=True))
    order = sorted(range(len(paths)), key=sort_keys.__getitem__)
    _, first_appearances = np.unique(groups[order], return_index=True)
    group_ranks = first_appearances.argsort().argsort()
    return group_ranks[groups] % N_FOLDS


def predict_folds(
    index: Index, truth: np.ndarray, folds: np.ndarray, options: dict[str, Any], progress: Progress | None
) -> Predictions:
    """Classify the rows of each fold with a classifier fitted on all other rows.

    The predictions are in the rows' order, without those that are `TRAINING_ONLY`. Of the comparison's
    `options`, only `invariance` may differ from its default.
    """
    invariance = options.get("invariance", "none")
    for name, value in options.items():
        default = getattr(Comparator, name, None)
        if name != "invariance" and value not in (None, {}, default):
            raise ValueError(f"`{name}` does not apply to the classifier, which chooses its own weights.")
    tested_folds = np.unique(folds[folds != TRAINING_ONLY]).tolist()
    if any(len(np.unique(truth[folds != fold])) < 2 for fold in tested_folds):
        raise ValueError(
            "There are too few images to score a classifier: it must be fitted on two classes or more."
        )

    def report(n_folds_done: int, done: int, total: int) -> None:
        if progress is not None:
            steps_done = int((n_folds_done + done / total) * _PROGRESS_STEPS_PER_FOLD)
            progress(steps_done, len(tested_folds) * _PROGRESS_STEPS_PER_FOLD)

    predictions = []
    tested_ids = []
    for n_folds_done, fold in enumerate(tested_folds):
        is_tested = folds == fold
        # The classifier ignores the rows whose label is None.
        labels = [None if hidden else label for label, hidden in zip(truth.tolist(), is_tested, strict=True)]
        classifier = VectorClassifier(index, labels, invariance, functools.partial(report, n_folds_done))
        ids = np.flatnonzero(is_tested)
        predictions.append(classifier.predict(index.vectors(ids), REJECT_RATE, index.device, index.n_jobs))
        tested_ids.append(ids)

    row_order = np.concatenate(tested_ids).argsort()
    joined = {
        field.name: np.concatenate([getattr(of_fold, field.name) for of_fold in predictions])[row_order]
        for field in fields(Predictions)
    }
    return Predictions(**joined)
