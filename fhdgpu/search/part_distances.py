"""Tables of distances for each named part of a descriptor on its own."""

from typing import NamedTuple

import numpy as np

from ..distances import TERMS_PER_PIXEL, Comparator, in_best_pose
from ..distances.ops.exact import distances
from ..runtime import Array, Backend, run, to_host

#: How many queries' poses are held at once.
_BAND_ROWS = 64


class _PartColumns(NamedTuple):
    """Columns of one part that are either all permuted by a pose, or all left alone."""

    part_number: int
    columns: slice
    rows: Array  # just these columns of the rows, on the device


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
        device_queries = device_rows
        if queries is not None:
            device_queries = backend.to_device(queries.astype(rows.dtype, copy=False))
        device_rows, _ = comparator.standardize(backend, device_rows)
        part_columns = [
            _PartColumns(number, columns, backend.xp.ascontiguousarray(device_rows[:, columns]))
            for number, part in enumerate(self._parts)
            for columns in self._split_by_directedness(part)
        ]

        def fill_bands(bands: slice) -> None:
            for first in range(bands.start * _BAND_ROWS, bands.stop * _BAND_ROWS, _BAND_ROWS):
                band = slice(first, first + _BAND_ROWS)
                others = slice(
                    first if is_symmetric else 0, None
                )  # of a symmetric table, only the upper half
                poses = comparator.poses(backend, device_queries[band])
                if not part_columns:
                    out[0, band, others] = to_host(
                        in_best_pose(comparator.table(backend, poses, device_rows[others]))
                    )
                    continue
                sums = backend.xp.zeros(out[:, band, others].shape, np.float32)
                for own in part_columns:
                    sums[own.part_number] += self._best_pose_distances(
                        device_queries[band], poses.rows, own.columns, own.rows[others]
                    )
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

    def _split_by_directedness(self, part: slice) -> list[slice]:
        """Separate a part's columns that a pose permutes from those that need comparing only once.

        A pose (a rotation or mirroring) permutes only a vector's first `n_directed` columns. Empty slices are left
        out.
        """
        cut = min(max(self._comparator.metric.layout.n_directed, part.start), part.stop)
        return [slice(start, stop) for start, stop in ((part.start, cut), (cut, part.stop)) if start < stop]

    def _best_pose_distances(
        self, queries: Array, posed_queries: Array, columns: slice, rows: Array
    ) -> Array:
        """Return the (queries, rows) least distances over the poses, for some columns. `rows` holds only those.

        `posed_queries` is (queries · poses, width): each query in every rotation and mirroring, its poses together.
        """
        backend = self._backend
        is_directed = columns.start < self._comparator.metric.layout.n_directed
        compared = backend.xp.ascontiguousarray((posed_queries if is_directed else queries)[:, columns])
        table = distances(backend, compared, rows, self._comparator.formula.within(columns))
        return table.reshape(len(queries), -1, len(rows)).min(axis=1)
