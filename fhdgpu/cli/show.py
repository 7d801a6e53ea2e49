"""`fhdgpu show`."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from . import options
from .terminal import print_message, save_figure


def show(
    image: Annotated[
        Path,
        typer.Argument(metavar="IMAGE", help="An image; or a folder, archive or store, for a contact sheet."),
    ],
    output: Annotated[Path, options.file_option("The PNG, PDF or SVG file to write.", "--output", "-o")],
    masks: Annotated[
        Path | None,
        typer.Option("--masks", "--mask", metavar="PATH", help="The image's mask, or a folder of masks."),
    ] = None,
    method: Annotated[
        Literal["composite", "quantiles", "segments", "levels", "palette"],
        typer.Option(help="How one image is divided into layers."),
    ] = "composite",
    layers: options.Layers = None,
    object: options.Object = None,
    count: Annotated[
        int, typer.Option(min=1, max=1000, help="How many objects a contact sheet shows, evenly spaced.")
    ] = 96,
    overwrite: options.Overwrite = False,
) -> None:
    """Draw how an image is described, or a folder's objects.

    For one image, the figure shows its object, regions, layers and histograms. For a folder, an archive or a
    store, it is a contact sheet of the objects that are found.
    """
    options.check_output(output, overwrite, image, masks)
    from ..inputs import is_archive

    if image.is_dir() or is_archive(image.name):
        _save_contact_sheet(image, output, masks, object, count, overwrite)
        return
    from .. import figures
    from ..descriptors import from_settings
    from ..inputs import Inputs

    entry = next(Inputs(image, masks).entries())
    if entry.problem:
        raise ValueError(f"{image}: {entry.problem}")
    sample = entry.sample()
    settings: dict[str, Any] = {"method": method, "object": object or "auto"}
    if layers is not None:
        settings["n_layers"] = layers
    fhd: Any = from_settings(settings)
    save_figure(figures.decomposition(sample, fhd.fit([sample])), output, overwrite)


def _save_contact_sheet(
    path: Path, output: Path, masks: Path | None, object: str | None, count: int, overwrite: bool
) -> None:
    """Draw evenly spaced objects of a store, or those that `extract` would find in a folder or archive."""
    from .. import figures
    from ..inputs import Inputs
    from ..outputs import printable
    from ..store import StoredImages, is_store, open_store

    if is_store(path):
        store = open_store(path)
        total = len(store)
        stored_images = StoredImages(store)
        entries = [stored_images.entry_of(store._record(id)) for id in _evenly_spaced(count, total)]
        samples = list(map(stored_images.picture, entries))
        object = object or store.settings["object"]
    else:
        inputs = Inputs(path, masks, "find", options.earlier_results(output))
        listed = [entry for entry in inputs.entries() if not entry.problem]
        total = len(listed)
        entries = [listed[position] for position in _evenly_spaced(count, total)]
        samples = [entry.sample() for entry in entries]
    captions = [printable(entry.path) for entry in entries]
    save_figure(figures.contact_sheet(samples, captions, object=object or "auto"), output, overwrite)
    if len(entries) < total:
        print_message(f"It shows {len(entries)} of {total:,} images; --count sets how many.")


def _evenly_spaced(count: int, total: int) -> list[int]:
    """Return `count` evenly spaced positions below `total`, or all of them if there are fewer."""
    count = min(count, total)
    return [i * total // count for i in range(count)]
