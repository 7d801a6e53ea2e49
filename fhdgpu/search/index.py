"""The index: exact nearest neighbors among any non-negative vectors."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..backends import (
    Array,
    Bundle,
    NeighborArrays,
    as_array,
    convert_like,
    gpu_of,
    offsets_of,
    on_gpu_of,
    on_gpu_of_arguments,
    resolve_device,
    to_host,
    use_device,
)
from ..distances import SECONDS_PER_TERM, Comparator, Metric, as_rows, check_values, checked_table, float_type
from ..parameters import check_range
from .blocks import Block, make_resident, number, summarized
from .plan import fill_nearest, sweeps
from .reranking import find_reranked, rerank_depth
from .scan import Request, Scan
from .shortlist import Shortlist

_TERMS_PER_PAIR = 150  # what a pruned search spends, roughly
_WORTH_THREADS = 0.002  # seconds


@dataclass(frozen=True, eq=False)
class Neighbors:
    """What a search found, nearest first unless it was re-ranked. Each attribute is (queries, k).

    Attributes
    ----------
    distances : float
        `inf` where there is no neighbor.
    ids : int64
        Row numbers; −1 where there is no neighbor. Of equally near rows the lower comes first.
    angles, mirrored : float64 and bool
        The query looks like that row's image, mirrored left to right if `mirrored`, then turned
        counter-clockwise by this many degrees. Without an invariance they are 0 and False.
    """

    distances: Any
    ids: Any
    angles: Any
    mirrored: Any

    def __iter__(self) -> Iterator[Any]:
        return iter((self.distances, self.ids, self.angles, self.mirrored))


class Index:
    """Finds the nearest rows exactly, while skipping most of them by lower bounds.

    Parameters
    ----------
    x : (n, d) array, or a list of such blocks
        Non-negative vectors. They are not copied, so they can be mapped from disk; do not change them.
    metric : "chi2", "l1", or a descriptor's `.metric`
    device : "auto", "cpu", "cuda" or "cuda:N"
        A GPU keeps what fits in its memory, and is sent the rest as needed.
    n_jobs : int, optional
        CPU threads; all cores by default.

    Examples
    --------
    >>> Index([[1, 0], [0, 1], [1, 1]]).search([[1, 0]], k=2).ids
    array([[0, 2]])
    """

    @on_gpu_of_arguments
    def __init__(
        self, x: Any, metric: Metric | str = "chi2", *, device: str = "auto", n_jobs: int | None = None
    ) -> None:
        self.metric, self.device, self.n_jobs = Metric.of(metric), device, n_jobs
        in_blocks = (
            isinstance(x, list | tuple)
            and len(x)
            and (isinstance(x[0], Block) or getattr(x[0], "ndim", 0) == 2)
        )
        blocks, width = [], self.metric.width
        for given in x if in_blocks else [x]:
            block = given if isinstance(given, Block) else Block(given)
            vectors = as_rows(block.vectors, "x", width)
            width = vectors.shape[1]
            blocks.append(summarized(replace(block, vectors=vectors), self.metric, n_jobs))
        self.width = blocks[0].vectors.shape[1]
        self._blocks, self._firsts = number(blocks), offsets_of([len(block) for block in blocks])
        self._model = x[0] if in_blocks else x
        self._kept: dict[Any, Any] = {}

    def __len__(self) -> int:
        return int(self._firsts[-1])

    def __repr__(self) -> str:
        return f"<Index of {len(self)} × {self.width} by {self.metric.distance}>"

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_kept": {}}

    def vectors(self, ids: Any) -> np.ndarray:
        """Return the rows with these ids, or those where (n,) booleans are true, on the host."""
        ids = self._as_ids(ids)
        if len(ids) and not 0 <= ids.min() <= ids.max() < len(self):
            raise IndexError(f"ids must be from 0 to {len(self) - 1}.")
        out = np.empty((len(ids), self.width), float_type(*(block.vectors for block in self._blocks)))
        homes = self._firsts.searchsorted(ids, "right") - 1
        for home in np.unique(homes):
            block, rows = self._blocks[home], ids[homes == home] - self._firsts[home]
            rows = rows if block.ids is None else np.flatnonzero(block.ids >= 0)[rows]
            with on_gpu_of(self._model), on_gpu_of(block.vectors):
                out[homes == home] = to_host(block.vectors[convert_like(rows, block.vectors)])
        return out

    def _as_ids(self, selection: Any) -> np.ndarray:
        """Return the ids that a caller means by integers, or by one boolean for each row."""
        ids = to_host(as_array(selection)).reshape(-1)
        if ids.dtype == bool and len(ids) == len(self):
            return np.flatnonzero(ids)
        is_whole = ids.dtype.kind in "iu" or (ids.dtype.kind == "f" and (ids == np.rint(ids)).all())
        if not is_whole:
            raise ValueError(f"ids must be integers, or {len(self)} booleans, one for each row.")
        return ids.astype(np.int64, copy=False)

    def subset(self, keep: Any) -> "Index":
        """An index of the rows where the (n,) booleans `keep` are true, numbered anew. Nothing is copied."""
        keep = np.asarray(keep)
        if keep.dtype != bool or keep.shape != (len(self),):
            raise ValueError(f"keep must be {len(self)} booleans, one for each row.")
        blocks, kept = [], np.append(keep, False)  # a deleted row's id, −1, finds the last
        for block in self._blocks:
            ids = np.arange(len(block.vectors)) + block.first_id if block.ids is None else block.ids
            blocks.append(Block(block.vectors, block.summaries, kept[ids]))
        return Index(blocks, self.metric, device=self.device, n_jobs=self.n_jobs)

    @on_gpu_of_arguments
    def distances(self, queries: Any, **options: Any) -> np.ndarray:
        """(m, n) on the host: every distance, by brute force. Options are those of `FHD.distances`."""
        rows, tables = to_host(check_values(as_rows(queries, "queries", self.width), "queries")), []
        comparator = Comparator(self.metric, self.width, **options)
        for block in self._blocks:
            table = to_host(
                checked_table(rows, block.vectors, comparator, block.vectors, self.device, self.n_jobs)
            )
            tables.append(table if block.ids is None else table[:, block.ids >= 0])
        return np.hstack(tables)

    @on_gpu_of_arguments
    def search(
        self,
        queries: Any,
        k: int = 10,
        *,
        alpha: float = 0.5,
        matching: str = "aligned",
        invariance: str = "none",
        weights: Mapping[str, float] | None = None,
        max_distance: float = math.inf,
        shortlist: int | None = None,
        rerank: bool | int = False,
    ) -> Neighbors:
        """The `k` nearest rows for each query, or all rows if there are fewer.

        Parameters
        ----------
        queries : (m, d) array
        alpha, matching, invariance, weights
            As in `FHD.distances`, whose values this returns to the bit.
        max_distance : float
            Leave out rows that are further than this.
        shortlist : int, optional
            Search approximately: rank only this many rows, picked by cuML's NearestNeighbors on a GPU
            that has it, else by scikit-learn's.
        rerank : bool or int
            Reorder each query's nearest 1,000 rows, or as many as given, by diffusion over their neighbor graph.
            That brings up rows that resemble the query by way of others. The nearest row stays first.
            Distances keep their values, so they no longer increase. The added time grows with the square
            of that depth, and not with the index.
        """
        rows = check_values(as_rows(queries, "queries", self.width), "queries")
        options = {"alpha": alpha, "matching": matching, "invariance": invariance, "weights": weights}
        if depth := rerank_depth(rerank):

            def find(own: slice, count: int) -> tuple[Array, Neighbors]:
                chosen = rows[own]
                limits = (max_distance, shortlist)
                return chosen, self._find(
                    chosen.__getitem__, len(chosen), chosen, rows.dtype, count, None, *limits, options
                )

            return Neighbors(
                *(
                    convert_like(field, queries)
                    for field in find_reranked(self, options, find, len(rows), k, depth)
                )
            )
        return self._find(
            rows.__getitem__, len(rows), queries, rows.dtype, k, None, max_distance, shortlist, options
        )

    def all_neighbors(
        self,
        k: int = 10,
        *,
        groups: Any = None,
        ids: Any = None,
        max_distance: float = math.inf,
        shortlist: int | None = None,
        rerank: bool | int = False,
        **options: Any,
    ) -> Neighbors:
        """Each row's `k` nearest other rows, for leaving one out. Other arguments are those of `search`.

        Parameters
        ----------
        groups : (n,) array, optional
            A row does not find rows of its own group.
        ids : array, optional
            The rows to ask for, as ids or as (n,) booleans; all by default.
        """
        asked = np.arange(len(self)) if ids is None else self._as_ids(ids)
        if depth := rerank_depth(rerank):

            def find(own: slice, count: int) -> tuple[Array, Neighbors]:
                found = self.all_neighbors(
                    count,
                    groups=groups,
                    ids=asked[own],
                    max_distance=max_distance,
                    shortlist=shortlist,
                    **options,
                )
                return self.vectors(asked[own]), found

            fields = find_reranked(self, options, find, len(asked), k, depth)
            return Neighbors(*(convert_like(field, self._model) for field in fields))
        if groups is None:
            groups = np.arange(len(self))
        elif np.shape(groups) != (len(self),):
            raise ValueError(
                f"groups must have one entry for each of the {len(self)} rows, not shape {np.shape(groups)}."
            )
        elif np.asarray(groups).dtype != np.int64:
            groups = np.unique(groups, return_inverse=True)[1]
        apart = (np.asarray(groups), np.asarray(groups)[asked])
        return self._find(
            lambda own: self.vectors(asked[own]),
            len(asked),
            self._model,
            np.float32,
            k,
            apart,
            max_distance,
            shortlist,
            options,
        )

    def _find(
        self,
        queries: Callable[[slice], Array],
        count: int,
        model: Any,
        dtype: Any,
        k: int,
        groups: tuple[np.ndarray, np.ndarray] | None,
        max_distance: float,
        shortlist: int | None,
        options: dict[str, Any],
    ) -> Neighbors:
        check_range("k", k, 1, math.inf, whole=True)
        check_range("max_distance", max_distance, 0, math.inf)
        check_range("shortlist", 1 if shortlist is None else shortlist, 1, math.inf, whole=True)
        comparator = Comparator(self.metric, self.width, **options)
        k = min(int(k), max(len(self) - (groups is not None), 0))
        dtype = float_type(np.empty(0, dtype), *(block.vectors for block in self._blocks))
        seconds = count * (len(self) * _TERMS_PER_PAIR + 20 * k * comparator.work) * SECONDS_PER_TERM
        holder = model if gpu_of(model) is not None else self._blocks[0].vectors
        device = resolve_device(self.device, holder, seconds)
        with use_device(device, holder) as backend:
            found = Bundle.empty(backend.xp, (count, k), (dtype, np.int64, np.float64, np.bool_))
            if k and count:
                request = Request(
                    comparator,
                    k,
                    dtype,
                    max_distance,
                    None if groups is None else backend.to_device(groups[0]),
                )
                blocks = self._keep(device, lambda: make_resident(backend, self._blocks))

                def start(own: slice) -> Scan:
                    return Scan(
                        backend,
                        request,
                        queries(own),
                        None if groups is None else backend.to_device(groups[1][own]),
                    )

                threads = backend.count_threads(self.n_jobs) if seconds > _WORTH_THREADS else 1
                if shortlist is None:
                    offers = sweeps(blocks, threads if count < 8 * threads else 1)
                else:
                    lister = self._keep(
                        (device, request.prefix, comparator.part_weights),
                        lambda: Shortlist(backend, blocks, request),
                    )
                    # scikit-learn runs threads of its own.
                    offers, threads = [lambda scan: lister.fill(scan, max(shortlist, k + 1))], 1
                fill_nearest(backend, comparator, start, offers, threads, NeighborArrays(*found.arrays()))
            if gpu_of(model) is None:
                found = found.to_host()
            else:
                backend.retain(self)
            return Neighbors(*(convert_like(part, model) for part in found.arrays()))

    def _keep(self, key: Any, make: Callable[[], Any]) -> Any:
        if key not in self._kept:
            self._kept[key] = make()
        return self._kept[key]
