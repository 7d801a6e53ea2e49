"""`fhdgpu show`."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from . import options
from .terminal import print_message, save_figure


def show(
    image: Annotated[
        Path,
        typer.Argument(metavar="IMAGE", help="A picture; or a folder, archive or store, for a sheet."),
    ],
    output: Annotated[Path, options.file_option("The figure: PNG, PDF or SVG.", "--output", "-o")],
    masks: Annotated[
        Path | None,
        typer.Option("--masks", "--mask", metavar="PATH", help="The picture's mask, or a folder of masks."),
    ] = None,
    method: Annotated[
        Literal["composite", "quantiles", "segments", "levels", "palette"], typer.Option(help="The layering.")
    ] = "composite",
    layers: options.Layers = None,
    object: options.Object = None,
    count: Annotated[
        int, typer.Option(min=1, max=1000, help="How many objects a sheet shows, evenly spaced.")
    ] = 96,
    overwrite: options.Overwrite = False,
) -> None:
    """Draw a picture's object, regions, layers and histograms; or the objects of a folder or store."""
    options.check_output(output, overwrite, image, masks)
    from ..inputs import is_archive

    if image.is_dir() or is_archive(image.name):
        _show_sheet(image, output, masks, object, count, overwrite)
        return
    from .. import figures
    from ..descriptors import from_settings
    from ..inputs import Inputs

    entry = next(Inputs(image, masks).entries())
    if entry.problem:
        raise ValueError(f"{image}: {entry.problem}")
    sample = entry.sample()
    fhd: Any = from_settings(
        {"method": method, "object": object or "auto"} | ({"n_layers": layers} if layers else {})
    )
    save_figure(figures.decomposition(sample, fhd.fit([sample])), output, overwrite)


def _show_sheet(
    path: Path, output: Path, masks: Path | None, object: str | None, count: int, overwrite: bool
) -> None:
    """Draw evenly spaced objects of a store, or those that `extract` would find in a folder or archive."""
    from .. import figures
    from ..inputs import Inputs
    from ..outputs import printable
    from ..store import StoredImages, is_store, open_store

    def evenly_spaced(total: int) -> list[int]:
        return [i * total // min(count, total) for i in range(min(count, total))]

    if is_store(path):
        store = open_store(path)
        total = len(store)
        pictures = StoredImages(store)
        entries = [pictures.entry_of(store._record(id)) for id in evenly_spaced(total)]
        object = object or store.settings["object"]
    else:
        inputs = Inputs(path, masks, "find", options.earlier_results(output))
        listed = [entry for entry in inputs.entries() if not entry.problem]
        total = len(listed)
        entries = [listed[position] for position in evenly_spaced(total)]
    samples = [entry.sample() for entry in entries]
    captions = [printable(entry.path) for entry in entries]
    save_figure(figures.contact_sheet(samples, captions, object=object or "auto"), output, overwrite)
    if len(entries) < total:
        print_message(f"It shows {len(entries)} of {total:,} images; --count sets how many.")
