"""The command `fhdgpu extract`."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from . import options
from .groups import with_option_groups
from .method_options import Settings
from .progress import progress_bar
from .terminal import describe_sources, end_with_skips, print_message, quantity, warn_about_objects

if TYPE_CHECKING:
    from ..descriptors import Descriptor
    from ..store import Store


@with_option_groups
def extract(
    images: options.Images,
    output: Annotated[
        Path,
        typer.Option(
            "--output",
            "-o",
            metavar="STORE",
            callback=options.not_an_option,
            help="The store to make or add to.",
        ),
    ],
    *,
    masks: options.Masks = None,
    missing_masks: Annotated[
        Literal["skip", "find"] | None,
        typer.Option(help="Skip an image that has no mask, or find its object. The store remembers this."),
    ] = None,
    settings: Settings,
    prune: Annotated[
        bool, typer.Option("--prune", help="Drop the rows of files that are gone from the named folders.")
    ] = False,
    device: options.Device = "auto",
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Describe images into a store. Run it again to resume; settings left out are then the store's."""
    from .. import collection

    descriptor = _build_descriptor(output, settings.given(), device, jobs)

    start = time.monotonic()
    n_done = 0
    with progress_bar("Describing") as show:

        def advance(done: int, total: int) -> None:
            nonlocal n_done
            n_done = done
            show(done, total)

        try:
            store = collection.extract(
                options.expand_stdin(images),
                output,
                descriptor,
                masks=masks,
                missing_masks=missing_masks,
                prune=prune,
                scheduler=scheduler,
                progress=advance,
            )
        except KeyboardInterrupt:
            print_message(f"Stopped after {quantity(n_done, 'file')}. The same command resumes.")
            raise
    _print_summary(store, output, n_done, time.monotonic() - start)


def _build_descriptor(
    store: Path, requested: dict[str, Any], device: str, n_jobs: int | None
) -> "Descriptor":
    """Return the descriptor with the requested settings. The others are the store's, unless the method differs."""
    from ..descriptors import from_settings, to_settings
    from ..store import Manifest, is_vacant

    defaults = {"method": "composite"} if is_vacant(store) else Manifest.read(store).settings
    if requested.get("method", defaults["method"]) != defaults["method"]:
        defaults = {}
    if "model" in requested:  # Its weights are then compared with the store's, not taken to be those.
        defaults = {name: value for name, value in defaults.items() if name != "fingerprint"}
    try:
        descriptor = from_settings(defaults | requested, device=device, n_jobs=n_jobs)
        to_settings(descriptor)  # This checks the values.
    except ValueError as error:
        raise typer.BadParameter(str(error)) from None
    return descriptor


def _print_summary(store: "Store", output: Path, n_done: int, seconds: float) -> None:
    """Say what the run did and what the store holds. Exit with status 3 if any file is skipped."""
    work = "Nothing is new"
    if n_done:
        work = f"Read {quantity(n_done, 'file')} in {seconds:.1f} s ({n_done / seconds:,.0f} a second)"
    print_message(f"{work}. {output} holds {quantity(len(store), 'image')}.")
    if len(store):
        print_message(f"Objects found: {describe_sources(store.sources)}.")
        warn_about_objects(store._row_flags(), store.path_of, store.settings["object"])
    if any(cause.startswith("its mask is missing") for cause in store.skipped.values()):
        print_message("If only some images have a mask, --missing-masks find takes the others too.")
    end_with_skips(list(store.skipped.items()), f"`fhdgpu info {output} --skipped` lists them all.")
