"""The time of a file's last change of any kind. Unlike the modification time, programs do not set it back."""

import ctypes
import os
import sys

from ..images import digest_of

_FILE_BASIC_INFO = 0  # Windows' code for four times and the attributes, each in 8 bytes.
_CHANGE_TIME = 3  # The position among those.


def change_time(path: str, status: os.stat_result) -> int:
    """Return a number that changes whenever a file is written. `status` is the file's."""
    if sys.platform != "win32":
        return status.st_ctime_ns
    # On Windows, `st_ctime` is the time of creation.
    import msvcrt

    times = (ctypes.c_int64 * 5)()
    with open(path, "rb") as file:
        handle = ctypes.c_void_p(msvcrt.get_osfhandle(file.fileno()))
        ctypes.windll.kernel32.GetFileInformationByHandleEx(
            handle, _FILE_BASIC_INFO, times, ctypes.sizeof(times)
        )
        # FAT drives keep no such time, so there the content has to tell.
        return times[_CHANGE_TIME] or int.from_bytes(digest_of(file))
