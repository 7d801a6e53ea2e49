"""Tables of distances for each named part of a descriptor on its own."""

import numpy as np

from ..backends import Array, Backend, DistanceFormula, run, to_host
from ..distances import Comparator

_BAND_ROWS = 32  # queries whose poses are held at once
_TERMS_PER_COST = 600  # about equal work, in the driver's unit


class PartDistances:
    """Compares rows part by part, each part in the pose that suits it best.

    Where parts cannot be compared alone, because layers are matched or the pose comes from the whole vector, the
    vector is the only part.
    """

    def __init__(self, backend: Backend, comparator: Comparator, n_jobs: int | None) -> None:
        self._backend = backend
        self._comparator = comparator
        self._n_jobs = n_jobs
        weights = comparator.weights or {}
        parts = [part for name, part in comparator.metric.parts.items() if weights.get(name, 1)]
        is_separable = comparator.matching == "aligned" and comparator.invariance != "mode"
        self._parts = parts if is_separable and len(parts) > 1 else []

    def __len__(self) -> int:
        return max(len(self._parts), 1)

    def fill(self, queries: np.ndarray | None, rows: np.ndarray, out: np.ndarray) -> None:
        """Fill in (parts, queries, rows) distances on the host. Without queries, compare the rows with each other."""
        backend = self._backend
        comparator = self._comparator
        sent = backend.to_device(rows)
        modes = comparator.modes(backend, sent)
        asking = sent if queries is None else backend.to_device(queries.astype(rows.dtype, copy=False))
        pieces = [
            (number, columns, backend.xp.ascontiguousarray(sent[:, columns]))
            for number, part in enumerate(self._parts)
            for columns in self._split(part)
        ]

        def fill_bands(bands: slice) -> None:
            for first in range(bands.start * _BAND_ROWS, bands.stop * _BAND_ROWS, _BAND_ROWS):
                own = slice(first, first + _BAND_ROWS)
                others = slice(first if queries is None else 0, None)
                poses = comparator.poses(backend, asking[own])
                if not pieces:
                    table = comparator.table(
                        backend, poses, sent[others], None if modes is None else modes[others]
                    )
                    out[0, own, others] = to_host(table)
                    continue
                sums = backend.xp.zeros(out[:, own, others].shape, np.float32)
                for number, columns, values in pieces:
                    sums[number] += self._least(asking[own], poses.rows, columns, values[others])
                out[:, own, others] = to_host(sums)

        firsts = np.arange(0, len(asking), _BAND_ROWS)
        n_others = len(rows) - firsts * (queries is None)
        run(backend, fill_bands, _BAND_ROWS * n_others * comparator.work // _TERMS_PER_COST + 1, self._n_jobs)
        if queries is None:
            # Each pair takes its value from the earlier row, whatever other rows are compared with them.
            for row in range(1, len(rows)):
                out[:, row, :row] = out[:, :row, row]

    def _split(self, part: slice) -> list[slice]:
        """Separate the columns that a pose permutes from those that need comparing only once."""
        cut = min(max(self._comparator.metric.n_directed, part.start), part.stop)
        return [slice(start, stop) for start, stop in ((part.start, cut), (cut, part.stop)) if start < stop]

    def _least(self, queries: Array, posed: Array, columns: slice, values: Array) -> Array:
        """Return (queries, rows) distances over some columns, which are all that `values` holds."""
        backend = self._backend
        whole = self._comparator.formula
        edges = np.clip(whole.edges, columns.start, columns.stop) - columns.start
        formula = DistanceFormula(whole.chi2, np.unique(edges), whole.weights[np.diff(edges) > 0])
        is_directed = columns.start < self._comparator.metric.n_directed
        own = backend.xp.ascontiguousarray((posed if is_directed else queries)[:, columns])
        table = backend.distances(own, backend.min_trusted_distances(own, whole.chi2), values, formula)
        return table.reshape(len(queries), -1, len(values)).min(axis=1)
