"""Fitting the regression of one cell, and cross-validating it.

A *cell* is a subset of the training rows that gets a regression of its own; see `partition`. A small training set is
a single cell.
"""

from typing import NamedTuple

import numpy as np

from ..runtime import Array, Backend, to_host
from .confidence import fit_sharpness
from .copies import originals_of
from .partition import Members
from .ridge import RidgeFit, gaussian_kernel, squared_distances

#: The regression shrinks the scores of a class with n images toward 0, by about n / (n + this), so that large classes
#: would take the images of a small one. Its targets are raised to make up for that. From 2 to 3 gave small classes
#: the recall that the nearest neighbor gives them, at no cost in accuracy, on four collections.
_SHRINKAGE_ROWS = 2
#: An image's novelty is measured against this many neighbors.
_N_NEIGHBORS = 8


class CellRegression(NamedTuple):
    """This record is a kernel ridge regression that has been fitted on one cell's training rows."""

    rows: np.ndarray  # their numbers in the training set
    classes: np.ndarray  # the class number of each score; there are at least two
    coefficients: np.ndarray  # (rows, classes)
    sharpness: float  # turns the scores into probabilities; see `confidence`

    def answer(self, backend: Backend, queries: Array, members: Array) -> tuple[np.ndarray, np.ndarray]:
        """Return the (queries, classes) scores, near 1 for the right class and 0 for others, and the nearest rows.

        `members` are the points of this cell's rows. They and the queries are on the device, and the results on the
        host.
        """
        distances = squared_distances(queries, members)
        scores = gaussian_kernel(distances) @ backend.to_device(self.coefficients)
        return to_host(scores), self.rows[_nearest_columns(to_host(distances))]


class Validation(NamedTuple):
    """This record holds the cross-validation of some training rows, with one entry for each in every field.

    A row is scored in its home cell, by the regression on the other rows there without the row's own near-copies.
    """

    rows: np.ndarray  # their numbers in the training set
    neighbors: np.ndarray  # (rows, neighbors): the nearest of those other rows
    nearest_of_other_class: np.ndarray  # (rows, 1)
    is_alone: np.ndarray  # nothing of the row's class remains when it is left out
    best_scores: np.ndarray  # the highest score of any class
    rivals: np.ndarray  # the class with the highest score, apart from the row's own
    rival_log_odds: np.ndarray  # of that class against the row's own


def fit_cell(
    backend: Backend, members: Members, points: Array, all_labels: np.ndarray, ridge: float
) -> tuple[CellRegression, Validation]:
    """Fit one cell's regression, and cross-validate its home rows without their near-copies.

    `points` are those of the cell's rows on the device, and `all_labels` the class numbers of the whole training set.
    """
    from scipy.sparse import csr_array

    labels = all_labels[members.rows]
    classes = np.unique(labels)
    if len(classes) == 1:  # Probabilities and runners-up need a second class, which scores 0 here.
        classes = np.union1d(classes, [0, 1])
    class_sizes = np.bincount(all_labels)
    is_own = labels[:, None] == classes
    heights = (1 + _SHRINKAGE_ROWS / class_sizes[classes]) / (1 + _SHRINKAGE_ROWS / class_sizes.max())
    targets = (is_own * heights).astype(np.float32)

    distances = to_host(squared_distances(points, points))
    # `kept` lists the rows that are not copies, and `original` says which of those stands for each row.
    kept, original = np.unique(originals_of(distances, labels), return_inverse=True)
    # Each set of near-copies is trained on, and left out, as one row: the mean of its rows in the kernel's space.
    shares = (1 / np.bincount(original)[original]).astype(np.float32)
    averaging = csr_array((shares, (original, np.arange(len(labels)))))
    kernel = averaging @ (averaging @ gaussian_kernel(distances)).T
    fit = RidgeFit(backend, backend.to_device(kernel), ridge, targets[kept])

    is_whole_class = np.bincount(labels)[labels] == class_sizes[labels]
    is_alone = is_whole_class & (np.bincount(labels[kept])[labels] == 1)
    is_tested = ~is_alone[kept]
    sharpness = fit_sharpness(fit.left_out_scores[is_tested], is_own[kept][is_tested])

    # A very small class may be a misspelled label, so it gets no advantage as a rival.
    scores = fit.left_out_scores[original] / heights
    other_scores = np.where(is_own, -np.inf, scores)
    rival_scores = other_scores.max(axis=1)
    # The only image of a class has no score for it, and gets what its rival leaves.
    own_scores = np.where(is_alone, 1 - rival_scores, scores[is_own])
    nearest_of_other_class = np.where(labels[:, None] == labels, np.inf, distances).argmin(axis=1)
    distances[original[:, None] == original] = np.inf
    validation = Validation(
        rows=members.rows,
        neighbors=members.rows[_nearest_columns(distances)],
        nearest_of_other_class=members.rows[nearest_of_other_class, None],
        is_alone=is_alone,
        best_scores=fit.left_out_scores.max(axis=1)[original],
        rivals=classes[other_scores.argmax(axis=1)],
        rival_log_odds=sharpness * (rival_scores - own_scores),
    )
    at_home = Validation(*(field[members.at_home] for field in validation))
    return CellRegression(members.rows, classes, averaging.T @ fit.coefficients, sharpness), at_home


def _nearest_columns(distances: np.ndarray) -> np.ndarray:
    """Return the columns of each row's least distances. The least comes first, and also replaces infinite ones."""
    count = min(_N_NEIGHBORS, distances.shape[1])
    columns = np.argpartition(distances, (0, count - 1), axis=1)[:, :count]
    is_finite = np.isfinite(np.take_along_axis(distances, columns, axis=1))
    return np.where(is_finite, columns, columns[:, :1])
