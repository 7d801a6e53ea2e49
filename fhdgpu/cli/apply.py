"""`fhdgpu apply`."""

from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from . import options
from .groups import with_option_groups
from .progress import progress_bar
from .terminal import end_with_skips, print_message, print_table, quantity, write_json


@with_option_groups
def apply(
    store: options.StorePath,
    decisions: Annotated[
        Path, typer.Argument(metavar="DECISIONS.csv", help="The file that the review's page downloads.")
    ],
    output: Annotated[Path, options.folder_option("A new or empty folder outside the collection.")],
    link: Annotated[bool, typer.Option("--link", help="Write symbolic links in place of copies.")] = False,
    labels_only: Annotated[
        bool, typer.Option("--labels-only", help="Write only labels.csv, for the images where they are.")
    ] = False,
    *,
    labels: options.Labels,
    json: options.Json = False,
    jobs: options.Jobs = None,
) -> None:
    """Write a cleaned collection from a review's decisions.

    No original is changed or deleted. Unless others are given, the labels are those that the review had.
    """
    from ..curation import applying

    options.check_exclusive(link=link or None, labels_only=labels_only or None)
    mode = "labels" if labels_only else "link" if link else "copy"
    with progress_bar("Writing") as progress:
        tables = applying.apply(
            store, decisions, output, mode=mode, n_jobs=jobs, progress=progress, **vars(labels)
        )
    changes = tables["changes"].to_pylist()
    counts = {"images": len(tables["labels"]), "relabelled": 0, "left out": 0, "dismissed": 0}
    counts |= Counter(row["change"] for row in changes)
    if json:
        write_json(counts, None)
    else:
        print_table([(name, f"{count:,}") for name, count in counts.items()], numbers=[1])
    images = quantity(len(tables["labels"]), "image")
    if labels_only:
        print_message(f"Wrote the labels of {images} to {output / 'labels.csv'}.")
    else:
        print_message(f"Wrote {images} to {output}, with labels.csv. What changed is in changes.csv.")
    skips = [(row["path"], row["cause"]) for row in changes if row["cause"]]
    end_with_skips(skips, "changes.csv lists them all.")
