"""This module defines what a search for duplicates returns."""

from dataclasses import dataclass
from typing import Any, NamedTuple


class _PathAndDistance(NamedTuple):
    """These are the two fields that a `Duplicate` unpacks as."""

    path: str
    distance: float


class Duplicate(_PathAndDistance):
    """This record is one file in a group of duplicates. It unpacks as `(path, distance)`.

    Attributes
    ----------
    path : str
        Relative to the store's `root`, also for a file that is not in the store.
    distance : float
        The root mean square difference in lightness from the file to keep, once both are aligned; from 0 to 1.
    keep : bool
        Whether this is the group's best copy.
    kind : str
        "best" for the file to keep. For the others, "identical bytes", "identical pixels" or "edited".
    edits : tuple of str
        For an edited copy, what was done to it: "resized", "cropped", "padded", "mirrored", "turned",
        "brightened" (or darkened) and "watermarked"; or else "recompressed".
    is_new : bool
        Whether the file is not in the store.

    Examples
    --------
    >>> copy = Duplicate("small/cat.jpg", 0.004, "edited", ("resized",))
    >>> path, distance = copy
    >>> path, copy.keep
    ('small/cat.jpg', False)
    """

    kind: str
    edits: tuple[str, ...]
    is_new: bool

    def __new__(
        cls, path: str, distance: float, kind: str = "best", edits: tuple[str, ...] = (), is_new: bool = False
    ) -> "Duplicate":
        """Create the tuple, and keep the other values as attributes, so that they do not unpack."""
        self = super().__new__(cls, path, distance)
        vars(self).update(kind=kind, edits=edits, is_new=is_new)
        return self

    @property
    def keep(self) -> bool:
        """Whether this is the group's best copy."""
        return self.kind == "best"

    def __repr__(self) -> str:
        fields: dict[str, Any] = self._asdict() | vars(self)
        return f"Duplicate({', '.join(f'{name}={value!r}' for name, value in fields.items())})"


@dataclass(frozen=True)
class DuplicateReport:
    """A report holds the groups of duplicates, and the files that could not be compared."""

    groups: list[list[Duplicate]]
    missing: list[str]  # stored paths at which there is no file now
    skipped: list[tuple[str, str]]  # the paths of files that cannot be read, each with the cause
    n_aliases: int  # links and other second names of a file, which are never listed
