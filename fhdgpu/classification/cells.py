"""This module fits the regression of one cell, and cross-validates it.

A *cell* is a subset of the training rows that gets a regression of its own; see `partition`. A small training set is
a single cell.
"""

from typing import NamedTuple

import numpy as np

from ..backends import Backend, to_host
from .copies import distances_to_other_classes, originals_of
from .partition import Members
from .points import Points, squared_distances
from .ridge import RidgeFit, gaussian_kernel

#: If up to this fraction of a cell's rows are near-copies, they are not trained on, which spares a second fit.
_FEW_COPIES = 0.05
#: Leaving a class out costs the cube of its rows, so a larger class is never left out.
_MAX_LEFT_OUT_ROWS = 1024


class Answers(NamedTuple):
    """This record holds the class scores that a cell's regression gives to some images."""

    scores: np.ndarray  # (images, the cell's classes): near 1 for the right class, and near 0 for the others
    nearest_distances: np.ndarray  # (images,): the squared distance to the nearest training row

    def take(self, images: np.ndarray) -> "Answers":
        """Return the answers for the images at these positions."""
        return Answers(self.scores[images], self.nearest_distances[images])


class CellRegression(NamedTuple):
    """This record is a kernel ridge regression that has been fitted on one cell's training rows."""

    rows: np.ndarray  # their numbers in the training set
    classes: np.ndarray  # the class numbers that occur among the rows
    coefficients: np.ndarray  # (rows, classes)

    def answer(self, backend: Backend, queries: Points, members: Points) -> tuple[Answers, np.ndarray]:
        """Return the answers for the queries, and the number of each query's nearest training row.

        `members` are the points of this cell's rows. They and the queries are on the device, and the results on the
        host.
        """
        distances = squared_distances(backend, queries, members)
        scores = gaussian_kernel(backend, distances) @ backend.to_device(self.coefficients)
        answers = Answers(to_host(scores), to_host(distances.min(axis=1)))
        return answers, self.rows[to_host(distances.argmin(axis=1))]


class Validation(NamedTuple):
    """This record holds the cross-validation of a cell's home rows, which are those that it would answer as queries.

    Each row is answered by the regression on the cell's other rows, without the row's own near-copies.
    """

    rows: np.ndarray  # their numbers in the training set
    labels: np.ndarray  # each row's position in the cell's classes
    answers: Answers
    to_other_class: np.ndarray  # the squared distance to the nearest row of another class
    is_copy: np.ndarray  # the row is a near-copy of an earlier one, whose answer it repeats
    is_alone: np.ndarray  # nothing of the row's class remains when it is left out
    #: The answers for the rows of some classes, each by the regression on the other classes.
    unknown: Answers

    @property
    def is_right(self) -> np.ndarray:
        """Return whether each row's highest leave-one-out score is for its own class."""
        return (self.answers.scores.argmax(axis=1) == self.labels) & ~self.is_alone


def fit_cell(
    backend: Backend, members: Members, points: Points, all_labels: np.ndarray, ridge: float, n_left_out: int
) -> tuple[CellRegression, Validation]:
    """Fit one cell's regression, and cross-validate it with one row of each set of near-copies.

    `points` are those of the cell's rows, and `all_labels` the class numbers of the whole training set. Up to
    `n_left_out` classes are left out in turn, to stand for unknown classes.
    """
    classes, labels, counts = np.unique(all_labels[members.rows], return_inverse=True, return_counts=True)
    distances = to_host(squared_distances(backend, points.to_device(backend)))
    to_other_class = distances_to_other_classes(distances, labels)
    # `kept` lists the rows that are not copies, and `original` says which of those stands for each row.
    kept, original = np.unique(originals_of(distances, labels, to_other_class), return_inverse=True)

    kept_distances = distances[kept].take(kept, axis=1) if len(kept) < len(labels) else distances
    fit = RidgeFit(backend, gaussian_kernel(backend, backend.to_device(kept_distances)), ridge, labels[kept])
    if len(kept) < (1 - _FEW_COPIES) * len(labels):
        coefficients = _fit_with_copies(backend, distances, labels, np.bincount(original)[original], ridge)
    else:
        coefficients = np.zeros((len(labels), len(classes)), np.float32)
        coefficients[kept] = fit.coefficients

    np.fill_diagonal(kept_distances, np.inf)  # so that no row is its own nearest neighbor
    home = np.flatnonzero(members.at_home)
    is_whole_class = counts == np.bincount(all_labels)[classes]
    is_single = is_whole_class & (np.bincount(labels[kept]) == 1)
    validation = Validation(
        rows=members.rows[home],
        labels=labels[home],
        answers=Answers(fit.left_out_scores, kept_distances.min(axis=1)).take(original[home]),
        to_other_class=to_other_class[home],
        is_copy=kept[original[home]] != home,
        is_alone=is_single[labels[home]],
        unknown=_leave_classes_out(
            fit, to_other_class[kept], labels[kept], members.at_home[kept], n_left_out
        ),
    )
    return CellRegression(members.rows, classes, coefficients), validation


def _fit_with_copies(
    backend: Backend, distances: np.ndarray, labels: np.ndarray, n_copies: np.ndarray, ridge: float
) -> np.ndarray:
    """Return the (rows, classes) coefficients of a regression on all rows, given their squared distances.

    A row in a set of n near-copies gets n times the ridge, so that the set weighs as much as a single row.
    """
    kernel = gaussian_kernel(backend, backend.to_device(distances))
    diagonal = kernel.reshape(-1)[:: len(labels) + 1]
    diagonal += backend.to_device((ridge * (n_copies - 1)).astype(np.float32))
    return RidgeFit(backend, kernel, ridge, labels).coefficients


def _leave_classes_out(
    fit: RidgeFit, to_other_class: np.ndarray, labels: np.ndarray, at_home: np.ndarray, n_classes: int
) -> Answers:
    """Return the answers that the home rows of some classes would get if their class had not been in training.

    Up to `n_classes` classes are chosen with a fixed seed. The arrays have one entry for each row of `fit`.
    """
    counts = np.bincount(labels)
    scores = [np.empty((0, len(counts)))]
    nearest = [np.empty(0)]
    # A regression that is left with one class gives every image that class.
    candidates = np.unique(labels[at_home & (counts[labels] <= _MAX_LEFT_OUT_ROWS) & (len(counts) > 2)])
    for label in np.random.default_rng(0).permutation(candidates)[:n_classes]:
        rows = np.flatnonzero(labels == label)
        scores.append(fit.scores_without(rows)[at_home[rows]])
        nearest.append(to_other_class[rows[at_home[rows]]])
    return Answers(np.concatenate(scores), np.concatenate(nearest))
