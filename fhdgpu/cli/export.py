"""`fhdgpu export`."""

from pathlib import Path
from typing import Annotated

import typer

from . import options
from .terminal import say


def export(
    store: options.StorePath,
    output: Annotated[Path, options.file_option("Ends in .npy, .parquet or .csv.", "--output", "-o")],
    overwrite: options.Overwrite = False,
) -> None:
    """Write a store's vectors and paths for other programs."""
    from ..store import EXPORT_ENDINGS, export

    if output.suffix.lower() not in EXPORT_ENDINGS:
        raise typer.BadParameter(f"The file's name must end in one of {', '.join(EXPORT_ENDINGS)}.")
    say(f"Wrote {' and '.join(map(str, export(store, output, overwrite=overwrite)))}")
