"""`fhdgpu demo`."""

import shlex
from pathlib import Path
from typing import Annotated

from . import options
from .evaluate import evaluate
from .extract import extract
from .search import search
from .terminal import say


def demo(
    output: Annotated[Path, options.folder_option("Where to work.")] = Path("fhdgpu-demo"),
    overwrite: options.Overwrite = False,
    device: options.Device = "auto",
) -> None:
    """Draw some butterflies, then extract, search and evaluate them. Nothing is downloaded."""
    from PIL import Image

    from ..evaluation import draw_butterflies

    folder, store, figure = output / "butterflies", output / "butterflies.fhd", output / "neighbors.png"
    options.check_output(figure, overwrite)
    files = []
    for i, (species, picture) in enumerate(draw_butterflies(96)):
        files.append(file := folder / species / f"{i:02}.png")
        if not file.exists():
            file.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(picture).save(file)
    say(f"Drew {len(files)} butterflies in {folder}.")

    def announce(*words: object) -> None:
        say("")
        say(f"$ fhdgpu {shlex.join(map(str, words))}")

    announce("extract", folder, "-o", store)
    extract([str(folder)], store, device=device)
    queries = [str(files[i]) for i in (1, 3, 7)]
    announce("search", store, *queries, "-k", 6, "--plot", figure)
    search(store, queries, k=6, plot=figure, overwrite=overwrite, device=device)
    announce("evaluate", store)
    evaluate(store, device=device)
