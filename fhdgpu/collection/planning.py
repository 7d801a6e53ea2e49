"""What a run has to do, given what the store already holds."""

import logging
import os

import numpy as np

from ..descriptors import Descriptor
from ..store import Slot, Store, Writer, holds
from .entries import Entry, Inputs
from .results import Results, describe

_log = logging.getLogger("fhdgpu")


def find_root(store: Store, descriptor: Descriptor, inputs: Inputs) -> str:
    """The store's root; or the inputs' folder, if the images are gone from there and most of a sample are here.

    Names prove nothing, since every camera's card has the same ones. Equal vectors do.
    """
    samples = store.sample_paths()
    if not len(store):
        return inputs.folder
    if store.root == inputs.folder or any(holds(store.root, path) for path in samples):
        return store.root
    found = Results.joined(
        describe(descriptor, [entry for entry in inputs.entries() if entry.path in samples])
    )
    index, vectors = store.index(), [vector for block in found.vectors for vector in block]
    stored = [index.vectors(record[0])[0] for entry in found.described if (record := store.find(entry.path))]
    if 2 * sum(map(np.array_equal, vectors, stored)) <= len(samples):
        return store.root
    _log.info("The images have moved from %s to %s.", store.root, inputs.folder)
    return inputs.folder


def plan(
    writer: Writer, listed: list[Entry], root: str, inputs: Inputs, prune: bool
) -> tuple[list[Entry], dict[str, Slot], list[Slot]]:
    """The entries to describe, the records that those replace, and the records to drop."""
    unmet = {entry.path: entry for entry in listed}
    replaced, moot, gone, kept = {}, [], [], []
    # A member is gone when its archive is, or was listed to its end without it.
    broken = {entry.file.path for entry in listed if entry.file.problem}
    archives = tuple(
        os.path.join(path, "") for path in inputs.paths if path not in broken and os.path.isfile(path)
    )
    covered = tuple(os.path.join(path, "") for path in inputs.paths)
    skips = {shard.file for shard in writer.manifest.skipped}
    for path, stamp, slot in writer.records():
        entry = unmet.get(path)
        if entry is None:
            whole = os.path.join(os.path.normpath(os.path.join(root, path)), "")
            if slot[0] in skips and whole.startswith(covered):
                moot.append(slot)
            elif (prune or whole.startswith(covered)) and (
                whole.startswith(archives) or not holds(root, path)
            ):
                gone.append(slot)
        elif entry.stamp == stamp:
            del unmet[path]
        elif entry.problem and slot[0] not in skips:
            kept.append(unmet.pop(path))
        else:
            replaced[path] = slot
    if kept:
        _log.warning(
            "%d files keep their rows but cannot be used now, such as %s: %s",
            len(kept),
            kept[0].path,
            kept[0].problem,
        )
    if gone:
        _log.warning(
            "%d stored files are gone; %s.",
            len(gone),
            "their rows are dropped" if prune else "--prune drops their rows",
        )
    return list(unmet.values()), replaced, moot + gone * prune
