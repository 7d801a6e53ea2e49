"""This module lists groups of duplicates as a table."""

from collections.abc import Sequence

from ..outputs import ColumnType, ResultTable
from .results import Duplicate

_COLUMNS = {
    "group": ColumnType.INTEGER,
    "path": ColumnType.PATH,
    "distance": ColumnType.NUMBER,
    "keep": ColumnType.BOOLEAN,
    "kind": ColumnType.TEXT,
    "edits": ColumnType.TEXT,
    "new": ColumnType.BOOLEAN,
    "reference": ColumnType.PATH,
    "conflict": ColumnType.TEXT,
}


def duplicates_table(groups: Sequence[Sequence[Duplicate]]) -> ResultTable:
    """Return a table with a row for each file of each group. Groups are numbered from 1."""
    rows = [
        (
            number,
            copy.path,
            round(copy.distance, 6),
            copy.keep,
            copy.kind,
            " ".join(copy.edits),
            copy.is_new,
            copy.reference,
            copy.conflict,
        )
        for number, group in enumerate(groups, 1)
        for copy in group
    ]
    return ResultTable(_COLUMNS, rows)
