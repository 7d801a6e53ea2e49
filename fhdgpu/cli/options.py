"""Arguments that several commands share. Nothing heavy is imported here, so that `--help` is quick."""

import re
import sys
from pathlib import Path
from typing import Annotated, Any, Literal

import typer


def _device(name: str) -> str:
    if not re.fullmatch(r"auto|cpu|cuda(:(\d+|all))?", name):
        raise typer.BadParameter("it must be auto, cpu, cuda, cuda:N or cuda:all.")
    return name


def _pattern(pattern: str | None) -> str | None:
    try:
        re.compile(pattern or "")
    except re.error as error:
        raise typer.BadParameter(f"it is not a regular expression: {error}.") from None
    return pattern


def not_an_option(path: Path | None) -> Path | None:
    """Refuse an option that was taken for an output's name, because that name was left out."""
    if path is not None and str(path).startswith("-"):
        raise typer.BadParameter(f"it needs a name, but is followed by {path}.")
    return path


def _new_file(file: Path | None) -> Path | None:
    """Before the work, not after it."""
    if file is not None and not file.parent.is_dir():
        raise typer.BadParameter("its folder does not exist.")
    return not_an_option(file)


def pattern_option(help: str) -> Any:
    return typer.Option(metavar="RE", callback=_pattern, help=help)


def folder_option(help: str) -> Any:
    return typer.Option("--output", "-o", metavar="DIR", file_okay=False, callback=not_an_option, help=help)


def images_argument(metavar: str) -> Any:
    return typer.Argument(
        metavar=metavar, help="Folders, pictures, zip or tar archives; - reads a list from standard input."
    )


def file_option(help: str, *names: str) -> Any:
    return typer.Option(*names, metavar="FILE", dir_okay=False, callback=_new_file, help=help)


StorePath = Annotated[Path, typer.Argument(metavar="STORE", help="A store made by extract.")]
Images = Annotated[list[str], images_argument("IMAGES...")]
Masks = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="A folder with each picture's mask under its relative path."),
]
Object = Annotated[
    Literal["auto", "central", "largest", "whole"] | None,
    typer.Option(
        help="How to find the object without a mask: all that is not plain background (auto), "
        "its most central or largest piece, or the whole picture."
    ),
]
Layers = Annotated[int | None, typer.Option("--layers", "--n-layers", min=1, max=32, help="How many layers.")]
Device = Annotated[
    str, typer.Option(envvar="FHDGPU_DEVICE", callback=_device, help="auto, cpu, cuda or cuda:N.")
]
Jobs = Annotated[int | None, typer.Option("--jobs", "-j", min=1, help="CPU threads; all cores by default.")]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run on the Dask cluster with this scheduler.")
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Overwrite = Annotated[
    bool, typer.Option("--overwrite", help="Replace an output file even if fhdgpu did not write it.")
]
Plot = Annotated[Path | None, file_option("Also draw a figure: PNG, PDF or SVG.")]

Alpha = Annotated[float, typer.Option(min=0, max=1, help="The weight of shapes against spatial relations.")]
Matching = Annotated[
    Literal["aligned", "greedy", "optimal"],
    typer.Option(help="How layers are paired; only segments can be matched."),
]
Invariance = Annotated[
    Literal["none", "mirror", "rotation", "both", "mode"], typer.Option(help="What to disregard.")
]
Rerank = Annotated[
    bool, typer.Option("--rerank", help="Reorder the nearest images by diffusion over their neighbor graph.")
]
RerankDepth = Annotated[
    int | None,
    typer.Option(min=2, help="Re-rank this many of the nearest images in place of 1,000; fewer is quicker."),
]

Labels = Annotated[
    Path | None,
    typer.Option(
        metavar="CSV", help="A table of file names and labels. By default, labels are folder names."
    ),
]
LabelPattern = Annotated[str | None, pattern_option("Its first group, in the stored path, is the label.")]
FileColumn = Annotated[
    str | None,
    typer.Option(
        metavar="COLUMN", help="The column of file names in --labels: a heading, or a number from 1."
    ),
]
LabelColumn = Annotated[
    str | None,
    typer.Option(metavar="COLUMN", help="The column of labels in --labels: a heading, or a number from 1."),
]


def check_exclusive(**options: Any) -> None:
    if sum(value is not None for value in options.values()) > 1:
        raise typer.BadParameter(
            f"Give only one of {' and '.join('--' + name.replace('_', '-') for name in options)}."
        )


def not_an_input(output: Path | None, *inputs: Any) -> None:
    if (
        output
        and output.exists()
        and any(path and Path(path).exists() and output.samefile(path) for path in inputs)
    ):
        raise typer.BadParameter(f"{output} is an input, and would be overwritten. Choose another name.")


def check_output(output: Path | None, overwrite: bool, *inputs: Any) -> None:
    """Refuse, before any work, an output that is one of the `inputs` or that would replace a user's file."""
    if output is not None:
        from ..outputs import check_replaceable

        not_an_input(output, *inputs)
        try:
            check_replaceable(output, overwrite)
        except FileExistsError as error:
            raise FileExistsError(f"Is the output's own name missing from the command? {error}") from None


def earlier_results(*outputs: Path | None) -> list[Path]:
    """Return the outputs that an earlier run left. One that lies in a folder of inputs is not an input."""
    from ..outputs import is_own_output

    return [output for output in outputs if output and output.is_file() and is_own_output(output)]


def expand_stdin(images: list[str]) -> list[str]:
    """With "-" replaced by the paths on standard input: one on each line, or parted by NULs."""
    if "-" not in images:
        return images
    from ..inputs import parse_name_list

    return [image for image in images if image != "-"] + parse_name_list(sys.stdin.buffer.read())
