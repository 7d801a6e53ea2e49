"""`fhdgpu show`."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from . import options
from .terminal import save, say


def show(
    image: Annotated[
        Path, typer.Argument(metavar="IMAGE", help="A picture; or a store, for a sheet of its objects.")
    ],
    output: Annotated[Path, options.file_option("The figure: PNG, PDF or SVG.", "--output", "-o")],
    masks: Annotated[
        Path | None,
        typer.Option("--masks", "--mask", metavar="PATH", help="The picture's mask, or a folder of masks."),
    ] = None,
    method: Annotated[
        Literal["quantiles", "segments", "levels", "palette"], typer.Option(help="The layering.")
    ] = "segments",
    layers: options.Layers = None,
    object: options.Object = None,
    count: Annotated[
        int, typer.Option(min=1, max=1000, help="How many of a store's objects, evenly spaced.")
    ] = 96,
    overwrite: options.Overwrite = False,
) -> None:
    """Draw a picture's object, regions, layers and histograms; or the objects of a store."""
    options.check_output(output, overwrite, image, masks)
    if image.is_dir():
        _show_store(image, output, count, overwrite)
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
    save(figures.decomposition(sample, fhd.fit([sample])), output, overwrite)


def _show_store(path: Path, output: Path, count: int, overwrite: bool) -> None:
    from .. import figures
    from ..outputs import printable
    from ..store import StoredPictures, open_store

    store = open_store(path)
    shown, pictures = min(count, len(store)), StoredPictures(store)
    paths = [store.path_of(i * len(store) // shown) for i in range(shown)]
    samples = [pictures.entry(path).sample() for path in paths]
    save(
        figures.contact_sheet(samples, list(map(printable, paths)), object=store.settings["object"]),
        output,
        overwrite,
    )
    if shown < len(store):
        say(f"It shows {shown} of {len(store):,} images; --count sets how many.")
