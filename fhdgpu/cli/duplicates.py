"""`fhdgpu duplicates`."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from . import options
from .groups import with_option_groups
from .output import PlottedOutput
from .progress import progress_bar
from .terminal import end_with_skips, print_message, quantity, save_figure

if TYPE_CHECKING:
    from ..duplicates import Duplicate


@with_option_groups
def duplicates(
    store: Annotated[
        Path, typer.Argument(metavar="FOLDER|STORE", help="A folder or archive of images, or a store.")
    ],
    images: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="IMAGES",
            help="New folders, images or archives to check against those, without adding them.",
        ),
    ] = None,
    threshold: Annotated[
        float | None,
        typer.Option(min=0, help="Leave out the copies whose distance is above this."),
    ] = None,
    invariance: Annotated[
        Literal["none", "mirror", "rotation", "both", "mode"],
        typer.Option(help="Whether mirrored and rotated images count as copies."),
    ] = "both",
    ignore_folders: Annotated[
        bool,
        typer.Option(
            "--ignore-folders", help="Folders are not classes, so a file may replace one in another."
        ),
    ] = False,
    *,
    output: PlottedOutput,
    jobs: options.Jobs = None,
) -> None:
    """List the copies of each image.

    The column keep is false only where a kept file of the same class shows all that this one does, at least as well.
    Nothing is deleted.
    """
    from ..duplicates import duplicates_table, list_files, report_duplicates

    new_images = options.expand_stdin(images) if images else None
    listing = list_files(
        store, new_images, False if ignore_folders else None, options.earlier_results(*output.files)
    )
    output.check(store, *(new_images or ()), *(name.file.path for name in listing.names))
    with progress_bar("Comparing", unit=None) as progress:
        report = report_duplicates(listing, threshold, invariance, jobs, progress)
    output.write(duplicates_table(report.groups))
    _print_summary(report.groups, listing.root)
    if output.plot is not None:
        from ..figures.duplicates import MAX_FILES, MAX_GROUPS, duplicate_groups

        if len(report.groups) > MAX_GROUPS or any(len(group) > MAX_FILES for group in report.groups):
            print_message(
                f"The figure shows the copies that differ most: up to {MAX_GROUPS} groups of {MAX_FILES} files."
            )
        save_figure(duplicate_groups(store, report.groups), output.plot, output.overwrite)
    end_with_skips(report.skipped)


def _print_summary(groups: list[list["Duplicate"]], root: str) -> None:
    """Say how many copies of each kind were found. Their paths start from the folder `root`."""
    if not groups:
        print_message("Found no duplicates.")
        return
    files = [file for group in groups for file in group]
    print_message(f"Found {quantity(len(groups), 'group')}, of {quantity(len(files), 'image')} in all.")
    counts_by_kind = Counter(file.kind for file in files if not file.keep)
    counts = ", ".join(f"{count:,} {kind}" for kind, count in counts_by_kind.items())
    print_message(f"Not needed: {counts or 'none'}. Paths start from {root}")
    conflicts = [file for file in files if file.conflict]
    if conflicts:
        print_message(
            f"The class of {quantity(len(conflicts), 'file')} differs from that of a copy, so both are kept: see "
            f"{conflicts[0].path} ({conflicts[0].conflict}). If the folders are not classes, use --ignore-folders."
        )
