"""One cell's regression, and what cross-validation says about its rows."""

from typing import NamedTuple

import numpy as np

from ..backends import Backend, to_host
from .copies import distances_to_other_classes, originals_of
from .partition import Members
from .points import Points, squared_distances
from .ridge import RidgeFit, gaussian_kernel

#: Up to this share of copies are simply not trained on, which spares a second fit.
_FEW_COPIES = 0.05
_MOST_LEFT_OUT_ROWS = 1024  # A larger class takes too long to leave out.


class Answers(NamedTuple):
    """What a cell says about some images."""

    scores: np.ndarray  # (images, the cell's classes): near 1 for the right class, and near 0 for the others
    nearest_distances: np.ndarray  # (images,), squared

    def take(self, images: np.ndarray) -> "Answers":
        return Answers(self.scores[images], self.nearest_distances[images])


class CellRegression(NamedTuple):
    """A regression on some of the training rows."""

    rows: np.ndarray
    classes: np.ndarray  # those that occur among the rows
    coefficients: np.ndarray  # (rows, classes)

    def answer(self, backend: Backend, queries: Points, members: Points) -> tuple[Answers, np.ndarray]:
        """Return the answers for the queries, and the nearest training row of each. Points are on the device."""
        distances = squared_distances(backend, queries, members)
        scores = gaussian_kernel(backend, distances) @ backend.to_device(self.coefficients)
        answers = Answers(to_host(scores), to_host(distances.min(axis=1)))
        return answers, self.rows[to_host(distances.argmin(axis=1))]


class Validation(NamedTuple):
    """The answers for a cell's home rows, each by the regression on the rest without it and its copies."""

    rows: np.ndarray
    labels: np.ndarray  # positions in the cell's classes
    answers: Answers
    to_other_class: np.ndarray  # the least squared distance
    is_copy: np.ndarray
    #: Whether nothing of the row's class is left when it is left out.
    is_alone: np.ndarray
    #: The answers for the rows of some classes, each by the regression on the other classes.
    unknown: Answers

    @property
    def is_right(self) -> np.ndarray:
        return (self.answers.scores.argmax(axis=1) == self.labels) & ~self.is_alone


def fit_cell(
    backend: Backend, members: Members, points: Points, all_labels: np.ndarray, ridge: float, n_left_out: int
) -> tuple[CellRegression, Validation]:
    """Fit and validate one cell. Up to `n_left_out` classes are left out in turn, to stand for unknown ones."""
    classes, labels, counts = np.unique(all_labels[members.rows], return_inverse=True, return_counts=True)
    distances = to_host(squared_distances(backend, points.to_device(backend)))
    to_other_class = distances_to_other_classes(distances, labels)
    kept, original = np.unique(originals_of(distances, labels, to_other_class), return_inverse=True)

    coefficients = np.zeros((len(labels), len(classes)), np.float32)
    has_many_copies = len(kept) < (1 - _FEW_COPIES) * len(labels)
    if has_many_copies:
        # A set of n copies gets n times the ridge, so that it weighs as much as its one row in the validated fit.
        kernel = gaussian_kernel(backend, backend.to_device(distances))
        extra_ridges = (ridge * (np.bincount(original)[original] - 1)).astype(np.float32)
        kernel.reshape(-1)[:: len(labels) + 1] += backend.to_device(extra_ridges)
        coefficients = RidgeFit(backend, kernel, ridge, labels).coefficients
    if len(kept) < len(labels):
        distances = distances[kept].take(kept, axis=1)
    fit = RidgeFit(backend, gaussian_kernel(backend, backend.to_device(distances)), ridge, labels[kept])
    if not has_many_copies:
        coefficients[kept] = fit.coefficients

    np.fill_diagonal(distances, np.inf)
    home = np.flatnonzero(members.at_home)
    is_whole_class = counts == np.bincount(all_labels)[classes]
    is_single = is_whole_class & (np.bincount(labels[kept]) == 1)
    validation = Validation(
        rows=members.rows[home],
        labels=labels[home],
        answers=Answers(fit.left_out_scores, distances.min(axis=1)).take(original[home]),
        to_other_class=to_other_class[home],
        is_copy=kept[original[home]] != home,
        is_alone=is_single[labels[home]],
        unknown=_leave_classes_out(
            fit, to_other_class[kept], labels[kept], members.at_home[kept], n_left_out
        ),
    )
    return CellRegression(members.rows, classes, coefficients), validation


def _leave_classes_out(
    fit: RidgeFit, to_other_class: np.ndarray, labels: np.ndarray, at_home: np.ndarray, n_classes: int
) -> Answers:
    """Return the answers for the home rows of a seeded choice of classes, had their class not been known."""
    counts = np.bincount(labels)
    scores = [np.empty((0, len(counts)))]
    nearest = [np.empty(0)]
    # A regression that is left with one class gives every image that class.
    candidates = np.unique(labels[at_home & (counts[labels] <= _MOST_LEFT_OUT_ROWS) & (len(counts) > 2)])
    for label in np.random.default_rng(0).permutation(candidates)[:n_classes]:
        rows = np.flatnonzero(labels == label)
        scores.append(fit.scores_without(rows)[at_home[rows]])
        nearest.append(to_other_class[rows[at_home[rows]]])
    return Answers(np.concatenate(scores), np.concatenate(nearest))
