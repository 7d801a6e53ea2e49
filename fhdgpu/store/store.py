"""Reading a store."""

import itertools
import os
from collections.abc import Callable, Iterator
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
from .kept import KeptShortlists
from .manifest import Manifest, Shard, StoreError
from .records import FileRecord, Slot
from .shards import live_rows, read_shard
from .verification import damaged_shard_error, verify


class Store:
    """A collection's vectors on disk, as they stood when it was opened. Rows are memory-mapped, not read.

    Get one from `extract` or `open_store`. Row i of `vectors()`, id i of `index()` and `paths[i]` are the same
    image. `len(store)` is the number of rows, and iterating gives `(path, vector)` pairs.

    Parameters
    ----------
    path : pathlib.Path
        The store's folder.
    manifest : Manifest
        The contents of its `manifest.json`, which `open_store` reads and checks.

    Attributes
    ----------
    path : pathlib.Path
        The store's folder.

    Examples
    --------
    >>> from PIL import Image
    >>> import fhdgpu
    >>> for color in ("green", "navy"):
    ...     Image.new("RGB", (32, 32), color).save(f"{color}.png")
    >>> store = fhdgpu.extract(["green.png", "navy.png"], "two.fhd", fhdgpu.ColorHistogram(object="whole"))
    >>> query = store.descriptor().transform([Image.new("RGB", (20, 20), "navy")])
    >>> store.paths[store.index().search(query, k=1).ids[0, 0]]
    'navy.png'
    """

    def __init__(self, path: Path, manifest: Manifest) -> None:
        self.path = path
        self.manifest = manifest
        batches = {shard.file: read_shard(path, shard) for shard in manifest.all_shards}
        for shard in manifest.all_shards:
            n_rows = batches[shard.file].num_rows
            if n_rows != shard.rows:
                raise damaged_shard_error(
                    path, shard.file, f"has {n_rows} rows, but the manifest says {shard.rows}"
                )
        self._batches = batches
        # Records are mostly asked for shard by shard, so a small cache is enough.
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
        """The descriptor's settings, which are all that decided the vectors."""
        return dict(self.manifest.settings)

    @property
    def has_masks(self) -> bool:
        """Whether any image was ever given with a mask."""
        return self.manifest.masks is not None

    def descriptor(self, **run: Any) -> Descriptor:
        """Return a descriptor that describes new images exactly as the rows were.

        Parameters
        ----------
        **run
            Parameters that do not change the vectors, such as `device` and `n_jobs`.

        Returns
        -------
        FHD or another descriptor
            The store's descriptor, fitted already if it needs that.

        Raises
        ------
        StoreError
            If this version of fhdgpu would compute other numbers from the same settings.
        """
        descriptor = from_settings(self.settings, **run)
        if descriptor.revision != self.manifest.revision:
            raise StoreError(
                f"{self.path} holds revision {self.manifest.revision} of its descriptor, and this fhdgpu computes "
                f"revision {descriptor.revision}. Its rows still compare with each other; for new images, "
                "extract a new store."
            )
        return descriptor

    def _without_deleted(self, shard: Shard, values: np.ndarray) -> np.ndarray:
        """Return a shard's column without its deleted rows. It is a copy only if there are any."""
        return values[live_rows(shard)] if shard.deleted else values

    def _texts(self, shard: Shard, name: str) -> list[str]:
        """Return a shard's column of text without its deleted rows."""
        texts = columns.texts_of(self._batches[shard.file], name)
        return list(itertools.compress(texts, live_rows(shard))) if shard.deleted else texts

    @cached_property
    def paths(self) -> list[str]:
        """Each row's image, relative to `root`."""
        return [path for shard in self.manifest.shards for path in self._texts(shard, "path")]

    @cached_property
    def _first_ids(self) -> np.ndarray:
        """The id of each shard's first row, followed by the number of rows."""
        return offsets_of([shard.n_live for shard in self.manifest.shards])

    def _slot_of(self, id: int) -> Slot:
        """Return the shard and the row in it that an id stands for.

        Ids count only the rows that are not deleted, across all shards. The row in the shard counts deleted ones too.
        """
        index = int(self._first_ids.searchsorted(id, "right")) - 1
        shard = self.manifest.shards[index]
        row = int(id - self._first_ids[index])
        if shard.deleted:
            row = int(np.flatnonzero(live_rows(shard))[row])
        return Slot(shard.file, row)

    def _record(self, id: int) -> FileRecord:
        """Return what is known of one row's file, without reading the other rows."""
        file, row = self._slot_of(id)
        return columns.records_of(self._batches[file].slice(row, 1))[0]

    def _record_at(self, slot: Slot) -> FileRecord:
        """Return what is known of the file behind a slot, which is a shard's name and a row in it.

        The whole shard's records are decoded and cached, so this is the quicker way to go through a shard.
        """
        return self._records_of(slot.shard)[slot.row]

    def path_of(self, id: int) -> str:
        """Return `paths[id]`, without reading the other paths.

        Parameters
        ----------
        id : int
            The row's number.

        Returns
        -------
        str
            The row's image, relative to `root`.
        """
        file, row = self._slot_of(id)
        return os.fsdecode(self._batches[file]["path"][row].as_py())

    def vector(self, id: int) -> np.ndarray:
        """Return one row's vector, without reading the others.

        Parameters
        ----------
        id : int
            The row's number.

        Returns
        -------
        (width,) ndarray
            A read-only view of the file.
        """
        return self._vector_at(self._slot_of(id))

    def _vector_at(self, slot: Slot) -> np.ndarray:
        """Return the vector in a slot, as a read-only view of the file."""
        return columns.vectors_of(self._batches[slot.shard])[slot.row]

    def find(self, path: str) -> int | None:
        """Look up an image's row by its path.

        Parameters
        ----------
        path : str
            The path relative to `root`, with forward slashes.

        Returns
        -------
        int or None
            The row's id, or None if no row has that path.
        """
        wanted = os.fsencode(path)
        for shard, first in zip(self.manifest.shards, self._first_ids.tolist(), strict=False):
            # Searching the raw bytes first spares decoding the paths of nearly every shard.
            # Buffer 2 of an Arrow binary column holds all its values, end to end.
            if wanted in self._batches[shard.file]["path"].buffers()[2].to_pybytes():
                paths = self._texts(shard, "path")
                if path in paths:
                    return first + paths.index(path)
        return None

    @cached_property
    def skipped(self) -> dict[str, str]:
        """The files that have no row, each with the cause."""
        causes: dict[str, str] = {}
        for shard in self.manifest.skipped:
            causes.update(zip(self._texts(shard, "path"), self._texts(shard, "cause"), strict=True))
        return causes

    @property
    def sources(self) -> dict[str, int]:
        """How many objects were found by "mask", by "alpha" or by removing a "background", or are a "whole" image."""
        counts = np.bincount(self._row_sources()).tolist()
        return {Source(code).name.lower(): count for code, count in enumerate(counts) if count}

    def _row_sources(self) -> np.ndarray:
        """Return how each row's object was found, as `Source` codes."""
        return self._byte_column(
            lambda batch: columns.numbers_of(batch["source"], np.uint8)[: batch.num_rows]
        )

    def _row_flags(self) -> np.ndarray:
        """Return each row's `ObjectFlag` bits, or `UNKNOWN_FLAGS`."""
        return self._byte_column(columns.flags_of)

    def _byte_column(self, read: Callable[[pa.RecordBatch], np.ndarray]) -> np.ndarray:
        """Return one uint8 for each row of the store, given a function that reads them from one shard."""
        parts = [
            self._without_deleted(shard, read(self._batches[shard.file])) for shard in self.manifest.shards
        ]
        return np.concatenate([np.empty(0, np.uint8), *parts])

    @cached_property
    def root(self) -> str:
        """The folder that `paths` start from.

        After the store has moved, that is the folder at the same place beside it, if it holds the same images.
        """
        place = self.manifest.images
        beside = resolve(place.relative, str(self.path.resolve()))
        has_moved = beside != place.absolute and StoredImages(self, beside).are_here()
        return beside if has_moved else place.absolute

    @cached_property
    def masks_root(self) -> str | None:
        """The folder of masks that was given for the root. Each row knows its own mask."""
        return self._masks_root_for(self.root)

    def _masks_root_for(self, root: str) -> str | None:
        """Return where the masks are if the images are at `root`: they are taken to have moved together."""
        place = self.manifest.masks
        if place is None:
            return None
        beside = resolve(place.relative, str(self.path.resolve()))
        has_moved = root != self.manifest.images.absolute or not os.path.exists(place.absolute)
        return beside if has_moved and os.path.exists(beside) else place.absolute

    def chunks(self) -> Iterator[tuple[list[str], np.ndarray]]:
        """Iterate over the store one shard at a time, which needs little memory however large it is.

        Yields
        ------
        paths : list of str
            The images of the shard's rows, relative to `root`.
        vectors : (len(paths), width) ndarray
            Their vectors, which may be a read-only view of the file.
        """
        for shard in self.manifest.shards:
            yield self._texts(shard, "path"), self._vectors_of(shard)

    def _vectors_of(self, shard: Shard) -> np.ndarray:
        """Return the vectors of a shard's rows that are not deleted."""
        return self._without_deleted(shard, columns.vectors_of(self._batches[shard.file]))

    @property
    def metric(self) -> Metric:
        """The `Metric` with which the vectors are compared."""
        return from_settings(self.settings).metric

    def _no_vectors(self) -> np.ndarray:
        """Return an empty array with the width and type of the vectors."""
        return np.empty((0, self.metric.width or 0), self.metric.dtype)

    def vectors(self) -> np.ndarray:
        """Copy all vectors into memory.

        Returns
        -------
        (images, width) ndarray
            The vectors, in the order of `paths`.
        """
        if not self.manifest.shards:
            return self._no_vectors()
        return np.concatenate([self._vectors_of(shard) for shard in self.manifest.shards])

    def _blocks(self) -> list[Block]:
        """Return each shard as a block of an index, without copying it.

        A block has the shard's vectors, their summaries for lower bounds, and a mask of the rows that are not
        deleted.
        """
        blocks = []
        for shard in self.manifest.shards:
            batch = self._batches[shard.file]
            is_live = live_rows(shard) if shard.deleted else None
            blocks.append(Block(columns.vectors_of(batch), columns.summaries_of(batch), is_live))
        return blocks

    def index(self, *, device: str = "auto", n_jobs: int | None = None) -> Index:
        """Return an exact index of the rows. It is ready at once, since its lower bounds are in the shards.

        Parameters
        ----------
        device : str
            Where to search, as in `Index`.
        n_jobs : int, optional
            The number of threads; all cores by default.

        Returns
        -------
        Index
            An index whose ids are positions in `paths`.
        """
        index = Index(self._blocks() or self._no_vectors(), self.metric, device=device, n_jobs=n_jobs)
        index._shortlist_files = KeptShortlists(self)
        return index


def open_store(path: str | os.PathLike, *, verify_all: bool = False) -> Store:
    """Open a store for reading. It may be written to meanwhile.

    Parameters
    ----------
    path : path
        The store's folder.
    verify_all : bool
        Whether to check every shard's checksum. Otherwise a large store checks only the files that were
        changed or copied since their last check.

    Returns
    -------
    Store
        The store as it stands now.

    Raises
    ------
    StoreError
        If it is missing, not a store, damaged, or of a newer format.

    Examples
    --------
    >>> from PIL import Image
    >>> import fhdgpu
    >>> Image.new("RGB", (32, 32), "teal").save("teal.png")
    >>> _ = fhdgpu.extract("teal.png", "teal.fhd", fhdgpu.ColorHistogram(object="whole"))
    >>> fhdgpu.open_store("teal.fhd").paths
    ['teal.png']
    """
    path = Path(path)
    manifest = Manifest.read(path)
    while True:
        try:
            verify(path, manifest.all_shards, verify_all)
            return Store(path, manifest)
        except FileNotFoundError as error:
            # A writer may have merged that shard away since the manifest was read.
            previous = manifest
            manifest = Manifest.read(path)
            if manifest == previous:
                raise damaged_shard_error(
                    path, Path(error.filename or str(error)).name, "is missing"
                ) from None
        except pa.ArrowInvalid as error:
            raise StoreError(f"{path} is damaged: a shard cannot be read ({error}).") from error


def as_store(store: Store | str | os.PathLike) -> Store:
    """Return a store as it is, or open the one at a path."""
    return store if isinstance(store, Store) else open_store(store)
