"""What a search for duplicates returns."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Duplicate:
    """This record is one file in a group of duplicates.

    Attributes
    ----------
    path : str
        Relative to the folder or to the store's `root`, also for a file that is not in the store.
    distance : float
        The root mean square difference in lightness from `reference`, once both are aligned; from 0 to 1.
    keep : bool
        False only if `reference` is kept, has this file's class, and shows all that it does, at least as well.
    kind : str
        "best" for the first file of a group. For the others, "identical bytes", "identical pixels" or "edited".
    edits : tuple of str
        How an edited file differs from `reference`: "resized", "cropped", "padded", "mirrored", "turned",
        "brightened", "saturated", "sharpened", "blurred" and "watermarked"; or else "recompressed".
    is_new : bool
        Whether the file is one of the new `images`.
    reference : str or None
        The path of the file in the group that this one was compared with. The first file has none.
    conflict : str or None
        If this file and `reference` have different class labels, both of them, as in "dog vs. cat".

    Examples
    --------
    >>> from fhdgpu.duplicates import Duplicate
    >>> copy = Duplicate("small/cat.jpg", 0.004, keep=False, kind="edited", edits=("resized",))
    >>> copy.path, copy.keep
    ('small/cat.jpg', False)
    """

    path: str
    distance: float = 0.0
    keep: bool = True
    kind: str = "best"
    edits: tuple[str, ...] = ()
    is_new: bool = False
    reference: str | None = None
    conflict: str | None = None

    def describe(self) -> list[str]:
        """Return short phrases for a caption: whether to keep the file, how it differs, and any conflict of labels."""
        phrases = ["keep" if self.keep else "not needed"]
        if self.reference is not None:
            phrases.append(", ".join(self.edits) or self.kind)
        return [*phrases, f"labels: {self.conflict}"] if self.conflict else phrases


@dataclass(frozen=True)
class DuplicateReport:
    """A report holds the groups of duplicates, and the files that could not be compared."""

    groups: list[list[Duplicate]]
    skipped: list[tuple[str, str]]  # the paths of files that cannot be read, each with the cause
