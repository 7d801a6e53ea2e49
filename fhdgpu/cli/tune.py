"""`fhdgpu tune`."""

from typing import Annotated, Literal

import typer

from . import options
from .groups import with_option_groups
from .progress import progress_bar
from .terminal import print_message, print_table, write_json


@with_option_groups
def tune(
    store: options.StorePath,
    *,
    labels: options.Labels,
    split: options.Split,
    invariance: Annotated[
        Literal["none", "mirror", "rotation", "both"] | None,
        typer.Option(help="Learn only the weights, for this invariance."),
    ] = None,
    max_rows: Annotated[int, typer.Option(help="The most images to learn from, and to test on.")] = 1000,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Measure the gain, but keep nothing.")] = False,
    undo: Annotated[bool, typer.Option("--undo", help="Remove the store's tuning.")] = False,
    json: options.Json = False,
    device: options.Device = "auto",
    jobs: options.Jobs = None,
) -> None:
    """Learn from a store's labels how to search it best.

    If the weights and the invariance gain on held-out images, search, evaluate, review and export use them.
    """
    options.check_exclusive(undo=undo or None, dry_run=dry_run or None)
    from .. import evaluation
    from ..store import open_store

    opened = open_store(store)
    if undo:
        opened.remove_tuning()
        print_message(f"{store} is now untuned.")
        return
    with progress_bar("Tuning", unit=None) as progress:
        tuning = evaluation.tune(
            opened,
            invariance=invariance,
            max_rows=max_rows,
            dry_run=dry_run,
            progress=progress,
            device=device,
            n_jobs=jobs,
            **vars(labels),
            **vars(split),
        )
    if json:
        write_json({name: value for name, value in vars(tuning).items() if name != "seen"}, None)
    else:
        print_table(
            [("part", "weight"), *((name, f"{weight:g}") for name, weight in tuning.weights.items())], [1]
        )
        print(f"\nInvariance: {tuning.invariance}\nLearned from {tuning.n_seen:,} images.")
        print(
            f"Recognition rate of {tuning.n_held_out:,} held-out images: "
            f"{tuning.untuned_rate:.1%} untuned, {tuning.tuned_rate:.1%} tuned"
        )
    if tuning.gain <= 0:
        print_message("That is no gain" + ("." if dry_run else f", so {store} is left untuned."))
    elif not dry_run:
        print_message(f"Searches of {store} now use this. --undo removes it.")
