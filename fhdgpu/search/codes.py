"""A lower bound on χ² that is fitted to an index's rows, and speeds up exact search for many queries on a CPU.

Each value x is mapped to a point of the plane, φ(x) = s (1 + is) / (1 − is) with s = √x, for which

    8/9 · |φ(x) − φ(y)|² ≤ (x − y)² / (x + y).

To see this, write t = √y and C = cosh(log(s / t)). The right side is (s − t)² (1 + 1/C). The squared distance is
(s − t)² (1 + sech(log s) sech(log t)), which is at most (s − t)² (1 + 2 / (1 + C)). The inequality between the two
factors reduces to (C − 3)² ≥ 0. It is tightest for values near 1, so each column is measured in a unit of its own.

So the Euclidean distance between two vectors' *features*, two for each column, bounds χ² from below. Clipping the
features to a ball and projecting them on their principal axes can only shorten that distance. The result, rounded
to int16, is a vector's *code*. Codes are compared many times faster than summaries, and rule out more rows.

A query has a code for each of its *variants*, and the nearest one gives the bound. The variants are its poses. If
layers are matched, they are its poses in every order of the layers, and fine summaries are encoded in place of vectors.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ..backends import Backend
from ..backends.learning import principal_axes
from ..backends.linear_algebra import blas_threads
from ..distances import Comparator
from . import summaries
from .blocks import NumberedBlock, is_ready, map_rows, read_rows, sample_ids
from .scan import Scan

if TYPE_CHECKING:
    from ..backends.host import NearCodes, RowCodes

#: Encoding the rows takes as long as about this many queries take without codes, so such a batch repays it alone.
MIN_BATCH_TO_ENCODE = 2500
#: An index that is searched again after this many queries is taken to be in long use, and is encoded too.
MIN_EARLIER_QUERIES_TO_ENCODE = 1000
#: A smaller batch of queries is searched faster by the summaries alone, whose rows can be divided among threads.
MIN_QUERIES_TO_USE = 6
#: With fewer rows, finding the principal axes takes longer than codes save. With more, codes take over 2 GB.
_MIN_ROWS = 30_000
_MAX_ROWS = 3_000_000
#: The fine summaries that a matched search encodes are short, so their axes are found quickly.
_MIN_MATCHED_ROWS = 5000
#: A matched query with more poses and orders of layers than this gains nothing from codes.
_MAX_MATCHED_VARIANTS = 120
#: Narrower vectors are no longer than their codes, and wider ones take too long to encode.
_MIN_WIDTH = 256
_MAX_WIDTH = 4096

#: How far a value in a code can be from its exact value: ½ from rounding to an integer, and the rest from float32.
_VALUE_ERROR = 0.75

_SAMPLE_ROWS = 4096
_BATCH_ROWS = 512
#: A column's unit, as a fraction of its mean when each value is weighted by itself. Tuned for the fewest rows that
#: pass the bound among 100,000 default descriptors.
_UNIT_FRACTION = 0.3
#: Rows with a sum this many times that of nine in ten would make all other codes tiny, so they are not fitted.
_OUTLIER_FACTOR = 16


@dataclass(frozen=True, eq=False)
class Encoder:
    """Turns float32 vectors into codes that lie at most `scale` · √χ² apart, but for rounding."""

    units: np.ndarray  # (width,) float32
    gains: np.ndarray  # (width,) float32: the factor on each column's features
    axes: np.ndarray  # (2 · width, CODE_LENGTH) float32, with orthonormal or zero columns
    scale: float

    def encode(self, vectors: np.ndarray) -> np.ndarray:
        """Return the (n, CODE_LENGTH) int16 codes of (n, width) vectors.

        A code is a short vector whose Euclidean distances bound √χ² from below. The features, two for each column,
        are shrunk to a length of at most `CODE_RADIUS`, projected on the principal axes, and rounded.
        """
        from ..backends.host import CODE_LENGTH, CODE_RADIUS

        codes = np.empty((len(vectors), CODE_LENGTH), np.int16)
        for first in range(0, len(vectors), _BATCH_ROWS):
            batch = slice(first, first + _BATCH_ROWS)
            features = _features(vectors[batch], self.units, self.gains)
            lengths = np.sqrt(np.einsum("ij,ij->i", features, features))
            clipping = CODE_RADIUS / np.maximum(lengths, CODE_RADIUS)
            codes[batch] = np.rint((features @ self.axes) * clipping[:, None])
        return codes

    def max_squares(self, thresholds: np.ndarray) -> np.ndarray:
        """Return the greatest int32 squared distance between the codes of vectors whose χ² is within each threshold."""
        # Each value of both codes may be off by `_VALUE_ERROR`, which adds at most this to their distance.
        rounding = 2 * _VALUE_ERROR * math.sqrt(self.axes.shape[1])
        # The cap at 1e100 keeps the square of a huge or infinite threshold finite.
        distances = np.sqrt(np.minimum(thresholds, 1e100)) * self.scale + rounding
        return np.minimum(distances**2, np.iinfo(np.int32).max).astype(np.int32)


def _features(vectors: np.ndarray, units: np.ndarray, gains: np.ndarray) -> np.ndarray:
    """Return the (n, 2 · width) float32 features gain · φ(value / unit) of (n, width) float32 vectors.

    φ(x) = s (1 + is) / (1 − is) with s = √x is a point of the complex plane, and so gives two features. `units` and
    `gains` have one value for each column.
    """
    from ..backends.host import fill_features

    features = np.empty((len(vectors), 2 * vectors.shape[1]), np.float32)
    fill_features(np.ascontiguousarray(vectors), units, gains, features)
    return features


def suits_codes(backend: Backend, comparator: Comparator, n_rows: int) -> bool:
    """Return whether codes bound this comparator's distance, and can repay their cost for this many rows.

    Codes are short int16 forms of the rows, whose Euclidean distances give a lower bound on χ².
    """
    if not (backend.SIZES.uses_codes and comparator.chi2 and comparator.invariance != "mode"):
        return False
    if comparator.matching == "aligned":
        return _MIN_ROWS <= n_rows <= _MAX_ROWS and _MIN_WIDTH <= comparator.width <= _MAX_WIDTH
    # A query needs a code for each pose in each order of its layers.
    n_variants = comparator.n_poses * math.factorial(comparator.metric.n_layers)
    return _MIN_MATCHED_ROWS <= n_rows <= _MAX_ROWS and n_variants <= _MAX_MATCHED_VARIANTS


def count_plain_queries(comparator: Comparator, n_queries: int) -> int:
    """Return how many queries without poses or matching would take as long as these do without codes.

    It is a rough model: four poses add the time of one query, and matching layers takes six times as long.
    """
    return n_queries * (1 + comparator.n_poses // 4) * (1 if comparator.matching == "aligned" else 6)


def encode_rows(
    backend: Backend, blocks: Sequence[NumberedBlock], n_rows: int, comparator: Comparator, n_jobs: int | None
) -> "CodedRows | None":
    """Fit an encoder to a sample of the `n_rows` live rows, and encode them all.

    Return None if the vectors are not float32 matrices on the host, or are too small or large to encode.
    """
    from ..backends.host import CODE_LENGTH, RowCodes

    if not all(is_ready(backend, block.vectors, np.float32) for block in blocks):
        return None
    if comparator.matching == "aligned":
        summary = None
        formula = comparator.formula
    else:
        summary = summaries.FINE
        formula = summaries.fine_formula(comparator)
    sample = read_rows(blocks, sample_ids(n_rows, _SAMPLE_ROWS), summary)
    with blas_threads(n_jobs):
        encoder = _fit_encoder(backend, sample, formula.column_weights())
    if encoder is None:
        return None
    codes = np.empty((n_rows, CODE_LENGTH), np.int16)
    map_rows(backend, encoder.encode, blocks, codes, summary, n_jobs)
    return CodedRows(backend, blocks, encoder, RowCodes.of(codes))


class CodedRows:
    """The codes of an index's rows, and the exact search that prunes by them."""

    def __init__(
        self, backend: Backend, blocks: Sequence[NumberedBlock], encoder: Encoder, codes: "RowCodes"
    ) -> None:
        self._backend = backend
        self._blocks = blocks
        self._encoder = encoder
        self._codes = codes

    def sweep(self, scan: Scan) -> None:
        """Offer the scan every row that the codes do not rule out.

        A threshold is high at first, and lets through many rows that a later one would stop. So a pair is compared
        at once only if its codes are among the query's nearest so far, which is what lowers the threshold. The other
        pairs wait until the end, when most of them can be dropped.

        A code is a short int16 form of a vector, whose distances bound χ² from below. A query's threshold is the
        distance of its k-th nearest row so far. A tile is a range of consecutive rows.
        """
        from ..backends.host import code_squares, near_codes

        backend = self._backend
        query_codes = self._encoder.encode(self._variants(scan))
        n_poses = scan.request.comparator.n_poses
        n_promising = scan.request.k  # so many of each query's nearest codes are compared at once
        # Heaps of each query's least squared distances between codes: one pose, no greatest distance, and no margin
        # for rounding. The queries' values would only set that margin, so they are given without columns.
        nearest_codes = backend.start_nearest(np.empty((len(scan), 0)), n_promising, 1, math.inf, 0)
        waiting: list[NearCodes] = []

        def max_squares() -> np.ndarray:
            return self._encoder.max_squares(scan.nearest.thresholds)

        def are_near(posed: np.ndarray, ids: np.ndarray) -> np.ndarray:
            return code_squares(query_codes, posed, self._codes, ids) <= max_squares()[posed // n_poses]

        def compare(pairs: "NearCodes") -> None:
            queries = pairs.queries.astype(np.int64)
            ids = pairs.rows.astype(np.int64)
            if scan.request.is_matched:
                # The summaries that ignore the layers' order give a far weaker bound than the codes have.
                scan.offer_ids(self._blocks, queries, ids, use_bounds=False)
            else:
                scan.offer_ids(self._blocks, queries, ids, pose_filter=are_near)

        def compare_waiting() -> None:
            for pairs in waiting:
                compare(pairs.where(pairs.squares <= max_squares()[pairs.queries]))
            waiting.clear()

        max_pairs = 4 * backend.BUDGET  # in one tile, and in all that wait
        n_rows = len(self._codes.words)
        first = 0
        while first < n_rows:
            # Each tile doubles the rows that have been seen, as far as memory allows.
            size = max(min(first, max_pairs // len(scan)), n_promising)
            pairs = near_codes(
                query_codes, max_squares(), self._codes, slice(first, min(first + size, n_rows))
            )
            first += size

            backend.keep_nearest(nearest_codes, pairs.queries, pairs.rows, pairs.squares)
            # Column 0 of a heap is its farthest entry.
            is_promising = pairs.squares <= nearest_codes.distances[:, 0][pairs.queries]
            compare(pairs.where(is_promising))
            waiting.append(pairs.where(~is_promising))
            if sum(len(pairs.rows) for pairs in waiting) > max_pairs:
                compare_waiting()
        compare_waiting()

    def _variants(self, scan: Scan) -> np.ndarray:
        """Return what is encoded for the scan's queries, with each query's variants together.

        The variants are a query's poses (rotations and mirror images). If layers are matched, they are the fine
        summaries of those poses, in every order of the layers.
        """
        if not scan.request.is_matched:
            return scan.poses.rows
        comparator = scan.request.comparator
        fine = summaries.fine_summaries(self._backend, scan.poses.rows, comparator.metric)
        n_bins = summaries.fine_merging(comparator.metric, comparator.width).groups_per_histogram
        columns = summaries.matching_columns(comparator.metric.n_layers, n_bins)
        return fine.take(columns, axis=1).reshape(-1, fine.shape[1])


def _fit_encoder(backend: Backend, sample: np.ndarray, weights: np.ndarray) -> Encoder | None:
    """Return an encoder for vectors like the sample, or None if their values are too extreme for float32.

    `weights` has each column's weight in χ². The sample decides only how tight the bound is. It holds for all vectors.
    """
    from ..backends.host import CODE_LENGTH, CODE_RADIUS

    # Leave out the rows whose weighted sum is far above the usual.
    sums = np.einsum("ij,j->i", sample, weights)
    is_usual = sums <= _OUTLIER_FACTOR * np.quantile(sums, 0.9)
    sample = sample[is_usual]
    largest_sum = sums[is_usual].max()

    # A column's unit is a fraction of Σx² / Σx. 1e-300 avoids 0 / 0 in an empty column, which then gets a millionth
    # of the largest unit. Units beyond 1e±20 leave too little of float32's range.
    squares = np.einsum("ij,ij->j", sample, sample, dtype=np.float64)
    units = _UNIT_FRACTION * squares / np.maximum(sample.sum(axis=0, dtype=np.float64), 1e-300)
    if not (largest_sum > 0 and 1e-20 < units.max() < 1e20):
        return None
    units = np.maximum(units, 1e-6 * units.max()).astype(np.float32)

    # |φ(x)|² is x, so a vector's features are about as long as the root of its weighted sum.
    scale = CODE_RADIUS / np.sqrt(largest_sum)
    # The cap keeps squared features finite. Lowering a gain only loosens the bound.
    # 8/9 is the factor in the bound 8/9 · |φ(x) − φ(y)|² ≤ (x − y)² / (x + y).
    gains = np.minimum(scale * np.sqrt(8 / 9 * weights * units), CODE_RADIUS).astype(np.float32)
    features = _features(sample, units, gains)
    n_axes = min(CODE_LENGTH, *features.shape)
    axes = np.zeros((features.shape[1], CODE_LENGTH), np.float32)
    # The bound needs orthonormal axes, so that is not left to the accuracy of PCA.
    axes[:, :n_axes] = np.linalg.qr(principal_axes(backend, features, n_axes).T.astype(np.float64)).Q
    return Encoder(units, gains, axes, float(scale))
