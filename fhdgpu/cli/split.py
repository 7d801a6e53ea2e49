"""`fhdgpu split`."""

from pathlib import Path
from typing import Annotated

import typer

from . import options
from .progress import progress_bar
from .terminal import end_with_skips, fail_with_skip, print_message, quantity


def split(
    images: options.Images,
    output: Annotated[
        Path,
        options.folder_option("The folder for the objects, their bounding boxes and numbered overviews."),
    ],
    masks: options.Masks = None,
    min_area: Annotated[
        int | None, typer.Option(min=0, help="Leave out objects of fewer pixels; by default, only dust.")
    ] = None,
    overwrite: options.Overwrite = False,
    jobs: options.Jobs = None,
) -> None:
    """Cut images of many objects into one image for each.

    This is for trays and scans with a plain background. Each object becomes a transparent PNG file.
    """
    from ..curation import splitting

    with progress_bar("Splitting") as progress:
        result = splitting.split(
            options.expand_stdin(images),
            output,
            masks=masks,
            min_area=min_area,
            overwrite=overwrite,
            n_jobs=jobs,
            progress=progress,
        )
    skips = list(result.skipped.items())
    if not len(result.boxes):
        fail_with_skip(skips)
    n_images = len(result.boxes["source"].unique())
    print_message(
        f"Cut {quantity(len(result.boxes), 'object')} out of {quantity(n_images, 'image')}, into {output}."
    )
    print_message(
        f"{output / splitting.BOXES} has their boxes, and {output / splitting.OVERVIEWS} shows their numbers."
    )
    end_with_skips(skips)
