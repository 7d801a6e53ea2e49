"""The index, which finds exact or approximate nearest neighbors among any vectors."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..distances import (
    SECONDS_PER_TERM,
    Comparator,
    Metric,
    as_metric,
    checked_rows,
    checked_table,
    float_type,
)
from ..parameters import check_range
from ..runtime import (
    Array,
    Backend,
    Bundle,
    as_array,
    convert_like,
    gpu_of,
    on_gpu_of,
    on_gpu_of_arguments,
    resolve_device,
    to_host,
    use_device,
)
from .batches import QuerySet, fill_nearest
from .blocks import Block, NumberedBlock, make_resident, number_blocks, read_rows, with_head_norms
from .ops.nearest import NeighborArrays
from .points import ProjectedRows, search_costs
from .projection import coordinate_weights
from .reranking import find_reranked, rerank_depth
from .scan import Request
from .shortlist import Shortlister, ShortlistFiles, is_worth_a_shortlist, make_shortlister

#: A search that is estimated to take less than this runs on one thread.
_MIN_THREADED_SECONDS = 0.002
#: How many sets of weights an index remembers a shortlister for.
_MAX_REMEMBERED = 2


@dataclass(frozen=True, eq=False)
class Neighbors:
    """The rows that a search found for each query, nearest first unless they were re-ranked.

    Iterating gives the four attributes in order, so a result can be unpacked.

    Attributes
    ----------
    distances : (queries, k) float array
        `inf` where there is no neighbor.
    ids : (queries, k) int64 array
        Row numbers, or −1 where there is no neighbor. Of equally near rows, the lower comes first.
    angles : (queries, k) float64 array
        The query looks like that row's image, mirrored left to right if `mirrored`, and then rotated
        counter-clockwise by this many degrees. It is 0 without an invariance.
    mirrored : (queries, k) bool array
        Whether the row's image is mirrored in that pose. It is False without an invariance.

    Examples
    --------
    >>> import fhdgpu
    >>> found = fhdgpu.Index([[0], [4], [5]], "l1").search([[3]], k=2)
    >>> distances, ids, angles, mirrored = found
    >>> distances, ids
    (array([[1., 2.]]), array([[1, 2]]))
    """

    distances: Any
    ids: Any
    angles: Any
    mirrored: Any

    def __iter__(self) -> Iterator[Any]:
        return iter((self.distances, self.ids, self.angles, self.mirrored))


@dataclass(frozen=True, eq=False)
class _Resident:
    """An index's blocks as searches on one device read them."""

    blocks: list[NumberedBlock]
    weights: np.ndarray | None  # those of the blocks' `head_norms`; None if they have no points


class Index:
    """An index of vectors that finds the nearest rows exactly.

    Except by L1, a lower bound skips most rows. It needs a projection of the rows, which takes as long as comparing
    up to 1,000 queries with all of them, and about 1 kB a row. So the index makes it only when its searches so far
    would have repaid that, or when `prepare` is called. A store keeps it. It changes no result.

    Parameters
    ----------
    x : (n, d) array, or a list of such blocks
        The rows. They are not copied, so they can be mapped from disk, and must not be changed. Only by cosine,
        rows that do not have unit length are copied and scaled to it.
    metric : "chi2", "l1", "cosine", "euclidean" or Metric
        The distance. The first two need non-negative vectors. The cosine distance is 1 minus the cosine of the angle.
        Pass a descriptor's `.metric` to use invariances, matching and weights.
    device : "auto", "cpu", "cuda" or "cuda:N"
        Where to search. A GPU keeps what fits in its memory, and is sent the rest as needed.
    n_jobs : int, optional
        The number of CPU threads; all cores by default.

    Attributes
    ----------
    metric : Metric
        How rows are compared.
    width : int
        The number of columns.

    Examples
    --------
    >>> import fhdgpu
    >>> index = fhdgpu.Index([[1, 0], [0, 1], [1, 1]])
    >>> index.search([[1, 0]], k=2).ids
    array([[0, 2]])
    >>> fhdgpu.Index([[3, 4], [-1, 0]], "cosine").search([[2, 0]]).distances
    array([[0.4, 2. ]])
    """

    @on_gpu_of_arguments
    def __init__(
        self, x: Any, metric: Metric | str = "chi2", *, device: str = "auto", n_jobs: int | None = None
    ) -> None:
        self.metric = as_metric(metric)
        self.device = device
        self.n_jobs = n_jobs
        given_blocks = x if _is_list_of_blocks(x) else [x]
        blocks = []
        width = self.metric.width
        for given in given_blocks:
            block = given if isinstance(given, Block) else Block(checked_rows(given, "x", self.metric, width))
            width = block.vectors.shape[1]
            blocks.append(block)
        self.width = blocks[0].vectors.shape[1]
        self._blocks = number_blocks(blocks)
        self._n_rows = sum(map(len, blocks))
        self._dtype = float_type(*(block.vectors for block in blocks))
        self._template_array = given_blocks[0]
        self._defaults: dict[str, Any] = {"invariance": "none", "weights": {}}  # A tuned store replaces them.
        # A store replaces these two by ones that keep their work in its folder.
        self._projected = ProjectedRows([block.vectors for block in blocks], self.metric)
        self._shortlist_files: ShortlistFiles | None = None
        self._residents: dict[str, _Resident] = {}  # by device
        self._shortlisters: dict[Any, Shortlister | None] = {}

    def __len__(self) -> int:
        return self._n_rows

    def __repr__(self) -> str:
        return f"<Index of {len(self)} × {self.width} by {self.metric.distance}>"

    def __getstate__(self) -> dict[str, Any]:
        """Return what is pickled: the rows, without what searches have built or a tie to a store's folder."""
        return vars(self) | {"_shortlist_files": None, "_residents": {}, "_shortlisters": {}}

    def prepare(self) -> "Index":
        """Project the rows for the lower bound now, so that no later search has to.

        Returns
        -------
        Index
            This index.
        """
        if self._projected.can_serve:
            with on_gpu_of(self._template_array), use_device(self.device, self._blocks[0].vectors) as backend:
                self._projected.complete(backend, self.n_jobs)
        return self

    def vectors(self, ids: Any) -> np.ndarray:
        """Return some of the rows.

        Parameters
        ----------
        ids : array of int, or (n,) array of bool
            The rows' ids, or a mask over all rows.

        Returns
        -------
        (rows, d) float array
            A copy on the host.
        """
        ids = self._as_ids(ids)
        if len(ids) and not 0 <= ids.min() <= ids.max() < len(self):
            raise IndexError(f"ids must be from 0 to {len(self) - 1}.")
        with on_gpu_of(self._template_array):
            return read_rows(self._blocks, ids)

    def _as_ids(self, selection: Any) -> np.ndarray:
        """Return the ids that a caller means by integers, or by one boolean for each row."""
        ids = to_host(as_array(selection)).reshape(-1)
        if ids.dtype == bool and len(ids) == len(self):
            return np.flatnonzero(ids)
        are_integers = ids.dtype.kind in "iu" or (ids.dtype.kind == "f" and (ids == np.rint(ids)).all())
        if not are_integers:
            raise ValueError(f"ids must be integers, or {len(self)} booleans, one for each row.")
        return ids.astype(np.int64, copy=False)

    def subset(self, keep: Any) -> "Index":
        """Return an index of some of the rows, without copying them.

        Parameters
        ----------
        keep : (n,) array of bool
            Which rows to keep.

        Returns
        -------
        Index
            Its ids count the kept rows from 0.
        """
        keep = np.asarray(keep)
        if keep.dtype != bool or keep.shape != (len(self),):
            raise ValueError(f"keep must be {len(self)} booleans, one for each row.")
        is_kept = np.append(keep, False)  # a deleted row's id, −1, finds this last entry
        blocks = []
        for block in self._blocks:
            ids = np.arange(len(block.vectors)) + block.first_id if block.ids is None else block.ids
            blocks.append(Block(block.vectors, is_kept[ids]))
        subset = Index(blocks, self.metric, device=self.device, n_jobs=self.n_jobs)
        subset._projected = self._projected
        subset._defaults = self._defaults
        return subset

    def comparison(self, **options: Any) -> dict[str, Any]:
        """Return the options of a search, with this index's `invariance` and `weights` where those are not given.

        Parameters
        ----------
        **options
            Any options of `search`.

        Returns
        -------
        dict
            The options. The defaults are "none" and no weights, except in the index of a store that `tune` has tuned.
        """
        return options | {name: value for name, value in self._defaults.items() if options.get(name) is None}

    @on_gpu_of_arguments
    def distances(self, queries: Any, **options: Any) -> np.ndarray:
        """Return the distance from each query to every row, by brute force.

        Parameters
        ----------
        queries : (m, d) array
            Vectors of the same kind as the rows.
        **options
            `alpha`, `matching`, `invariance` and `weights`, as in `search`.

        Returns
        -------
        (m, n) float array
            The distances, on the host.
        """
        vectors = to_host(checked_rows(queries, "queries", self.metric, self.width))
        # If any block needs float64, all are compared in it, as in a search.
        vectors = vectors.astype(float_type(vectors, np.empty(0, self._dtype)), copy=False)
        comparator = Comparator(self.metric, self.width, **self.comparison(**options))
        tables = []
        for block in self._blocks:
            table = to_host(
                checked_table(vectors, block.vectors, comparator, block.vectors, self.device, self.n_jobs)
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
        invariance: str | None = None,
        weights: Mapping[str, float] | None = None,
        max_distance: float = math.inf,
        shortlist: int | None = None,
        rerank: bool | int = False,
    ) -> Neighbors:
        """Find the `k` nearest rows for each query, or all rows if there are fewer.

        The distances equal those of `FHD.distances` to the bit.

        Parameters
        ----------
        queries : (m, d) array
            Vectors of the same kind as the rows.
        k : int
            The number of neighbors.
        alpha : float
            The weight of the shape histograms, from 0 to 1. The spatial histograms get 1 − `alpha`.
        matching : "aligned", "greedy" or "optimal"
            How the layers of the query and the row are paired.
        invariance : "none", "mirror", "rotation", "both" or "mode", optional
            The poses over which the least distance is taken. By default it is a tuned store's, or else "none".
        weights : dict of str to float, optional
            A factor on the distance of each name in `metric.parts` or `metric.subparts`; 1 for those left out.
            By default they are a tuned store's, which any that are given replace as a whole.
        max_distance : float
            Rows that are farther than this are left out.
        shortlist : int, optional
            Search approximately: an inverted file picks this many candidates, and the exact distance ranks them.
            The first such search builds that file, and a store keeps it. It needs FAISS on a CPU or cuML on a GPU.
            Without them, or among fewer than 10,000 rows, the search is exact.
        rerank : bool or int
            Reorder each query's nearest 1,000 rows, or as many as given, by diffusion over their neighbor graph.
            That brings up rows that resemble the query by way of others. The nearest row stays first.
            Distances keep their values, so they no longer increase. The added time grows with the square
            of that depth, and not with the index.

        Returns
        -------
        Neighbors
            Arrays of the same library as `queries`, on the same device.
        """
        vectors = checked_rows(queries, "queries", self.metric, self.width)
        query_set = QuerySet(vectors.__getitem__, len(vectors), vectors.dtype, queries)
        options = self.comparison(alpha=alpha, matching=matching, invariance=invariance, weights=weights)
        return self._find(query_set, k, max_distance, shortlist, options, rerank)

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
        """Find each row's `k` nearest other rows, as a leave-one-out evaluation needs.

        Parameters
        ----------
        k : int
            The number of neighbors.
        groups : (n,) array, optional
            A row does not find rows of its own group.
        ids : array of int, or (n,) array of bool, optional
            The rows to use as queries; all by default.
        max_distance : float
            Rows that are farther than this are left out.
        shortlist : int, optional
            The number of candidates in an approximate search, as in `search`.
        rerank : bool or int
            Whether, or how many, neighbors are reordered by diffusion, as in `search`.
        **options
            `alpha`, `matching`, `invariance` and `weights`, as in `search`.

        Returns
        -------
        Neighbors
            Arrays of the same library as the index's rows, on the same device.
        """
        query_ids = np.arange(len(self)) if ids is None else self._as_ids(ids)
        row_groups = self._group_numbers(groups)

        def read(batch: slice) -> np.ndarray:
            return self.vectors(query_ids[batch])

        queries = QuerySet(
            read, len(query_ids), self._dtype, self._template_array, row_groups[query_ids], row_groups
        )
        return self._find(queries, k, max_distance, shortlist, self.comparison(**options), rerank)

    def _group_numbers(self, groups: Any) -> np.ndarray:
        """Return an int64 for each row's group. Without `groups`, each row is a group of its own."""
        if groups is None:
            return np.arange(len(self))
        if np.shape(groups) != (len(self),):
            raise ValueError(
                f"groups must have one entry for each of the {len(self)} rows, not shape {np.shape(groups)}."
            )
        groups = np.asarray(groups)
        return groups if groups.dtype == np.int64 else np.unique(groups, return_inverse=True)[1]

    def _find(
        self,
        queries: QuerySet,
        k: int,
        max_distance: float,
        shortlist: int | None,
        options: dict[str, Any],
        rerank: bool | int = False,
    ) -> Neighbors:
        """Check the arguments, choose a device, and return the queries' nearest rows.

        `options` are those of `Comparator`. `queries.row_groups` is given when the queries are rows of the index,
        which must not find themselves.
        """

        def find_candidates(batch: slice, count: int) -> tuple[Array, Neighbors]:
            chosen = queries.read(batch)
            groups = None if queries.query_groups is None else queries.query_groups[batch]
            part = QuerySet(chosen.__getitem__, len(chosen), chosen.dtype, chosen, groups, queries.row_groups)
            return chosen, self._find(part, count, max_distance, shortlist, options)

        if depth := rerank_depth(rerank):
            arrays = find_reranked(self, options, find_candidates, queries.size, k, depth)
            return Neighbors(*(convert_like(array, queries.template_array) for array in arrays))

        check_range("k", k, 1, math.inf, whole=True)
        check_range("max_distance", max_distance, 0, math.inf)
        if shortlist is not None:
            check_range("shortlist", shortlist, 1, math.inf, whole=True)
        comparator = Comparator(self.metric, self.width, **options)
        n_findable = len(self) if queries.row_groups is None else max(len(self) - 1, 0)
        k = min(int(k), n_findable)
        dtype = float_type(np.empty(0, queries.dtype), np.empty(0, self._dtype))

        brute_force_terms, bounded_terms = search_costs(comparator, queries.size, self._projected.n_rows, k)
        uses_bound = k > 0 and self._projected.are_worth_using(brute_force_terms - bounded_terms)
        seconds = (bounded_terms if uses_bound else brute_force_terms) * SECONDS_PER_TERM
        returns_to_gpu = gpu_of(queries.template_array) is not None
        resident_array = queries.template_array if returns_to_gpu else self._blocks[0].vectors
        device = resolve_device(self.device, resident_array, 0 if shortlist else seconds)
        with use_device(device, resident_array) as backend:
            # The four arrays are the distances, the ids, the angles and whether each row is mirrored.
            found = Bundle.empty(backend.xp, (queries.size, k), (dtype, np.int64, np.float64, np.bool_))
            if k and queries.size:
                # There is one more candidate than neighbors, for a query that is a row and must not find itself.
                size = max(int(shortlist or 0), k + 1)
                shortlister = self._shortlister(backend, device, comparator, size) if shortlist else None
                axes = self._projected.complete(backend, self.n_jobs) if uses_bound or shortlister else None
                weights = None if axes is None else coordinate_weights(axes, comparator)
                resident = self._resident_on(backend, device, weights)
                row_groups = None if queries.row_groups is None else backend.to_device(queries.row_groups)
                request = Request(comparator, k, dtype, resident.blocks, axes, max_distance, row_groups)
                n_threads = backend.count_threads(self.n_jobs) if seconds > _MIN_THREADED_SECONDS else 1
                fill_nearest(
                    backend, request, queries, shortlister, size, n_threads, NeighborArrays(*found.arrays())
                )
                if returns_to_gpu:
                    backend.retain(resident)
            if not returns_to_gpu:
                found = found.to_host()
            return Neighbors(*(convert_like(array, queries.template_array) for array in found.arrays()))

    def _resident_on(self, backend: Backend, device: str, weights: np.ndarray | None) -> _Resident:
        """Return the blocks as a search on this device reads them. The first call copies them there.

        Given the weights of the coordinates, the blocks have points, and norms by those weights.
        """
        resident = self._residents.get(device)
        if resident is None or (weights is not None and resident.weights is None):
            self._residents.pop(device, None)
            resident = None  # This frees the device's copy of the rows before another is made.
            resident = _Resident(
                make_resident(backend, self._blocks if weights is None else self._with_points()), None
            )
        if weights is not None and (resident.weights is None or (resident.weights != weights).any()):
            resident = _Resident(
                [with_head_norms(backend, block, weights) for block in resident.blocks], weights
            )
            backend.wait()  # Later searches may come on other streams.
        self._residents[device] = resident
        return resident

    def _with_points(self) -> list[NumberedBlock]:
        """Return the blocks with their points, which must have been made."""
        return [
            replace(block, points=points)
            for block, points in zip(self._blocks, self._projected.points, strict=True)
        ]

    def _shortlister(
        self, backend: Backend, device: str, comparator: Comparator, size: int
    ) -> Shortlister | None:
        """Return what picks `size` candidates for each query, or None if the search is to be exact."""
        if not (self.width and is_worth_a_shortlist(comparator, len(self), size)):
            return None
        key = (device, comparator.span_weights)
        if key not in self._shortlisters:
            for old_key in list(self._shortlisters)[: 1 - _MAX_REMEMBERED]:
                self._shortlisters.pop(old_key, None)
            axes = self._projected.complete(backend, self.n_jobs)
            files = self._shortlist_files
            self._shortlisters[key] = make_shortlister(
                backend, self._with_points(), axes, comparator, files, self.n_jobs
            )
        return self._shortlisters.get(key)


def _is_list_of_blocks(x: Any) -> bool:
    """Return whether an index was given a list of matrices, as opposed to one matrix or a list of vectors."""
    if not (isinstance(x, list | tuple) and x):
        return False
    return isinstance(x[0], Block) or getattr(x[0], "ndim", 0) == 2
