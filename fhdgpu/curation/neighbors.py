"""Listing the nearest stored images of query files, or of every stored image, as a table."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ..collection import describe_queries
from ..images import ImageError
from ..inputs import Inputs
from ..labels import store_labels
from ..outputs import ResultTable
from ..parameters import check_range
from ..store import Store, as_store

_QUERIES_PER_BATCH = 2048


class Neighbor(NamedTuple):
    """A stored image that was found for a query: a row of the table."""

    query: str
    query_label: Any
    rank: int
    path: str
    label: Any
    distance: float
    angle: float
    mirrored: bool


_COLUMNS = Neighbor.__annotations__ | {"query": Path, "query_label": str, "path": Path, "label": str}


class NeighborList(NamedTuple):
    """One query's neighbors, nearest first. A query from outside the store has no label."""

    query: str
    is_stored: bool
    label: Any
    neighbors: list[Neighbor]


@dataclass(frozen=True)
class NeighborSearch:
    """A search for the `k` nearest rows of a store, in its `Index` or `ClusterIndex`.

    `labels` has one for each of the store's rows, and `options` are those of `Index.search`.
    """

    store: Store
    index: Any
    labels: Sequence[Any]
    k: int
    options: dict[str, Any]

    def of_queries(
        self, names: Sequence[str], vectors: np.ndarray, own_ids: np.ndarray, exclude_self: bool
    ) -> Iterator[NeighborList]:
        """Yield the neighbors of each named query.

        `own_ids` has each query's own row, or -1 if it is not in the store. With `exclude_self`, that row is left
        out.
        """
        check_range("k", self.k, 1, np.inf, whole=True)
        found = self.index.search(vectors, self.k + 1 if exclude_self else self.k, **self.options)
        # For each query: a list of distances, one of ids, one of angles, and one that says which are mirrored.
        results = zip(*(array.tolist() for array in found), strict=True)
        for name, own_id, result in zip(names, own_ids.tolist(), results, strict=True):
            label = None if own_id < 0 else self.labels[own_id]
            # An id of -1 fills a place for which the store has no row.
            left_out = (-1, own_id) if exclude_self else (-1,)
            neighbors: list[Neighbor] = []
            for distance, id, *pose in zip(*result, strict=True):
                if id not in left_out:
                    stored = self.store.paths[id], self.labels[id]
                    neighbors.append(Neighbor(name, label, len(neighbors) + 1, *stored, distance, *pose))
            yield NeighborList(name, own_id >= 0, label, neighbors[: self.k])

    def of_stored(self) -> Iterator[NeighborList]:
        """Yield the nearest other images of every stored image, in the order of the rows."""
        first_id = 0
        for paths, vectors in self.store.chunks():
            ids = np.arange(first_id, first_id + len(paths))
            for start in range(0, len(paths), _QUERIES_PER_BATCH):
                batch = slice(start, start + _QUERIES_PER_BATCH)
                yield from self.of_queries(paths[batch], vectors[batch], ids[batch], exclude_self=True)
            first_id += len(paths)


def as_table(lists: Iterable[NeighborList]) -> ResultTable:
    """Return a table with a row for each query and neighbor."""
    return ResultTable(_COLUMNS, (neighbor for result in lists for neighbor in result.neighbors))


def neighbor_table(
    store: Store | str | os.PathLike,
    queries: Any = None,
    k: int = 10,
    *,
    masks: str | os.PathLike | None = None,
    object: str | None = None,
    exclude_self: bool = False,
    labels: Any = None,
    label_pattern: str | None = None,
    file_column: str | int | None = None,
    label_column: str | int | None = None,
    device: str = "auto",
    n_jobs: int | None = None,
    **options: Any,
) -> pa.Table:
    """List the nearest stored images of query files, or of every stored image.

    Parameters
    ----------
    store : Store or path
        The images to search among.
    queries : path or list of paths, optional
        Folders, images or archives. By default every stored image is a query, and does not find itself.
        An imported store takes its own images, and `.npy` files of vectors.
    k : int
        How many neighbors to list for each query.
    masks : path, optional
        A folder with the queries' masks, as in `extract`.
    object : {"auto", "central", "largest", "whole"}, optional
        How to find the object of a query without a mask, as in `FHD`. By default the store's setting is used.
    exclude_self : bool
        Whether a query that is in the store leaves out its own row.
    labels : path, DataFrame, dict, Series or list, optional
        The stored images' class labels, as in `evaluate`. By default they are the names of their folders.
    label_pattern : str, optional
        A regular expression whose first group, searched in the stored path, is the label.
    file_column, label_column : str or int, optional
        The columns of a table of labels, each by its heading or its number from 1.
    device : str
        Where to compute: "auto", "cpu", "cuda" or "cuda:N".
    n_jobs : int, optional
        The number of CPU threads. By default all cores are used.
    **options
        The options of `Index.search`, such as `invariance` and `weights`.

    Returns
    -------
    pyarrow.Table
        A row for each query and neighbor, with the columns query, query_label, rank, path, label, distance,
        angle and mirrored. A query from outside the store has no label.

    Raises
    ------
    ImageError
        If a query cannot be described.

    Examples
    --------
    >>> from pathlib import Path
    >>> from PIL import Image
    >>> import fhdgpu
    >>> Path("images").mkdir()
    >>> for name in "red", "darkred", "blue":
    ...     Image.new("RGB", (9, 9), name).save(f"images/{name}.png")
    >>> store = fhdgpu.extract("images", "colors.fhd", fhdgpu.ColorHistogram(object="whole"))
    >>> fhdgpu.neighbor_table(store, k=1).select(["query", "path"]).to_pylist()[-1]
    {'query': 'red.png', 'path': 'darkred.png'}
    """
    store = as_store(store)
    row_labels = store_labels(
        store, labels, label_pattern=label_pattern, file_column=file_column, label_column=label_column
    )
    search = NeighborSearch(store, store.index(device=device, n_jobs=n_jobs), row_labels, k, options)
    if queries is None:
        if masks is not None or object is not None:
            raise ValueError("`masks` and `object` apply to query images, and none are given.")
        return as_table(search.of_stored()).to_arrow()
    inputs = Inputs(queries, masks, "skip" if object is None else "find", may_be_absent=store.is_imported)
    described = describe_queries(store, inputs, object, device=device, n_jobs=n_jobs)
    if described.skipped:
        name, cause = described.skipped[0]
        raise ImageError(cause, name)
    return as_table(
        search.of_queries(described.names, described.vectors, described.ids, exclude_self)
    ).to_arrow()
