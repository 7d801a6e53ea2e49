"""Finding a store's image files again, even after the store or the images have moved."""

import functools
import os
import posixpath
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..descriptors import from_settings, loader_for
from ..images import Masked, is_image
from ..inputs import Entry, File, FileFinder, Masks, is_inside, resolve
from ..layers import Layout
from .records import OUTDATED, UNKNOWN_MASK, FileRecord, Slot, digests_of, format_1_stamp_of, stamp_of
from .rows import Rows

# Up to this L1 distance, as a fraction of a row's sum, a file is that row's image with the object found differently.
# On three public sets, 95% of images stayed under 0.15 with another contour, and 95% of other images over 0.25.
_SAME_IMAGE_DIFFERENCE = 0.17
_SAMPLE_ROWS = 7  # A folder is recognized by the files of this many rows.


def locate_images(store: Rows) -> str:
    """Return the folder that a store's paths start from: the one beside it, if both have moved, or else the old one."""
    place = store.manifest.images
    beside = resolve(place.relative, str(store.path.resolve()))
    has_moved = beside != place.absolute and StoredImages(store, beside).are_here()
    return beside if has_moved else place.absolute


def locate_masks(store: Rows, root: str) -> str | None:
    """Return where a store's masks are if its images are at `root`: they are taken to have moved together."""
    place = store.manifest.masks
    if place is None:
        return None
    beside = resolve(place.relative, str(store.path.resolve()))
    has_moved = root != store.manifest.images.absolute or not os.path.exists(place.absolute)
    return beside if has_moved and os.path.exists(beside) else place.absolute


class StoredImages:
    """Finds the files behind a store's rows, each with the mask that its row was made with.

    `root` and `masks` are for trying other places than the store's own.
    """

    def __init__(self, store: Rows, root: str | None = None, masks: Masks | None = None) -> None:
        self._store = store
        self._root = root or locate_images(store)
        self._given_masks = masks
        self._find_file = FileFinder()

    def __reduce__(self) -> tuple[Any, ...]:
        return StoredImages, (self._store, self._root)

    def entry(self, path: str) -> Entry:
        """Return the file at a stored path. It has a problem if it or its mask is not there."""
        # The row's record is needed only for its mask. The stand-in has none, and its stamp of 0 is unused.
        id = self._store.find(path) if self._store.has_masks else None
        return self.entry_of(FileRecord(path, 0) if id is None else self._store._record(id))

    def entry_of(self, record: FileRecord) -> Entry:
        """Return the file of a record."""
        file = self._find_file(resolve(record.path, self._root))
        return self.with_mask(Entry(record.path, file), record)

    def with_mask(self, entry: Entry, record: FileRecord) -> Entry:
        """Give an entry the mask that its row was made with. One that is not found has its `problem` set."""
        if record.mask == UNKNOWN_MASK:
            mask = self._format_1_mask(entry)
            return entry._replace(mask=mask, is_mask_dark=self._is_mask_dark(mask, record))
        if not record.mask:
            return entry
        # The masks have either moved with the images, or stayed where they were.
        mask = self._find_file(resolve(record.mask, self._root))
        if mask.problem:
            mask = self._find_file(resolve(record.mask, self._store.manifest.images.absolute))
        if mask.problem:
            mask = mask._replace(problem=f"its mask {mask.path}: {mask.problem}")
        return entry._replace(mask=mask, is_mask_dark=self._is_mask_dark(mask, record))

    def _is_mask_dark(self, mask: File, record: FileRecord) -> bool | None:
        """Return the verdict on a row's folder of masks. Formats 1 and 2 did not record it, so it is found again."""
        masks = self._masks if record.object_revision == OUTDATED and not mask.problem else None
        return masks.are_dark(mask) if masks and is_inside(mask.path, masks.root) else record.is_mask_dark

    @functools.cached_property
    def _masks(self) -> Masks | None:
        """The masks in the one folder that the manifest names, or None if they are gone."""
        root = locate_masks(self._store, self._root)
        if self._given_masks or not (root and os.path.exists(root)):
            return self._given_masks
        # A single mask file can serve only a store of one image.
        return Masks(root) if len(self._store) == 1 or not is_image(root) else None

    def _format_1_mask(self, entry: Entry) -> File:
        """Look for the mask of a row of format 1, which did not record the mask's path.

        Such a store names one folder of masks, which serves only the images below the root.
        """
        masks = None if entry.path.startswith("../") else self._masks
        found = masks.find(entry.file, posixpath.basename(entry.path)) if masks else None
        return found or File("", problem="its mask is no longer where it was")

    def is_unchanged(self, entry: Entry, record: FileRecord) -> bool:
        """Return whether a file is as it was when its row was made. A mask that is out of reach counts as unchanged.

        The file is read only if its stamp differs and its size does not.
        """
        lacks_mask = bool(entry.mask and entry.mask.problem)
        if entry.file.problem:
            return False
        if not record.has_digest:
            return lacks_mask or format_1_stamp_of(entry) == record.stamp
        if stamp_of(entry, self._root) == record.stamp:
            return True
        if entry.file.size != record.size:
            return False
        return entry.file.digest() == record.digest if lacks_mask else digests_of(entry) == record.digests

    def outdated(self) -> Iterator[Entry]:
        """Yield, in the store's order, the files of outdated rows that are still there and unchanged."""
        for _, _, record in self._store._records(self._store._outdated_ids):
            entry = self.entry_of(record)
            if not entry.problem and self.is_unchanged(entry, record):
                yield entry

    def are_here(self) -> bool:
        """Return whether the root holds the store's images, judging by a sample of rows.

        Most of the sampled files that exist must match. Their content is compared, since names prove nothing: every
        camera's card has the same ones.
        """
        count = len(self._store)
        verdicts = []
        for id in np.unique(np.linspace(0, count - 1, min(count, _SAMPLE_ROWS)).astype(int)).tolist():
            record = self._store._record(id)
            entry = self.entry_of(record)
            if not entry.file.problem:
                verdicts.append(self.is_image_of(entry, record, self._store._slot_of(id)))
        return 2 * sum(verdicts) > len(verdicts)

    def picture(self, entry: Entry) -> Any:
        """Return the sample that a figure shows for a file: its image, or a label map's layers in their colors."""
        if entry.problem or self._store.settings["method"] != Layout.name:
            return entry.sample()
        try:
            layers: Any = loader_for(from_settings(self._store.settings)).decode(entry.sample())
        except (OSError, ValueError) as error:
            return error
        return Masked(layers.rgb[0], layers.mask[0])

    def is_image_of(self, entry: Entry, record: FileRecord, slot: Slot) -> bool:
        """Return whether a file is the image of the row that has this record and slot, whatever became of its mask."""
        if self._store.is_imported:  # Only the names of its files are known.
            return True
        if record.has_digest:
            return stamp_of(entry, self._root) == record.stamp or entry.file.digest() == record.digest
        return format_1_stamp_of(entry) == record.stamp or self.resembles(entry, slot)

    def resembles(self, entry: Entry, slot: Slot) -> bool:
        """Describe a file, and return whether it gives nearly a row's vector. This stands in for a missing digest."""
        stored = self._store._vector_at(slot).astype(np.float64)
        descriptor = from_settings(self._store.settings).set_output(transform="default")
        try:
            difference = np.abs(descriptor.transform([entry.sample()]) - stored).sum()
        except (OSError, ValueError):
            return False
        return bool(difference <= _SAME_IMAGE_DIFFERENCE * stored.sum())
