"""Groups of duplicates as a table."""

from collections.abc import Sequence
from pathlib import Path

from ..outputs import ResultTable
from .results import Duplicate

_COLUMNS = {
    "group": int,
    "path": Path,
    "distance": float,
    "keep": bool,
    "kind": str,
    "edits": str,
    "new": bool,
    "reference": Path,
    "conflict": str,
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
