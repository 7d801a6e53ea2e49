"""What a store knows of the file behind each row."""

import hashlib
from typing import NamedTuple

import xxhash

from ..images import NO_DIGEST
from ..inputs import Entry, relative

#: The stamp of a file that is tried again on every run, because its trouble may pass.
RETRY = 0

#: Stands for the mask of a row of format 1, which does not say which file that was.
UNKNOWN_MASK = "?"

#: Where a record is: its shard's name and its row there.
Slot = tuple[str, int]


class FileRecord(NamedTuple):
    """An image file and its mask, as they were when the row was made.

    The stamp tells without reading that nothing has changed. If it differs, the digests decide.
    A row of format 1 has only its path and its stamp.
    """

    path: str  # relative to the store's root
    stamp: int
    size: int = 0
    inode: int = 0
    digest: bytes = NO_DIGEST
    mask: str = ""  # relative to the store's root, or empty if there is none
    mask_digest: bytes = NO_DIGEST

    @classmethod
    def of(cls, entry: Entry, root: str, digests: tuple[bytes, bytes]) -> "FileRecord":
        file = entry.file
        mask = relative(entry.mask.path, root) if entry.mask else ""
        return cls(entry.path, stamp_of(entry, root), file.size, file.inode, digests[0], mask, digests[1])

    @property
    def digests(self) -> tuple[bytes, bytes]:
        return self.digest, self.mask_digest

    @property
    def is_format_1(self) -> bool:
        return self.digest == NO_DIGEST


def stamp_of(entry: Entry, root: str) -> int:
    """Hash all that changes when an image or its mask is written, replaced or renamed. It is never `RETRY`."""
    file, mask = entry.file, entry.mask
    facts = f"{file.size} {file.modified} {file.changed} {file.inode}"
    if mask:
        where = mask.problem or relative(mask.path, root)
        facts += f" {mask.size} {mask.modified} {mask.changed} {mask.inode} {where!a}"
    return (xxhash.xxh3_64_intdigest(facts.encode()) >> 2) + 1


def format_1_stamp_of(entry: Entry) -> int:
    """Return the stamp that format 1 has for an entry, which covers only sizes and modification times."""
    mask = entry.mask and (entry.mask.size, entry.mask.modified, entry.mask.problem)
    facts = ascii((entry.file.size, entry.file.modified, mask))
    return int.from_bytes(hashlib.blake2b(facts.encode(), digest_size=7).digest()) + 1


def digests_of(entry: Entry) -> tuple[bytes, bytes] | None:
    """Read an image and its mask, and return their digests, or None if either cannot be read."""
    image = entry.file.digest()
    mask = entry.mask.digest() if entry.mask else NO_DIGEST
    return (image, mask) if image and mask else None
