"""The baseline of local gradient descriptors, matched one by one."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from ..images import Loader, Objects
from ..parameters import check_range
from ..runtime import Backend, map_threads, offsets_of, on_gpu_of_arguments, to_host
from .estimator import Transformer

#: This many query keypoints meet an image's at once, so that their distances stay in the second-level cache.
_BLOCK = 2048
_SIFT_WIDTH = 128


class DenseSIFT(Transformer):
    """Describe an object by OpenCV's SIFT on a regular grid, as a baseline.

    Images are compared by `votes`. There is no single vector for an image, so a store cannot take this descriptor.

    Parameters
    ----------
    step : int
        The grid's spacing in pixels.
    scales : tuple of float
        The widths of a descriptor's cells in pixels; each grid point gets one descriptor for each.
    ratio : float
        A keypoint votes for an image if its nearest keypoint there is this much nearer than the next.
    object, max_side, n_jobs
        As in `FHD`.

    References
    ----------
    A. Bosch, A. Zisserman and X. Muñoz, "Scene classification via pLSA", ECCV, 2006.

    Examples
    --------
    >>> import numpy as np
    >>> import fhdgpu
    >>> images = list(np.random.default_rng(0).integers(0, 256, (2, 64, 64, 3), np.uint8))
    >>> sift = fhdgpu.DenseSIFT(object="whole")
    >>> keypoints = sift.transform(images)
    >>> keypoints[0].shape
    (32, 128)
    >>> sift.votes(keypoints).argmax(axis=1)
    array([0, 1])
    """

    def __init__(
        self,
        step: int = 16,
        scales: Sequence[float] = (4, 8),
        ratio: float = 0.8,
        *,
        object: str = "auto",
        max_side: int | None = 256,
        n_jobs: int | None = None,
    ) -> None:
        self.step = step
        self.scales = scales
        self.ratio = ratio
        self.object = object
        self.max_side = max_side
        self.n_jobs = n_jobs

    def set_output(self, *, transform: str | None = None) -> Self:
        """Accept only the default output, because images have different numbers of keypoints.

        Parameters
        ----------
        transform : "default", optional
            Anything else raises ValueError.

        Returns
        -------
        self
        """
        if transform not in (None, "default"):
            raise ValueError(f"DenseSIFT gives a list of arrays, which cannot be a {transform} table.")
        return self

    def fit(self, images: Any, y: Any = None) -> Self:
        """Do nothing, since nothing is learned.

        Parameters
        ----------
        images, y : ignored
            Accepted for scikit-learn's pipelines.

        Returns
        -------
        self
        """
        return self

    def fit_transform(self, images: Any, y: Any = None) -> list[np.ndarray]:
        """Do the same as `transform`.

        Parameters
        ----------
        images : list, table of one column, or 4-D array
            As in `FHD.transform`.
        y : ignored
            Accepted for scikit-learn's pipelines.

        Returns
        -------
        list of arrays
            As from `transform`.
        """
        return self.transform(images)

    @on_gpu_of_arguments
    def transform(self, images: Any) -> list[np.ndarray]:
        """Describe the grid points on the object in each image.

        Parameters
        ----------
        images : list, table of one column, or 4-D array
            As in `FHD.transform`.

        Returns
        -------
        list of arrays
            For each image, a uint8 NumPy array of shape (keypoints, 128).
        """
        loader = Loader(self.object, self.max_side, device="cpu", n_jobs=self.n_jobs)
        batches = loader.batches_or_raise(images, self._describe)
        return [keypoints for batch in batches for keypoints in batch.objects]

    def _describe(self, backend: Backend, objects: Objects) -> list[np.ndarray]:
        """Return each object's (keypoints, 128) uint8 SIFT descriptors, which are computed on the host."""
        import cv2

        check_range("step", self.step, 1, 4096, whole=True)
        sift = cv2.SIFT.create()
        described = []
        for i in range(len(objects.pixels)):
            rgba = to_host(objects.pixels[i])
            # The grid is centered on the object's bounding box, and only its points inside the object are kept.
            top, left = [(side - 1) % self.step // 2 for side in rgba.shape[:2]]
            points = np.argwhere(rgba[top :: self.step, left :: self.step, 3]) * self.step + (top, left)
            # OpenCV makes a cell 1.5 times a keypoint's size.
            grid = [cv2.KeyPoint(x, y, scale / 1.5, 0) for y, x in points.tolist() for scale in self.scales]
            if grid:
                _, values = sift.compute(cv2.cvtColor(rgba, cv2.COLOR_RGBA2GRAY), grid)
                described.append(np.asarray(values, np.uint8))
            else:
                described.append(np.empty((0, _SIFT_WIDTH), np.uint8))
        return described

    def votes(self, x: Sequence[np.ndarray], y: Sequence[np.ndarray] | None = None) -> np.ndarray:
        """Count how many of each query's keypoints pass the ratio test in each other image.

        Parameters
        ----------
        x : list of arrays
            The queries' keypoints, from `transform`.
        y : list of arrays, optional
            The keypoints of the images to vote for; `x` itself by default.

        Returns
        -------
        int64 array of shape (len(x), len(y))
            More votes mean more similar images.
        """
        from threadpoolctl import threadpool_limits

        check_range("ratio", self.ratio, 0, 1)
        squared_ratio = np.float32(max(self.ratio**2, 1e-12))
        query_starts = offsets_of([len(keypoints) for keypoints in x])
        blocks = np.split(np.vstack(x), range(_BLOCK, query_starts[-1], _BLOCK))
        query_blocks = [_as_queries(block) for block in blocks]

        def votes_for(keypoints: np.ndarray) -> np.ndarray:
            """Return each query's votes for the image with these keypoints."""
            if len(keypoints) < 2:
                return np.zeros(len(x), np.int64)
            candidates = _as_candidates(keypoints)
            passes = []
            for queries in query_blocks:
                squared_distances = candidates @ queries
                # A keypoint passes if its nearest candidate is the only one within the ratio of that distance.
                is_rival = squared_distances <= squared_distances.min(axis=0) / squared_ratio
                passes.append(np.add.reduce(is_rival, axis=0, dtype=np.uint16) == 1)
            running_votes = offsets_of(np.concatenate(passes))
            return np.diff(running_votes[query_starts])

        with threadpool_limits(1):
            return np.column_stack(list(map_threads(votes_for, x if y is None else y, self.n_jobs)))


def _as_queries(keypoints: np.ndarray) -> np.ndarray:
    """Return a float32 column (q, 1, |q|²) for each SIFT descriptor q. See `_as_candidates`."""
    values = keypoints.astype(np.float32)
    return np.column_stack([values, np.ones(len(values), np.float32), (values**2).sum(axis=1)]).T.copy()


def _as_candidates(keypoints: np.ndarray) -> np.ndarray:
    """Return a float32 row (−2c, |c|², 1) for each SIFT descriptor c.

    Its product with a column of `_as_queries` is |c − q|², which float32 holds exactly.
    """
    values = keypoints.astype(np.float32)
    return np.column_stack([-2 * values, (values**2).sum(axis=1), np.ones(len(values), np.float32)])
