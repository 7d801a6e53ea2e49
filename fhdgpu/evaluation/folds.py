"""Cross-validating the classifier."""

from dataclasses import fields
from typing import Any

import numpy as np

from ..classification.model import REJECT_RATE, Predictions, VectorClassifier
from ..classification.training import Progress
from ..distances import Comparator
from ..search import Index

N_FOLDS = 3
#: The fold of a row that is only trained on.
TRAINING_ONLY = -1
_STEPS_PER_FOLD = 1000


def deal_folds(paths: list[str], truth: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Return each row's fold. Whole groups are dealt out in turn, in the order of their classes and paths."""
    order = np.array(sorted(range(len(paths)), key=list(zip(truth.tolist(), paths, strict=True)).__getitem__))
    first_places = np.unique(groups[order], return_index=True)[1]
    return (first_places.argsort().argsort() % N_FOLDS)[groups]


def predict_folds(
    index: Index, truth: np.ndarray, folds: np.ndarray, options: dict[str, Any], progress: Progress | None
) -> Predictions:
    """Name the rows of each fold by a classifier that is fitted on all others. Results are in the rows' order."""
    invariance = options.get("invariance", "none")
    for name, value in options.items():
        if name != "invariance" and value not in (None, {}, getattr(Comparator, name, None)):
            raise ValueError(f"`{name}` does not apply to the classifier, which chooses its own weights.")
    tested = np.unique(folds[folds != TRAINING_ONLY]).tolist()
    if any(len(np.unique(truth[folds != fold])) < 2 for fold in tested):
        raise ValueError(
            "There are too few images to score a classifier: it must be fitted on two classes or more."
        )

    results = []
    for number, fold in enumerate(tested):

        def report(done: int, total: int, number: int = number) -> None:
            if progress is not None:
                progress(int((number + done / total) * _STEPS_PER_FOLD), len(tested) * _STEPS_PER_FOLD)

        is_tested = folds == fold
        labels = [None if hidden else label for label, hidden in zip(truth.tolist(), is_tested, strict=True)]
        model = VectorClassifier(index, labels, invariance, report)
        vectors = index.vectors(np.flatnonzero(is_tested))
        results.append(model.predict(vectors, REJECT_RATE, index.device, index.n_jobs))
    order = np.concatenate([np.flatnonzero(folds == fold) for fold in tested]).argsort()
    names = [field.name for field in fields(Predictions)]
    return Predictions(
        **{name: np.concatenate([getattr(one, name) for one in results])[order] for name in names}
    )
