"""Cross-validating the classifier."""

import functools
from typing import Any

import numpy as np

from ..classification.model import VectorClassifier
from ..classification.novelty import REJECT_RATE
from ..classification.training import Progress
from ..distances import Comparator
from ..search import Index

N_FOLDS = 3
#: The fold number of a row that is trained on but never tested.
TRAINING_ONLY = -1
_STEPS_PER_FOLD = 1000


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
) -> list[np.ndarray]:
    """Classify the rows of each fold with a classifier fitted on all other rows.

    Return the class, nearest row, confidence and rejection of each row that is not `TRAINING_ONLY`. Of the
    comparison's `options`, only `invariance` may differ from its default.
    """
    invariance = options.get("invariance") or "none"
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
            progress(
                int((n_folds_done + done / total) * _STEPS_PER_FOLD), len(tested_folds) * _STEPS_PER_FOLD
            )

    results = [np.zeros(len(folds), dtype) for dtype in (np.int64, np.int64, float, bool)]
    for n_folds_done, fold in enumerate(tested_folds):
        # A masked label becomes None, and the classifier ignores its row.
        labels = np.ma.array(truth, mask=folds == fold).tolist()
        classifier = VectorClassifier(index, labels, invariance, functools.partial(report, n_folds_done))
        ids = np.flatnonzero(folds == fold)
        found = classifier.predict(index.vectors(ids), REJECT_RATE, index.device, index.n_jobs)
        for result, values in zip(
            results, (found.labels, found.nearest, found.confidences, found.is_unknown), strict=True
        ):
            result[ids] = values
    return [result[folds != TRAINING_ONLY] for result in results]
