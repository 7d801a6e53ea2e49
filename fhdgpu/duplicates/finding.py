"""Finding the duplicates in a store, or those of new images."""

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
from .contents import FileContents, Name, read_contents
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
    threshold : float, optional
        Also leave out copies whose `distance` is above this. Confirming a copy needs no threshold.
    images : path or list of paths, optional
        Folders, files or archives to check against the store and each other, without adding them.
        Only the groups that hold one of them are returned.
    invariance : {"both", "mirror", "rotation", "none"}
        Whether mirrored images, turned images, both or neither count as copies.
    device : str
        It must be usable, but files are decoded and compared on the CPU.
    n_jobs : int, optional
        The number of threads; all cores by default.
    progress : function, optional
        It is called with the amount of work done and the total so far.

    Returns
    -------
    list of lists of Duplicate
        Each group starts with the file to keep.

    Examples
    --------
    >>> import tempfile
    >>> import fhdgpu
    >>> from PIL import Image
    >>> folder = tempfile.mkdtemp()
    >>> image = Image.effect_mandelbrot((300, 200), (-2, -1, 1, 1), 30)
    >>> image.save(f"{folder}/large.png")
    >>> image.resize((150, 100)).save(f"{folder}/small.jpg")
    >>> [group] = fhdgpu.find_duplicates(fhdgpu.extract(folder, f"{folder}/images.fhd"))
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
    """Do what `find_duplicates` does, and return the files that were left out too."""
    accepts = _acceptance(threshold, invariance)
    resolve_device(device)
    report_progress = progress or (lambda done, total: None)
    names, missing, unusable = _list_names(as_store(store), images)
    with single_threaded_libraries():
        contents = read_contents(names, n_jobs, lambda done: report_progress(done, len(names)))
    is_checked = np.array([any(name.is_checked for name in same) for same in contents.names], bool)
    pairs = propose_pairs(contents.signatures, is_checked, n_jobs)

    groups: list[Group] = []
    done = len(names)
    total = len(names) + len(np.unique(pairs))
    with single_threaded_libraries():
        for n_contents, found in form_groups(contents, pairs, accepts, n_jobs):
            groups += found
            done += n_contents
            report_progress(done, total)
    grouped = {content for group in groups for content in (group.best, *group.matches)}
    groups += [Group(i, {}) for i, same in enumerate(contents.names) if len(same) > 1 and i not in grouped]
    listed = [
        _list_files(group, contents) for group in groups if is_checked[[group.best, *group.matches]].any()
    ]
    return DuplicateReport(
        sorted(listed), missing, sorted({*unusable, *contents.skipped}), contents.n_aliases
    )


def _acceptance(threshold: float | None, invariance: str) -> Callable[[Match], bool]:
    """Return the test of whether a confirmed match is one that the caller asks for."""
    if invariance not in _EXCLUDED_EDITS:
        raise ValueError(f"`invariance` must be 'both', 'mirror', 'rotation' or 'none', not {invariance!r}.")
    if threshold is not None and not threshold >= 0:
        raise ValueError(f"`threshold` must be 0 or more, not {threshold!r}.")
    max_distance = np.inf if threshold is None else threshold
    return lambda match: (
        match.distance <= max_distance and _EXCLUDED_EDITS[invariance].isdisjoint(match.edits[0])
    )


def _list_names(store: Store, images: Any) -> tuple[list[Name], list[str], list[tuple[str, str]]]:
    """Return the files to read, the stored paths that are gone, and the files that cannot be used, with causes."""
    new: list[Entry] = []
    if images is not None:
        new = list(Inputs(images).entries(store.root, leave_out=[os.fspath(store.path)]))
        if not new:
            raise ValueError("There are no images to check.")
    find_file = FileFinder()
    names = [Name(path, find_file(resolve(path, store.root)), True, images is None) for path in store.paths]
    if names and all(name.file.problem for name in names):
        raise ValueError(
            f"None of the images of {store.path} is in {store.root} now ({names[0].path}: {names[0].file.problem}). "
            "Duplicates are confirmed on the files themselves. If they have moved, run `extract` on their new folder."
        )
    missing = [name.path for name in names if name.file.problem]
    names += [Name(entry.path, entry.file, False, True) for entry in new]
    unusable = [(entry.path, entry.problem) for entry in new if entry.problem]
    return [name for name in names if not name.file.problem], missing, unusable


def _list_files(group: Group, contents: FileContents) -> list[Duplicate]:
    """Return the files of a group: the one to keep, and then the others from the most alike."""
    best, *same_bytes = contents.names[group.best]
    files = [Duplicate(best.path, 0.0, "best", (), not best.is_stored)]
    files += [Duplicate(name.path, 0.0, "identical bytes", (), not name.is_stored) for name in same_bytes]
    for content, match in sorted(
        group.matches.items(), key=lambda item: (not item[1].is_identical, item[1].distance)
    ):
        kind = "identical pixels" if match.is_identical else "edited"
        for name in contents.names[content]:
            files.append(Duplicate(name.path, match.distance, kind, match.edits[1], not name.is_stored))
    return files
