"""The structure of a collection: a map of a sample, clusters, and outliers.

Only a sample is compared with itself. Every other row is searched for in that sample, so the cost grows
with the number of rows and not with its square.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..search import Index

#: The most images on the map.
MAP_SIZE = 1200
#: An image's isolation is its mean distance to this many others, so that a few copies do not hide it.
OUTLIER_NEIGHBORS = 5
_LEAST_FOR_TSNE = 8  # images
_PERPLEXITY = 30
_SILHOUETTE_TOLERANCE = 0.03  # A finer cut that is this nearly as good as the best shows more.
_OUTLIER_CANDIDATES = 1000
_MOST_OUTLIERS = 200
_OUTLIER_SHARE = 0.05
_BASELINE_ROWS = 200
_ROWS_AT_ONCE = 4096


@dataclass(frozen=True)
class Structure:
    """What `find_structure` returns. Clusters are numbered from 0, the largest first."""

    sample: np.ndarray  # (m,) the ids of the images on the map
    points: np.ndarray  # (m, 2) their places, from 0 to 1
    centrality: np.ndarray  # (m,) the mean distance from each to the sample's other members of its cluster
    clusters: np.ndarray  # (n,) every row's cluster
    outliers: np.ndarray  # the ids of the most isolated rows, the most isolated first
    isolation: np.ndarray  # of each outlier, as a multiple of the collection's median
    nearest: np.ndarray  # the id of each outlier's nearest row


def find_structure(index: Index, progress: Callable[[float], None], **options: Any) -> Structure:
    """Map, cluster and find outliers among an index's rows. `options` are those of `Index.search`."""
    rng = np.random.default_rng(0)
    sample = np.sort(rng.choice(len(index), min(len(index), MAP_SIZE), replace=False))
    vectors = index.vectors(sample)
    sample_index = Index(vectors, index.metric, device=index.device, n_jobs=index.n_jobs)
    distances = sample_index.distances(vectors, **options)
    distances = np.minimum(distances, distances.T)
    np.fill_diagonal(distances, 0)
    points = _embed(distances)
    sample_clusters = _cluster(points)
    progress(0.3)

    clusters = np.zeros(len(index), np.int64)
    rough_isolation = np.zeros(len(index))
    if len(index) > len(sample):
        for ids in np.split(np.arange(len(index)), range(_ROWS_AT_ONCE, len(index), _ROWS_AT_ONCE)):
            found = sample_index.search(index.vectors(ids), OUTLIER_NEIGHBORS, **options)
            clusters[ids] = sample_clusters[found.ids[:, 0]]
            rough_isolation[ids] = found.distances[:, -1]
            progress(0.3 + 0.5 * ids[-1] / len(index))
    clusters[sample] = sample_clusters
    by_size = np.argsort(-np.bincount(clusters), kind="stable")
    same_cluster = sample_clusters[:, None] == sample_clusters
    return Structure(
        sample,
        (points - points.min(axis=0)) / np.maximum(np.ptp(points, axis=0), 1e-9),
        (distances * same_cluster).sum(axis=1) / same_cluster.sum(axis=1),
        np.argsort(by_size)[clusters],
        *_outliers(index, rough_isolation, rng.permutation(sample)[:_BASELINE_ROWS], options),
    )


def _embed(distances: np.ndarray) -> np.ndarray:
    """Place images in a plane by t-SNE, starting from classical multidimensional scaling."""
    from scipy.linalg import eigh
    from sklearn.manifold import TSNE

    count = len(distances)
    if count < 2 or not distances.any():
        return np.zeros((count, 2))
    # χ² and L1 are both the square of a Euclidean distance in some space, which is what scaling takes.
    centered = distances - distances.mean(axis=0) - distances.mean(axis=1, keepdims=True) + distances.mean()
    variances, axes = eigh(-centered, subset_by_index=(count - 2, count - 1))
    start = (axes * np.sqrt(variances.clip(0)))[:, ::-1]
    if count < _LEAST_FOR_TSNE:
        return start
    model = TSNE(
        perplexity=min(_PERPLEXITY, (count - 1) / 3),
        metric="precomputed",
        init=start * (1e-4 / start[:, 0].std()),
        max_iter=500,
        random_state=0,
    )
    return model.fit_transform(np.sqrt(distances / distances.mean())).astype(np.float64)


def _cluster(points: np.ndarray) -> np.ndarray:
    """Cut Ward's hierarchy of the map where the silhouette is best, so that clusters are regions of the map."""
    from scipy.cluster.hierarchy import fcluster, linkage
    from scipy.spatial.distance import pdist, squareform
    from sklearn.metrics import silhouette_score

    # Where there are no real groups, the silhouette keeps rising with their number.
    most = min(round(1.2 * np.sqrt(len(points))), len(points) // 3)
    if most < 2 or not points.any():
        return np.zeros(len(points), np.int64)
    hierarchy = linkage(points, "ward")
    # A large collection cut in two or three has the best silhouette, and shows little.
    fewest = max(round(np.sqrt(len(points)) / 5), 2)
    cuts = [fcluster(hierarchy, count, "maxclust") for count in range(fewest, most + 1)]
    apart = squareform(pdist(points))
    scores = np.array(
        [silhouette_score(apart, cut, metric="precomputed") if cut.max() > 1 else 0 for cut in cuts]
    )
    finest = np.flatnonzero(scores >= scores.max() - _SILHOUETTE_TOLERANCE)[-1]
    return np.unique(cuts[finest], return_inverse=True)[1]


def _outliers(
    index: Index, rough_isolation: np.ndarray, baseline: np.ndarray, options: dict[str, Any]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Rank by exact isolation those rows that are furthest from the sample, or all rows of a small index."""
    if len(index) <= OUTLIER_NEIGHBORS + 1:
        return np.empty(0, np.int64), np.empty(0), np.empty(0, np.int64)
    n_candidates = len(index) if len(index) <= MAP_SIZE else _OUTLIER_CANDIDATES
    candidates = np.argsort(-rough_isolation, kind="stable")[:n_candidates]
    found = index.all_neighbors(OUTLIER_NEIGHBORS, ids=np.concatenate([candidates, baseline]), **options)
    isolation, usual = np.split(found.distances.mean(axis=1, dtype=np.float64), [len(candidates)])
    count = min(int(np.ceil(_OUTLIER_SHARE * len(index))), _MOST_OUTLIERS)
    ranked = np.argsort(-isolation, kind="stable")[:count]
    # Where most images have exact copies the median is 0, and the outliers' own scale has to serve.
    median = np.median(usual) or isolation[isolation > 0].min(initial=np.inf)
    ranked = ranked[isolation[ranked] > median] if np.median(usual) else ranked[isolation[ranked] > 0]
    return candidates[ranked], isolation[ranked] / median, found.ids[ranked, 0]
