"""Content digests, by which a store recognizes a file under any name."""

from typing import IO

import xxhash

DIGEST_BYTES = 16
#: The digest of a file that is absent or was never read.
NO_DIGEST = bytes(DIGEST_BYTES)
_PIECE_BYTES = 1 << 22


def digest_of(file: IO[bytes]) -> bytes:
    """Return the 128-bit XXH3 hash of a binary file that was just opened, and rewind it."""
    hasher = xxhash.xxh3_128()
    while piece := file.read(_PIECE_BYTES):
        hasher.update(piece)
    file.seek(0)
    return hasher.digest()
