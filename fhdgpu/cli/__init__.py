"""The command line. Commands import what they need when they run, so that `--help` is quick."""

import functools
import logging
import os
import sys
from collections.abc import Callable
from typing import Annotated, Any

import typer

from .. import __version__
from .bench import bench
from .classify import classify
from .demo import demo
from .detect import detect
from .duplicates import duplicates
from .evaluate import evaluate
from .export import export
from .extract import extract
from .flags import set_options, with_flags
from .info import info
from .relate import relate
from .review import review
from .search import search
from .show import show
from .split import split
from .study import study
from .terminal import Messages, print_message

# The commands' parameters that are given by position, and so have no flag.
_ARGUMENTS = {"a", "b", "image", "images", "queries", "scenes", "store"}

app = typer.Typer(
    add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None
)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"fhdgpu {__version__}")
        raise typer.Exit


@app.callback()
def _program(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Force histograms: describe, compare and find color objects, on CPU and CUDA.

    Exit status: 0 all done, 1 failed, 2 wrong call, 3 done but some files were skipped.
    """


def _describe(error: OSError) -> str:
    return with_flags(str(error)) if error.filename is None else f"{error.filename}: {error.strerror}"


def _with_clear_errors(command: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        from ..backends import DeviceError

        set_options(arguments.keys() - _ARGUMENTS)
        try:
            command(**arguments)
        except BrokenPipeError:
            raise
        except typer.BadParameter as error:
            error.message = with_flags(error.message)
            raise
        except OSError as error:
            print_message(f"Error: {_describe(error)}")
        except (ValueError, DeviceError) as error:
            print_message(f"Error: {with_flags(str(error))}")
        except MemoryError:
            print_message("Error: out of memory.")
        else:
            return
        raise typer.Exit(1)

    return run


for _command in (
    demo,
    extract,
    search,
    classify,
    review,
    split,
    evaluate,
    duplicates,
    export,
    info,
    show,
    relate,
    study,
    detect,
    bench,
):
    app.command()(_with_clear_errors(_command))


def main() -> None:
    # fhdgpu runs its own threads; NumPy's would only spin beside them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    logger = logging.getLogger("fhdgpu")
    logger.setLevel(logging.INFO)
    logger.addHandler(Messages())
    try:
        try:
            app(prog_name="fhdgpu", help_option_names=["-h", "--help"])
        finally:
            sys.stdout.flush()  # A full disk shows only now, if the output is short.
    except OSError as error:
        # What could not be written is dropped, or Python would try again at its exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if not isinstance(error, BrokenPipeError):
            print_message(f"Error: standard output cannot be written: {error.strerror}.")
        sys.exit(1)
