"""Listing the images of a store whose object was not found, or may have been found wrongly."""

from typing import NamedTuple

import numpy as np

from ..descriptors import from_settings, loader_for
from ..images import NO_OBJECT, ObjectFlag, Objects, Source
from ..inputs import images_of
from ..runtime import Backend
from ..store import UNKNOWN_FLAGS, Store, StoredImages

# The reasons, as the review's table gives them.
NOT_FOUND = "no object was found"
NO_BACKGROUND = "no plain background was found, so the whole image is used"
SEVERAL = "it holds several objects"
DOUBTFUL = "the outline may be wrong"


class Doubt(NamedTuple):
    """An image whose object deserves a look, and why."""

    path: str
    reason: str


def doubtful_objects(store: Store, n_jobs: int | None = None) -> list[Doubt]:
    """Return each doubtful image once, with its most serious reason. The most serious come first."""
    doubts = [Doubt(path, NOT_FOUND) for path, cause in store.skipped.items() if cause.startswith(NO_OBJECT)]
    flags = _object_flags(store, n_jobs)
    object_rule = store.settings["object"]
    is_whole_image = store._row_sources() == Source.WHOLE
    # Using the whole image is not remarkable if the user asked for it, or if most images have no plain background.
    expects_background = object_rule != "whole" and is_whole_image.mean() <= 0.5
    rows_by_reason = {
        SEVERAL: ((flags & ObjectFlag.SEVERAL) != 0) & (object_rule == "auto"),
        DOUBTFUL: ((flags & ObjectFlag.DOUBTFUL) != 0) & ~is_whole_image,
        NO_BACKGROUND: is_whole_image & expects_background,
    }
    is_listed = np.zeros(len(store), bool)
    for reason, applies in rows_by_reason.items():
        doubts += [Doubt(store.paths[id], reason) for id in np.flatnonzero(applies & ~is_listed)]
        is_listed |= applies
    return doubts


def _object_flags(store: Store, n_jobs: int | None) -> np.ndarray:
    """Return each row's `ObjectFlag` bits. Store format 1 has none, so the objects of its rows are found again."""
    flags = store._row_flags()
    unknown_ids = np.flatnonzero(flags == UNKNOWN_FLAGS)
    flags[unknown_ids] = 0
    if not len(unknown_ids) or store.settings["object"] == "whole":
        return flags

    def flags_of(backend: Backend, objects: Objects) -> np.ndarray:
        return objects.flags

    stored_images = StoredImages(store)
    entries = [stored_images.entry(store.paths[id]) for id in unknown_ids]
    loader = loader_for(from_settings(store.settings, device="cpu", n_jobs=n_jobs))
    for batch in loader.batches(images_of(entries), flags_of):
        if len(batch.positions):
            flags[unknown_ids[batch.positions]] = batch.objects
    return flags
