"""Working out what an extraction has to do, given what the store already holds."""

import functools
import itertools
import logging
import os
from dataclasses import dataclass

import numpy as np

from ..images import join_ranges
from ..inputs import EntryList, Inputs, Presence, is_inside
from ..store import OUTDATED, Slot, Store, StoredImages, Writer
from .describing import ranges_of
from .recognition import Recognizer
from .survey import Listing, Survey

_log = logging.getLogger("fhdgpu")


@dataclass(frozen=True)
class Plan:
    """The work that is left once all files that the store knows have been recognized."""

    #: The files to describe, whose rows go to the end of the store.
    entries: EntryList
    #: By a file's path, the record that its new record replaces.
    replaced: dict[str, Slot]
    #: The files of outdated rows, which are described again and keep their places.
    outdated: EntryList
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


def plan(writer: Writer, listing: Listing, n_jobs: int | None, prune: bool) -> Plan:
    """Update the records of files that the store knows by their content, and return what is left to do.

    A record is what the store knows of one file: a row if it was described, or a skip if that failed. A slot is a
    record's shard and its row there. With `prune`, the rows of files that are gone are to be dropped.
    """
    recognizer = Recognizer(writer, listing, n_jobs)
    widen_ranges = functools.partial(_widen_ranges, writer, n_jobs)
    survey = Survey(writer.store, listing)
    for update_records in recognizer.confirm_in_place, recognizer.follow_renames, widen_ranges:
        if update_records(survey):
            survey = Survey(writer.reopen(), listing)

    replaced = {entry.path: slot for slot, entry in survey.changed(rows=False)}
    unusable = {}  # By path, the cause for each file that keeps its row although it has changed.
    unverified = set()  # The paths of rows that have no digest to tell whether their files have changed.
    for slot, entry in survey.changed(rows=True):
        if entry.problem or recognizer.is_unreadable(entry.path):
            unusable[entry.path] = entry.problem or "it cannot be read"
        elif writer.store._record_at(slot).has_digest:
            replaced[entry.path] = slot
        else:
            unverified.add(entry.path)
    warn_of_kept_rows(unusable)
    entries = survey.unmatched
    if unusable or unverified:
        entries = EntryList(
            entry for entry in entries if entry.path not in unusable and entry.path not in unverified
        )
    # A file that this run has listed goes with the mask that it was listed with.
    listed = (entry for entry in survey.unmatched if entry.path in unverified) if unverified else ()
    others = (
        entry
        for entry in survey.images.outdated()
        if entry.path not in unverified and entry.path not in replaced
    )
    outdated = EntryList(itertools.chain(listed, others))

    # Forget the failures of files that lie within this run's inputs but were not listed.
    dropped = [
        slot for slot, path in survey.unlisted(rows=False) if listing.inputs.input_of(listing.absolute(path))
    ]
    return Plan(entries, replaced, outdated, dropped + _rows_to_prune(survey, listing, prune))


def warn_of_kept_rows(causes: dict[str, str]) -> None:
    """Report the files that keep their rows because they cannot be described now. `causes` says why, by path."""
    if causes:
        path, cause = next(iter(causes.items()))
        _log.warning(
            "%d files keep their rows but cannot be used now, such as %s: %s", len(causes), path, cause
        )


def _widen_ranges(writer: Writer, n_jobs: int | None, survey: Survey) -> bool:
    """Make the store's value ranges hold all files that are to be described, and return whether they changed.

    If a range that is in use grows, the rows of deep images become outdated in the same commit.
    """
    before = writer.manifest.value_ranges
    ranges = join_ranges(
        before, ranges_of(itertools.chain(survey.unmatched, survey.images.outdated()), n_jobs)
    )
    amended = {}
    if any(ranges[series] != before[series] for series in before):
        for _, slot, record in writer.store._records(np.arange(len(writer.store))):
            if survey.images.entry_of(record).file.may_be_deep():
                amended[slot] = record._replace(object_revision=OUTDATED)
    writer.commit(amend=amended, value_ranges=ranges)
    return ranges != before


def _inputs_with_images(listing: Listing) -> set[str]:
    """Return the inputs in which at least one usable file was listed.

    An input is a path that the caller named, such as a folder or an archive.
    """
    folders = (os.path.dirname(entry.file.path) for entry in listing.entries if not entry.file.problem)
    # The files of one folder are listed together, so `groupby` gives each folder about once.
    return {
        given for folder, _ in itertools.groupby(folders) for given in listing.inputs.inputs_above(folder)
    }


def _rows_to_prune(survey: Survey, listing: Listing, prune: bool) -> list[Slot]:
    """Report the rows whose files were not listed, and return those that `prune` drops.

    A row is dropped only if its file is gone from an input that this run named and found images in.
    """
    if not any(survey.unlisted(rows=True)):
        return []
    inputs = listing.inputs
    with_images = _inputs_with_images(listing)
    gone: list[Slot] = []
    out_of_reach: list[str] = []
    elsewhere: list[str] = []
    for slot, path in survey.unlisted(rows=True):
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
