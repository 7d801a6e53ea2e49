"""Reading claims, such as "cup, left of, plate", from a CSV file, a data frame or a list."""

from typing import Any, NamedTuple

from ..text_tables import read_columns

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
    headings: dict[str, str]  # simplified; they may say that a column holds ids or labels

    @property
    def images(self) -> frozenset[str] | None:
        """The images that the claims are about, or None if one is about all."""
        images = frozenset(claim.image for claim in self.rows)
        return None if "" in images or not images else images


def read_claims(source: Any) -> Claims:
    """Return the claims in any table that `read_columns` takes."""
    columns = read_columns(source, {column: names.split() for column, names in _HEADINGS.items()}, ["image"])
    return Claims([Claim(**{"image": "", **cells}) for cells in columns.rows.values()], columns.headings)
