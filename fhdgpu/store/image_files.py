"""Finding a store's image files again, even after the store or the images have moved."""

import functools
import os
import posixpath
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ..backends import Backend, to_host
from ..descriptors import describe_objects, loader_for
from ..images import Objects, is_image
from ..inputs import Entry, File, FileFinder, Masks, images_of, resolve
from .manifest import StoreError
from .records import UNKNOWN_MASK, FileRecord, Slot, digests_of, format_1_stamp_of, stamp_of

if TYPE_CHECKING:
    from .store import Store

#: Up to this `row_differences`, a file is the image of a row, whose object may have been found differently.
#: On three public sets, 95% of images stayed under 0.15 with another contour, and 95% of other images over 0.25.
SAME_IMAGE_DIFFERENCE = 0.17
_SAMPLE_ROWS = 7  # A folder is recognized by the files of this many rows.
_MAX_SINGLE_LOOKUPS = 20  # After this many lookups, building a table of all paths is quicker.


class StoredImages:
    """Finds the files behind a store's rows, each with the mask that its row was made with.

    `root` and `masks` are for trying other places than the store's own.
    """

    def __init__(self, store: "Store", root: str | None = None, masks: Masks | None = None) -> None:
        self._store = store
        self._root = root or store.root
        self._given_masks = masks
        self._find_file = FileFinder()
        self._lookups = 0

    def __reduce__(self) -> tuple[Any, ...]:
        return StoredImages, (self._store, self._root)

    @functools.cached_property
    def _ids(self) -> dict[str, int]:
        """The id of each row, by its path."""
        return {path: id for id, path in enumerate(self._store.paths)}

    def id_of(self, path: str) -> int | None:
        """Return the id of the row with this relative path, or None."""
        self._lookups += 1
        return self._store.find(path) if self._lookups <= _MAX_SINGLE_LOOKUPS else self._ids.get(path)

    def entry(self, path: str) -> Entry:
        """Return the file at a stored path. It has a problem if it or its mask is not there."""
        # The row's record is needed only for its mask. The stand-in has none, and its stamp of 0 is unused.
        id = self.id_of(path) if self._store.has_masks else None
        return self.entry_of(FileRecord(path, 0) if id is None else self._store._record(id))

    def entry_of(self, record: FileRecord) -> Entry:
        """Return the file of a record."""
        file = self._find_file(resolve(record.path, self._root))
        return self.with_mask(Entry(record.path, file), record)

    def with_mask(self, entry: Entry, record: FileRecord) -> Entry:
        """Give an entry the mask that its row was made with.

        `record.mask` is that mask's path relative to the root, "" for none, or `UNKNOWN_MASK` in a row of format 1,
        the earlier layout of a store. A mask that is not found is returned with its `problem` set.
        """
        if record.mask == UNKNOWN_MASK:
            return entry._replace(mask=self._format_1_mask(entry))
        if not record.mask:
            return entry
        # The masks have either moved with the images, or stayed where they were.
        mask = self._find_file(resolve(record.mask, self._root))
        if mask.problem:
            mask = self._find_file(resolve(record.mask, self._store.manifest.images.absolute))
        if mask.problem:
            mask = mask._replace(problem=f"its mask {mask.path}: {mask.problem}")
        return entry._replace(mask=mask)

    @functools.cached_property
    def _format_1_masks(self) -> Masks | None:
        """The masks in the one folder that a store of format 1 names, or None if they are gone."""
        root = self._store._masks_root_for(self._root)
        if self._given_masks or not (root and os.path.exists(root)):
            return self._given_masks
        # A single mask file can serve only a store of one image.
        return Masks(root) if len(self._store) == 1 or not is_image(root) else None

    def _format_1_mask(self, entry: Entry) -> File:
        """Look for the mask of a row of format 1, which did not record the mask's path.

        Such a store names one folder of masks, which serves only the images below the root.
        """
        masks = None if entry.path.startswith("../") else self._format_1_masks
        found = masks.find(entry.file, posixpath.basename(entry.path)) if masks else None
        return found or File("", problem="its mask is no longer where it was")

    def is_unchanged(self, entry: Entry, record: FileRecord) -> bool:
        """Return whether a file is as it was when its row was made. A mask that is out of reach counts as unchanged.

        A stamp is a hash of a file's size, times and inode, and a digest is a hash of its content. The file is read
        only if its stamp differs and its size does not. A row of format 1, the earlier layout, has no digest.
        """
        lacks_mask = bool(entry.mask and entry.mask.problem)
        if entry.file.problem:
            return False
        if record.is_format_1:
            return lacks_mask or format_1_stamp_of(entry) == record.stamp
        if stamp_of(entry, self._root) == record.stamp:
            return True
        if entry.file.size != record.size:
            return False
        return entry.file.digest() == record.digest if lacks_mask else digests_of(entry) == record.digests

    def are_here(self) -> bool:
        """Return whether the root holds the store's images, judging by a sample of rows.

        Most of the sampled files that exist must match. Their content is compared, since names prove nothing: every
        camera's card has the same ones.
        """
        count = len(self._store)
        ids = np.unique(np.linspace(0, count - 1, _SAMPLE_ROWS).astype(int)).tolist() if count else []
        verdicts = [verdict for verdict in map(self._is_image_of_row, ids) if verdict is not None]
        return 2 * sum(verdicts) > len(verdicts)

    def _is_image_of_row(self, id: int) -> bool | None:
        """Return whether the file at a row's path is that row's image, or None if there is no such file.

        It is if its stamp (a hash of its size, times and inode) or the digest of its content is the row's. A row of
        format 1, the earlier layout, has no digest, so the file is described and the two vectors are compared.
        """
        record = self._store._record(id)
        entry = self.entry_of(record)
        if entry.file.problem:
            return None
        if not record.is_format_1:
            return stamp_of(entry, self._root) == record.stamp or entry.file.digest() == record.digest
        if format_1_stamp_of(entry) == record.stamp:
            return True
        (difference,) = row_differences(self._store, [entry], [self._store._slot_of(id)])
        return bool(difference <= SAME_IMAGE_DIFFERENCE)


def row_differences(
    store: "Store", entries: Sequence[Entry], slots: Sequence[Slot], **run: Any
) -> np.ndarray:
    """Describe files, and return how far each is from the row in its slot. It stands in for missing digests.

    The difference is the L1 distance as a fraction of the row's sum, and infinite if a file cannot be described.
    """
    differences = np.full(len(entries), np.inf)
    try:
        descriptor = store.descriptor(**run)
    except StoreError:
        return differences

    def describe(backend: Backend, objects: Objects) -> np.ndarray:
        return to_host(describe_objects(descriptor, backend, objects))

    for batch in loader_for(descriptor).batches(images_of(entries), describe):
        for row, position in enumerate(batch.positions):
            stored = store._vector_at(slots[position]).astype(np.float64)
            differences[position] = np.abs(batch.objects[row] - stored).sum() / stored.sum()
    return differences
