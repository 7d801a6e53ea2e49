"""Detecting images of no known class, by conformal novelty detection.

An image's *novelty* grows with its distance from its nearest labelled images, and falls with its best class score.
The tuned distance only chooses those neighbors, because it disregards whatever does not tell the known classes apart.
Novelty weighs the columns the other way: most where labelled neighbors agree. It takes the geometric mean over the
kinds of histogram, so that an image of a known class may be unusual in one of them.

An image's *p-value* is the fraction of the labelled images whose novelty, when left out, is at least as great.
Rejecting the images whose p-value is under some rate therefore rejects that fraction of the known classes' images.
"""

from typing import NamedTuple

import numpy as np

from ..parameters import check_range
from ..search import Index
from .cells import Validation
from .features import Features

#: By default, this fraction of the images of known classes is called unknown.
REJECT_RATE = 0.03

#: The novelty of at most this many labelled images is measured.
_MAX_ROWS = 3000
#: The differences from their neighbors are held for this many images at a time.
_BATCH_ROWS = 64
#: A column's weight is a half where its scatter is this fraction of the mean. With less, the few columns that never
#: varied would refuse too many images of known classes.
_HALVING_SCATTER = 0.5
#: This penalty on the mixture of neighbors keeps it from reaching far beyond them. From 0.01 to 0.3 did equally well.
_MIXTURE_RIDGE = 0.1
#: Labelled images that are all but equal would make any other image of their class look unknown. So the distance
#: between them counts as at least this fraction of their distance to the nearest other class.
_MIN_FRACTION_OF_OTHER_CLASS = 0.05
#: This is added to each squared distance, so that it can be inverted for an exact copy.
_DISTANCE_OFFSET = 1e-9
#: Each histogram's usual distance is raised by this fraction of their mean, so that one that never varied still counts.
_MIN_USUAL = 0.05
#: A histogram that agrees more closely than this fraction of its usual distance makes an image little less novel.
_CLOSE_FRACTION = 0.3
#: The best class score weighs this much against the logarithm of the squared distance. From 1.5 to 2 did equally well.
_SCORE_WEIGHT = 2
#: The tail is the highest novelties of the labelled images: this fraction of them, but at least this many.
_TAIL_FRACTION = 0.1
_MIN_TAIL = 5
#: The estimate of the tail's scale is pulled toward this usual value, with the weight of one image.
_PRIOR_SCALE = 0.3
#: The odds that no class fits are (reject rate / p-value) to this power. With 1, even a typical image would lose 6% of
#: its confidence, and with more, an image just short of rejection would keep nearly all of it.
_ODDS_EXPONENT = 2


def check_reject_rate(reject_rate: float) -> None:
    """Raise a ValueError unless the reject rate is from 0 to 0.5."""
    check_range("reject_rate", reject_rate, 0, 0.5)


class Novelty(NamedTuple):
    """This record is what the labelled images say about novelty."""

    scatter: np.ndarray  # (width,): each column's mean squared difference between labelled neighbors
    usual: np.ndarray  # (histograms,): a labelled image's mean squared distance from its neighbors
    known: np.ndarray  # the sorted novelties of a sample of the labelled images

    @classmethod
    def fit(cls, features: Features, index: Index, validation: Validation) -> "Novelty":
        """Measure a sample of the labelled rows, each left out together with its near-copies."""
        # The only image of a class is unlike the others by nature, so it counts only if every image is such a one.
        is_usable = ~validation.is_alone | validation.is_alone.all()
        sample = np.random.default_rng(0).permutation(np.flatnonzero(is_usable))[:_MAX_ROWS]
        batches = np.split(sample, range(_BATCH_ROWS, len(sample), _BATCH_ROWS))

        def differences(batch: np.ndarray, neighbors: np.ndarray) -> np.ndarray:
            return _differences(features, index, index.vectors(validation.rows[batch]), neighbors[batch])

        def scatters(batch: np.ndarray) -> np.ndarray:
            return features.over_poses(differences(batch, validation.neighbors[:, :1])[:, 0] ** 2)

        def left_out_distances(batch: np.ndarray) -> np.ndarray:
            scatter_of_others = np.maximum(total - scatters(batch), 0)
            to_nearest, to_other_class = (
                _distances(features, differences(batch, neighbors), scatter_of_others)
                for neighbors in (validation.neighbors, validation.nearest_of_other_class)
            )
            return np.maximum(to_nearest, _MIN_FRACTION_OF_OTHER_CLASS * to_other_class)

        total = np.sum([scatters(batch).sum(axis=0) for batch in batches], axis=0)
        distances = np.vstack(list(map(left_out_distances, batches)))
        usual = distances.mean(axis=0) + _MIN_USUAL * distances.mean()
        known = np.sort(_novelties(distances, usual, validation.best_scores[sample]))
        return cls(total / len(sample), usual, known)

    def of(
        self,
        features: Features,
        index: Index,
        vectors: np.ndarray,
        neighbors: np.ndarray,
        best_scores: np.ndarray,
    ) -> np.ndarray:
        """Return the novelty of new vectors, given the (vectors, k) ids of their neighbors and their best scores."""
        batches = (slice(first, first + _BATCH_ROWS) for first in range(0, len(vectors), _BATCH_ROWS))
        differences = (_differences(features, index, vectors[batch], neighbors[batch]) for batch in batches)
        distances = np.vstack([_distances(features, own, self.scatter) for own in differences])
        return _novelties(distances, self.usual, best_scores)


def _novelties(distances: np.ndarray, usual: np.ndarray, best_scores: np.ndarray) -> np.ndarray:
    """Return the novelties of images with these (images, histograms) squared distances from their neighbors."""
    logarithms = np.log(distances / usual + _CLOSE_FRACTION)
    return np.average(logarithms, axis=1, weights=usual) - _SCORE_WEIGHT * best_scores


def _differences(features: Features, index: Index, vectors: np.ndarray, neighbors: np.ndarray) -> np.ndarray:
    """Return the (vectors, k, width) differences from each vector to its neighbors, each in its nearest pose."""
    own = features.coordinates(vectors)
    others = features.coordinates(index.vectors(neighbors.ravel())).reshape(*neighbors.shape, -1)
    return features.posed_like(others, own) - own[:, None]


def _distances(features: Features, differences: np.ndarray, scatter: np.ndarray) -> np.ndarray:
    """Return the (images, histograms) weighted squared distances to the nearest mixture of each image's neighbors.

    An image of a known class lies among its neighbors, and is much nearer to their mixture than to any one of them.
    `scatter` has a value for each column, or for each image and column. Only its ratios matter.
    """
    halving = _HALVING_SCATTER * scatter.mean(axis=-1, keepdims=True) + np.finfo(np.float32).tiny
    scaled = differences * np.sqrt(halving / (halving + scatter))[..., None, :]
    # With the Gram matrix G of the differences, the least of aᵀ G a is 1 / Σ G⁻¹, as in locally linear embedding.
    gram = np.stack(
        [scaled[..., own] @ scaled[..., own].swapaxes(1, 2) for own in features.histograms], axis=1
    )
    gram = gram + np.eye(gram.shape[-1]) * (_MIXTURE_RIDGE * gram + _DISTANCE_OFFSET)
    return 1 / np.linalg.inv(gram).sum(axis=(2, 3))


def p_values(known: np.ndarray, novelties: np.ndarray) -> np.ndarray:
    """Return the probability that an image of a known class has at least each of these novelties.

    `known` are the sorted novelties of the labelled images. The highest are too few to count, so an exponential
    distribution is fitted to them (the peaks-over-threshold method).
    """
    n_tail = min(max(int(_TAIL_FRACTION * len(known)), _MIN_TAIL), len(known) - 1)
    tail = known[-n_tail - 1 :]
    scale = ((tail - tail[0]).sum() + _PRIOR_SCALE) / len(tail)
    fractions_above = np.arange(len(known), 0, -1) / (len(known) + 1)
    up_to_tail = np.interp(np.minimum(novelties, tail[0]), known, fractions_above)
    return up_to_tail * np.exp(-np.maximum(novelties - tail[0], 0) / scale)


def unknown_scores(p_values: np.ndarray, reject_rate: float) -> np.ndarray:
    """Return the probability that no class fits, under the prior that makes it 0.5 at a p-value of `reject_rate`."""
    if not reject_rate:
        return np.zeros(len(p_values))
    return 1 / (1 + (p_values / reject_rate) ** _ODDS_EXPONENT)
