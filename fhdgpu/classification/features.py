"""This module splits vectors into distance terms, whose weights the classifier learns.

Each part of a vector gives one term, the square roots of its columns. Histograms over directions give several terms:
some change when the object is rotated or mirrored, and some do not. An invariance leaves out those that change.
Without one, cross-validation finds out how much the pose matters.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..distances import Comparator, Metric
from ..distances.roots import RootMap
from ..runtime import use_device
from .points import Points

#: The terms that ignore rotation use this many Fourier harmonics of a histogram. Higher ones added no accuracy.
_HARMONICS = 6


class DistanceTerm(NamedTuple):
    """This record is one summand of the classifier's squared distance: that between these points, for one part."""

    part: str
    points: Points


class Features:
    """This map turns one descriptor's vectors into distance terms."""

    def __init__(self, metric: Metric, invariance: str, means: np.ndarray) -> None:
        """Prepare the map for a metric and an invariance. `means` are the column means of the training vectors."""
        self._metric = metric
        self._ignores_rotation = invariance in ("rotation", "both", "mode")
        self._ignores_mirroring = invariance in ("mirror", "both")
        self._parts = metric.parts or {"all": slice(0, len(means))}
        if metric.layout.n_directed:
            _, self._mirrored_columns = _pose_columns(metric, "mirror")
            # Averaging the means over all poses makes the square-root map the same in every pose.
            means = means[_pose_columns(metric, "both")].mean(axis=0)
        self._roots = RootMap.of(metric, means)
        self._center = self._roots(means)

    def terms(self, vectors: np.ndarray) -> list[DistanceTerm]:
        """Return the distance terms of (n, width) vectors, always in the same order."""
        roots = self._roots(vectors)
        roots -= self._center
        n_directed = self._metric.layout.n_directed  # The columns of histograms over directions come first.
        terms = []
        for part, columns in self._parts.items():
            directed = slice(columns.start, min(columns.stop, n_directed))
            undirected = slice(max(columns.start, n_directed), columns.stop)
            if directed.start < directed.stop:
                mirrored = np.take(roots, self._mirrored_columns[directed], axis=1)
                terms += [
                    DistanceTerm(part, points)
                    for points in self._directed_terms(roots[:, directed], mirrored)
                ]
            if undirected.start < undirected.stop:
                terms.append(DistanceTerm(part, Points.of_linear(roots[:, undirected])))
        return terms

    def points(self, vectors: np.ndarray, weights: np.ndarray) -> Points:
        """Return (n, width) vectors as points whose squared distance is the sum of the terms' times `weights`."""
        return Points.joined([term.points for term in self.terms(vectors)], weights)

    def _directed_terms(self, roots: np.ndarray, mirrored: np.ndarray) -> Iterator[Points]:
        """Yield the terms of one part's histograms over directions.

        `roots` is (n, histograms × directions), and `mirrored` holds the same for the mirror images. Mirroring leaves
        their mean unchanged, and only negates the remainder, which a quadratic term does not notice.
        """
        n_directions = self._metric.layout.n_directions
        shape = (len(roots), roots.shape[1] // n_directions, n_directions)
        symmetric = (roots + mirrored) / 2
        antisymmetric = roots - symmetric
        if not self._ignores_rotation:
            yield Points.of_linear(symmetric)
            yield Points.of_quadratic([antisymmetric[:, None]])
            if not self._ignores_mirroring:
                yield Points.of_linear(antisymmetric)

        harmonics = np.arange(1, min(_HARMONICS, n_directions // 2) + 1)
        angles = np.outer(np.arange(n_directions), harmonics) * (2 * np.pi / n_directions)
        cosines = np.cos(angles) / n_directions**0.5
        sines = np.sin(angles) / n_directions**0.5

        def project(histograms: np.ndarray, basis: np.ndarray) -> np.ndarray:
            """Return the (harmonics, n, histograms) coefficients in a (directions, harmonics) basis."""
            coefficients = basis.T.astype(np.float32) @ histograms.reshape(-1, n_directions).T
            return coefficients.reshape(basis.shape[1], *shape[:2])

        # Each harmonic gives two vectors, which a rotation of the object rotates into each other. A quadratic term
        # does not notice that either.
        if self._ignores_rotation and not self._ignores_mirroring:
            averaged = roots
            real = project(roots, cosines)
            imaginary = project(roots, sines)
            pair = [np.concatenate([real, imaginary], axis=2), np.concatenate([-imaginary, real], axis=2)]
        else:
            # These are Hartley coefficients, and mirroring only negates the second vector.
            averaged = symmetric
            pair = [project(symmetric, cosines - sines), project(antisymmetric, cosines + sines)]
        constant_harmonic = np.full((n_directions, 1), n_directions**-0.5)
        yield Points.of_linear(project(averaged, constant_harmonic)[0])
        yield Points.of_quadratic(list(np.stack(pair, axis=2)))


def _pose_columns(metric: Metric, invariance: str) -> np.ndarray:
    """Return the (poses, width) permutations of a vector's columns that an invariance allows, the identity first."""
    columns = np.arange(metric.width or 0, dtype=np.float32)
    with use_device("cpu") as backend:
        poses = Comparator(metric, len(columns), invariance=invariance).in_every_pose(backend, columns[None])
    return poses.astype(np.int64)
