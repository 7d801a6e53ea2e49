"""What a run has to do, given what the store already holds."""

import logging
import os
from dataclasses import dataclass

from ..descriptors import Descriptor
from ..inputs import Entry, Inputs, Presence, is_inside
from ..store import Slot, Store, StoredImages, Writer
from .migration import FormatOneRows
from .recognition import Recognizer
from .survey import Listing, Survey, survey

_log = logging.getLogger("fhdgpu")


@dataclass(frozen=True)
class Plan:
    #: The files to describe.
    entries: list[Entry]
    #: By a file's path, the records that its new record replaces.
    replaced: dict[str, list[Slot]]
    #: The records to drop at once.
    dropped: list[Slot]


def find_root(store: Store, inputs: Inputs) -> str:
    """Return the store's root, or the inputs' folder if the store's images have moved there."""
    if not len(store):
        return inputs.folder
    if inputs.folder == store.root or is_inside(inputs.folder, store.root):
        return store.root
    if not StoredImages(store, inputs.folder, inputs.masks).are_here() or StoredImages(store).are_here():
        return store.root
    _log.info("The images have moved from %s to %s.", store.root, inputs.folder)
    return inputs.folder


def plan(writer: Writer, listing: Listing, descriptor: Descriptor, prune: bool) -> Plan:
    """Update the records of files that the store knows by their content, and return what is left to do."""
    format_1 = FormatOneRows(device=descriptor.device, n_jobs=descriptor.n_jobs)
    recognizer = Recognizer(writer, listing, format_1, descriptor.n_jobs)
    found = survey(writer.store, listing)
    for step in recognizer.confirm_in_place, recognizer.follow_renames:
        if step(found):
            found = survey(writer.reopen(), listing)

    kept = [
        path for path in found.changed_rows if found.unmatched[path].problem or recognizer.is_unreadable(path)
    ]
    if kept:
        cause = found.unmatched[kept[0]].problem or "it cannot be read"
        _log.warning(
            "%d files keep their rows but cannot be used now, such as %s: %s", len(kept), kept[0], cause
        )
    for path in kept:
        del found.unmatched[path], found.changed_rows[path]

    renamed = format_1.renamed(writer.store, listing, found)
    replaced: dict[str, list[Slot]] = {}
    for records in found.changed_rows, found.changed_skips, renamed:
        for path, slot in records.items():
            replaced.setdefault(path, []).append(slot)
    for slot in renamed.values():
        del found.unlisted_rows[writer.store.record_at(slot).path]

    named = listing.inputs.input_of
    dropped = [slot for path, slot in found.unlisted_skips.items() if named(listing.absolute(path))]
    return Plan(list(found.unmatched.values()), replaced, dropped + _rows_to_prune(found, listing, prune))


def _rows_to_prune(found: Survey, listing: Listing, prune: bool) -> list[Slot]:
    """Report the rows whose files were not listed, and return those that `prune` drops.

    A row is dropped only if its file is gone from an input that this run named and found images in.
    """
    if not found.unlisted_rows:
        return []
    inputs = listing.inputs
    folders = {
        os.path.dirname(entry.file.path) for entry in listing.entries.values() if not entry.file.problem
    }
    with_images = {given for folder in folders for given in inputs.inputs_above(folder)}
    gone: list[Slot] = []
    out_of_reach: list[str] = []
    elsewhere: list[str] = []
    for path, slot in found.unlisted_rows.items():
        absolute = listing.absolute(path)
        given = inputs.input_of(absolute)
        if given is None and not prune:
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
