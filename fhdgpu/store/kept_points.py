"""The folder in which a store keeps the points that exact search prunes by. It can be deleted at any time.

It holds the axes, and a shard of points for each of the store's shards. Those are written, mapped and checked as the
store's own shards are.
"""

import os
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa

from ..outputs import replacing
from ..runtime import map_threads, to_host
from ..search.ops.near_pairs import RowPoints
from ..search.points import KeptPoints
from . import columns
from .array_files import read_arrays, write_arrays
from .manifest import SHARD_NAME, Shard, parse_shard
from .rows import Rows
from .shards import FOLDER, read_shard, write_shard
from .verification import note_verified, verify

#: Its number is raised whenever the same axes would give other points.
_KIND = "fhdgpu projection 2"


class KeptPointFiles:
    """The `PointFiles` of a store. Readers write them too, without the lock, and the last to write wins."""

    def __init__(self, store: Rows) -> None:
        self._store = store
        self._folder = store.path / "projection"
        self._file = self._folder / "axes.npz"
        #: The arrays that were loaded, and the shards of points that belong to them, by the name of the store's shard.
        self._loaded: tuple[dict[str, np.ndarray], dict[str, Shard]] = {}, {}

    @property
    def is_writable(self) -> bool:
        """Whether this user may write to the folder, or create it."""
        return os.access(self._folder if self._folder.exists() else self._store.path, os.W_OK)

    def load(self) -> KeptPoints | None:
        """Return the axes and each shard's points, or None if any of the files is missing or damaged."""
        try:
            header, arrays = read_arrays(self._file, _KIND)
            kept = {name: parse_shard(entry) for name, entry in header["shards"].items()}
            verify(self._folder, list(kept.values()), verify_all=False)
            points = [self._read(kept.get(shard.file), shard.rows) for shard in self._store.manifest.shards]
        except (OSError, ValueError, KeyError, TypeError):
            return None
        self._loaded = arrays, kept
        return KeptPoints(arrays, points)

    def _read(self, shard: Shard | None, n_rows: int) -> RowPoints | None:
        """Map the points in a shard, if there is one with this many rows."""
        batch = None if shard is None else read_shard(self._folder, shard)
        if batch is None or batch.num_rows != n_rows:
            return None
        heads = columns.vectors_of(batch, "heads")
        tails = columns.vectors_of(batch, "tails") if "tails" in batch.schema.names else heads[:, :0]
        return RowPoints(heads, tails)

    def save(self, arrays: dict[str, np.ndarray], points: Sequence[RowPoints]) -> None:
        """Write the points that are new, then the axes, and remove the points that no longer serve."""
        loaded_arrays, kept = self._loaded
        has_same_axes = all(
            np.array_equal(array, loaded_arrays.get(name, ())) for name, array in arrays.items()
        )
        # An index may cover only some of the store's shards, so the others' points stay while those shards exist.
        kept = {
            name: kept[name] for name in kept if has_same_axes and (self._store.path / FOLDER / name).exists()
        }
        names = [shard.file for shard in self._store.manifest.shards]
        new = {name: own for name, own in zip(names, points, strict=True) if name not in kept}

        def write(own: RowPoints) -> Shard:
            # Where the heads hold every coordinate, the tails are empty, and Arrow has no column for those.
            matrices = [columns.vector_column(to_host(matrix)) for matrix in own if matrix.shape[1]]
            return write_shard(self._folder, pa.record_batch(matrices, RowPoints._fields[: len(matrices)]))

        with suppress(OSError):
            (self._folder / FOLDER).mkdir(parents=True, exist_ok=True)
            kept |= dict(zip(new, map_threads(write, new.values()), strict=True))
            with replacing(self._file) as out:
                write_arrays(out, _KIND, {"shards": {name: vars(kept[name]) for name in kept}}, arrays)
            note_verified(self._folder, [kept[name] for name in new], kept.values())
            in_use = {shard.file for shard in kept.values()}
            for file in (self._folder / FOLDER).iterdir():
                if SHARD_NAME.fullmatch(file.name) and file.name not in in_use:
                    file.unlink()
