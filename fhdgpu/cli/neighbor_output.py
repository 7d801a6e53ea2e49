"""The results of `fhdgpu search` as text, JSON or a figure."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from ..curation.neighbors import NeighborList, NeighborSearch
from ..inputs import Entry
from ..outputs import printable
from ..store import StoredImages
from .terminal import print_heading, print_message, print_records

PLOTTED_QUERIES = 12
PLOTTED_NEIGHBORS = 12


def print_lists(lists: Iterable[NeighborList], with_poses: bool, with_labels: bool) -> None:
    """Print a heading and a table of neighbors for each query."""
    formats = {"rank": "{}", "distance": "{:.5f}"}
    formats |= {"angle": "{:g}°", "mirrored": ""} if with_poses else {}
    formats |= {"label": "", "path": ""} if with_labels else {"path": ""}
    for number, result in enumerate(lists):
        print_heading(result.query, is_first=number == 0)
        print_records((found._asdict() for found in result.neighbors), formats)


def json_data(lists: Iterable[NeighborList], with_labels: bool) -> Iterator[dict[str, Any]]:
    """Yield a dictionary for each query, which holds one for each of its neighbors."""
    names = ["path", *(["label"] if with_labels else []), "distance", "angle", "mirrored"]
    for result in lists:
        neighbors = [{name: getattr(found, name) for name in names} for found in result.neighbors]
        yield {"query": result.query, "neighbors": neighbors}


def draw_lists(
    search: NeighborSearch, lists: Sequence[NeighborList], queries: Sequence[Entry] | None, object: str
) -> Any:
    """Return a figure of the lists. `queries` are their files, or None if they are stored images."""
    from .. import figures

    images = StoredImages(search.store)
    # The figure has a row of tiles for each query: the query, and then its neighbors.
    rows = []
    captions = []
    correct = []
    missing = []
    for number, result in enumerate(lists):
        shown = result.neighbors[:PLOTTED_NEIGHBORS]
        query = images.entry(result.query) if queries is None else queries[number]
        entries = [query, *(images.entry(found.path) for found in shown)]
        missing += [entry.path for entry in entries if entry.file.problem and entry.file.path]
        rows.append(list(map(images.picture, entries)))
        captions.append([_caption(result.query, result.label)])
        captions[-1] += [f"{_caption(found.path, found.label)}\n{found.distance:.3g}" for found in shown]
        # A query from outside the store has a label if its folder is named like a class.
        folder = Path(query.file.path).parent.name
        expected = folder if not result.is_stored and folder in search.labels else result.label
        correct.append([found.label == expected if expected and found.label else None for found in shown])
    if missing:
        print_message(
            f"{missing[0]} is no longer there, so its tile is blank. If files have moved, run `extract` again."
        )
    return figures.neighbors(rows, captions, correct, object=object)


def _caption(path: str, label: str | None) -> str:
    """Return the text under a tile: the class label and file name, or the whole path if there is no label."""
    return f"{printable(label)}\n{printable(path.rpartition('/')[2])}" if label else printable(path)
