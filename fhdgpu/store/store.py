"""Reading a store."""

import itertools
import os
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from ..backends import offsets_of
from ..descriptors import Descriptor, from_settings
from ..distances import Metric
from ..images import Source
from ..inputs import resolve
from ..search import Block, Index
from . import columns
from .image_files import StoredImages
from .manifest import Manifest, Shard, StoreError
from .records import FileRecord, Slot
from .shards import live_rows, read_shard
from .verification import damaged, verify


class Store:
    """Descriptors on disk, as they stood when `open_store` was called. Rows are mapped, not read.

    Row i of `vectors()`, id i of `index()` and `paths[i]` are the same image. Iterating gives
    `(path, vector)` pairs.
    """

    def __init__(self, path: Path, manifest: Manifest) -> None:
        self.path, self.manifest = path, manifest
        self.batches = {shard.file: read_shard(path, shard) for shard in manifest.all_shards}
        for shard in manifest.all_shards:
            if (rows := self.batches[shard.file].num_rows) != shard.rows:
                raise damaged(path, shard.file, f"has {rows} rows, but the manifest says {shard.rows}")
        # Records are mostly asked for shard by shard.
        batches = self.batches
        self._records_of = lru_cache(maxsize=2)(lambda file: columns.records_of(batches[file]))

    def __len__(self) -> int:
        return sum(shard.n_live for shard in self.manifest.shards)

    def __repr__(self) -> str:
        return f"<Store {str(self.path)!r}: {len(self)} images by {self.settings['method']}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return Store, (self.path.absolute(), self.manifest)

    def __iter__(self) -> Iterator[tuple[str, np.ndarray]]:
        for paths, vectors in self.chunks():
            yield from zip(paths, vectors, strict=True)

    @property
    def settings(self) -> dict[str, Any]:
        """All that decided the vectors."""
        return dict(self.manifest.settings)

    @property
    def has_masks(self) -> bool:
        return self.manifest.masks is not None

    def descriptor(self, **run: Any) -> Descriptor:
        """Describes new images exactly as the rows were. `run` is `device`, `n_jobs` and the like."""
        descriptor = from_settings(self.settings, **run)
        if descriptor.revision != self.manifest.revision:
            raise StoreError(
                f"{self.path} holds revision {self.manifest.revision} of its descriptor, and this fhdgpu computes "
                f"revision {descriptor.revision}. Its rows still compare with each other; for new images, "
                "extract a new store."
            )
        return descriptor

    def _live(self, shard: Shard, values: Any) -> Any:
        if not shard.deleted:
            return values
        return (
            list(itertools.compress(values, live_rows(shard)))
            if isinstance(values, list)
            else values[live_rows(shard)]
        )

    def _texts(self, shard: Shard, name: str) -> list[str]:
        return self._live(shard, columns.texts_of(self.batches[shard.file], name))

    @cached_property
    def paths(self) -> list[str]:
        """Each row's image, relative to `root`."""
        return [path for shard in self.manifest.shards for path in self._texts(shard, "path")]

    @cached_property
    def _first_ids(self) -> np.ndarray:
        return offsets_of([shard.n_live for shard in self.manifest.shards])

    def slot_of(self, id: int) -> Slot:
        """Return where the row with this id is."""
        number = int(self._first_ids.searchsorted(id, "right")) - 1
        shard = self.manifest.shards[number]
        row = int(id - self._first_ids[number])
        return shard.file, int(np.flatnonzero(live_rows(shard))[row]) if shard.deleted else row

    def record(self, id: int) -> FileRecord:
        """Return what is known of one row's file, without reading the other rows."""
        file, row = self.slot_of(id)
        return columns.records_of(self.batches[file].slice(row, 1))[0]

    def record_at(self, slot: Slot) -> FileRecord:
        """Return the record in a slot. This is the quicker way to go through a shard."""
        return self._records_of(slot[0])[slot[1]]

    def path_of(self, id: int) -> str:
        """Return `paths[id]`, without reading the others."""
        file, row = self.slot_of(id)
        return os.fsdecode(self.batches[file]["path"][row].as_py())

    def vector(self, id: int) -> np.ndarray:
        """Return one row's vector, read-only."""
        return self.vector_at(self.slot_of(id))

    def vector_at(self, slot: Slot) -> np.ndarray:
        return columns.vectors_of(self.batches[slot[0]])[slot[1]]

    def find(self, path: str) -> int | None:
        """Return the id of the row with this relative path, or None."""
        wanted = os.fsencode(path)
        for shard, first in zip(self.manifest.shards, self._first_ids.tolist(), strict=False):
            # Searching the raw bytes first spares decoding the paths of nearly every shard.
            if wanted in self.batches[shard.file]["path"].buffers()[2].to_pybytes():
                paths = self._texts(shard, "path")
                if path in paths:
                    return first + paths.index(path)
        return None

    def stamps(self, shards: Iterable[Shard]) -> Iterator[tuple[str, int, Slot]]:
        """Yield the path, stamp and slot of every record in these shards."""
        for shard in shards:
            batch = self.batches[shard.file]
            paths = columns.texts_of(batch, "path")
            stamps = batch["stamp"].to_pylist()
            for row in np.flatnonzero(live_rows(shard)).tolist():
                yield paths[row], stamps[row], (shard.file, row)

    @cached_property
    def skipped(self) -> dict[str, str]:
        """The files that have no row, each with the cause."""
        pairs = (
            zip(self._texts(s, "path"), self._texts(s, "cause"), strict=True) for s in self.manifest.skipped
        )
        return dict(itertools.chain.from_iterable(pairs))

    @property
    def sources(self) -> dict[str, int]:
        """How many objects were found by "mask", by "alpha", by removing a "background", or are a "whole" picture."""
        counts = np.bincount(self.row_sources()).tolist()
        return {Source(code).name.lower(): count for code, count in enumerate(counts) if count}

    def row_sources(self) -> np.ndarray:
        """Return how each row's object was found, as `Source` codes."""
        return self._byte_column(
            lambda batch: columns.numbers_of(batch["source"], np.uint8)[: batch.num_rows]
        )

    def row_flags(self) -> np.ndarray:
        """Return each row's `ObjectFlag` bits, or `UNKNOWN_FLAGS`."""
        return self._byte_column(columns.flags_of)

    def _byte_column(self, read: Callable[[pa.RecordBatch], np.ndarray]) -> np.ndarray:
        parts = [self._live(shard, read(self.batches[shard.file])) for shard in self.manifest.shards]
        return np.concatenate([np.empty(0, np.uint8), *parts])

    @cached_property
    def root(self) -> str:
        """The folder that `paths` start from.

        After the store has moved, that is the folder at the same place beside it, if it holds the same images.
        """
        place = self.manifest.images
        beside = resolve(place.relative, str(self.path.resolve()))
        return beside if beside == place.absolute or StoredImages(self, beside).are_here() else place.absolute

    @cached_property
    def masks_root(self) -> str | None:
        """The folder of masks that was given for the root. Each row knows its own mask."""
        return self.masks_root_for(self.root)

    def masks_root_for(self, root: str) -> str | None:
        """Return where the masks are if the images are at `root`: they are taken to have moved together."""
        place = self.manifest.masks
        if place is None:
            return None
        beside = resolve(place.relative, str(self.path.resolve()))
        has_moved = root != self.manifest.images.absolute or not os.path.exists(place.absolute)
        return beside if has_moved and os.path.exists(beside) else place.absolute

    def chunks(self) -> Iterator[tuple[list[str], np.ndarray]]:
        """The paths and vectors of one shard at a time."""
        for shard in self.manifest.shards:
            yield self._texts(shard, "path"), self._live(shard, columns.vectors_of(self.batches[shard.file]))

    @property
    def metric(self) -> Metric:
        return from_settings(self.settings).metric

    def _no_vectors(self) -> np.ndarray:
        return np.empty((0, self.metric.width or 0), self.metric.dtype)

    def vectors(self) -> np.ndarray:
        """(images, width), copied into memory."""
        return np.concatenate([self._no_vectors(), *(vectors for _, vectors in self.chunks())])

    def blocks(self) -> list[Block]:
        batches = [
            (self.batches[shard.file], live_rows(shard) if shard.deleted else None)
            for shard in self.manifest.shards
        ]
        return [
            Block(columns.vectors_of(batch), columns.summaries_of(batch), live) for batch, live in batches
        ]

    def index(self, *, device: str = "auto", n_jobs: int | None = None) -> Index:
        """An exact index, ready at once: its lower bounds are in the shards."""
        return Index(self.blocks() or self._no_vectors(), self.metric, device=device, n_jobs=n_jobs)


def open_store(path: str | os.PathLike, *, verify_all: bool = False) -> Store:
    """Open a store for reading. It may be written to meanwhile.

    Parameters
    ----------
    path : path
    verify_all : bool
        Check every shard's checksum. Otherwise a large store checks only the files that were
        changed or copied since their last check.

    Raises
    ------
    StoreError
        If it is missing, not a store, damaged, or of a newer format.
    """
    path = Path(path)
    manifest = Manifest.read(path)
    while True:
        try:
            verify(path, manifest.all_shards, verify_all)
            return Store(path, manifest)
        except FileNotFoundError as error:
            # A writer may have merged that shard away since the manifest was read.
            if manifest == (manifest := Manifest.read(path)):
                raise damaged(path, Path(error.filename or str(error)).name, "is missing") from None
        except pa.ArrowInvalid as error:
            raise StoreError(f"{path} is damaged: a shard cannot be read ({error}).") from error


def as_store(store: Store | str | os.PathLike) -> Store:
    return store if isinstance(store, Store) else open_store(store)
