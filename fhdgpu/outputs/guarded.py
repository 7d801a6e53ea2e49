"""Writing a result to a file that the user named, without replacing a file of the user's own.

A hidden ledger in each folder lists the digests of what fhdgpu wrote there. A file with one of those digests
is an earlier result that nobody has edited, so it may be replaced.
"""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from ..images import digest_of
from .atomic import replacing

LEDGER = ".fhdgpu-outputs"
_STORE_FILE = re.compile(r"(.*)/(manifest\.json|verified\.json|lock|shards/[^/]*)")


def check_replaceable(path: str | os.PathLike, overwrite: bool = False) -> None:
    """Raise FileExistsError if writing to `path` would lose something. Call it before any long work."""
    target = Path(path).resolve()
    if _belongs_to_a_store(target):
        raise FileExistsError(f"{path} is part of a store, and would be overwritten. Choose another name.")
    if overwrite or not target.is_file() or not target.stat().st_size:
        return
    ledger = target.with_name(LEDGER)
    if not (ledger.is_file() and _ledger_line(target) in ledger.read_bytes()):
        raise FileExistsError(
            f"{path} exists, and is not an unchanged result of fhdgpu's. "
            "Choose another name, or replace it with `overwrite=True`."
        )


@contextmanager
def output_file(path: str | os.PathLike, overwrite: bool = False) -> Iterator[IO[bytes]]:
    """Open a file for a result, which appears whole when the block ends. See `check_replaceable`."""
    if Path(path).exists() and not Path(path).is_file():  # A pipe or a device is written to, not replaced.
        with Path(path).open("wb") as file:
            yield file
        return
    check_replaceable(path, overwrite)
    target = Path(path).resolve()
    with replacing(target) as file:
        yield file
    # Without the line, the result is still there; only the next run has to be told to replace it.
    with suppress(OSError), target.with_name(LEDGER).open("ab") as ledger:
        ledger.write(_ledger_line(target))


def _ledger_line(path: Path) -> bytes:
    with path.open("rb") as file:
        return digest_of(file).hex().encode() + b"\n"


def _belongs_to_a_store(path: Path) -> bool:
    match = _STORE_FILE.fullmatch(path.as_posix())
    return bool(match and Path(match[1], "manifest.json").is_file() and Path(match[1], "shards").is_dir())
