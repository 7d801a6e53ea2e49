"""The command line. Commands import what they need when they run, so that `--help` is quick."""

import atexit
import functools
import gc
import logging
import os
import sys
from collections.abc import Callable
from shutil import SameFileError
from typing import Annotated, Any

import typer

from .. import __version__
from .apply import apply
from .bench import bench
from .classify import classify
from .compile import compile
from .demo import demo
from .detect import detect
from .duplicates import duplicates
from .evaluate import evaluate
from .export import export
from .extract import extract
from .flags import set_running_command, with_flags
from .import_vectors import import_
from .info import info
from .relate import relate
from .review import review
from .search import search
from .show import show
from .split import split
from .study import study
from .terminal import MessageHandler, print_message
from .tune import tune

#: The commands, in the order in which `--help` lists them.
_COMMANDS = (
    demo,
    extract,
    import_,
    search,
    classify,
    review,
    apply,
    split,
    evaluate,
    tune,
    duplicates,
    export,
    info,
    show,
    relate,
    study,
    detect,
    bench,
    compile,
)

app = typer.Typer(
    add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None
)


def _print_version(is_requested: bool) -> None:
    """Print the version and exit, if `--version` was given."""
    if is_requested:
        print(f"fhdgpu {__version__}")
        raise typer.Exit


@app.callback()
def _program(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Force histograms: describe, compare and find color objects, on CPU and CUDA.

    The exit status is 0 for success, 1 for an error, 2 for a wrong command line, and 3 if the work was
    done but some files were skipped.
    """


def _describe_os_error(error: OSError) -> str:
    """Return the message for an error of the operating system, without Python's error number."""
    return with_flags(str(error)) if error.filename is None else f"{error.filename}: {error.strerror}"


def _with_clear_errors(command: Callable[..., None]) -> Callable[..., None]:
    """Wrap a command so that an expected error ends it with a one-line message and status 1, not a traceback."""

    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        from ..outputs import printable
        from ..runtime import DeviceError

        set_running_command(command)
        try:
            command(**arguments)
        except BrokenPipeError:  # The reader, such as `head`, has stopped. That needs no message.
            raise
        except typer.BadParameter as error:
            error.message = printable(with_flags(error.message))
            raise
        except SameFileError as error:
            raise typer.BadParameter(printable(error)) from None
        except OSError as error:
            print_message(f"Error: {_describe_os_error(error)}")
        except (ValueError, DeviceError, ModuleNotFoundError) as error:
            print_message(f"Error: {with_flags(str(error))}")
        except MemoryError:
            print_message("Error: out of memory.")
        else:
            return
        raise typer.Exit(1)

    return run


for _command in _COMMANDS:
    app.command(_command.__name__.removesuffix("_"))(_with_clear_errors(_command))


def main() -> None:
    """Run the command line as a program. Process-wide settings are made only here, never on import."""
    # At exit, Python would search all the objects of Numba and the other libraries for cycles. That takes a
    # fifth of a short command's time, and frees nothing that the operating system does not.
    atexit.register(gc.freeze)
    # fhdgpu runs its own threads; those of NumPy's BLAS would only spin beside them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    logger = logging.getLogger("fhdgpu")
    logger.setLevel(logging.INFO)
    logger.addHandler(MessageHandler())
    # Other libraries' records, such as tifffile's, can quote a file's name or contents.
    logging.lastResort = MessageHandler(logging.WARNING)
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
