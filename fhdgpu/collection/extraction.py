"""Extracting a collection into a store, and resuming."""

import copy
import logging
import os
from pathlib import Path
from typing import Any

from ..backends import ALL_GPUS, own_device, resolve_device
from ..descriptors import FHD, FITTING_IMAGES, Descriptor, to_settings
from ..inputs import Entry, Inputs, close_archives
from ..store import Manifest, Place, Store, StoreError, create, is_vacant, open_store, writing
from .cluster import connected
from .migration import mention_older_outlines
from .planning import find_root, plan
from .saving import Extraction, Progress
from .survey import Listing

_log = logging.getLogger("fhdgpu")


def extract(
    images: Any,
    store: Store | str | os.PathLike,
    descriptor: Descriptor | None = None,
    *,
    masks: str | os.PathLike | None = None,
    missing_masks: str | None = None,
    prune: bool = False,
    scheduler: Any = None,
    progress: Progress | None = None,
) -> Store:
    """Describe every picture into a store. Called again, it does only new and changed files.

    A file that cannot be read, or holds no object, is left out and listed in the store's `skipped`.
    A renamed or moved file keeps its row. Whenever the process ends, the store opens and holds all but the
    last few seconds' work.

    Parameters
    ----------
    images : path, or list of paths
        Folders, pictures, and zip or tar archives.
    store : path
        The store's folder.
    descriptor : FHD or another descriptor, optional
        By default the store's own, or `FHD()` for a new one. Its `device` and `n_jobs` apply;
        the device "cuda:all" starts a worker for each GPU.
    masks : path, optional
        A folder or archive with each picture's mask under its relative path.
    missing_masks : "skip" or "find", optional
        What becomes of an image without a mask: it is skipped and reported, or its object is found as if no
        masks were given. The store remembers this. A store that starts with masks skips, and any other finds.
    prune : bool
        Also drop the rows of files that are gone from the folders and archives in `images`.
    scheduler : address or `dask.distributed.Client`, optional
        Run on that cluster. Its workers must see the images and the store under the same paths.
    progress : function, optional
        Called with the number of files done and the number to do.

    Raises
    ------
    StoreError
        If the store has other settings, is being written, is damaged, or is not a store.
    """
    path = store.path if isinstance(store, Store) else Path(store)
    if missing_masks is None:
        requires_masks = masks is not None if is_vacant(path) else Manifest.read(path).requires_masks
        missing_masks = "skip" if requires_masks else "find"
    inputs = Inputs(images, masks, missing_masks)
    if descriptor is not None:
        to_settings(descriptor)
        if scheduler is None and descriptor.device != ALL_GPUS:
            resolve_device(descriptor.device)
    try:
        with connected(scheduler, descriptor.device if descriptor else "auto") as client:
            _extract(path, inputs, descriptor, prune, client, progress)
    finally:
        close_archives()
    return open_store(path)


def _extract(
    path: Path, inputs: Inputs, asked: Descriptor | None, prune: bool, client: Any, progress: Progress | None
) -> None:
    listed = None
    if is_vacant(path):
        listed = _usable(list(inputs.entries()), inputs)
        create(path, _new_manifest(path, inputs, listed, asked or FHD()))
    with writing(path) as writer:
        requires_masks = _requires_masks(writer.store, inputs)
        descriptor = _stores_descriptor(writer.store, asked)
        root = find_root(writer.store, inputs)
        if listed is None or root != inputs.folder:
            listed = _usable(list(inputs.entries(root, [str(path)])), inputs)
        writer.clear_leftovers()
        masks = _masks_place(writer.store, inputs, root)
        # The root comes first, because the paths of all later records start from it.
        writer.commit(images=Place.of(path, root), masks=masks, requires_masks=requires_masks)
        work = plan(writer, Listing(inputs, root, {entry.path: entry for entry in listed}), descriptor, prune)
        del listed
        if work.entries:
            mention_older_outlines(writer.store)
        writer.commit(delete=work.dropped)
        Extraction(writer, work, root, progress).finish(descriptor, client)
        writer.reopen()
        writer.clear_leftovers()


def _usable(listed: list[Entry], inputs: Inputs) -> list[Entry]:
    """An empty folder may be a drive that is not mounted, so it changes nothing."""
    if not listed:
        raise ValueError(f"There are no pictures in {inputs.paths[0]}.")
    if inputs.masks and all(entry.problem for entry in listed):
        first = listed[0]
        raise ValueError(
            f"No picture can be used with the masks in {inputs.masks.root}. {first.path}: {first.problem}"
        )
    if inputs.masks and not any(entry.mask for entry in listed):
        _log.warning("None of the images has a mask in %s, such as %s.", inputs.masks.root, listed[0].path)
    return listed


def _new_manifest(path: Path, inputs: Inputs, listed: list[Entry], descriptor: Descriptor) -> Manifest:
    readable = [entry for entry in listed if not entry.problem]
    if not descriptor.__sklearn_is_fitted__():
        samples = [entry.sample() for entry in readable[:: max(1, len(readable) // FITTING_IMAGES)]]
        descriptor = copy.copy(descriptor).set_params(device=own_device(descriptor.device)).fit(samples)
    return Manifest(to_settings(descriptor), descriptor.revision, Place.of(path, inputs.folder))


def _masks_place(store: Store, inputs: Inputs, root: str) -> Place | None:
    """The masks of one subfolder do not stand for the whole store's, unless those are gone."""
    folder = store.masks_root
    if inputs.masks and (folder is None or inputs.folder == root or not os.path.exists(folder)):
        folder = inputs.masks.root
    return None if folder is None else Place.of(store.path, folder)


def _requires_masks(store: Store, inputs: Inputs) -> bool:
    """Return whether the store skips images without a mask from now on."""
    requires_masks = inputs.missing_masks == "skip" and (store.has_masks or inputs.masks is not None)
    if requires_masks and inputs.masks is None:
        raise StoreError(
            f"{store.path} has other settings: it was made with masks, so give `masks` again, "
            "or add images that have none with `missing_masks='find'`."
        )
    return requires_masks


def _stores_descriptor(store: Store, asked: Descriptor | None) -> Descriptor:
    """The store's own, run as `asked` would be, if that asks for nothing else."""
    if asked is None:
        return store.descriptor()
    own, wanted = store.settings, to_settings(asked)
    if not asked.__sklearn_is_fitted__():
        wanted["colors"] = own.get("colors")
    for name, value in wanted.items():
        if own.get(name) != value:
            raise StoreError(
                f"{store.path} has other settings: its `{name}` is {own.get(name)!r}, not {value!r}. "
                "Use those, or a new store."
            )
    return store.descriptor(device=own_device(asked.device), n_jobs=asked.n_jobs)
