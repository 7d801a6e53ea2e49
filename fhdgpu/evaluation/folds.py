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


def assign_folds(paths: list[str], truth: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Return each row's fold, keeping groups together and spreading each class over the folds.

    `truth` and `groups` are each row's class and group, numbered from 0. The groups are sorted by the class
    and path of their first row, and go to the folds in turn.
    """
    order = np.lexsort((np.array(paths, object), truth))
    _, first_appearances = np.unique(groups[order], return_index=True)
    return first_appearances.argsort().argsort()[groups] % N_FOLDS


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
            progress(n_folds_done * total + done, len(tested_folds) * total)

    def predict(n_folds_done: int, is_tested: np.ndarray) -> tuple[np.ndarray, ...]:
        # A masked label becomes None, and the classifier ignores its row.
        labels = np.ma.array(truth, mask=is_tested).tolist()
        classifier = VectorClassifier(index, labels, invariance, functools.partial(report, n_folds_done))
        found = classifier.predict(index.vectors(is_tested), REJECT_RATE, index.device, index.n_jobs)
        return np.flatnonzero(is_tested), found.labels, found.nearest, found.confidences, found.is_unknown

    by_fold = [predict(number, folds == fold) for number, fold in enumerate(tested_folds)]
    ids, *results = map(np.concatenate, zip(*by_fold, strict=True))
    return [values[ids.argsort()] for values in results]
