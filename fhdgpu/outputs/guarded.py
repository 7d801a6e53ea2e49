"""Writing a result to a file that the user named, without replacing a file of the user's own.

A hidden ledger in each folder lists the digests of what fhdgpu wrote there. A file with one of those digests
is an earlier result that nobody has edited, so it may be replaced. Results that users keep as data are
listed with a `kind`, and only a result of the same kind replaces them.
"""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from shutil import SameFileError
from typing import IO, Any

from ..images import digest_of
from .atomic import replacing

LEDGER = ".fhdgpu-outputs"
_STORE_FILE = re.compile(r"(.*)/(manifest\.json|verified\.json|lock|shards/[^/]*)")

# Every ledger line that has been read, so that checking many files does not read a ledger for each.
_known_lines: set[bytes] = set()


def check_replaceable(path: str | os.PathLike, overwrite: bool = False, kind: str = "") -> None:
    """Raise FileExistsError if writing to `path` would lose a user's data. Call it before any long work.

    Empty files and unedited earlier results of this `kind` may be replaced. With `overwrite`, so may any
    other file that is not part of a store.
    """
    target = Path(path).resolve()
    if _belongs_to_a_store(target):
        raise FileExistsError(f"{path} is part of a store, and would be overwritten. Choose another name.")
    if overwrite or not target.is_file() or not target.stat().st_size:
        return
    if not is_own_output(target, kind):
        raise FileExistsError(
            f"{path} exists, and fhdgpu did not write it or it was edited since. "
            "Choose another name, or replace it with `overwrite=True`."
        )


def check_not_an_input(path: Path, *inputs: Any) -> None:
    """Raise SameFileError if `path` is the same file as one of the `inputs`. Those that are no paths are ignored."""
    files = (file for file in inputs if isinstance(file, str | os.PathLike))
    if path.exists() and any(Path(file).exists() and path.samefile(file) for file in files):
        raise SameFileError(f"{path} is an input, and would be overwritten. Choose another name.")


def is_own_output(path: Path, kind: str = "") -> bool:
    """Return whether an existing file is one that fhdgpu wrote as this `kind`, and is unedited."""
    line = _ledger_line(path, kind)
    if line not in _known_lines:
        with suppress(OSError):
            _known_lines.update(path.with_name(LEDGER).read_bytes().splitlines(keepends=True))
    return line in _known_lines


@contextmanager
def output_file(path: str | os.PathLike, overwrite: bool = False, kind: str = "") -> Iterator[IO[bytes]]:
    """Open a file for a result, if `check_replaceable` allows it. It appears atomically when the block ends."""
    if Path(path).exists() and not Path(path).is_file():  # A pipe or a device is written to, not replaced.
        with Path(path).open("wb") as file:
            yield file
        return
    check_replaceable(path, overwrite, kind)
    target = Path(path).resolve()
    with replacing(target) as file:
        yield file
    # If the ledger cannot be written, the only cost is that the next run needs `overwrite`.
    with suppress(OSError), target.with_name(LEDGER).open("ab") as ledger:
        ledger.write(_ledger_line(target, kind))


def _ledger_line(path: Path, kind: str) -> bytes:
    """Return the line that stands for a file in the ledger: its content's digest, and its kind."""
    with path.open("rb") as file:
        return f"{digest_of(file).hex()} {kind}\n".encode()


def _belongs_to_a_store(path: Path) -> bool:
    """Return whether a path names one of the files of an existing store."""
    match = _STORE_FILE.fullmatch(path.as_posix())
    if match is None:
        return False
    store = Path(match[1])
    return (store / "manifest.json").is_file() and (store / "shards").is_dir()
