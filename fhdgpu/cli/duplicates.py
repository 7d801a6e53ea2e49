"""`fhdgpu duplicates`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from . import options
from .terminal import count, say


def duplicates(
    store: options.StorePath,
    threshold: Annotated[
        float | None, typer.Option(min=0, help="The greatest distance between duplicates.")
    ] = None,
    invariance: options.Invariance = "none",
    output: Annotated[
        Path | None, options.file_option("Write here instead of to standard output.", "--output", "-o")
    ] = None,
    device: options.Device = "auto",
    jobs: options.Jobs = None,
) -> None:
    """Write groups of near-duplicate images as CSV."""
    from ..evaluation import find_duplicates
    from ..store import csv_bytes, path_cell, printable

    groups = find_duplicates(store, threshold, device=device, n_jobs=jobs, invariance=invariance)
    shown = printable if output is None and sys.stdout.isatty() else str
    rows = (
        (i, shown(path_cell(path)), f"{distance:.6f}")
        for i, group in enumerate(groups, 1)
        for path, distance in group
    )
    table = csv_bytes([("group", "path", "distance"), *rows])
    if output is None:
        sys.stdout.buffer.write(table)
        sys.stdout.flush()
    else:
        output.write_bytes(table)
    say(f"Found {count(len(groups), 'group')}, of {count(sum(map(len, groups)), 'image')} in all.")
