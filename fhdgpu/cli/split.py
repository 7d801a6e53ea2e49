"""`fhdgpu split`."""

from pathlib import Path
from typing import Annotated

import typer

from . import options
from .progress import progress_bar
from .terminal import count, end_with_skips, fail_with_skip, say


def split(
    images: options.Images,
    output: Annotated[Path, options.folder_option("For the objects, their boxes and numbered overviews.")],
    masks: options.Masks = None,
    min_area: Annotated[
        int | None, typer.Option(min=0, help="Leave out objects of fewer pixels; by default, only dust.")
    ] = None,
    overwrite: options.Overwrite = False,
    jobs: options.Jobs = None,
) -> None:
    """Cut trays or scans of many objects on a plain background into one transparent PNG for each object."""
    from ..curation import splitting

    with progress_bar("Splitting") as progress:
        result = splitting.split(
            options.expand(images),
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
    say(f"Cut {count(len(result.boxes), 'object')} out of {count(n_images, 'image')}, into {output}.")
    say(
        f"{output / splitting.BOXES} has their boxes, and {output / splitting.OVERVIEWS} shows their numbers."
    )
    end_with_skips(skips)
