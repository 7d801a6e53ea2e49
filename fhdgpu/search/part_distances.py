"""Tables of distances for each named part of a descriptor on its own."""

import numpy as np

from ..distances import TERMS_PER_PIXEL, Comparator, in_best_pose, on_device
from ..distances.ops.exact import distances
from ..runtime import Backend, run, to_host

#: How many queries' poses are held at once.
_BAND_ROWS = 64


class PartDistances:
    """Compares rows part by part, each part in the pose that suits it best. Its length is the number of parts.

    Where parts cannot be compared alone, because layers are matched or the pose comes from the whole vector, the
    vector is the only part.
    """

    def __init__(
        self,
        backend: Backend,
        comparator: Comparator,
        n_jobs: int | None,
        parts: dict[str, slice] | None = None,
    ) -> None:
        """Prepare to compare the metric's parts, or else these ranges of columns."""
        self._backend = backend
        self._comparator = comparator
        self._n_jobs = n_jobs
        weights = comparator.weights or {}
        used = [part for name, part in (parts or comparator.metric.parts).items() if weights.get(name, 1)]
        is_separable = comparator.matching == "aligned" and comparator.invariance != "mode"
        self._parts = used if is_separable and len(used) > 1 else []

    def __len__(self) -> int:
        return max(len(self._parts), 1)

    def fill(self, queries: np.ndarray | None, rows: np.ndarray, out: np.ndarray) -> None:
        """Write (parts, queries, rows) distances into `out`. Without queries, compare the rows with each other.

        A part is a named range of a vector's columns, such as "color". `queries` and `rows` are (n, width) vectors on
        the host. The threads take bands of `_BAND_ROWS` queries.
        """
        backend = self._backend
        comparator = self._comparator
        is_symmetric = queries is None
        device_rows = backend.to_device(rows)
        device_queries = device_rows if queries is None else on_device(backend, queries, rows.dtype)
        device_rows, _ = comparator.standardize(backend, device_rows)
        # A pose permutes only a vector's directed columns, so the others need comparing only once.
        n_directed = comparator.metric.layout.n_directed
        formulas = [
            (number, comparator.formula.within(slice(start, stop)))
            for number, part in enumerate(self._parts)
            for start, stop in (
                (part.start, min(part.stop, n_directed)),
                (max(part.start, n_directed), part.stop),
            )
            if start < stop
        ]

        def fill_bands(bands: slice) -> None:
            for first in range(bands.start * _BAND_ROWS, bands.stop * _BAND_ROWS, _BAND_ROWS):
                band = slice(first, first + _BAND_ROWS)
                # Of a symmetric table, only the upper half is computed.
                others = slice(first if is_symmetric else 0, None)
                own = device_queries[band]
                poses = comparator.poses(backend, own)
                sums = backend.xp.zeros(out[:, band, others].shape, np.float32)
                if not formulas:
                    sums[0] = in_best_pose(comparator.table(backend, poses, device_rows[others]))
                for number, formula in formulas:
                    compared = poses.rows if formula.edges[0] < n_directed else own
                    table = distances(backend, compared, device_rows[others], formula)
                    sums[number] += in_best_pose(table.reshape(len(own), -1, table.shape[1]))
                out[:, band, others] = to_host(sums)

        band_starts = np.arange(0, len(device_queries), _BAND_ROWS)
        rows_per_band = len(rows) - band_starts * is_symmetric
        # `run` takes each band's cost in pixels, and none may be 0.
        costs = _BAND_ROWS * rows_per_band * comparator.n_terms // TERMS_PER_PIXEL + 1
        run(backend, fill_bands, costs, self._n_jobs)
        if is_symmetric:
            # Each pair takes its value from the earlier row, whatever other rows are compared with them.
            for row in range(1, len(rows)):
                out[:, row, :row] = out[:, :row, row]
