"""A calibrated classifier of vectors, apart from images and scikit-learn's conventions."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..search import Index
from ..store import Store
from . import saving
from .answering import Answerer
from .confidence import class_probabilities, fit_sharpness
from .labelled import training_set
from .novelty import fit_novelty_tests, unknown_scores
from .training import Progress, train

#: The share of rightly named images that may be called unknown, unless the user says otherwise.
REJECT_RATE = 0.005


@dataclass(frozen=True, eq=False)
class Predictions:
    """What a classifier says about some images. Each attribute has one entry for each image.

    Attributes
    ----------
    labels, runners_up
        The likeliest and second likeliest of the known classes.
    confidences, runner_up_confidences : float
        Their probabilities, given that the image is of a known class.
    unknown_scores : float
        How unlike every class the image is, from 0 to 1.
    nearest : int
        The most similar labelled image, by its position among the images given to `fit`, or its id in the store.
    """

    labels: np.ndarray
    confidences: np.ndarray
    runners_up: np.ndarray
    runner_up_confidences: np.ndarray
    unknown_scores: np.ndarray
    nearest: np.ndarray

    @property
    def is_unknown(self) -> np.ndarray:
        """Whether each image is of no known class: its unknown score is over 0.5."""
        return self.unknown_scores > 0.5


class VectorClassifier:
    """A classifier fitted on the rows of an index whose label is not None.

    If the index is that of a `store`, the classifier is read from there if it can be, and else kept there.
    """

    def __init__(
        self,
        index: Index,
        labels: Sequence[Any],
        invariance: str,
        progress: Progress | None = None,
        store: Store | None = None,
    ) -> None:
        data, self.classes = training_set(index, labels)
        file = None if store is None else saving.file_for(store, data, invariance)
        fitted = None if file is None else saving.load(file)
        if fitted is None:
            regressions, validations = train(data, invariance, progress)
            fitted = saving.Fitted(regressions, fit_sharpness(validations), fit_novelty_tests(validations))
            if file is not None:
                saving.save(file, fitted)
        regressions, self._sharpness, self._novelty_tests = fitted
        self._answerer = Answerer(data, regressions, invariance)
        self._ids = data.ids
        self.part_shares = regressions.settings.part_shares

    def probabilities(self, vectors: np.ndarray, device: str, n_jobs: int | None) -> np.ndarray:
        """Return the (vectors, classes) probabilities."""
        probabilities = np.zeros((len(vectors), len(self.classes)))
        for batch in self._answerer.batches(vectors, device, n_jobs):
            own = class_probabilities(self._sharpness, batch.answers.scores)
            probabilities[np.ix_(batch.positions, batch.classes)] = own
        return probabilities

    def predict(
        self,
        vectors: np.ndarray,
        reject_rate: float,
        device: str,
        n_jobs: int | None,
        progress: Progress | None = None,
    ) -> Predictions:
        """Return all that is said about each vector, without a table of every class's probability."""
        best_two = np.zeros((len(vectors), 2), np.int64)
        confidences = np.zeros((len(vectors), 2))
        unknown = np.zeros(len(vectors))
        nearest = np.zeros(len(vectors), np.int64)
        done = 0
        for batch in self._answerer.batches(vectors, device, n_jobs):
            probabilities = class_probabilities(self._sharpness, batch.answers.scores)
            classes = batch.classes
            if len(classes) == 1:  # Only one class lives in this cell, so any other is the runner-up.
                probabilities = np.pad(probabilities, ((0, 0), (0, 1)))
                classes = np.append(classes, int(classes[0] == 0))
            columns = np.argsort(-probabilities, axis=1, kind="stable")[:, :2]
            best_two[batch.positions] = classes[columns]
            confidences[batch.positions] = np.take_along_axis(probabilities, columns, axis=1)
            unknown[batch.positions] = unknown_scores(self._novelty_tests, batch.answers, reject_rate)
            nearest[batch.positions] = self._ids[batch.nearest]
            done += len(batch.positions)
            if progress is not None:
                progress(done, len(vectors))
        return Predictions(
            labels=self.classes[best_two[:, 0]],
            confidences=confidences[:, 0],
            runners_up=self.classes[best_two[:, 1]],
            runner_up_confidences=confidences[:, 1],
            unknown_scores=unknown,
            nearest=nearest,
        )
