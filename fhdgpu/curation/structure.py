"""Finding the structure of a collection: a 2-D map of a random sample, clusters, and outliers.

Only the sample is compared with itself. Every other row is searched for in the sample, so the cost grows
with the number of rows and not with its square.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..search import Index

#: The size of the sample, and so the most images on the map.
MAP_SIZE = 1200
#: An image's isolation is its mean distance to this many nearest others, so that a few copies do not hide it.
OUTLIER_NEIGHBORS = 5
_MIN_IMAGES_FOR_TSNE = 8
_PERPLEXITY = 30
# Of the clusterings whose silhouette is within this of the best, the finest is taken, since it shows more.
_SILHOUETTE_TOLERANCE = 0.03
# In a large collection, only this many rows, those furthest from the sample, get their exact isolation.
_OUTLIER_CANDIDATES = 1000
_MAX_OUTLIERS = 200
_MAX_OUTLIER_FRACTION = 0.05
_N_REFERENCE_ROWS = 200  # random rows, from which the median isolation is estimated
_ROWS_PER_BATCH = 4096


class Outlier(NamedTuple):
    """A row that is far from all others."""

    id: int
    isolation: float  # as a multiple of the collection's median
    nearest: int  # the id of its nearest row


@dataclass(frozen=True)
class Structure:
    """A collection's map, clusters and outliers."""

    sample: np.ndarray  # (sample,) the ids of the rows on the map
    points: np.ndarray  # (sample, 2) their x and y on the map, from 0 to 1
    clusters: np.ndarray  # (rows,) every row's cluster; they are numbered from 0, the largest first
    outliers: list[Outlier]  # the most isolated first


def find_structure(index: Index, progress: Callable[[int, int], None], **options: Any) -> Structure:
    """Map and cluster an index's rows, and find their outliers.

    `progress` gets the rows that are done and their total. `options` are those of `Index.search`.
    """
    rng = np.random.default_rng(0)
    sample = np.sort(rng.choice(len(index), min(len(index), MAP_SIZE), replace=False))
    vectors = index.vectors(sample)
    sample_index = Index(vectors, index.metric, device=index.device, n_jobs=index.n_jobs)
    distances = sample_index.distances(vectors, **options)
    distances = np.minimum(distances, distances.T)  # Some invariances are not exactly symmetric.
    np.fill_diagonal(distances, 0)
    points = _embed(distances)
    sample_clusters = _cluster(points)

    # Every other row joins the cluster of its nearest row in the sample.
    clusters = np.zeros(len(index), np.int64)
    distance_to_sample = np.zeros(len(index))
    if len(index) > len(sample):
        for start in range(0, len(index), _ROWS_PER_BATCH):
            ids = np.arange(start, min(start + _ROWS_PER_BATCH, len(index)))
            neighbors = sample_index.search(index.vectors(ids), OUTLIER_NEIGHBORS, **options)
            clusters[ids] = sample_clusters[neighbors.ids[:, 0]]
            distance_to_sample[ids] = neighbors.distances[:, -1]
            progress(start, len(index))
    clusters[sample] = sample_clusters

    largest_first = np.argsort(-np.bincount(clusters), kind="stable")
    size_ranks = np.argsort(largest_first)
    reference_ids = rng.permutation(sample)[:_N_REFERENCE_ROWS]
    return Structure(
        sample=sample,
        points=(points - points.min(axis=0)) / np.maximum(np.ptp(points, axis=0), 1e-9),
        clusters=size_ranks[clusters],
        outliers=_find_outliers(index, distance_to_sample, reference_ids, options),
    )


def _embed(distances: np.ndarray) -> np.ndarray:
    """Return (n, 2) points for an (n, n) matrix of distances: by t-SNE, from classical multidimensional scaling."""
    from sklearn.decomposition import KernelPCA
    from sklearn.manifold import TSNE
    from threadpoolctl import threadpool_limits

    n_images = len(distances)
    if n_images < 2 or not distances.any():
        return np.zeros((n_images, 2))
    # χ² and L1 are both the square of a Euclidean distance in some space, which is what the scaling expects.
    scaling = KernelPCA(2, kernel="precomputed", eigen_solver="dense")
    scaled_points = scaling.fit_transform(-distances.astype(np.float64))
    if n_images < _MIN_IMAGES_FOR_TSNE:
        return scaled_points
    tsne = TSNE(
        perplexity=min(_PERPLEXITY, (n_images - 1) / 3),
        metric="precomputed",
        init=scaled_points * (1e-4 / scaled_points[:, 0].std()),  # the spread of scikit-learn's own start
        max_iter=500,
        random_state=0,
    )
    # Its threads wait for each other at every step, which takes minutes where other programs use the same cores.
    with threadpool_limits(1, "openmp"):
        return tsne.fit_transform(np.sqrt(distances / distances.mean())).astype(np.float64)


def _cluster(points: np.ndarray) -> np.ndarray:
    """Return each point's cluster, from 0, by Ward's method. The silhouette score chooses their number.

    The map is clustered, and not the vectors, so that each cluster is one region of the map.
    """
    from scipy.cluster.hierarchy import fcluster, linkage
    from sklearn.metrics import silhouette_score

    # The number of clusters is bounded on both sides. A large collection often has its best silhouette with
    # two or three, which show little; and without real groups, the silhouette keeps rising with their number.
    min_clusters = max(round(np.sqrt(len(points)) / 5), 2)
    max_clusters = min(round(1.2 * np.sqrt(len(points))), len(points) // 3)
    if max_clusters < 2 or not points.any():
        return np.zeros(len(points), np.int64)
    hierarchy = linkage(points, "ward")
    clusterings = [fcluster(hierarchy, count, "maxclust") for count in range(min_clusters, max_clusters + 1)]
    # A single cluster has no silhouette.
    silhouettes = np.array([silhouette_score(points, each) if each.max() > 1 else 0 for each in clusterings])
    finest_good = np.flatnonzero(silhouettes >= silhouettes.max() - _SILHOUETTE_TOLERANCE)[-1]
    _, clusters = np.unique(clusterings[finest_good], return_inverse=True)
    return clusters


def _find_outliers(
    index: Index, distance_to_sample: np.ndarray, reference_ids: np.ndarray, options: dict[str, Any]
) -> list[Outlier]:
    """Return the rows with the greatest exact isolation, among those that are furthest from the sample.

    In an index no larger than the sample, every row is a candidate. Isolation is given relative to the median
    of the rows `reference_ids`, and only rows above that median are outliers.
    """
    if len(index) <= OUTLIER_NEIGHBORS + 1:
        return []
    n_candidates = len(index) if len(index) <= MAP_SIZE else _OUTLIER_CANDIDATES
    candidates = np.argsort(-distance_to_sample, kind="stable")[:n_candidates]
    searched_ids = np.concatenate([candidates, reference_ids])
    neighbors = index.all_neighbors(OUTLIER_NEIGHBORS, ids=searched_ids, **options)
    mean_distances = neighbors.distances.mean(axis=1, dtype=np.float64)
    isolation = mean_distances[: len(candidates)]
    median_isolation = np.median(mean_distances[len(candidates) :])

    max_outliers = min(int(np.ceil(_MAX_OUTLIER_FRACTION * len(index))), _MAX_OUTLIERS)
    ranked = np.argsort(-isolation, kind="stable")[:max_outliers]
    ranked = ranked[isolation[ranked] > median_isolation]
    # Where most images have exact copies the median is 0, and the least isolation above 0 is the unit instead.
    unit = median_isolation or isolation[isolation > 0].min(initial=np.inf)
    return [Outlier(candidates[row], isolation[row] / unit, neighbors.ids[row, 0]) for row in ranked]
