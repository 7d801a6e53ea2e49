"""`find_duplicates`, which finds the duplicates in a folder or store, or those of new images."""

import logging
import os
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from ..store import Store
from .contents import FileName, read_contents
from .examination import Match
from .grouping import choose_references, find_replacements, join_groups
from .listing import Listing, list_files
from .matching import Matcher
from .results import Duplicate, DuplicateReport
from .workers import single_threaded_libraries

_log = logging.getLogger("fhdgpu")

# For each invariance, the edits that make an image count as another one.
_EXCLUDED_EDITS = {
    "both": set(),
    "mirror": {"turned"},
    "rotation": {"mirrored"},
    "mode": {"mirrored"},
    "none": {"mirrored", "turned"},
}


def find_duplicates(
    store: Store | str | os.PathLike,
    threshold: float | None = None,
    *,
    images: Any = None,
    labels: Any = None,
    invariance: str = "both",
    n_jobs: int | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> list[list[Duplicate]]:
    """Find the files that are copies of one image, and those among them that are not needed.

    `keep` is false only where a file that is kept has the same class and shows all that this one does, at least as
    well. Other copies are listed with their edits, for a person to decide. Nothing is changed or deleted. Files that
    are gone or cannot be read are left out, with a logged warning.

    Parameters
    ----------
    store : Store or path
        A folder or archive of images, or a store. A store only says which files to read, as they are now.
    threshold : float, optional
        Also leave out the copies whose `distance` is above this. Confirming a copy needs no threshold.
    images : path or list of paths, optional
        Folders, files or archives to check against those and each other, without adding them.
        Only the groups that hold one of them are returned.
    labels : path, DataFrame, dict, Series, list or False, optional
        The images' class labels, as in `evaluate`. By default they are the names of their folders, so copies in
        different folders are all kept. With False, folders are not classes.
    invariance : {"both", "mirror", "rotation", "none"}
        Whether both mirrored and rotated images count as copies, or only one kind, or neither.
    n_jobs : int, optional
        The number of threads or, from 20,000 files on, processes. By default all cores are used.
    progress : callable, optional
        It is called with the amount of work that is done and the total known so far.

    Returns
    -------
    list of lists of Duplicate
        Each group starts with its likeliest original, and may hold several files to keep.

    Examples
    --------
    >>> from pathlib import Path
    >>> from PIL import Image
    >>> import fhdgpu
    >>> Path("photos").mkdir()
    >>> image = Image.effect_mandelbrot((300, 200), (-2, -1, 1, 1), 30)
    >>> image.save("photos/large.png")
    >>> image.resize((150, 100)).save("photos/small.jpg")
    >>> [group] = fhdgpu.find_duplicates("photos")
    >>> [(copy.path, copy.keep, copy.edits) for copy in group]
    [('large.png', True, ()), ('small.jpg', False, ('resized',))]
    """
    report = report_duplicates(list_files(store, images, labels), threshold, invariance, n_jobs, progress)
    if report.skipped:
        _log.warning("%d files were skipped, such as %s: %s", len(report.skipped), *report.skipped[0])
    return report.groups


def report_duplicates(
    listing: Listing,
    threshold: float | None = None,
    invariance: str = "both",
    n_jobs: int | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> DuplicateReport:
    """Return the groups that `find_duplicates` finds among the listed files, with the files that were left out."""
    accepts = _match_filter(threshold, invariance)
    report_progress = progress or (lambda done, total: None)
    n_files = len(listing.names)
    with single_threaded_libraries():
        contents = read_contents(listing.names, n_jobs, lambda done: report_progress(done, n_files))
        matcher = Matcher(
            contents, accepts, n_jobs, lambda done, total: report_progress(n_files + done, n_files + total)
        )
        is_checked = np.array([any(name.is_checked for name in files) for files in contents.names], bool)
        # A content that matches no other is still a group if several files have it.
        groups = [
            group
            for group in join_groups(matcher, is_checked)
            if len(group) > 1 or len(contents.names[group[0]]) > 1
        ]
        replacements = find_replacements(matcher, groups)
        references = choose_references(matcher, groups, replacements)
    listed = sorted(
        (_describe_files(group, replacements, matcher) for group in references),
        key=lambda group: group[0].path,
    )
    return DuplicateReport(listed, sorted({*listing.unusable, *contents.skipped}))


def _match_filter(threshold: float | None, invariance: str) -> Callable[[Match], bool]:
    """Check two arguments, and return a function that tells whether a confirmed match is one that they ask for."""
    if invariance not in _EXCLUDED_EDITS:
        raise ValueError(f"`invariance` must be 'both', 'mirror', 'rotation' or 'none', not {invariance!r}.")
    if threshold is not None and not threshold >= 0:
        raise ValueError(f"`threshold` must be 0 or more, not {threshold!r}.")
    max_distance = np.inf if threshold is None else threshold
    return lambda match: (
        match.distance <= max_distance and _EXCLUDED_EDITS[invariance].isdisjoint(match.edits)
    )


def _describe_files(
    references: dict[int, int], replacements: dict[int, int], matcher: Matcher
) -> list[Duplicate]:
    """Return a group's files: the likeliest original, and then the others from the most alike.

    `references` gives the content that each member is described against. The replaced members come last.
    """
    names = matcher.contents.names
    kept: dict[tuple[int, Any], FileName] = {}  # by content and label; under None, the first with any label
    files = []
    for content, other_content in references.items():
        for name in names[content]:
            # A file is described against the one that makes it needless, or else against the closest that does not.
            source = replacements.get(content, content)
            substitute = kept.get((source, name.label)) or kept.get((content, name.label))
            reference = substitute or kept.get((content, None)) or names[other_content][0]
            if substitute is None:
                kept[content, name.label] = name
                kept.setdefault((content, None), name)
            file = Duplicate(name.path, keep=substitute is None or name.is_linked, is_new=not name.is_stored)
            if reference is not name:
                match = None if reference in names[content] else matcher.matches[other_content][content]
                file = _described_against(file, name.label, reference, match)
            files.append(file)
    return files[:1] + sorted(files[1:], key=lambda file: (file.distance, file.kind != "identical bytes"))


def _described_against(file: Duplicate, label: Any, reference: FileName, match: Match | None) -> Duplicate:
    """Return a file's record with how it differs from another file, which has the same bytes if there is no match."""
    has_conflict = None not in (label, reference.label) and label != reference.label
    file = replace(
        file, reference=reference.path, conflict=f"{label} vs. {reference.label}" if has_conflict else None
    )
    if match is None:
        return replace(file, kind="identical bytes")
    kind = "edited" if match.edits else "identical pixels"
    return replace(file, kind=kind, distance=match.distance, edits=match.edits)
