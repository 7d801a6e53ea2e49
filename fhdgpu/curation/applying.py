"""Applying a review's decisions: writing the cleaned collection into a new folder.

Originals are only ever opened for reading, and every new file is created exclusively.
"""

import logging
import os
import shutil
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from ..inputs import Entry, File, is_archive, is_inside
from ..labels import labels_of, store_labels
from ..outputs import ResultTable, csv_bytes, draft_of
from ..runtime import map_threads
from ..store import UNKNOWN_MASK, FileRecord, Store, StoredImages, as_store
from .decisions import (
    DISMISS,
    LEAVE_OUT,
    RELABEL,
    Decision,
    given_label_options,
    read_decisions,
    reviewed_label_options,
)
from .dismissals import Dismissals
from .placement import class_folders, place_images, place_masks

_MODES = ("copy", "link", "labels")
_CHANGE_COLUMNS = {
    "path": Path,
    "change": str,
    "new_path": Path,
    "old_label": str,
    "label": str,
    "cause": str,
}
_FILES_PER_TASK = 200


class _Plan(NamedTuple):
    """What the cleaned collection consists of."""

    files: dict[str, File]  # the originals, by their new paths
    tables: dict[str, ResultTable]


def apply(
    store: Store | str | os.PathLike,
    decisions: str | os.PathLike,
    output: str | os.PathLike,
    *,
    mode: str = "copy",
    labels: Any = None,
    label_pattern: str | None = None,
    file_column: str | int | None = None,
    label_column: str | int | None = None,
    n_jobs: int | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> dict[str, pa.Table]:
    """Write a store's images to a new folder, as the decisions from its `review` say. No original is changed.

    Every image that is not left out is written, including those that `extract` skipped. Where labels are folder
    names, a relabelled image goes to its new class's folder, and gets a number if its name is taken there. If the
    store has masks, the output has the two folders ``images`` and ``masks``.

    Later reviews, of this store or of the output, do not raise the findings that were dismissed or kept.

    Parameters
    ----------
    store : Store or path
        The store that was reviewed.
    decisions : path
        The CSV file from the review's page. One that is typed needs the columns `path` and `decision`, which is
        "keep", "relabel", "leave out" or "dismiss", and `label` for "relabel". Leaving a file out overrules
        any other decision about it. Without a `finding`, "dismiss" holds for all of a file's cards.
    output : path
        A new or empty folder outside the collection.
    mode : {"copy", "link", "labels"}
        Whether to write copies, symbolic links, or only ``labels.csv`` with the store's own paths. Members of
        archives are unpacked in place of links.
    labels, label_pattern, file_column, label_column : optional
        The labels before the decisions, as in `review`. By default they are those of the review, unless it was
        given them as a Python object.
    n_jobs : int, optional
        The number of threads. By default all cores are used.
    progress : callable, optional
        Called with the number of files that are written and their total.

    Returns
    -------
    dict of pyarrow.Table
        "labels" has the `path` and `label` of each image in the output. "changes" has a row for each stored
        `path` whose `change` is "relabelled", "left out", "dismissed", "moved" or, with a `cause`, "skipped".
        Both are also written as CSV files, except that "labels" is alone in its mode.

    Raises
    ------
    ValueError
        If a decision is invalid, or is about a file that has changed since the review. Nothing is written then.

    Examples
    --------
    >>> from pathlib import Path
    >>> from PIL import Image
    >>> import fhdgpu
    >>> Path("tiles/warm").mkdir(parents=True)
    >>> for color in "red", "blue":
    ...     Image.new("RGB", (9, 9), color).save(f"tiles/warm/{color}.png")
    >>> store = fhdgpu.extract("tiles", "tiles.fhd", fhdgpu.ColorHistogram(object="whole"))
    >>> _ = Path("decisions.csv").write_text("path,decision,label\\nwarm/blue.png,relabel,cold")
    >>> fhdgpu.apply(store, "decisions.csv", "clean")["labels"]["path"].to_pylist()
    ['cold/blue.png', 'warm/red.png']
    """
    if mode not in _MODES:
        raise ValueError(f"mode must be 'copy', 'link' or 'labels', not {mode!r}.")
    store = as_store(store)
    output = Path(output)
    stored_images = StoredImages(store)
    entries = _entries(store, stored_images)
    _check_output(output, store, entries.values())
    decided = read_decisions(decisions, entries)
    dismissals = Dismissals(store)
    _check_unchanged(decided, store, stored_images, dismissals)

    given = given_label_options(labels, label_pattern, file_column, label_column)
    label_options = given or reviewed_label_options(decided)
    old_labels = _old_labels(store, label_options)
    new_labels = _new_labels(decided)
    folders = {} if label_options or mode == "labels" else class_folders(new_labels, old_labels)
    plan = _plan(entries, decided, old_labels, new_labels, folders, mode)

    final_labels = old_labels | new_labels
    settled = {(finding, row.path) for row in decided if row.action != LEAVE_OUT for finding in row.findings}
    dismissals.add((finding, path, final_labels[path]) for finding, path in settled)
    _write(plan, output, mode, dismissals, n_jobs, progress)
    try:
        dismissals.save(store.path)
    except OSError as error:
        logging.getLogger("fhdgpu").warning("%s cannot keep the dismissals: %s.", store.path, error.strerror)
    return {name: table.to_arrow() for name, table in plan.tables.items()}


def _entries(store: Store, stored_images: StoredImages) -> dict[str, Entry]:
    """Return the files of a store's rows and its skipped files, with their masks, by their paths."""
    entries = {path: stored_images.entry(path) for path in store.paths}
    for path in store.skipped:
        # A skipped file has no record that names its mask, and may well have none.
        entry = stored_images.entry_of(FileRecord(path, 0, mask=UNKNOWN_MASK if store.has_masks else ""))
        entries[path] = entry._replace(mask=None) if entry.problem else entry
    return entries


def _check_output(output: Path, store: Store, entries: Iterable[Entry]) -> None:
    """Refuse an output that holds anything, or that lies where the next `extract` would take it for new images."""
    if output.exists() and any(output.iterdir()):
        raise FileExistsError(f"{output} is not empty. Choose a new folder.")
    # The root of a store of archives is merely the folder that they lie in.
    files = (entry.file for entry in entries if not (entry.file.member or entry.file.problem))
    folders = {file.path.rpartition(os.sep)[0] for file in files if not is_archive(file.path)}
    roots = [store.masks_root, store.root if folders else None]
    target = os.path.realpath(output) + os.sep
    for folder in filter(None, [str(store.path), *roots, *folders]):
        if is_inside(target, os.path.realpath(folder)):
            raise ValueError(f"{output} is inside {folder}, which is an input. Choose a folder outside it.")


def _check_unchanged(
    decided: list[Decision], store: Store, stored_images: StoredImages, dismissals: Dismissals
) -> None:
    """Refuse decisions about files that have changed since the review or, for a typed row, since `extract`."""

    def has_changed(decision: Decision) -> bool:
        if decision.digest:
            return decision.digest.lower() != dismissals.digest(decision.path)
        id = store.find(decision.path)
        entry = stored_images.entry(decision.path)
        return not (id is None or entry.file.problem or stored_images.is_unchanged(entry, store._record(id)))

    changed = list(filter(has_changed, decided))
    if changed:
        others = f", as have the files of {len(changed) - 1:,} more rows" if changed[1:] else ""
        raise ValueError(
            f"{changed[0].source}: {changed[0].path} has changed or gone since the review{others}. "
            "Nothing was written. Run `extract` and `review` again; the page keeps your other decisions."
        )


def _old_labels(store: Store, options: dict[str, Any]) -> dict[str, Any]:
    """Return each stored and skipped path's label as text, or None."""
    paths = [*store.paths, *store.skipped]
    if isinstance(options.get("labels"), str | os.PathLike | None):
        labels = labels_of(paths, store.root, **options)
    else:  # A list has labels only for the rows.
        labels = store_labels(store, **options) + [None] * len(store.skipped)
    return {path: None if label is None else str(label) for path, label in zip(paths, labels, strict=True)}


def _new_labels(decided: list[Decision]) -> dict[str, str]:
    """Return the new label of each relabelled path."""
    labels: dict[str, str] = {}
    for source, path, action, label, *_ in decided:
        if action == RELABEL and labels.setdefault(path, label) != label:
            raise ValueError(f"{source}: {path} is relabelled both {labels[path]} and {label}.")
    return labels


def _plan(
    entries: dict[str, Entry],
    decided: list[Decision],
    old_labels: dict[str, Any],
    new_labels: dict[str, str],
    folders: dict[str, str],
    mode: str,
) -> _Plan:
    """Return the files and tables to write. `folders` has the new folder of each image that moves."""
    left_out = {decision.path for decision in decided if decision.action == LEAVE_OUT}
    dismissed = {decision.path for decision in decided if decision.action == DISMISS}
    kept = [path for path in entries if path not in left_out]
    if mode == "labels":
        places = new_paths = {path: path for path in kept}
        files = {}
    else:
        places = place_images((path for path in kept if not entries[path].problem), folders)
        masks = {place: mask for path, place in places.items() if (mask := entries[path].mask)}
        mask_places = place_masks({place: mask.path for place, mask in masks.items()}, places.values())
        new_paths = {path: f"images/{place}" if masks else place for path, place in places.items()}
        files = {new_path: entries[path].file for path, new_path in new_paths.items()}
        files |= {f"masks/{mask_places[place]}": mask for place, mask in masks.items()}

    labels = old_labels | new_labels
    changes: list[tuple[Any, ...]] = []
    for path, old_label in old_labels.items():
        if path in left_out:
            changes.append((path, "left out", None, old_label, None, None))
        elif path not in places:
            changes.append((path, "skipped", None, old_label, None, entries[path].problem))
        elif labels[path] != old_label:
            changes.append((path, "relabelled", new_paths[path], old_label, labels[path], None))
        elif path in dismissed or places[path] != path:
            change = "dismissed" if path in dismissed else "moved"
            changes.append((path, change, new_paths[path], old_label, old_label, None))
    label_rows = [(new_path, labels[path]) for path, new_path in new_paths.items()]
    label_table = ResultTable({"path": Path, "label": str}, label_rows)
    return _Plan(files, {"labels": label_table, "changes": ResultTable(_CHANGE_COLUMNS, changes)})


def _write(
    plan: _Plan,
    output: Path,
    mode: str,
    dismissals: Dismissals,
    n_jobs: int | None,
    progress: Callable[[int, int], None] | None,
) -> None:
    """Write everything into a hidden folder of the output, and move it up only when it is complete."""
    draft = draft_of(output / "draft")
    draft.mkdir(parents=True)
    files = list(plan.files.items())

    def write_some(start: int) -> int:
        some = files[start : start + _FILES_PER_TASK]
        for new_path, file in some:
            _write_file(file, f"{draft}/{new_path}", mode)
        return start + len(some)

    try:
        for folder in {new_path.rpartition("/")[0] for new_path in plan.files}:
            (draft / folder).mkdir(parents=True, exist_ok=True)
        for done in map_threads(write_some, range(0, len(files), _FILES_PER_TASK), n_jobs):
            if progress:
                progress(done, len(files))
        for name in ["labels"] if mode == "labels" else plan.tables:
            with (draft / f"{name}.csv").open("xb") as file:
                file.write(csv_bytes(plan.tables[name].csv_rows()))
        if mode != "labels":
            dismissals.save(draft)
        for child in list(draft.iterdir()):
            child.rename(output / child.name)
    finally:
        shutil.rmtree(draft)


def _write_file(file: File, target: str, mode: str) -> None:
    """Link, copy or unpack a file. A copy keeps its time, by which the older of two duplicates is known."""
    if file.member:
        with open(target, "xb") as copy:  # noqa: PTH123
            copy.write(file.member.read())
    elif mode == "link":
        os.symlink(file.path, target)  # noqa: PTH211
    else:
        with open(file.path, "rb") as original, open(target, "xb") as copy:  # noqa: PTH123
            shutil.copyfileobj(original, copy)
        os.utime(target, ns=(file.modified, file.modified))
