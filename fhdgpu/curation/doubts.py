"""Listing the images of a store whose object was not found, or may have been found wrongly."""

import logging

import numpy as np

from ..images import NO_OBJECT, ObjectFlag, Source
from ..store import UNKNOWN_FLAGS, Store

# The reasons, as the review's table gives them.
NOT_FOUND = "no object was found"
NO_BACKGROUND = "no plain background was found, so the whole image is used"
SEVERAL = "it holds several objects"
DOUBTFUL = "the outline may be wrong"


def doubtful_objects(store: Store) -> dict[str, str]:
    """Return the most serious reason for each doubtful image's path. The most serious come first."""
    doubts = {path: NOT_FOUND for path, cause in store.skipped.items() if cause.startswith(NO_OBJECT)}
    flags = store._row_flags()
    if (flags == UNKNOWN_FLAGS).any():
        logging.getLogger("fhdgpu").warning("Run `extract` again to list this old store's doubtful contours.")
    object_rule = store.settings["object"]
    is_whole_image = store._row_sources() == Source.WHOLE
    # Using the whole image is not remarkable if the user asked for it, or if most images have no plain background.
    expects_background = object_rule != "whole" and is_whole_image.mean() <= 0.5
    rows_by_reason = {
        SEVERAL: ((flags & ObjectFlag.SEVERAL) != 0) & (object_rule == "auto"),
        DOUBTFUL: ((flags & ObjectFlag.DOUBTFUL) != 0) & ~is_whole_image,
        NO_BACKGROUND: is_whole_image & expects_background,
    }
    for reason, applies in rows_by_reason.items():
        for id in np.flatnonzero(applies):
            doubts.setdefault(store.paths[id], reason)
    return doubts
