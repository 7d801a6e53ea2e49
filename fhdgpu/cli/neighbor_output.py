"""The results of `fhdgpu search` as a table, CSV, JSON or a figure."""

from collections.abc import Iterable, Iterator, Sequence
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
        label = None if id is None or self._labels is None else self._labels[id]
        return "" if label is None else str(label)

    def print_tables(self, lists: Iterable[NeighborList], with_poses: bool) -> None:
        columns = ["rank", "distance"]
        columns += ["angle", "mirrored"] if with_poses else []
        columns += ["path"] if self._labels is None else ["label", "path"]
        for number, one in enumerate(lists):
            print_heading(one.query, is_first=number == 0)
            rows = [columns]
            for rank, found in enumerate(one.neighbors, 1):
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
        return as_table(self._store, lists, self._labels).csv_rows()

    def json_data(self, lists: Iterable[NeighborList], with_labels: bool) -> list[dict[str, Any]]:
        data = []
        for one in lists:
            neighbors = []
            for found in one.neighbors:
                path = self._store.paths[found.id]
                label = {"label": self._label(found.id) or None} if with_labels else {}
                pose = {"angle": found.angle, "mirrored": found.mirrored}
                neighbors.append({"path": path, **label, "distance": found.distance, **pose})
            data.append({"query": one.query, "neighbors": neighbors})
        return data

    def figure(self, lists: Sequence[NeighborList], queries: Sequence[Entry] | None, object: str) -> Any:
        """Draw the lists. `queries` are their files, or None if they are stored images."""
        from .. import figures

        pictures = StoredImages(self._store)
        rows, captions, correct = [], [], []
        missing = []
        for number, one in enumerate(lists):
            shown = one.neighbors[:PLOTTED_NEIGHBORS]
            paths = [self._store.paths[found.id] for found in shown]
            query = pictures.entry(one.query) if queries is None else queries[number]
            entries = [query, *map(pictures.entry, paths)]
            missing += [entry.path for entry in entries if entry.file.problem]
            rows.append([entry.sample() for entry in entries])
            captions.append([self._caption(one.query, one.own_id)])
            for path, found in zip(paths, shown, strict=True):
                captions[-1].append(f"{self._caption(path, found.id)}\n{found.distance:.3g}")
            expected = self._expected_label(one, query)
            labels = [self._label(found.id) for found in shown]
            correct.append([label == expected if expected and label else None for label in labels])
        if missing:
            print_message(
                f"{missing[0]} is no longer there, so its tile is blank. If files have moved, run `extract` again."
            )
        return figures.neighbors(rows, captions, correct, object=object)

    def _expected_label(self, one: NeighborList, query: Entry) -> str:
        """Return a query's label. One from outside the store has a label if its folder is named like a class."""
        if one.own_id is not None or self._labels is None:
            return self._label(one.own_id)
        folder = query.file.path.replace("\\", "/").split("/")[-2]
        return folder if folder in self._labels else ""

    def _caption(self, path: str, id: int | None) -> str:
        label = self._label(id)
        return f"{printable(label)}\n{printable(path.rpartition('/')[2])}" if label else printable(path)
