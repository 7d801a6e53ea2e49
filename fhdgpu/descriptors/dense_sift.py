"""A baseline: local gradients, matched one by one."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from ..backends import Backend, map_threads, offsets_of, on_gpu_of_arguments, to_host
from ..images import Loader, Objects
from ..parameters import check_range
from .estimator import Transformer

_BLOCK = 2048  # query keypoints that meet a target at once, within the second-level cache


class DenseSIFT(Transformer):
    """OpenCV's SIFT on a grid over the object, compared by votes. It gives no flat vector, so no store takes it.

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
        """Accept only the default output, because images have different numbers of keypoints."""
        if transform not in (None, "default"):
            raise ValueError(f"DenseSIFT gives a list of arrays, which cannot be a {transform} table.")
        return self

    def fit(self, images: Any, y: Any = None) -> Self:
        """Do nothing, since nothing is learned."""
        return self

    def fit_transform(self, images: Any, y: Any = None) -> list[np.ndarray]:
        """Do the same as `transform`."""
        return self.transform(images)

    @on_gpu_of_arguments
    def transform(self, images: Any) -> list[np.ndarray]:
        """For each image, its (keypoints, 128) uint8 descriptors. `images` is as in `FHD.transform`."""
        loader = Loader(self.object, self.max_side, device="cpu", n_jobs=self.n_jobs)
        batches = loader.batches_or_raise(images, self._describe)
        return [keypoints for batch in batches for keypoints in batch.objects]

    def _describe(self, backend: Backend, objects: Objects) -> list[np.ndarray]:
        import cv2

        check_range("step", self.step, 1, 4096, whole=True)
        sift, found = cv2.SIFT.create(), []
        for i in range(len(objects.pixels)):
            pixels = to_host(objects.pixels[i])
            first = [(side - 1) % self.step // 2 for side in pixels.shape[:2]]
            points = np.argwhere(pixels[first[0] :: self.step, first[1] :: self.step, 3]) * self.step + first
            # OpenCV makes a cell 1.5 times a keypoint's size.
            grid = [cv2.KeyPoint(x, y, scale / 1.5, 0) for y, x in points.tolist() for scale in self.scales]
            described = (
                sift.compute(cv2.cvtColor(pixels, cv2.COLOR_RGBA2GRAY), grid)[1]
                if grid
                else np.empty((0, 128))
            )
            found.append(np.asarray(described, np.uint8))
        return found

    def votes(self, x: Sequence[np.ndarray], y: Sequence[np.ndarray] | None = None) -> np.ndarray:
        """(len(x), len(y)): how many of each query's keypoints pass the ratio test in each image of `y`."""
        from threadpoolctl import threadpool_limits

        check_range("ratio", self.ratio, 0, 1)
        starts = offsets_of([len(points) for points in x])
        # With two more columns, one product gives squared distances; in float32 they are exact.
        blocks = [
            _with_norms(block, False).T.copy()
            for block in np.split(np.vstack(x), range(_BLOCK, starts[-1], _BLOCK))
        ]

        def for_target(points: np.ndarray) -> np.ndarray:
            if len(points) < 2:
                return np.zeros(len(x), np.int64)
            target, passed = _with_norms(points, True), []
            for block in blocks:
                apart = target @ block
                rivals = apart <= apart.min(axis=0) / np.float32(max(self.ratio**2, 1e-12))
                passed.append(np.add.reduce(rivals, axis=0, dtype=np.uint16) == 1)
            return np.diff(offsets_of(np.concatenate(passed))[starts])

        with threadpool_limits(1):
            return np.column_stack(list(map_threads(for_target, x if y is None else y, self.n_jobs)))


def _with_norms(points: np.ndarray, is_target: bool) -> np.ndarray:
    values = points.astype(np.float32)
    norms, ones = (values**2).sum(axis=1), np.ones(len(values), np.float32)
    return np.column_stack([-2 * values, norms, ones] if is_target else [values, ones, norms])
