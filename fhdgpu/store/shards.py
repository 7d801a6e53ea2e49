"""Shards: immutable, uncompressed Arrow IPC files of one record batch."""

import uuid
from pathlib import Path

import imagecodecs
import numpy as np
import pyarrow as pa

from ..outputs import replacing
from .columns import in_current_format
from .manifest import Shard

FOLDER = "shards"
_CHUNK_BYTES = 1 << 20


def write_shard(store: Path, batch: pa.RecordBatch) -> Shard:
    """Write a shard under a new, random name. No reader sees it until a manifest lists it."""
    path = store / FOLDER / f"{uuid.uuid4().hex}.arrow"
    with replacing(path) as file, pa.ipc.new_file(file, batch.schema) as writer:
        writer.write_batch(batch)
    return Shard(path.name, batch.num_rows, path.stat().st_size, checksum_of(path))


def read_shard(store: Path, shard: Shard) -> pa.RecordBatch:
    """Memory-map a shard without reading it. The result stays valid if the file is then removed."""
    with pa.memory_map(bytes(store / FOLDER / shard.file)) as file:
        return in_current_format(pa.ipc.open_file(file).get_batch(0))


def live_rows(shard: Shard) -> np.ndarray:
    """Return a (rows,) boolean array that is false for the shard's deleted rows."""
    live = np.ones(shard.rows, bool)
    live[list(shard.deleted)] = False
    return live


def checksum_of(path: Path) -> int:
    """Return the CRC-32 of a file. libdeflate computes the same value as zlib, six times as fast."""
    checksum = 0
    with path.open("rb") as file:
        while chunk := file.read(_CHUNK_BYTES):
            checksum = imagecodecs.deflate_crc32(chunk, checksum)
    return checksum
