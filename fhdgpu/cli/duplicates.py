"""`fhdgpu duplicates`."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from . import options
from .progress import progress_bar
from .terminal import end_with_skips, print_message, quantity, save_figure, write_csv

if TYPE_CHECKING:
    from ..duplicates import DuplicateReport


def duplicates(
    store: options.StorePath,
    images: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="IMAGES",
            help="New folders, images or archives to check against the store, without adding them.",
        ),
    ] = None,
    threshold: Annotated[
        float | None,
        typer.Option(min=0, help="Leave out the copies whose descriptor's distance is above this."),
    ] = None,
    invariance: Annotated[
        Literal["none", "mirror", "rotation", "both", "mode"],
        typer.Option(help="Whether mirrored and rotated images count as copies."),
    ] = "both",
    output: Annotated[
        Path | None,
        options.file_option("Write the CSV to this file instead of standard output.", "--output", "-o"),
    ] = None,
    plot: options.Plot = None,
    overwrite: options.Overwrite = False,
    device: options.Device = "auto",
    jobs: options.Jobs = None,
) -> None:
    """List the copies of each image, as CSV.

    In each group of copies, the best file is marked as the one to keep. Nothing is deleted.
    """
    from ..duplicates import duplicates_table, report_duplicates
    from ..store import open_store

    opened = open_store(store)
    new_images = options.expand_stdin(images) if images else None
    if output is not None and plot is not None and output.resolve() == plot.resolve():
        raise typer.BadParameter("--output and --plot name the same file.")
    for file in output, plot:
        inputs: list[str | Path] = [*(new_images or ())]
        if file is not None and file.exists():  # A large store's paths are listed only if one could be lost.
            inputs += [Path(opened.root, path) for path in opened.paths]
        options.check_output(file, overwrite, *inputs)
    with progress_bar("Comparing", unit=None) as progress:
        report = report_duplicates(
            opened,
            threshold,
            images=new_images,
            invariance=invariance,
            device=device,
            n_jobs=jobs,
            progress=progress,
        )
    write_csv(duplicates_table(report.groups).csv_rows(), output, overwrite)
    _print_summary(report, opened.root)
    if plot is not None:
        from ..figures.duplicates import MAX_FILES, MAX_GROUPS, duplicate_groups

        if len(report.groups) > MAX_GROUPS or any(len(group) > MAX_FILES for group in report.groups):
            print_message(
                f"The figure shows the copies that differ most: up to {MAX_GROUPS} groups of {MAX_FILES} files."
            )
        save_figure(duplicate_groups(opened, report.groups), plot, overwrite)
    end_with_skips(report.skipped)


def _print_summary(report: "DuplicateReport", root: str) -> None:
    """Say how many copies of each kind were found, and which files were left out."""
    n_images = sum(map(len, report.groups))
    if report.groups:
        print_message(
            f"Found {quantity(len(report.groups), 'group')}, of {quantity(n_images, 'image')} in all."
        )
    else:
        print_message("Found no duplicates.")
    counts_by_kind = Counter(copy.kind for group in report.groups for copy in group[1:])
    if counts_by_kind:
        counts = ", ".join(f"{count:,} {kind}" for kind, count in counts_by_kind.items())
        print_message(f"Besides the files to keep: {counts}. Paths start from {root}")
    if report.n_aliases:
        print_message(f"Left out {quantity(report.n_aliases, 'link')} to files that have another name here.")
    if report.missing:
        files = quantity(len(report.missing), "stored file")
        print_message(f"Left out {files} that could not be found, such as {report.missing[0]}")
