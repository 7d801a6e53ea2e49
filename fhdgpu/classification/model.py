"""This module holds the calibrated classifier of vectors, which knows nothing of images or of scikit-learn."""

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

#: By default, this fraction of the correctly classified images may be called unknown.
REJECT_RATE = 0.005


@dataclass(frozen=True, eq=False)
class Predictions:
    """Hold what `Classifier.classify` says about some images. Each attribute has one entry for each image.

    Attributes
    ----------
    labels : numpy.ndarray
        The likeliest of the known classes.
    confidences : numpy.ndarray of float
        The probability of that class, given that the image is of a known class.
    runners_up : numpy.ndarray
        The second likeliest of the known classes.
    runner_up_confidences : numpy.ndarray of float
        The probability of the runner-up, on the same condition.
    unknown_scores : numpy.ndarray of float
        How unlike every known class the image is, from 0 to 1.
    nearest : numpy.ndarray of int
        The most similar labelled image, by its position among the images given to `fit`, or its id in the store.

    Examples
    --------
    >>> import numpy as np
    >>> import fhdgpu
    >>> def square(color):
    ...     return np.pad(np.full((20, 20, 3), color, np.uint8), ((8, 8), (8, 8), (0, 0)))
    >>> classifier = fhdgpu.Classifier().fit([square((250, 40, 40)), square((40, 40, 250))], ["red", "blue"])
    >>> predictions = classifier.classify([square((50, 50, 230))])
    >>> predictions.labels.tolist(), predictions.runners_up.tolist(), predictions.nearest.tolist()
    (['blue'], ['red'], [1])
    """

    labels: np.ndarray
    confidences: np.ndarray
    runners_up: np.ndarray
    runner_up_confidences: np.ndarray
    unknown_scores: np.ndarray
    nearest: np.ndarray

    @property
    def is_unknown(self) -> np.ndarray:
        """Return whether each image is of no known class, which means that its unknown score is over 0.5."""
        return self.unknown_scores > 0.5


class VectorClassifier:
    """This classifier is fitted, when it is created, on the rows of an index whose class label is not None."""

    def __init__(
        self,
        index: Index,
        labels: Sequence[Any],
        invariance: str,
        progress: Progress | None = None,
        store: Store | None = None,
    ) -> None:
        """Fit and calibrate the classifier, given one class label for each row of the index.

        If the index is that of a `store`, a classifier that was kept there is read instead, and a new one is kept
        there.
        """
        data, self.classes = training_set(index, labels)
        file = None if store is None else saving.file_for(store, data, invariance)
        fitted = None if file is None else saving.load(file)
        if fitted is None:
            regressions, validations = train(data, invariance, progress)
            fitted = saving.Fitted(regressions, fit_sharpness(validations), fit_novelty_tests(validations))
            if file is not None:
                saving.save(file, fitted)
        self._sharpness = fitted.sharpness
        self._novelty_tests = fitted.novelty_tests
        self._answerer = Answerer(data, fitted.regressions, invariance)
        self._ids = data.ids
        self.part_fractions = fitted.regressions.settings.part_fractions

    def probabilities(self, vectors: np.ndarray, device: str, n_jobs: int | None) -> np.ndarray:
        """Return the (vectors, classes) probabilities. A class that is absent from a vector's cell gets 0."""
        probabilities = np.zeros((len(vectors), len(self.classes)))
        for batch in self._answerer.batches(vectors, device, n_jobs):
            in_cell = class_probabilities(self._sharpness, batch.answers.scores)
            probabilities[np.ix_(batch.positions, batch.classes)] = in_cell
        return probabilities

    def predict(
        self,
        vectors: np.ndarray,
        reject_rate: float,
        device: str,
        n_jobs: int | None,
        progress: Progress | None = None,
    ) -> Predictions:
        """Return the predictions for (n, width) vectors, without ever holding a table of every class's probability."""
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
