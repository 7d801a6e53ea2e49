"""Reading a store."""

import os
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa

from ..descriptors import Descriptor, from_settings
from ..distances import Metric
from ..images import Source
from ..search import Block, Index
from ..search.points import ProjectedRows
from . import columns
from .image_files import locate_images, locate_masks
from .kept import KeptArrays
from .kept_points import KeptPointFiles
from .manifest import Manifest, Shard, StoreError, metric_of
from .outdated import OutdatedVectors
from .rows import Rows
from .shards import live_rows
from .tuning import TUNING, Tuning, read_tuning
from .verification import damaged_shard_error, verify


class Store(Rows):
    """A collection's vectors on disk, as they stood when it was opened. Rows are memory-mapped, not read.

    Get one from `extract`, `import_vectors` or `open_store`. Row i of `vectors()`, id i of `index()` and `paths[i]`
    are the same image. `len(store)` is the number of rows, and iterating gives `(path, vector)` pairs.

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

    def __repr__(self) -> str:
        return f"<Store {str(self.path)!r}: {len(self)} images by {self.settings['method']}>"

    def __iter__(self) -> Iterator[tuple[str, np.ndarray]]:
        for paths, vectors in self.chunks():
            yield from zip(paths, vectors, strict=True)

    def descriptor(self, *, object: str | None = None, **run: Any) -> Descriptor:
        """Return a descriptor that describes new images as the rows were.

        For a file with the content of a row that an earlier version of fhdgpu made, it gives that row's vector.

        Parameters
        ----------
        object : {"auto", "central", "largest", "whole"}, optional
            How to find the object in an image without a mask. By default that is the store's setting, but a store
            that requires masks refuses such an image.
        **run
            Parameters that do not change the vectors, such as `device` and `n_jobs`.

        Returns
        -------
        FHD or another descriptor
            The store's descriptor, fitted already if it needs that.

        Raises
        ------
        StoreError
            If this version of fhdgpu would compute other numbers from the same settings, or the vectors were imported.
        """
        if self.is_imported:
            raise StoreError(
                f"{self.path} holds imported vectors, so fhdgpu cannot describe images like its rows. "
                "Give vectors from the same program."
            )
        descriptor = from_settings(self.settings, **run)
        if descriptor.revision != self.manifest.revision:
            raise StoreError(
                f"{self.path} holds revision {self.manifest.revision} of its descriptor, and this fhdgpu computes "
                f"revision {descriptor.revision}. Its rows still compare with each other; for new images, "
                "extract a new store."
            )
        descriptor._requires_masks = self.manifest.requires_masks
        descriptor._value_ranges = self.manifest.value_ranges
        if len(self._outdated_ids):
            descriptor._stored_vectors = OutdatedVectors(self)
        return descriptor if object is None else descriptor.set_params(object=object)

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

    @cached_property
    def root(self) -> str:
        """The folder that `paths` start from.

        After the store has moved, that is the folder at the same place beside it, if it holds the same images.
        """
        return locate_images(self)

    @cached_property
    def masks_root(self) -> str | None:
        """The folder of masks that was given for the root. Each row knows its own mask."""
        return locate_masks(self, self.root)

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
        return metric_of(self.settings)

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
        return np.concatenate([self._no_vectors(), *map(self._vectors_of, self.manifest.shards)])

    def index(self, *, device: str = "auto", n_jobs: int | None = None) -> Index:
        """Return an exact index of the rows. The store keeps what the index prepares, for later searches.

        Parameters
        ----------
        device : str
            Where to search, as in `Index`.
        n_jobs : int, optional
            The number of threads; all cores by default.

        Returns
        -------
        Index
            An index whose ids are positions in `paths`. It searches by the store's `tuning`, if there is one.
        """
        blocks = [
            Block(columns.vectors_of(self._batches[shard.file]), live_rows(shard) if shard.deleted else None)
            for shard in self.manifest.shards
        ]
        index = Index(blocks or self._no_vectors(), self.metric, device=device, n_jobs=n_jobs)
        if blocks:
            index._projected = ProjectedRows(
                [block.vectors for block in blocks], self.metric, KeptPointFiles(self)
            )
        index._shortlist_files = KeptArrays(self, "shortlists", ("search", "distances"))
        if tuning := self.tuning:
            index._defaults = {"invariance": tuning.invariance, "weights": tuning.weights}
        return index

    def _prepared(self, **run: Any) -> Self:
        """Return this store, after projecting its rows if they are so many that no search should wait for that."""
        index = self.index(**run)
        if index._projected.is_large:
            index.prepare()
        return self

    @property
    def tuning(self) -> Tuning | None:
        """The `Tuning` that `tune` has kept for this store, or None."""
        return read_tuning(self.path)

    def remove_tuning(self) -> None:
        """Undo `tune`, so that searches use the descriptor's own weights and no invariance again."""
        (self.path / TUNING).unlink(missing_ok=True)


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
