"""Content digests, by which a store recognizes a file under any name."""

from typing import IO

import xxhash

DIGEST_BYTES = 16
#: The digest of a file that is absent or was never read.
NO_DIGEST = bytes(DIGEST_BYTES)
_CHUNK_BYTES = 1 << 22


def digest_of(file: IO[bytes]) -> bytes:
    """Return the 128-bit XXH3 hash of a binary file that was just opened, and rewind it."""
    hasher = xxhash.xxh3_128()
    while chunk := file.read(_CHUNK_BYTES):
        hasher.update(chunk)
    file.seek(0)
    return hasher.digest()
