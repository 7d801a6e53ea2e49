"""This module splits vectors into distance terms, whose weights the classifier learns.

Each part of a vector gives one term: the square roots of its histograms, or its signed columns as they are. Histograms
over directions give several terms: some change when the object is rotated or mirrored, and some do not. An invariance
leaves out those that change. Without one, cross-validation finds out how much the pose matters.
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

    def __init__(self, metric: Metric, invariance: str, means: np.ndarray, spread: float = 1.0) -> None:
        """Prepare the map for a metric and an invariance.

        `means` are the column means of the training vectors, and `spread` their greatest distance from those.
        """
        self._metric = metric
        self._ignores_rotation = invariance in ("rotation", "both", "mode")
        self._ignores_mirroring = invariance in ("mirror", "both")
        self._parts = metric.parts or {"all": slice(0, len(means))}
        self._mirrored_columns = _pose_columns(metric, "mirror")[-1]
        self._poses = _pose_columns(metric, "rotation" if invariance == "mode" else invariance)
        self._inverse_poses = self._poses.argsort(axis=1)
        # Averaging the means over all poses makes the square-root map the same in every pose.
        self._means = self.over_poses(means[None])[0]
        self._signed = metric.signed_columns(len(means))
        formula = Comparator(metric, len(means)).formula
        self._roots = RootMap(
            *(field[: self._signed.start] for field in RootMap.weighted(formula, abs(self._means)))
        )
        self._center = self._roots(self._means[: self._signed.start])
        # Only Euclidean vectors can be so long or so short that their squares leave float32's range.
        unit = spread if metric.distance == "euclidean" and spread else 1
        self._signed_scales = np.sqrt(formula.column_weights()[self._signed]) / unit

    def coordinates(self, vectors: np.ndarray) -> np.ndarray:
        """Return centered (n, width) float32 coordinates, whose squared distances are close to the metric's."""
        signed = self._signed
        coordinates = np.empty(vectors.shape, np.float32)
        np.subtract(self._roots(vectors[:, : signed.start]), self._center, out=coordinates[:, : signed.start])
        coordinates[:, signed] = (vectors[:, signed] - self._means[signed]) * self._signed_scales
        return coordinates

    def over_poses(self, values: np.ndarray) -> np.ndarray:
        """Return the mean of (n, width) values over all rotations and mirrorings."""
        layout = self._metric.layout
        if not layout.n_directed:
            return values
        directed = (values[:, : layout.n_directed] + values[:, self._mirrored_columns]) / 2
        means = directed.reshape(len(values), -1, layout.n_directions).mean(axis=2)
        return np.hstack([means.repeat(layout.n_directions, axis=1), values[:, layout.n_directed :]])

    def posed_like(self, others: np.ndarray, own: np.ndarray) -> np.ndarray:
        """Return (n, k, width) coordinates, each in the allowed pose that is nearest to its row of `own`."""
        if len(self._poses) == 1:
            return others
        directed, undirected = np.split(others, [self._poses.shape[1]], axis=2)
        # Posing the one row costs less than posing its k others, which then take the inverse pose.
        best = (np.take(own, self._poses, axis=1) @ directed.transpose(0, 2, 1)).argmax(axis=1)
        return np.dstack([np.take_along_axis(directed, self._inverse_poses[best], axis=2), undirected])

    def terms(self, vectors: np.ndarray) -> list[DistanceTerm]:
        """Return the distance terms of (n, width) vectors, always in the same order."""
        roots = self.coordinates(vectors)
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
    """Return the permutations of a vector's directed columns that an invariance allows, the identity first."""
    if not metric.layout.n_directed:
        return np.empty((1, 0), np.int64)
    columns = np.arange(metric.width or 0, dtype=np.float32)
    with use_device("cpu") as backend:
        poses = Comparator(metric, len(columns), invariance=invariance).in_every_pose(backend, columns[None])
    return poses[:, : metric.layout.n_directed].astype(np.int64)
