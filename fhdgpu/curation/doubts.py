"""The images of a store whose object was not found, or may have been found wrongly."""

import numpy as np

from ..backends import Backend
from ..descriptors import from_settings, loader_for
from ..images import NO_OBJECT, ObjectFlag, Objects, Source
from ..inputs import images_of
from ..store import UNKNOWN_FLAGS, Store, StoredImages

NOT_FOUND = "no object was found"
NO_BACKGROUND = "no plain background was found, so the whole image is used"
SEVERAL = "it holds several objects"
DOUBTFUL = "the outline may be wrong"


def doubtful_objects(store: Store, n_jobs: int | None = None) -> list[tuple[str, str]]:
    """Return the path of each doubtful image with the reason, the gravest reasons first."""
    doubts = [(path, NOT_FOUND) for path, cause in store.skipped.items() if cause.startswith(NO_OBJECT)]
    flags = _flags(store, n_jobs)
    is_whole = store._row_sources() == Source.WHOLE
    # A whole image is what the user asked for, or is nothing special where most have no plain background.
    expects_background = store.settings["object"] != "whole" and is_whole.mean() <= 0.5
    reasons = {
        SEVERAL: (flags & ObjectFlag.SEVERAL > 0) & (store.settings["object"] == "auto"),
        DOUBTFUL: (flags & ObjectFlag.DOUBTFUL > 0) & ~is_whole,
        NO_BACKGROUND: is_whole & expects_background,
    }
    listed = np.zeros(len(store), bool)
    for reason, applies in reasons.items():
        doubts += [(store.paths[id], reason) for id in np.flatnonzero(applies & ~listed)]
        listed |= applies
    return doubts


def _flags(store: Store, n_jobs: int | None) -> np.ndarray:
    """Return each row's flags. Format 1 has none, so the objects of its rows are found again."""
    flags = store._row_flags()
    unknown = np.flatnonzero(flags == UNKNOWN_FLAGS)
    flags[unknown] = 0
    if len(unknown) and store.settings["object"] != "whole":
        pictures = StoredImages(store)
        entries = [pictures.entry(store.paths[id]) for id in unknown]

        def take_flags(backend: Backend, objects: Objects) -> np.ndarray:
            return objects.flags

        loader = loader_for(from_settings(store.settings, n_jobs=n_jobs))
        for batch in loader.batches(images_of(entries), take_flags):
            if len(batch.positions):
                flags[unknown[batch.positions]] = batch.objects
    return flags
