"""The results of `fhdgpu search` as a table, CSV, JSON or a figure."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from ..curation.neighbors import NeighborList, as_table
from ..inputs import Entry
from ..outputs import printable
from ..store import Store, StoredImages
from .terminal import print_heading, print_message, print_table

PLOTTED_QUERIES = 12
PLOTTED_NEIGHBORS = 12


class NeighborOutput:
    """Formats neighbor lists. `labels` has one for each row of the store, or is None if none are shown."""

    def __init__(self, store: Store, labels: Sequence[Any] | None) -> None:
        self._store = store
        self._labels = labels

    def _label(self, id: int | None) -> str:
        """Return the class label of a stored row, or "" if there is no row or no label."""
        label = None if id is None or self._labels is None else self._labels[id]
        return "" if label is None else str(label)

    def print_tables(self, lists: Iterable[NeighborList], with_poses: bool) -> None:
        """Print a heading and a table of neighbors for each query."""
        columns = ["rank", "distance"]
        columns += ["angle", "mirrored"] if with_poses else []
        columns += ["path"] if self._labels is None else ["label", "path"]
        for number, result in enumerate(lists):
            print_heading(result.query, is_first=number == 0)
            rows = [columns]
            for rank, found in enumerate(result.neighbors, 1):
                cells = {
                    "rank": str(rank),
                    "distance": f"{found.distance:.5f}",
                    "angle": f"{found.angle:g}°",
                    "mirrored": "yes" if found.mirrored else "no",
                    "label": self._label(found.id),
                    "path": self._store.paths[found.id],
                }
                rows.append([cells[name] for name in columns])
            print_table(rows, numbers=range(3 if with_poses else 2))

    def csv_rows(self, lists: Iterable[NeighborList]) -> Iterator[Sequence[Any]]:
        """Return a header row, and then a row for each neighbor of each query."""
        return as_table(self._store, lists, self._labels).csv_rows()

    def json_data(self, lists: Iterable[NeighborList], with_labels: bool) -> list[dict[str, Any]]:
        """Return a dictionary for each query, which holds one for each of its neighbors."""
        data = []
        for result in lists:
            neighbors = []
            for found in result.neighbors:
                path = self._store.paths[found.id]
                label = {"label": self._label(found.id) or None} if with_labels else {}
                pose = {"angle": found.angle, "mirrored": found.mirrored}
                neighbors.append({"path": path, **label, "distance": found.distance, **pose})
            data.append({"query": result.query, "neighbors": neighbors})
        return data

    def figure(self, lists: Sequence[NeighborList], queries: Sequence[Entry] | None, object: str) -> Any:
        """Return a figure of the lists. `queries` are their files, or None if they are stored images."""
        from .. import figures

        images = StoredImages(self._store)
        # The figure has a row of tiles for each query: the query, and then its neighbors.
        rows = []
        captions = []
        correct = []
        missing = []
        for number, result in enumerate(lists):
            shown = result.neighbors[:PLOTTED_NEIGHBORS]
            paths = [self._store.paths[found.id] for found in shown]
            query = images.entry(result.query) if queries is None else queries[number]
            entries = [query, *map(images.entry, paths)]
            missing += [entry.path for entry in entries if entry.file.problem]
            rows.append([entry.sample() for entry in entries])
            captions.append([self._caption(result.query, result.own_id)])
            for path, found in zip(paths, shown, strict=True):
                captions[-1].append(f"{self._caption(path, found.id)}\n{found.distance:.3g}")
            expected = self._expected_label(result, query)
            labels = [self._label(found.id) for found in shown]
            correct.append([label == expected if expected and label else None for label in labels])
        if missing:
            print_message(
                f"{missing[0]} is no longer there, so its tile is blank. If files have moved, run `extract` again."
            )
        return figures.neighbors(rows, captions, correct, object=object)

    def _expected_label(self, result: NeighborList, query: Entry) -> str:
        """Return a query's label. One from outside the store has a label if its folder is named like a class."""
        if result.own_id is not None or self._labels is None:
            return self._label(result.own_id)
        folder = Path(query.file.path).parent.name
        return folder if folder in self._labels else ""

    def _caption(self, path: str, id: int | None) -> str:
        """Return the text under a tile: the class label and file name, or the whole path if there is no label."""
        label = self._label(id)
        return f"{printable(label)}\n{printable(path.rpartition('/')[2])}" if label else printable(path)
