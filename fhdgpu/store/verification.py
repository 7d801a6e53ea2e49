"""Checking shards against their checksums, and remembering which were found whole."""

import json
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from ..backends import map_threads
from ..outputs import replacing
from .manifest import Shard, StoreError
from .shards import FOLDER, checksum_of

_VERIFIED = "verified.json"
_ALWAYS_VERIFIED_BYTES = 1 << 27


def _state(store: Path, shard: Shard) -> list[int]:
    facts = (store / FOLDER / shard.file).stat()
    return [shard.crc32, facts.st_size, facts.st_mtime_ns, facts.st_ctime_ns]


def _verified(store: Path) -> dict[str, list[int]]:
    try:
        return dict(json.loads((store / _VERIFIED).read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}


def note_verified(store: Path, shards: Iterable[Shard], among: Iterable[Shard]) -> None:
    """Remember that these files are whole as they now stand. It only saves time, so it may fail."""
    with suppress(OSError):
        names, before = {shard.file for shard in among}, _verified(store)
        states = {name: before[name] for name in before if name in names} | {
            s.file: _state(store, s) for s in shards
        }
        if states != before:
            with replacing(store / _VERIFIED) as file:
                file.write(json.dumps(states).encode())


def verify(store: Path, shards: Sequence[Shard], every: bool) -> None:
    """Check the checksums: all in a small store, else of the files that changed since their last check."""
    small = sum(shard.size for shard in shards) <= _ALWAYS_VERIFIED_BYTES
    known = {} if every or small else _verified(store)
    doubtful = [shard for shard in shards if known.get(shard.file) != _state(store, shard)]
    for shard, checksum in zip(
        doubtful, map_threads(checksum_of, [store / FOLDER / s.file for s in doubtful]), strict=True
    ):
        if checksum != shard.crc32:
            raise damaged(store, shard.file, "does not match its checksum")
    if doubtful and not small:
        note_verified(store, doubtful, shards)


def damaged(store: Path, name: str, how: str) -> StoreError:
    return StoreError(
        f"{store} is damaged: the shard {name} {how}. Restore it from a copy, or extract into a new store."
    )
