"""`fhdgpu export`."""

from pathlib import Path
from typing import Annotated

import typer

from . import options
from .terminal import end_with_skips, print_message


def export(
    store: options.StorePath,
    output: Annotated[
        Path,
        options.file_option("The file to write, which must end in .npy, .parquet or .csv.", "--output", "-o"),
    ],
    queries: Annotated[list[str] | None, options.images_argument("QUERY")] = None,
    dimensions: Annotated[
        int | None,
        typer.Option(
            min=1,
            help="Write short Euclidean vectors of this length, such as 256, for FAISS or a vector database. "
            "The embedding that makes them is saved as NAME.embedding.npz.",
        ),
    ] = None,
    embedding: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Write short vectors by the embedding that an earlier export saved."
        ),
    ] = None,
    masks: options.Masks = None,
    object: options.Object = None,
    overwrite: options.Overwrite = False,
    device: options.Device = "auto",
    jobs: options.Jobs = None,
) -> None:
    """Write a store's vectors and paths for other programs.

    With query images, their vectors are written instead, made with the store's settings.
    """
    from ..store import EXPORT_ENDINGS, export

    if output.suffix.lower() not in EXPORT_ENDINGS:
        raise typer.BadParameter(f"The file's name must end in one of {', '.join(EXPORT_ENDINGS)}.")
    options.check_exclusive(dimensions=dimensions, embedding=embedding)
    if not queries:
        if masks is not None or object is not None:
            raise typer.BadParameter("--masks and --object apply to queries, and none are given.")
        _print_written(export(store, output, dimensions=dimensions, embedding=embedding, overwrite=overwrite))
        return
    if dimensions is not None:
        raise typer.BadParameter(
            "Queries need the same embedding as the store. In place of --dimensions, give --embedding the "
            "NAME.embedding.npz that the store's export wrote."
        )

    from ..collection import describe_queries
    from ..store import open_store
    from ..store.export import VectorTable, embedding_for, export_files, write_vectors

    opened = open_store(store)
    saved_embedding = None if embedding is None else embedding_for(opened, embedding)
    for file in export_files(output):
        options.check_output(file, overwrite)
    inputs = options.query_inputs(opened, queries, masks, object)
    described = describe_queries(opened, inputs, object, device=device, n_jobs=jobs)
    names = described.names
    vectors = described.vectors.astype(opened.metric.dtype, copy=False)
    table = VectorTable(names, vectors.shape[1], opened.metric.dtype, [(names, vectors)])
    if saved_embedding is not None:
        table = table.shortened(saved_embedding)
    _print_written(write_vectors(table, output))
    end_with_skips(described.skipped)


def _print_written(files: list[Path]) -> None:
    """Say which files were written."""
    print_message(f"Wrote {' and '.join(map(str, files))}")
