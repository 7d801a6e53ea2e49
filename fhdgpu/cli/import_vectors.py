"""`fhdgpu import`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from . import options
from .terminal import print_message, quantity


def import_(
    vectors: Annotated[
        Path, typer.Argument(metavar="VECTORS.npy", help="A matrix with a row for each image.")
    ],
    paths: Annotated[
        Path,
        typer.Option(
            metavar="LIST", help="Each row's image: a path on each line, or CSV with a column `path`."
        ),
    ],
    output: Annotated[
        Path,
        typer.Option(
            "--output", "-o", metavar="STORE", callback=options.not_an_option, help="The store to make."
        ),
    ],
    metric: Annotated[
        Literal["cosine", "euclidean", "chi2", "l1"], typer.Option(help="The distance to search by.")
    ] = "cosine",
    root: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="The folder that the paths start from; the working folder or the list's by default.",
        ),
    ] = None,
) -> None:
    """Make a store from another program's vectors.

    Its queries are stored images, or vectors in .npy files. The image files need not be there.
    """
    from ..collection import import_vectors
    from ..store import StoredImages

    store = import_vectors(vectors, paths, output, metric, root=root)
    print_message(
        f"{output} holds {quantity(len(store), 'vector')} of {store.metric.width:,} numbers, by {metric}."
    )
    if not StoredImages(store).are_here():
        print_message(
            f"Images such as {store.path_of(0)} are not in {store.root}, so figures and pages will not show them. "
            "If they are elsewhere, import again with --root."
        )
