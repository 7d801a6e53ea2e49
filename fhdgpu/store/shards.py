"""Shards: immutable, uncompressed Arrow IPC files of one record batch."""

import uuid
import zlib
from pathlib import Path

import numpy as np
import pyarrow as pa

from ..outputs import replacing
from .manifest import Shard

FOLDER = "shards"


def write_shard(store: Path, batch: pa.RecordBatch) -> Shard:
    """Under a name of its own. No reader sees it until a manifest lists it."""
    path = store / FOLDER / f"{uuid.uuid4().hex}.arrow"
    with replacing(path) as file, pa.ipc.new_file(file, batch.schema) as writer:
        writer.write_batch(batch)
    return Shard(path.name, batch.num_rows, path.stat().st_size, checksum_of(path))


def read_shard(store: Path, shard: Shard) -> pa.RecordBatch:
    """Mapped, not read. It stays valid if the file is then removed."""
    with pa.memory_map(bytes(store / FOLDER / shard.file)) as file:
        return pa.ipc.open_file(file).get_batch(0)


def live_rows(shard: Shard) -> np.ndarray:
    live = np.ones(shard.rows, bool)
    live[list(shard.deleted)] = False
    return live


def checksum_of(path: Path) -> int:
    checksum = 0
    with path.open("rb") as file:
        while piece := file.read(1 << 20):
            checksum = zlib.crc32(piece, checksum)
    return checksum
