"""Writing a file so that it is either whole or absent."""

import errno
import os
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

#: The ending of a file that is still being written.
UNFINISHED = ".tmp"
_RENAME_WAITS = (0.01, 0.05, 0.2, 1.0)  # seconds


def draft_of(path: Path) -> Path:
    """A hidden name of its own beside `path`, from where a rename is atomic."""
    return path.with_name(f".{uuid.uuid4().hex}{UNFINISHED}")


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """A file that takes `path`'s place, durably, if the block ends without an error."""
    draft = draft_of(path)
    try:
        with draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        _rename(draft, path)
    except OSError as error:
        if error.filename in (None, str(draft)):
            error.filename = str(path)
        raise
    finally:
        draft.unlink(missing_ok=True)
    _sync_folder(path.parent)


def _rename(draft: Path, path: Path) -> None:
    """Replace `path`. Windows refuses that for the moment in which a reader or a virus scanner has it open."""
    for seconds in _RENAME_WAITS:
        try:
            draft.replace(path)
            return
        except PermissionError:
            time.sleep(seconds)
    draft.replace(path)


def _sync_folder(folder: Path) -> None:
    """Make a rename durable, where the system can: Windows cannot open a folder, nor some drives sync one."""
    try:
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
    except OSError as error:
        if error.errno not in (errno.EACCES, errno.EINVAL, errno.ENOTSUP, errno.EBADF):
            raise
