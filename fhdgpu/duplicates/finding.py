"""This module holds `find_duplicates`, which finds the duplicates in a store, or those of new images."""

import logging
import os
from collections.abc import Callable
from typing import Any

import numpy as np

from ..backends import resolve_device
from ..inputs import Entry, FileFinder, Inputs, resolve
from ..store import Store, as_store
from .candidates import propose_pairs
from .comparison import Match
from .contents import FileContents, FileName, read_contents
from .grouping import Group, form_groups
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
    invariance: str = "both",
    device: str = "auto",
    n_jobs: int | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> list[list[Duplicate]]:
    """Find the files that are copies of one image, and the best one to keep of each.

    The store only says which files to look at, so its method does not matter. Each file is read as it is now,
    and each copy is confirmed against the file to keep on aligned pixels. Nothing is changed or deleted. Files
    that are gone or cannot be read are left out, with a logged warning.

    Parameters
    ----------
    store : Store or path
        The store whose files are searched.
    threshold : float, optional
        Also leave out the copies whose `distance` is above this. Confirming a copy needs no threshold.
    images : path or list of paths, optional
        Folders, files or archives to check against the store and each other, without adding them.
        Only the groups that hold one of them are returned.
    invariance : {"both", "mirror", "rotation", "none"}
        Whether both mirrored and rotated images count as copies, or only one kind, or neither.
    device : str
        It must name a usable device, but files are always decoded and compared on the CPU.
    n_jobs : int, optional
        The number of threads or, from 20,000 files on, processes. By default all cores are used.
    progress : callable, optional
        It is called with the amount of work that is done and the total known so far.

    Returns
    -------
    list of lists of Duplicate
        Each group starts with the file to keep. A `Duplicate` unpacks as `(path, distance)`, and has the attributes
        `path`, `distance`, `keep`, `kind`, `edits` and `is_new`.

    Examples
    --------
    >>> from pathlib import Path
    >>> from PIL import Image
    >>> import fhdgpu
    >>> Path("photos").mkdir()
    >>> image = Image.effect_mandelbrot((300, 200), (-2, -1, 1, 1), 30)
    >>> image.save("photos/large.png")
    >>> image.resize((150, 100)).save("photos/small.jpg")
    >>> [group] = fhdgpu.find_duplicates(fhdgpu.extract("photos", "photos.fhd"))
    >>> [(copy.path, copy.keep, copy.edits) for copy in group]
    [('large.png', True, ()), ('small.jpg', False, ('resized',))]
    """
    report = report_duplicates(
        store,
        threshold,
        images=images,
        invariance=invariance,
        device=device,
        n_jobs=n_jobs,
        progress=progress,
    )
    if report.missing:
        _log.warning(
            "%d stored files, such as %s, are no longer there.", len(report.missing), report.missing[0]
        )
    if report.skipped:
        _log.warning("%d files were skipped, such as %s: %s", len(report.skipped), *report.skipped[0])
    return report.groups


def report_duplicates(
    store: Store | str | os.PathLike,
    threshold: float | None = None,
    *,
    images: Any = None,
    invariance: str = "both",
    device: str = "auto",
    n_jobs: int | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> DuplicateReport:
    """Return the groups that `find_duplicates` finds for the same arguments, with the files that were left out."""
    accepts = _match_filter(threshold, invariance)
    resolve_device(device)  # This only checks the name.
    report_progress = progress or (lambda done, total: None)
    names, missing, unusable = _list_names(as_store(store), images)
    with single_threaded_libraries():
        contents = read_contents(names, n_jobs, lambda done: report_progress(done, len(names)))
    is_checked = np.array([any(name.is_checked for name in files) for files in contents.names], bool)
    pairs = propose_pairs(contents.signatures, is_checked, n_jobs)

    groups: list[Group] = []
    done = len(names)
    total = len(names) + len(np.unique(pairs))
    with single_threaded_libraries():
        for n_contents, found in form_groups(contents, pairs, accepts, n_jobs):
            groups += found
            done += n_contents
            report_progress(done, total)

    # A content that matches no other is still a group if several files have it.
    grouped = {content for group in groups for content in group.members}
    for content, files in enumerate(contents.names):
        if len(files) > 1 and content not in grouped:
            groups.append(Group(content, {}))
    listed = [_list_files(group, contents) for group in groups if is_checked[group.members].any()]
    skipped = sorted({*unusable, *contents.skipped})
    return DuplicateReport(sorted(listed), missing, skipped, contents.n_aliases)


def _match_filter(threshold: float | None, invariance: str) -> Callable[[Match], bool]:
    """Check two arguments, and return a function that tells whether a confirmed match is one that they ask for."""
    if invariance not in _EXCLUDED_EDITS:
        raise ValueError(f"`invariance` must be 'both', 'mirror', 'rotation' or 'none', not {invariance!r}.")
    if threshold is not None and not threshold >= 0:
        raise ValueError(f"`threshold` must be 0 or more, not {threshold!r}.")
    max_distance = np.inf if threshold is None else threshold
    return lambda match: (
        match.distance <= max_distance and _EXCLUDED_EDITS[invariance].isdisjoint(match.first_edits)
    )


def _list_names(store: Store, images: Any) -> tuple[list[FileName], list[str], list[tuple[str, str]]]:
    """Return the files to read, the stored paths that are gone, and the files that cannot be used, with causes."""
    new: list[Entry] = []
    if images is not None:
        new = list(Inputs(images).entries(store.root, leave_out=[os.fspath(store.path)]))
        if not new:
            raise ValueError("There are no images to check.")
    find_file = FileFinder()
    names = [
        FileName(path, find_file(resolve(path, store.root)), is_stored=True, is_checked=images is None)
        for path in store.paths
    ]
    if names and all(name.file.problem for name in names):
        raise ValueError(
            f"None of the images of {store.path} is in {store.root} now ({names[0].path}: {names[0].file.problem}). "
            "Duplicates are confirmed on the files themselves. If they have moved, run `extract` on their new folder."
        )
    missing = [name.path for name in names if name.file.problem]
    names += [FileName(entry.path, entry.file, is_stored=False, is_checked=True) for entry in new]
    unusable = [(entry.path, entry.problem) for entry in new if entry.problem]
    return [name for name in names if not name.file.problem], missing, unusable


def _list_files(group: Group, contents: FileContents) -> list[Duplicate]:
    """Return the files of a group: the one to keep, and then the others from the most alike."""
    best, *same_bytes = contents.names[group.best]
    files = [Duplicate(best.path, 0.0, "best", (), not best.is_stored)]
    files += [Duplicate(name.path, 0.0, "identical bytes", (), not name.is_stored) for name in same_bytes]
    matches = group.matches
    for content in sorted(
        matches, key=lambda other: (not matches[other].is_identical, matches[other].distance)
    ):
        match = matches[content]
        kind = "identical pixels" if match.is_identical else "edited"
        for name in contents.names[content]:
            files.append(Duplicate(name.path, match.distance, kind, match.second_edits, not name.is_stored))
    return files
