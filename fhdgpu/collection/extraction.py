"""Extracting a collection into a store, and resuming."""

import copy
import os
from pathlib import Path
from typing import Any

from ..backends import ALL_GPUS, own_device, resolve_device
from ..descriptors import FHD, FITTING_IMAGES, Descriptor, to_settings
from ..store import (
    Manifest,
    Place,
    Store,
    StoreError,
    create,
    is_vacant,
    open_store,
    place_of,
    writing,
)
from .cluster import connected
from .entries import Entry, Inputs
from .planning import find_root, plan
from .saving import Progress, Run


def extract(
    images: Any,
    store: str | os.PathLike,
    descriptor: Descriptor | None = None,
    *,
    masks: str | os.PathLike | None = None,
    prune: bool = False,
    scheduler: Any = None,
    progress: Progress | None = None,
) -> Store:
    """Describe every picture into a store. Called again, it does only new and changed files.

    A file that cannot be read, or holds no object, is left out and listed in the store's `skipped`.
    Whenever the process ends, the store opens and holds all but the last few seconds' work.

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
    prune : bool
        Also drop the rows of files that are gone.
    scheduler : address or `dask.distributed.Client`, optional
        Run on that cluster. Its workers must see the images and the store under the same paths.
    progress : function, optional
        Called with the number of files done and the number to do.

    Raises
    ------
    StoreError
        If the store has other settings, is being written, is damaged, or is not a store.
    """
    path, inputs = Path(store), Inputs(images, masks)
    listed = None
    if descriptor is not None:
        to_settings(descriptor)
        if scheduler is None and descriptor.device != ALL_GPUS:
            resolve_device(descriptor.device)
    with connected(scheduler, descriptor.device if descriptor else "auto") as client:
        if is_vacant(path):
            listed = list(inputs.entries())
            create(path, _new_manifest(path, inputs, listed, descriptor or FHD()))
        with writing(path) as writer:
            descriptor = _stores_descriptor(writer.before, descriptor, inputs)
            root = find_root(writer.before, descriptor, inputs)
            if listed is None or root != inputs.folder:
                listed = _usable(list(inputs.entries(root, [str(path)])), inputs)
            to_do, replaced, gone = plan(writer, listed, root, inputs, prune)
            del listed
            writer.clear_leftovers()
            writer.commit(
                delete=gone, images=place_of(path, root), masks=_masks_place(writer.before, inputs, root)
            )
            Run(writer, to_do, replaced, progress).finish(descriptor, client)
    return open_store(path)


def _usable(listed: list[Entry], inputs: Inputs) -> list[Entry]:
    """An empty folder may be a drive that is not mounted, so it changes nothing."""
    if not listed:
        raise ValueError(f"There are no pictures in {inputs.paths[0]}.")
    if inputs.masks and all(entry.problem for entry in listed):
        first = listed[0]
        raise ValueError(
            f"No picture can be used with the masks in {inputs.masks.root}. {first.path}: {first.problem}"
        )
    return listed


def _new_manifest(path: Path, inputs: Inputs, listed: list[Entry], descriptor: Descriptor) -> Manifest:
    readable = [entry for entry in _usable(listed, inputs) if not entry.problem]
    if not descriptor.__sklearn_is_fitted__():
        samples = [entry.sample() for entry in readable[:: max(1, len(readable) // FITTING_IMAGES)]]
        descriptor = copy.copy(descriptor).set_params(device=own_device(descriptor.device)).fit(samples)
    masks = place_of(path, inputs.masks.root) if inputs.masks else None
    return Manifest(to_settings(descriptor), descriptor.revision, place_of(path, inputs.folder), masks)


def _masks_place(store: Store, inputs: Inputs, root: str) -> Place | None:
    """The masks of one subfolder do not stand for the whole store's, unless those are gone."""
    if inputs.masks is None or store.masks_root is None:
        return None
    is_whole = inputs.folder == root or not os.path.exists(store.masks_root)
    return place_of(store.path, inputs.masks.root if is_whole else store.masks_root)


def _stores_descriptor(store: Store, asked: Descriptor | None, inputs: Inputs) -> Descriptor:
    """The store's own, run as `asked` would be, if that asks for nothing else."""
    if store.has_masks != (inputs.masks is not None):
        how = (
            "with masks, so they must be given again"
            if store.has_masks
            else "without masks; use a new store for masked images"
        )
        raise StoreError(f"{store.path} has other settings: it was made {how}.")
    if asked is None:
        return store.descriptor()
    own, wanted = store.settings, to_settings(asked)
    if not asked.__sklearn_is_fitted__():
        wanted["colors"] = own.get("colors")
    for name, value in wanted.items():
        if own.get(name) != value:
            raise StoreError(
                f"{store.path} has other settings: its {name} is {own.get(name)!r}, not {value!r}. "
                "Use those, or a new store."
            )
    return store.descriptor(device=own_device(asked.device), n_jobs=asked.n_jobs)
