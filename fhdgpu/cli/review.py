"""`fhdgpu review`."""

from pathlib import Path
from typing import Annotated

from . import options
from .groups import with_option_groups
from .progress import progress_bar
from .terminal import print_message, print_table, write_json


@with_option_groups
def review(
    store: options.StorePath,
    output: Annotated[
        Path,
        options.file_option(
            "The HTML page to write. A CSV file for each list goes beside it.", "--output", "-o"
        ),
    ],
    *,
    labels: options.Labels,
    invariance: options.Invariance = None,
    json: options.Json = False,
    overwrite: options.Overwrite = False,
    device: options.Device = "auto",
    jobs: options.Jobs = None,
) -> None:
    """Write an HTML page for checking a collection.

    It shows a store's map, clusters, likely wrong labels, outliers, duplicates and doubtful objects. Decide on
    them there, and give the downloaded decisions to `fhdgpu apply`.
    """
    from ..curation import reviewing

    with progress_bar("Reviewing", unit=None) as progress:
        tables = reviewing.review(
            store,
            output,
            invariance=invariance,
            overwrite=overwrite,
            device=device,
            n_jobs=jobs,
            progress=progress,
            **vars(labels),
        )
    duplicates = tables["duplicates"]
    counts = {
        "clusters": len(tables["clusters"]["cluster"].unique()),
        "likely wrong labels": len(tables["wrong-labels"]),
        "outliers": len(tables["outliers"]),
        "groups of duplicates": len(duplicates["group"].unique()),
        "images in two classes": len(duplicates.filter(duplicates["conflict"].is_valid())["group"].unique()),
        "doubtful objects": len(tables["doubtful-objects"]),
        "skipped files": len(tables["skipped"]),
    }
    if json:
        write_json(counts, None)
    else:
        shown = {name: f"{count:,}" for name, count in counts.items()}
        if not tables["clusters"]["label"].drop_null():
            shown |= dict.fromkeys(["likely wrong labels", "images in two classes"], "no labels")
        print_table(list(shown.items()), numbers=[1])
    print_message(f"Wrote {output}, and its lists beside it. Open it in a browser.")
