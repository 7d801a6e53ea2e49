"""Splitting vectors into distance terms, whose weights the classifier learns.

Each part of a vector gives one term: the square roots of its histograms, or its signed columns as they are. Histograms
over directions give several terms: some change when the object is rotated or mirrored, and some do not. An invariance
leaves out those that change. Without one, cross-validation finds out how much the pose matters.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..distances import Comparator, Metric
from ..distances.comparator import pose_columns
from ..distances.roots import RootMap

#: The terms that ignore rotation use this many Fourier harmonics of a histogram. Higher ones added no accuracy.
_HARMONICS = 6
#: Each histogram's harmonics are multiplied with those of the histograms that lie this many places from it. That is as
#: accurate as the products of all pairs.
_OFFSETS = (0, 1, -2, 3, -4, 8)


class DistanceTerm(NamedTuple):
    """This record is one summand of the classifier's squared distance: that between these points, for one part."""

    part: int  # its position among the vector's parts
    points: np.ndarray  # (n, dimensions)


class Features:
    """This map turns one descriptor's vectors into distance terms.

    Its `parts` are the columns of each named part, and its `histograms` those of each kind of histogram in them.
    """

    def __init__(self, metric: Metric, invariance: str, means: np.ndarray, spread: float = 1.0) -> None:
        """Prepare the map for a metric and an invariance.

        `means` are the column means of the training vectors, and `spread` their greatest distance from those.
        """
        self._metric = metric
        self._ignores_rotation = invariance in ("rotation", "both", "mode")
        self._ignores_mirroring = invariance in ("mirror", "both")
        self.parts = metric.parts or {"all": slice(0, len(means))}
        self.histograms = list((metric.subparts or self.parts).values())
        self._mirrored_columns = _directed_poses(metric, "mirror")[-1]
        self._poses = _directed_poses(metric, "rotation" if invariance == "mode" else invariance)
        self._inverse_poses = self._poses.argsort(axis=1)
        # Averaging the means over all poses makes the square-root map the same in every pose.
        self._means = self.over_poses(means[None])[0]
        self._signed = metric.signed_columns(len(means))
        formula = Comparator(metric, len(means)).formula
        roots = RootMap.weighted(formula, abs(self._means))
        self._roots = RootMap(*(field[: self._signed.start] for field in roots))
        self._center = self._roots(self._means[: self._signed.start])
        # Only Euclidean vectors can be so long or so short that their squares leave float32's range.
        unit = float(spread) if metric.distance == "euclidean" and spread else 1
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
        for part, columns in enumerate(self.parts.values()):
            directed = slice(columns.start, min(columns.stop, n_directed))
            undirected = slice(max(columns.start, n_directed), columns.stop)
            if directed.start < directed.stop:
                mirrored = np.take(roots, self._mirrored_columns[directed], axis=1)
                directed_terms = self._directed_terms(roots[:, directed], mirrored)
                terms += [DistanceTerm(part, points) for points in directed_terms]
            if undirected.start < undirected.stop:
                terms.append(DistanceTerm(part, roots[:, undirected]))
        return terms

    def points(self, vectors: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Return (n, width) vectors as points whose squared distance is the sum of the terms' times `weights`."""
        weighted = zip(self.terms(vectors), weights.tolist(), strict=True)
        return np.hstack([term.points * weight**0.5 for term, weight in weighted])

    def _directed_terms(self, roots: np.ndarray, mirrored: np.ndarray) -> Iterator[np.ndarray]:
        """Yield the terms of one part's histograms over directions.

        `roots` is (n, histograms × directions), and `mirrored` holds the same for the mirror images. Mirroring leaves
        their mean unchanged, and only negates the remainder.
        """
        n_directions = self._metric.layout.n_directions
        symmetric = (roots + mirrored) / 2
        if not self._ignores_rotation:
            antisymmetric = roots - symmetric
            yield symmetric
            yield _products(antisymmetric[:, None], (1, n_directions))
            if not self._ignores_mirroring:
                yield antisymmetric

        invariants = _rotation_invariants(roots, n_directions)
        if self._ignores_mirroring or not self._ignores_rotation:
            of_mirrored = _rotation_invariants(mirrored, n_directions)
            invariants = [(own + other) / 2 for own, other in zip(invariants, of_mirrored, strict=True)]
        yield from invariants


def _rotation_invariants(roots: np.ndarray, n_directions: int) -> list[np.ndarray]:
    """Return two terms of (n, histograms × directions) values: the histograms' means, and their cross-spectra.

    A rotation changes the phase of a Fourier harmonic by the same angle in all histograms.
    """
    from scipy.fft import rfft

    histograms = roots.reshape(len(roots), -1, n_directions)
    spectra = rfft(histograms, norm="ortho").transpose(0, 2, 1)
    return [spectra[:, 0].real, _products(spectra[:, 1 : _HARMONICS + 1], _OFFSETS)]


def _products(values: np.ndarray, offsets: Sequence[int]) -> np.ndarray:
    """Return each of (n, sets, size) values times the conjugates of those at some offsets, as one row for each n.

    Negating a whole set, or changing its phase, leaves these products as they are. They are divided by the set's
    norm, so that they grow like the values and not like their squares.
    """
    conjugates = values.conj() / (np.linalg.norm(values, axis=2, keepdims=True) + 1e-10)
    products = np.hstack([values * np.roll(conjugates, offset, axis=2) for offset in offsets])
    return (products.real + products.imag).reshape(len(values), -1)


def _directed_poses(metric: Metric, invariance: str) -> np.ndarray:
    """Return the permutations of a vector's directed columns that an invariance allows, the identity first."""
    if not metric.layout.n_directed:
        return np.empty((1, 0), np.int64)
    return pose_columns(metric, metric.width, invariance)[:, : metric.layout.n_directed]
