"""Writing a file atomically, so that it is either complete or absent even after a crash."""

import errno
import os
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

#: The suffix of a file that is still being written.
UNFINISHED = ".tmp"
_RENAME_WAITS = (0.01, 0.05, 0.2, 1.0)  # seconds before each retry


def draft_of(path: Path) -> Path:
    """Return a unique, hidden name in the folder of `path`, from which a rename to `path` is atomic."""
    return path.with_name(f".{uuid.uuid4().hex}{UNFINISHED}")


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """Open a temporary file, which is synced to disk and renamed to `path` if the block ends without an error."""
    draft = draft_of(path)
    try:
        with draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        _rename(draft, path)
    except OSError as error:
        # The temporary name would mean nothing to the user.
        if error.filename in (None, str(draft)):
            error.filename = str(path)
        raise
    finally:
        draft.unlink(missing_ok=True)
    _sync_folder(path.parent)


def _rename(draft: Path, path: Path) -> None:
    """Rename `draft` to `path`, with retries: Windows refuses while a reader or a virus scanner has it open."""
    for seconds in _RENAME_WAITS:
        try:
            draft.replace(path)
            return
        except PermissionError:
            time.sleep(seconds)
    draft.replace(path)


def _sync_folder(folder: Path) -> None:
    """Make a rename in a folder durable, if possible. Windows cannot open folders, and some drives cannot sync them."""
    try:
        file_descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(file_descriptor)
        finally:
            os.close(file_descriptor)
    except OSError as error:
        if error.errno not in (errno.EACCES, errno.EINVAL, errno.ENOTSUP, errno.EBADF):
            raise
