"""The nearest stored images of query files, or of every stored image, as a table."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ..collection import describe_queries
from ..images import ImageError
from ..inputs import Inputs
from ..labels import store_labels
from ..outputs import ColumnType, ResultTable
from ..parameters import check_range
from ..store import Store, as_store

_QUERIES_AT_ONCE = 2048
_COLUMNS = {
    "query": ColumnType.PATH,
    "query_label": ColumnType.TEXT,
    "rank": ColumnType.INTEGER,
    "path": ColumnType.PATH,
    "label": ColumnType.TEXT,
    "distance": ColumnType.NUMBER,
    "angle": ColumnType.NUMBER,
    "mirrored": ColumnType.BOOLEAN,
}


class Neighbor(NamedTuple):
    """A stored image that was found for a query. The fields are those of `Neighbors`."""

    distance: float
    id: int
    angle: float
    mirrored: bool


@dataclass(frozen=True)
class NeighborList:
    """One query's neighbors, nearest first. `own_id` is the query's row, or None if it is not in the store."""

    query: str
    own_id: int | None
    neighbors: list[Neighbor]


def search_vectors(
    index: Any,
    names: Sequence[str],
    vectors: np.ndarray,
    own_ids: np.ndarray,
    k: int,
    exclude_self: bool,
    **options: Any,
) -> Iterator[NeighborList]:
    """Search an `Index` or a `ClusterIndex` for named queries, whose `own_ids` are -1 if they are not stored."""
    check_range("k", k, 1, np.inf, whole=True)
    found = index.search(vectors, k + exclude_self, **options)
    rows = zip(*(part.tolist() for part in found), strict=True)
    for name, own_id, row in zip(names, own_ids.tolist(), rows, strict=True):
        left_out = (-1, own_id) if exclude_self else (-1,)
        neighbors = [one for one in map(Neighbor, *row) if one.id not in left_out]
        yield NeighborList(name, None if own_id < 0 else own_id, neighbors[:k])


def search_stored(store: Store, index: Any, k: int, **options: Any) -> Iterator[NeighborList]:
    """Yield the nearest other images of every stored image, in the order of the rows."""
    first = 0
    for paths, vectors in store.chunks():
        for start in range(0, len(paths), _QUERIES_AT_ONCE):
            piece = slice(start, start + _QUERIES_AT_ONCE)
            ids = np.arange(first, first + len(paths))[piece]
            yield from search_vectors(index, paths[piece], vectors[piece], ids, k, True, **options)
        first += len(paths)


def as_table(store: Store, lists: Iterable[NeighborList], labels: Sequence[Any] | None) -> ResultTable:
    """Return a table with a row for each query and neighbor. `labels` has one for each of the store's rows."""

    def label_of(id: int | None) -> Any:
        return None if id is None or labels is None else labels[id]

    def rows() -> Iterator[tuple[Any, ...]]:
        for one in lists:
            for rank, found in enumerate(one.neighbors, 1):
                neighbor = store.paths[found.id], label_of(found.id), found.distance
                yield one.query, label_of(one.own_id), rank, *neighbor, found.angle, found.mirrored

    return ResultTable(_COLUMNS, rows())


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
    queries : path or list of paths, optional
        Folders, images or archives. By default every stored image is a query, and does not find itself.
    k : int
        How many neighbors to list for each query.
    masks, object : optional
        The queries' masks as in `extract`, or how to find their objects as in `FHD`.
    exclude_self : bool
        Whether a query that is in the store leaves out its own row.
    labels, label_pattern, file_column, label_column : optional
        As in `evaluate`. By default, labels are the names of folders.
    device, n_jobs, **options
        As in `Index` and its `search`.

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
    >>> import tempfile
    >>> from PIL import Image
    >>> folder = tempfile.mkdtemp()
    >>> for name in "red", "darkred", "blue":
    ...     Image.new("RGB", (9, 9), name).save(f"{folder}/{name}.png")
    >>> store = extract(folder, f"{folder}/colors.fhd", ColorHistogram(object="whole"))
    >>> neighbor_table(store, k=1).select(["query", "path"]).to_pylist()[-1]
    {'query': 'red.png', 'path': 'darkred.png'}
    """
    store = as_store(store)
    names = store_labels(
        store, labels, label_pattern=label_pattern, file_column=file_column, label_column=label_column
    )
    index = store.index(device=device, n_jobs=n_jobs)
    if queries is None:
        lists = search_stored(store, index, k, **options)
    else:
        inputs = Inputs(queries, masks, "skip" if object is None else "find")
        described = describe_queries(store, inputs, object, device=device, n_jobs=n_jobs)
        if described.skipped:
            entry, cause = described.skipped[0]
            raise ImageError(cause, inputs.name_of(entry))
        query_names = list(map(inputs.name_of, described.entries))
        lists = search_vectors(
            index, query_names, described.vectors, described.ids, k, exclude_self, **options
        )
    return as_table(store, lists, names).to_arrow()
