"""Telling a file that was deleted from one that is only out of reach."""

import functools
import os
from collections.abc import Collection
from enum import Enum, auto

from .coco import has_members
from .listing import is_hidden
from .paths import ancestors


class Presence(Enum):
    """What became of a stored file that a listing did not meet."""

    #: The file is there, or nothing shows that it is not: it cannot be looked at, or its archive was not read.
    PRESENT = auto()
    #: Its place is behind a dangling link, or in an empty folder, as a drive that is not mounted leaves.
    OUT_OF_REACH = auto()
    GONE = auto()


class PresenceCheck:
    """Finds out what became of files that a listing did not meet.

    `whole_archives` are the archives that it read to their end.
    """

    def __init__(self, whole_archives: Collection[str]) -> None:
        self._whole_archives = whole_archives
        self._of_missing_file_in = functools.cache(self._judge_folder)

    def __call__(self, path: str) -> Presence:
        """Return what became of the file at an absolute path."""
        if _may_exist(path):
            return Presence.PRESENT
        return self._of_missing_file_in(os.path.dirname(path))

    def _judge_folder(self, folder: str) -> Presence:
        """Return the `Presence` of a file that is missing from this folder.

        The nearest ancestor that exists decides. Error codes cannot, since they differ by system.
        """
        nearest = next(filter(_may_exist, (folder, *ancestors(folder))), None)
        if nearest is None:
            return Presence.OUT_OF_REACH
        if os.path.isfile(nearest):
            is_unread = has_members(nearest) and nearest not in self._whole_archives
            return Presence.PRESENT if is_unread else Presence.GONE
        try:
            with os.scandir(nearest) as found:
                is_empty = all(is_hidden(entry.name) for entry in found)
        except OSError:
            return Presence.OUT_OF_REACH
        return Presence.OUT_OF_REACH if is_empty else Presence.GONE


def _may_exist(path: str) -> bool:
    """Return whether a path exists, or cannot be looked at."""
    try:
        os.lstat(path)
    except (FileNotFoundError, NotADirectoryError):
        return False
    except OSError:
        pass  # What cannot be looked at is not known to be gone.
    return True
