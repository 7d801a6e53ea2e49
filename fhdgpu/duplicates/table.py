"""Groups of duplicates as a table."""

from collections.abc import Sequence

from ..outputs import Cell, Table
from .results import Duplicate

_COLUMNS = {
    "group": Cell.INTEGER,
    "path": Cell.PATH,
    "distance": Cell.NUMBER,
    "keep": Cell.BOOLEAN,
    "kind": Cell.TEXT,
    "edits": Cell.TEXT,
    "new": Cell.BOOLEAN,
}


def duplicates_table(groups: Sequence[Sequence[Duplicate]]) -> Table:
    """Return a row for each file. Groups are numbered from 1."""
    rows = [
        (number, copy.path, round(copy.distance, 6), copy.keep, copy.kind, " ".join(copy.edits), copy.is_new)
        for number, group in enumerate(groups, 1)
        for copy in group
    ]
    return Table(_COLUMNS, rows)
