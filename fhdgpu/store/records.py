"""What a store knows of the file behind each row."""

import hashlib
from typing import NamedTuple

import xxhash

from ..images import NO_DIGEST, OBJECT_REVISION, file_digests
from ..inputs import Entry, relative

#: The stamp of a file that is tried again on every run, because its trouble may pass.
RETRY = 0

#: The object revision of a row that has to be described again whatever today's revision is.
OUTDATED = 0

#: Stands for the mask of a row of format 1, which does not say which file that was.
UNKNOWN_MASK = "?"


class Slot(NamedTuple):
    """The position of a record in a store."""

    shard: str  # the shard's file name
    row: int  # the row in that shard, counting deleted ones too


class FileRecord(NamedTuple):
    """An image file and its mask, as they were when the row was made.

    The stamp tells without reading that nothing has changed. If it differs, the digests decide. The row is outdated
    if its object was found by another revision of the code than today's.
    """

    path: str  # relative to the store's root
    stamp: int
    size: int = 0
    inode: int = 0
    digest: bytes = NO_DIGEST
    mask: str = ""  # relative to the store's root, or empty if there is none
    mask_digest: bytes = NO_DIGEST
    object_revision: int = OBJECT_REVISION
    is_mask_dark: bool | None = None  # as in `Entry`

    @classmethod
    def of(cls, entry: Entry, root: str, digests: tuple[bytes, bytes]) -> "FileRecord":
        """Return the record of a listed file, given the digests of its image and mask."""
        file = entry.file
        mask = relative(entry.mask.path, root) if entry.mask else ""
        stamp = stamp_of(entry, root)
        return cls(
            entry.path,
            stamp,
            file.size,
            file.inode,
            digests[0],
            mask,
            digests[1],
            is_mask_dark=entry.is_mask_dark,
        )

    @property
    def digests(self) -> tuple[bytes, bytes]:
        """The digests of the image file and of its mask."""
        return self.digest, self.mask_digest

    @property
    def has_digest(self) -> bool:
        """Whether the file's content is known. Otherwise the row is of format 1, and has a `format_1_stamp_of`."""
        return self.digest != NO_DIGEST


def stamp_of(entry: Entry, root: str) -> int:
    """Return a file's stamp: a hash of all that changes when it or its mask is written, replaced or renamed.

    A stamp is positive, so it is never `RETRY`.
    """
    file, mask = entry.file, entry.mask
    text = f"{file.size} {file.modified} {file.changed} {file.inode}"
    if mask:
        where = mask.problem or relative(mask.path, root)
        text += f" {mask.size} {mask.modified} {mask.changed} {mask.inode} {where!a}"
    # Dropping two bits and adding 1 gives a positive number that fits in an int64.
    return (xxhash.xxh3_64_intdigest(text.encode()) >> 2) + 1


def skip_stamp_of(entry: Entry, root: str) -> int:
    """Return the stamp of a skipped file. New code, or a new verdict on the folder of masks, tries again."""
    return stamp_of(entry, root) + 2 * OBJECT_REVISION + (entry.is_mask_dark is not None)


def format_1_stamp_of(entry: Entry) -> int:
    """Return the stamp that format 1 has for an entry, which covers only sizes and modification times."""
    mask = entry.mask and (entry.mask.size, entry.mask.modified, entry.mask.problem)
    text = ascii((entry.file.size, entry.file.modified, mask))
    # Seven bytes plus 1 give a positive number that fits in an int64.
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=7).digest()) + 1


def digests_of(entry: Entry) -> tuple[bytes, bytes] | None:
    """Read an image and its mask, and return their digests, or None if either cannot be read."""
    return None if entry.problem else file_digests(entry.sample())
