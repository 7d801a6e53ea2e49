"""`fhdgpu demo`."""

import shlex
from pathlib import Path
from typing import Annotated

from . import options
from .evaluate import evaluate
from .extract import extract
from .review import review
from .search import search
from .terminal import print_message


def demo(
    output: Annotated[Path, options.folder_option("The folder for the drawings and all results.")] = Path(
        "fhdgpu-demo"
    ),
    overwrite: options.Overwrite = False,
    device: options.Device = "auto",
) -> None:
    """Try the main commands on drawn butterflies.

    This draws a small labelled collection, then runs extract, search, evaluate and review on it. Nothing is
    downloaded.
    """
    folder = output / "butterflies"
    store = output / "butterflies.fhd"
    figure = output / "neighbors.png"
    page = output / "review.html"
    for file in figure, page:
        options.check_output(file, overwrite)
    files = _draw_collection(folder)
    print_message(
        f"Drew {len(files)} butterflies in {folder}. One is in the wrong folder, and one has a smaller copy."
    )

    _announce("extract", folder, "-o", store)
    extract([str(folder)], store, device=device)
    queries = [str(files[i]) for i in (1, 3, 7)]
    _announce("search", store, *queries, "-k", 6, "--plot", figure)
    search(store, queries, k=6, plot=figure, overwrite=overwrite, device=device)
    _announce("evaluate", store)
    evaluate(store, device=device)
    _announce("review", store, "-o", page)
    review(store, page, overwrite=overwrite, device=device)


def _announce(*arguments: object) -> None:
    """Print the command line that does what comes next, so that the user can repeat it."""
    print_message("")
    print_message(f"$ fhdgpu {shlex.join(map(str, arguments))}")


def _draw_collection(folder: Path) -> list[Path]:
    """Draw butterflies into a folder for each species, with two flaws for the review, and return the files."""
    from PIL import Image

    from ..drawings import draw_butterflies

    *drawn, (_, misfiled) = [(species, Image.fromarray(pixels)) for species, pixels in draw_butterflies(96)]
    images = {folder / species / f"{number:02}.png": image for number, (species, image) in enumerate(drawn)}
    first_species, first_image = drawn[0]
    images[folder / first_species / "misfiled.png"] = misfiled
    images[folder / first_species / "00-small.jpg"] = first_image.resize((96, 96))
    for file, image in images.items():
        if not file.exists():
            file.parent.mkdir(parents=True, exist_ok=True)
            image.save(file)
    return list(images)
