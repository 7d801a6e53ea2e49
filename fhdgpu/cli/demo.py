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
    output: Annotated[Path, options.folder_option("Where to work.")] = Path("fhdgpu-demo"),
    overwrite: options.Overwrite = False,
    device: options.Device = "auto",
) -> None:
    """Draw some butterflies, then extract, search, evaluate and review them. Nothing is downloaded."""
    folder, store, figure = output / "butterflies", output / "butterflies.fhd", output / "neighbors.png"
    options.check_output(figure, overwrite)
    page = output / "review.html"
    files = _draw_collection(folder)
    print_message(
        f"Drew {len(files)} butterflies in {folder}. One is in the wrong folder, and one has a smaller copy."
    )

    def announce(*words: object) -> None:
        print_message("")
        print_message(f"$ fhdgpu {shlex.join(map(str, words))}")

    announce("extract", folder, "-o", store)
    extract([str(folder)], store, device=device)
    queries = [str(files[i]) for i in (1, 3, 7)]
    announce("search", store, *queries, "-k", 6, "--plot", figure)
    search(store, queries, k=6, plot=figure, overwrite=overwrite, device=device)
    announce("evaluate", store)
    evaluate(store, device=device)
    announce("review", store, "-o", page)
    review(store, page, overwrite=overwrite, device=device)


def _draw_collection(folder: Path) -> list[Path]:
    """Draw butterflies into a folder for each species, with two flaws for the review to find."""
    from PIL import Image

    from ..drawings import draw_butterflies

    drawn = [(species, Image.fromarray(pixels)) for species, pixels in draw_butterflies(96)]
    images = {
        folder / species / f"{number:02}.png": image for number, (species, image) in enumerate(drawn[:-1])
    }
    first_species, first_image = drawn[0]
    images[folder / first_species / "misfiled.png"] = drawn[-1][1]
    images[folder / first_species / "00-small.jpg"] = first_image.resize((96, 96))
    for file, image in images.items():
        if not file.exists():
            file.parent.mkdir(parents=True, exist_ok=True)
            image.save(file)
    return list(images)
