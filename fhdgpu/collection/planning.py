"""Working out what an extraction has to do, given what the store already holds."""

import itertools
import logging
import os
from collections.abc import Collection
from dataclasses import dataclass

from ..descriptors import Descriptor
from ..inputs import EntryList, Inputs, Presence, is_inside
from ..store import Slot, Store, StoredImages, Writer
from .migration import FormatOneRows
from .recognition import Recognizer
from .survey import Listing, Survey

_log = logging.getLogger("fhdgpu")


@dataclass(frozen=True)
class Plan:
    """The work that is left once all files that the store knows have been recognized."""

    #: The files to describe.
    entries: EntryList
    #: By a file's path, the records that its new record replaces.
    replaced: dict[str, list[Slot]]
    #: The records to drop at once.
    dropped: list[Slot]


def find_root(store: Store, inputs: Inputs) -> str:
    """Return the store's root, or the inputs' folder if the store's images have moved there.

    The root is the folder that a store's relative paths start from.
    """
    if not len(store):
        return inputs.folder
    if inputs.folder == store.root or is_inside(inputs.folder, store.root):
        return store.root
    are_in_inputs = StoredImages(store, inputs.folder, inputs.masks).are_here()
    if not are_in_inputs or StoredImages(store).are_here():
        return store.root
    _log.info("The images have moved from %s to %s.", store.root, inputs.folder)
    return inputs.folder


def plan(writer: Writer, listing: Listing, descriptor: Descriptor, prune: bool) -> Plan:
    """Update the records of files that the store knows by their content, and return what is left to do.

    A record is what the store knows of one file: a row if it was described, or a skip if that failed. A slot is a
    record's shard and its row there. With `prune`, the rows of files that are gone are to be dropped.
    """
    format_1 = FormatOneRows(device=descriptor.device, n_jobs=descriptor.n_jobs)
    recognizer = Recognizer(writer, listing, format_1, descriptor.n_jobs)
    survey = Survey(writer.store, listing)
    for update_records in recognizer.confirm_in_place, recognizer.follow_renames:
        if update_records(survey):
            survey = Survey(writer.reopen(), listing)

    replaced: dict[str, list[Slot]] = {}
    unusable: dict[
        str, str
    ] = {}  # By path, the cause for each file that keeps its row although it has changed.
    for slot, entry in survey.changed_rows():
        if entry.problem or recognizer.is_unreadable(entry.path):
            unusable[entry.path] = entry.problem or "it cannot be read"
        else:
            replaced[entry.path] = [slot]
    renamed = format_1.renamed(writer.store, listing, survey)
    for slot, entry in survey.changed_skips():
        replaced[entry.path] = [slot]
    for path, slot in renamed.items():
        replaced.setdefault(path, []).append(slot)

    entries = survey.unmatched
    if unusable:
        path, cause = next(iter(unusable.items()))
        _log.warning(
            "%d files keep their rows but cannot be used now, such as %s: %s", len(unusable), path, cause
        )
        entries = EntryList(entry for entry in entries if entry.path not in unusable)

    # Forget the failures of files that lie within this run's inputs but were not listed.
    dropped = [
        slot for slot, path in survey.unlisted_skips() if listing.inputs.input_of(listing.absolute(path))
    ]
    dropped += _rows_to_prune(survey, listing, set(renamed.values()), prune)
    return Plan(entries, replaced, dropped)


def _inputs_with_images(listing: Listing) -> set[str]:
    """Return the inputs in which at least one usable file was listed.

    An input is a path that the caller named, such as a folder or an archive.
    """
    folders = (os.path.dirname(entry.file.path) for entry in listing.entries if not entry.file.problem)
    # The files of one folder are listed together, so `groupby` gives each folder about once.
    return {
        given for folder, _ in itertools.groupby(folders) for given in listing.inputs.inputs_above(folder)
    }


def _rows_to_prune(survey: Survey, listing: Listing, renamed: Collection[Slot], prune: bool) -> list[Slot]:
    """Report the rows whose files were not listed, and return those that `prune` drops.

    A row is dropped only if its file is gone from an input that this run named and found images in.
    The rows in `renamed` are left alone.
    """
    if not survey.has_unlisted_rows:
        return []
    inputs = listing.inputs
    with_images = _inputs_with_images(listing)
    gone: list[Slot] = []
    out_of_reach: list[str] = []
    elsewhere: list[str] = []
    for slot, path in survey.unlisted_rows():
        absolute = listing.absolute(path)
        given = inputs.input_of(absolute)
        if slot in renamed or (given is None and not prune):
            continue
        presence = listing.presence(absolute)
        if presence is Presence.PRESENT:
            continue
        if given is None:
            elsewhere.append(path)
        elif presence is Presence.GONE and given in with_images:
            gone.append(slot)
        else:
            out_of_reach.append(path)

    if gone:
        outcome = "their rows are dropped" if prune else "`prune=True` drops their rows"
        _log.warning("%d stored files are gone; %s.", len(gone), outcome)
    if out_of_reach:
        _log.warning(
            "%d stored files, such as %s, keep their rows: their folder is empty or out of reach, as on a drive "
            "that is not mounted. If they were deleted, remove that folder and prune the one above it.",
            len(out_of_reach),
            out_of_reach[0],
        )
    if elsewhere:
        _log.warning(
            "%d missing files, such as %s, keep their rows, because no folder that held them was named.",
            len(elsewhere),
            elsewhere[0],
        )
    return gone if prune else []
