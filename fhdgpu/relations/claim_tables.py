"""Reading claims, such as "cup, left of, plate", from a CSV file, a data frame or a list."""

import os
from collections.abc import Mapping
from typing import Any, NamedTuple

from ..text_tables import choose_columns, clean_text, read_columns
from .readers.columns import id_text

# A table without a header has these columns in this order, with or without the first.
_HEADINGS = {
    "image": "image imageid filename file imagename imagefile imagepath path scene img",
    "a": "a aid alabel subject subjectid subjectlabel subj argument object1 obj1 objecta source object",
    "relation": "relation claim predicate preposition relationship rel direction position main",
    "b": "b bid blabel referent reference target object2 obj2 objectb object objectid objectlabel obj",
}


class Claim(NamedTuple):
    """The statement that the object `a` has a relation to the object `b`, as the user wrote it."""

    image: str  # empty if it is made of every image
    a: str
    relation: str
    b: str


class Claims(NamedTuple):
    """A table of claims."""

    rows: list[Claim]
    headings: dict[
        str, str
    ]  # the simplified heading of each column, which may say that it holds ids or labels

    @property
    def images(self) -> frozenset[str] | None:
        """The images that the claims are about, or None if one is about all."""
        images = frozenset(claim.image for claim in self.rows)
        return None if "" in images or not images else images


def read_claims(source: Any) -> Claims:
    """Return the claims in a CSV file, a data frame, an Arrow table, or a list of tuples or dictionaries."""
    headings = {column: names.split() for column, names in _HEADINGS.items()}
    if isinstance(source, str | os.PathLike):
        columns = read_columns(source, headings, optional=["image"])
    else:
        rows = _rows_of(source) or [["a", "relation", "b"]]
        columns = choose_columns(rows, headings, ["image"], "claims")
    return Claims([Claim(**{"image": "", **cells}) for cells in columns.rows.values()], columns.headings)


def _rows_of(table: Any) -> list[list[str]]:
    """Return the cells of a table in memory as text, below its header if it has one."""
    if hasattr(table, "to_pylist"):
        table = table.to_pylist()
    elif hasattr(table, "columns"):
        table = [
            dict(zip(table.columns, row, strict=True))
            for row in zip(*(table[name] for name in table.columns), strict=True)
        ]
    rows = list(table)
    if any(isinstance(row, str) for row in rows):
        raise ValueError('claims must be a list of rows, such as [("cup", "left of", "plate")].')
    if rows and isinstance(rows[0], Mapping):
        header = list(dict.fromkeys(key for row in rows for key in row))
        rows = [header, *([row.get(key) for key in header] for row in rows)]
    return [list(map(_text_of, row)) for row in rows]


def _text_of(value: Any) -> str:
    """Return a cell as text, which is empty for None and for NaN."""
    return (
        "" if value is None or (isinstance(value, float) and value != value) else clean_text(id_text(value))
    )
