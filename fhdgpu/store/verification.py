"""Checking shards against their checksums, and remembering which were found intact."""

import json
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from ..outputs import replacing
from ..runtime import map_threads
from .manifest import Shard, StoreError
from .shards import FOLDER, checksum_of

_VERIFIED = "verified.json"
_ALWAYS_VERIFIED_BYTES = 1 << 27  # A store up to this size is checked whole, which takes under 0.1 s.


def _file_state(store: Path, shard: Shard) -> list[int]:
    """Return a shard's expected checksum with its file's size and times, which any write changes."""
    status = (store / FOLDER / shard.file).stat()
    return [shard.crc32, status.st_size, status.st_mtime_ns, status.st_ctime_ns]


def _read_verified(store: Path) -> dict[str, list[int]]:
    """Return, by file name, the `_file_state` that each shard had when it was last found intact."""
    try:
        return dict(json.loads((store / _VERIFIED).read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}


def note_verified(store: Path, intact: Iterable[Shard], all_shards: Iterable[Shard]) -> None:
    """Remember that some shards are intact as they now stand, and forget those that are not in `all_shards`.

    This only saves time, so it may fail, as on a read-only drive.
    """
    with suppress(OSError):
        before = _read_verified(store)
        listed = {shard.file for shard in all_shards}
        states = {name: state for name, state in before.items() if name in listed}
        states |= {shard.file: _file_state(store, shard) for shard in intact}
        if states != before:
            with replacing(store / _VERIFIED) as file:
                file.write(json.dumps(states).encode())


def verify(store: Path, shards: Sequence[Shard], verify_all: bool) -> None:
    """Raise a StoreError if a shard does not match its checksum.

    Unless the store is small or `verify_all` is set, only files that changed since their last check are read.
    """
    is_small = sum(shard.size for shard in shards) <= _ALWAYS_VERIFIED_BYTES
    known = {} if verify_all or is_small else _read_verified(store)
    to_check = [shard for shard in shards if known.get(shard.file) != _file_state(store, shard)]
    checksums = map_threads(checksum_of, [store / FOLDER / shard.file for shard in to_check])
    for shard, checksum in zip(to_check, checksums, strict=True):
        if checksum != shard.crc32:
            raise damaged_shard_error(store, shard.file, "does not match its checksum")
    if to_check and not is_small:
        note_verified(store, to_check, shards)


def damaged_shard_error(store: Path, name: str, how: str) -> StoreError:
    """Return the error for a damaged shard. `how` completes the sentence "The shard ..."."""
    return StoreError(
        f"{store} is damaged: the shard {name} {how}. Restore it from a copy, or extract into a new store."
    )
