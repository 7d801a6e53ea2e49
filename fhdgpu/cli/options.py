"""The arguments and options that several commands share, and their checks.

Nothing heavy is imported at the top, so that `--help` is quick.
"""

import re
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

if TYPE_CHECKING:
    from ..inputs import Inputs
    from ..store import Store


def _check_device(name: str) -> str:
    """Return the value of `--device`, or raise BadParameter if no device has such a name."""
    if not re.fullmatch(r"auto|cpu|cuda(:(\d+|all))?", name):
        raise typer.BadParameter("it must be auto, cpu, cuda, cuda:N or cuda:all.")
    return name


def _check_pattern(pattern: str | None) -> str | None:
    """Return an option's value, or raise BadParameter if it is not a regular expression."""
    try:
        re.compile(pattern or "")
    except re.error as error:
        raise typer.BadParameter(f"it is not a regular expression: {error}.") from None
    return pattern


def not_an_option(path: Path | None) -> Path | None:
    """Return an output's path, or raise BadParameter if it is the next option because the name was left out."""
    if path is not None and str(path).startswith("-"):
        raise typer.BadParameter(f"it needs a name, but is followed by {path}.")
    return path


def _check_output_file(file: Path | None) -> Path | None:
    """Return an output file's path, or raise BadParameter now if writing it after the work would fail."""
    if file is not None and not file.parent.is_dir():
        raise typer.BadParameter("its folder does not exist.")
    return not_an_option(file)


def pattern_option(help: str) -> Any:
    """Return an option whose value is a regular expression."""
    return typer.Option(metavar="RE", callback=_check_pattern, help=help)


def folder_option(help: str) -> Any:
    """Return the option `--output` for a command that writes into a folder."""
    return typer.Option("--output", "-o", metavar="DIR", file_okay=False, callback=not_an_option, help=help)


def file_option(help: str, *flags: str) -> Any:
    """Return an option that names a file to write. Without `flags`, it is named after its parameter."""
    return typer.Option(*flags, metavar="FILE", dir_okay=False, callback=_check_output_file, help=help)


def _column_option(content: str) -> Any:
    """Return an option that chooses a column of the table of labels."""
    help = f"The column of {content} in --labels: a heading, or a number from 1."
    return typer.Option(metavar="COLUMN", help=help)


def images_argument(metavar: str) -> Any:
    """Return a positional argument for any number of images."""
    return typer.Argument(
        metavar=metavar,
        help="Folders, image files, and zip or tar archives. A single - reads a list of them from standard input.",
    )


# Inputs.
StorePath = Annotated[
    Path, typer.Argument(metavar="STORE", help="A store that `fhdgpu extract` or `import` made.")
]
Images = Annotated[list[str], images_argument("IMAGES")]
Masks = Annotated[
    Path | None,
    typer.Option(
        metavar="DIR", help="A folder that holds each image's mask under the image's relative path."
    ),
]
Object = Annotated[
    Literal["auto", "central", "largest", "whole"] | None,
    typer.Option(
        help="What the object is in an image without a mask: all that is not plain background (auto), "
        "the most central or the largest connected part of that, or the whole image."
    ),
]
Layers = Annotated[
    int | None,
    typer.Option(
        "--layers", "--n-layers", min=1, max=32, help="The number of layers to divide an object into."
    ),
]

# Where the work runs.
Device = Annotated[
    str,
    typer.Option(
        envvar="FHDGPU_DEVICE", callback=_check_device, help="Where to compute: auto, cpu, cuda or cuda:N."
    ),
]
Jobs = Annotated[
    int | None, typer.Option("--jobs", "-j", min=1, help="The number of CPU threads; all cores by default.")
]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run on the Dask cluster with this scheduler.")
]

# Outputs.
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Overwrite = Annotated[
    bool, typer.Option("--overwrite", help="Replace an output file even if fhdgpu did not write it.")
]

# How two images are compared.
Invariance = Annotated[
    Literal["none", "mirror", "rotation", "both", "mode"] | None,
    typer.Option(
        help="What comparisons disregard: mirroring, rotation, or both. With mode, only the rotation that aligns "
        "the two objects' strongest directions is tried."
    ),
]


@dataclass(frozen=True)
class Labels:
    """Where class labels come from. The fields are named as the library's arguments are."""

    labels: Annotated[
        Path | None,
        typer.Option(
            metavar="CSV", help="A table of file names and class labels. By default, labels are folder names."
        ),
    ] = None
    file_column: Annotated[str | None, _column_option("file names")] = None
    label_column: Annotated[str | None, _column_option("labels")] = None
    label_pattern: Annotated[
        str | None,
        pattern_option("A regular expression whose first group, in an image's path, is its label."),
    ] = None

    def __post_init__(self) -> None:
        check_exclusive(labels=self.labels, label_pattern=self.label_pattern)


@dataclass(frozen=True)
class Split:
    """Which stored images are compared with which. The fields are named as the library's arguments are."""

    group_pattern: Annotated[
        str | None,
        pattern_option(
            "A regular expression whose first group, in an image's path, names its group. Images of one group "
            "are never matched."
        ),
    ] = None
    train_pattern: Annotated[
        str | None,
        pattern_option(
            "The images whose paths match this regular expression are the known ones; the rest are queries."
        ),
    ] = None

    def __post_init__(self) -> None:
        check_exclusive(**vars(self))


def check_exclusive(**options: Any) -> None:
    """Raise BadParameter if more than one of these options is not None."""
    if sum(value is not None for value in options.values()) > 1:
        flags = ["--" + name.replace("_", "-") for name in options]
        raise typer.BadParameter(f"Give only one of {' and '.join(flags)}.")


def check_output(output: Path, overwrite: bool, *inputs: Any) -> None:
    """Refuse, before any work, an output that is one of the `inputs` or that would replace a user's file."""
    from ..outputs import check_not_an_input, check_replaceable

    check_not_an_input(output, *inputs)
    try:
        check_replaceable(output, overwrite)
    except FileExistsError as error:
        from ..images import is_image

        if not is_image(output):
            raise
        # In `--plot a.jpg b.jpg`, the first query has been taken for the figure's name.
        raise FileExistsError(
            f"{error} If it is meant as an input, the output's name is missing before it."
        ) from None


def earlier_results(*outputs: Path) -> list[Path]:
    """Return those outputs that an earlier run wrote, so that they can be left out of a folder of inputs."""
    from ..outputs import is_own_output

    return [output for output in outputs if output.is_file() and is_own_output(output)]


def expand_stdin(images: list[str]) -> list[str]:
    """Return the arguments with "-" replaced by the paths on standard input, one to a line or NUL-separated."""
    if "-" not in images:
        return images
    from ..inputs import parse_name_list

    return [image for image in images if image != "-"] + parse_name_list(sys.stdin.buffer.read())


def query_inputs(
    store: "Store", images: list[str], masks: Path | None, object: str | None, *outputs: Path
) -> "Inputs":
    """Return a store's queries, without earlier results among them. With `object`, an image needs no mask."""
    from ..inputs import Inputs

    return Inputs(
        expand_stdin(images),
        masks,
        "find" if object else "skip",
        earlier_results(*outputs),
        store.is_imported,
    )
