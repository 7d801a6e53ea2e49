"""This module detects images of no known class, by conformal novelty detection.

An image's *novelty* is the logarithm of its distance to the nearest labelled image, minus its best class score. The
distance is the descriptor's own, because the tuned one disregards whatever does not tell the known classes apart.
The tuned one only chooses a few neighbors to measure against, so that the time does not grow with the training set.

An image's *p-value* is the fraction of the labelled images whose novelty, when left out, is at least as great.
Rejecting the images whose p-value is under some rate therefore rejects that fraction of the known classes' images.
"""

import numpy as np

from ..distances import distance_table
from ..parameters import check_range
from ..search import Index
from .cells import Validation

#: By default, this fraction of the images of known classes is called unknown.
REJECT_RATE = 0.03

#: The novelty of at most this many labelled images is measured.
_MAX_ROWS = 3000
#: Labelled images that are all but equal would make any other image of their class look unknown. So the distance
#: between them counts as at least this fraction of their distance to the nearest other class.
_MIN_FRACTION_OF_OTHER_CLASS = 0.05
#: This is added to a distance before its logarithm is taken, so that an exact copy has a finite novelty.
_DISTANCE_OFFSET = 1e-9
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


def novelty_of(distances: np.ndarray, best_scores: np.ndarray) -> np.ndarray:
    """Return the novelty of images, given their distances to the nearest labelled image and their best class scores."""
    return np.log(distances + _DISTANCE_OFFSET) - best_scores


def least_distances(index: Index, vectors: np.ndarray, neighbors: np.ndarray, invariance: str) -> np.ndarray:
    """Return the descriptor's distance from each vector to the nearest of its own `neighbors`, which are row ids."""
    tables = (
        distance_table(vector[None], index.vectors(ids), index.metric, "cpu", 1, invariance=invariance)
        for vector, ids in zip(vectors, neighbors, strict=True)
    )
    return np.array([table.min() for table in tables], float)


def left_out_novelties(index: Index, validation: Validation, invariance: str) -> np.ndarray:
    """Return the sorted novelties of a sample of the labelled rows, each left out together with its near-copies."""
    # The only image of a class is unlike the others by nature, so it counts only if every image is such a one.
    is_usable = ~validation.is_alone | validation.is_alone.all()
    sample = np.random.default_rng(0).permutation(np.flatnonzero(is_usable))[:_MAX_ROWS]
    vectors = index.vectors(validation.rows[sample])
    distances = least_distances(index, vectors, validation.neighbors[sample], invariance)
    to_other_class = least_distances(index, vectors, validation.nearest_of_other_class[sample], invariance)
    distances = np.maximum(distances, _MIN_FRACTION_OF_OTHER_CLASS * to_other_class)
    return np.sort(novelty_of(distances, validation.best_scores[sample]))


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
