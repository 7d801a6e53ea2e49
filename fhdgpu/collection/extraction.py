"""Extracting a collection of image files into a store, and resuming an extraction."""

import copy
import itertools
import logging
import os
from pathlib import Path
from typing import Any

from ..descriptors import FHD, FITTING_IMAGES, Descriptor, Network, to_settings
from ..inputs import EntryList, Inputs, close_archives
from ..layers import Layout
from ..runtime import ALL_GPUS, own_device, resolve_device
from ..store import Manifest, Place, Store, StoreError, create, has_rows, is_vacant, open_store, writing
from .cluster import connected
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
    """Describe every image into a store. Called again, it describes only new and changed files.

    Rows whose objects an earlier version of fhdgpu found are described again if their images are there.
    A file that cannot be read, or holds no object, is left out and listed in the store's `skipped`.
    A renamed or moved file keeps its row. However the process ends, the store opens and holds all but the
    last few seconds' work.

    Parameters
    ----------
    images : path, or list of paths
        Folders, image files, and zip or tar archives. For `Layout`, also COCO files.
    store : path or Store
        The store's folder. It is created if it does not exist.
    descriptor : FHD or another descriptor, optional
        By default the store's own, or `FHD()` for a new store. Its `device` and `n_jobs` apply;
        the device "cuda:all" starts a worker for each GPU.
    masks : path, optional
        A folder or archive with each image's mask under its relative path.
    missing_masks : {"skip", "find"}, optional
        What becomes of an image without a mask: it is skipped and reported, or its object is found as if no
        masks were given. The store remembers this. A store that starts with masks skips, and any other finds.
    prune : bool
        Whether to drop the rows of files that are gone from the folders and archives in `images`.
    scheduler : str or dask.distributed.Client, optional
        The Dask cluster to run on, or its address. Its workers must see the images and the store under the
        same paths.
    progress : callable, optional
        Called with the number of files done and the number to do.

    Returns
    -------
    Store
        The store, open for reading.

    Raises
    ------
    StoreError
        If the store has other settings, is being written, is damaged, or is not a store.

    Examples
    --------
    >>> from pathlib import Path
    >>> from PIL import Image
    >>> import fhdgpu
    >>> Path("swatches").mkdir()
    >>> for color in ("red", "blue"):
    ...     Image.new("RGB", (32, 32), color).save(f"swatches/{color}.png")
    >>> store = fhdgpu.extract("swatches", "swatches.fhd", fhdgpu.FHD(object="whole"))
    >>> store.paths
    ['blue.png', 'red.png']
    >>> store.vectors().shape
    (2, 2044)
    """
    path = store.path if isinstance(store, Store) else Path(store)
    if missing_masks is None:
        requires_masks = masks is not None if is_vacant(path) else Manifest.read(path).requires_masks
        missing_masks = "skip" if requires_masks else "find"
    inputs = Inputs(images, masks, missing_masks)
    if descriptor is not None:
        # A wrong setting or a missing device is reported before any file is touched.
        to_settings(descriptor)
        if scheduler is None and descriptor.device != ALL_GPUS:
            resolve_device(descriptor.device)
    try:
        with connected(scheduler, descriptor.device if descriptor else "auto") as client:
            _extract(path, inputs, descriptor, prune, client, progress)
    finally:
        close_archives()
    # This process may lack the devices that a cluster's workers have.
    if descriptor is None or client:
        return open_store(path)._prepared()
    return open_store(path)._prepared(device=descriptor.device, n_jobs=descriptor.n_jobs)


def _extract(
    path: Path,
    inputs: Inputs,
    requested: Descriptor | None,
    prune: bool,
    client: Any,
    progress: Progress | None,
) -> None:
    """Create the store if necessary, plan the work under its lock, and describe the new and changed files."""
    listed = None
    takes_new_settings = requested is not None and not has_rows(path)
    if is_vacant(path) or takes_new_settings:
        inputs.reads_coco = to_settings(requested or FHD())["method"] == Layout.name
        listed = _list_images(inputs, inputs.folder, path)
        create(path, _new_manifest(path, inputs, listed, requested or FHD()))
    with writing(path) as writer:
        requires_masks = _requires_masks(writer.store, inputs)
        descriptor = _choose_descriptor(writer.store, requested)
        if isinstance(descriptor, Network) and (model := descriptor.settings()["model"]):
            writer.commit(settings=writer.store.settings | {"model": model})  # It may have moved.
        inputs.reads_coco = writer.store.settings["method"] == Layout.name
        root = find_root(writer.store, inputs)
        if listed is None or root != inputs.folder:
            listed = _list_images(inputs, root, path)
        writer.clear_leftovers()
        masks = _masks_place(writer.store, inputs, root)
        # The root comes first, because the paths of all later records start from it.
        writer.commit(images=Place.of(path, root), masks=masks, requires_masks=requires_masks)
        work = plan(writer, Listing(inputs, root, listed), descriptor.n_jobs, prune)
        del listed
        descriptor._value_ranges = writer.manifest.value_ranges
        writer.commit(delete=work.dropped)
        Extraction(writer, work, root, progress).run(descriptor, client)
        del descriptor  # It may hold the store as it was, whose shards Windows cannot remove.
        writer.reopen()
        writer.clear_leftovers()


def _list_images(inputs: Inputs, root: str, store: Path) -> EntryList:
    """List the inputs' images relative to `root`, and raise a ValueError if none can be used.

    An empty folder may be a drive that is not mounted, so it must not change the store.
    """
    listed = EntryList(inputs.entries(root, leave_out=[str(store)]))
    if not listed:
        raise ValueError(f"There are no images in {inputs.paths[0]}.")
    if inputs.masks and all(entry.problem for entry in listed):
        first = listed[0]
        raise ValueError(
            f"No image can be used with the masks in {inputs.masks.root}. {first.path}: {first.problem}"
        )
    if inputs.masks and not any(entry.mask for entry in listed):
        _log.warning("None of the images has a mask in %s, such as %s.", inputs.masks.root, listed[0].path)
    return listed


def _new_manifest(path: Path, inputs: Inputs, listed: EntryList, descriptor: Descriptor) -> Manifest:
    """Return the manifest of an empty store. A descriptor that needs fitting is fitted on an even sample."""
    if not descriptor.__sklearn_is_fitted__():
        step = max(1, sum(not entry.problem for entry in listed) // FITTING_IMAGES)
        readable = (entry for entry in listed if not entry.problem)
        samples = [entry.sample() for entry in itertools.islice(readable, 0, None, step)]
        descriptor = copy.copy(descriptor).set_params(device=own_device(descriptor.device)).fit(samples)
    place = Place.of(path, inputs.folder)
    return Manifest(
        to_settings(descriptor), descriptor.revision, place, value_ranges=descriptor._value_ranges
    )


def _masks_place(store: Store, inputs: Inputs, root: str) -> Place | None:
    """Return the folder of masks that the manifest should name, if any.

    Masks that are given for one subfolder do not replace the whole store's, unless those are gone.
    """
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


def _choose_descriptor(store: Store, requested: Descriptor | None) -> Descriptor:
    """Return the store's descriptor, with the device and threads of the requested one.

    Raise a StoreError if the requested descriptor has other settings.
    """
    if requested is None:
        return store.descriptor()
    stored = store.settings
    wanted = to_settings(requested)
    if not requested.__sklearn_is_fitted__():
        wanted["colors"] = stored.get("colors")  # An unfitted palette accepts the one that the store has.
    run: dict[str, Any] = {"device": own_device(requested.device), "n_jobs": requested.n_jobs}
    if isinstance(requested, Network):  # A model is known by its fingerprint, wherever it is.
        run["model"] = wanted.pop("model") or requested.model
    for name, value in wanted.items():
        if stored.get(name) != value:
            kind = "weights" if name == "fingerprint" else "settings"
            raise StoreError(
                f"{store.path} has other {kind}: its `{name}` is {stored.get(name)!r}, not {value!r}. "
                "Use those, or a new store."
            )
    return store.descriptor(**run)
