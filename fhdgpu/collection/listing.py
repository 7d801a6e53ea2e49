"""Finding the pictures in folders, lists of files and archives."""

import io
import logging
import os
import posixpath
import stat
from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from ..images import Deferred, ImageError, is_picture
from . import archives

_log = logging.getLogger("fhdgpu")

PICTURES = {
    "jpg", "jpeg", "jpe", "jfif", "png", "webp", "tif", "tiff", "bmp", "gif", "pbm", "pgm", "ppm", "pnm",
}  # fmt: skip
#: Pictures that are reported as skipped. Many camera files would otherwise open as their thumbnail.
UNREADABLE = {
    "heic", "heif", "hif", "avif", "jxl", "jp2", "psd", "svg", "exr", "3fr", "arw", "cr2", "cr3", "crw", "dng",
    "erf", "iiq", "mrw", "nef", "nrw", "orf", "pef", "raf", "raw", "rw2", "rwl", "sr2", "srw", "x3f",
}  # fmt: skip
# Any other ending may hide a picture, so the file is asked.
_NOT_PICTURES = {
    "txt", "json", "jsonl", "csv", "tsv", "xml", "yaml", "yml", "md", "html", "cls", "npy", "npz", "mat", "pkl",
    "parquet", "arrow", "py", "ini", "db", "pdf", "xmp", "mp4", "mov", "avi",
}  # fmt: skip


class File(NamedTuple):
    path: str  # absolute; a member's continues its archive's
    size: int = 0
    stamp: int = 0  # changes when the content does
    member: archives.Member | None = None
    problem: str | None = None  # why it will be skipped

    def sample(self) -> Any:
        """What a descriptor takes. A compressed tar is read at once, while its members come in order."""
        if self.member is None:
            return self.path
        if self.member.is_sequential:
            try:
                return Deferred(io.BytesIO(self.member.read()).getvalue, self.size)
            except ImageError:
                pass  # raised again, in its place, when the sample is loaded
        return Deferred(self.member.read, self.size)


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name == "__MACOSX"


def absolute(path: str | os.PathLike) -> str:
    """One spelling for each folder. A linked file keeps its own name."""
    path = os.fsdecode(path)
    if os.path.isdir(path):
        return os.path.realpath(path)
    return os.path.join(os.path.realpath(os.path.dirname(path)), os.path.basename(path))


def common_folder(inputs: list[str]) -> str:
    return os.path.commonpath({path if os.path.isdir(path) else os.path.dirname(path) for path in inputs})


def list_pictures(inputs: Iterable[str], leave_out: Iterable[str] = ()) -> Iterator[File]:
    """Every picture under the absolute `inputs`, in a repeatable order; none under the folders `leave_out`."""
    visited = {_identity(folder) for folder in leave_out if os.path.isdir(folder)}
    for path in inputs:
        if os.path.isdir(path):
            yield from _walk(path, visited)
        elif archives.is_archive(path):
            yield from _unpack(path)
        else:
            yield _judged(_on_disk(path))


def _identity(folder: str) -> tuple[int, int]:
    facts = os.stat(folder)
    return facts.st_dev, facts.st_ino


def _on_disk(path: str) -> File:
    try:
        facts = os.stat(path)
    except OSError as error:
        return File(path, problem=error.strerror)
    if not stat.S_ISREG(facts.st_mode):  # opening a pipe would wait forever
        return File(path, problem="not a regular file")
    return File(path, facts.st_size, facts.st_mtime_ns)


def _ending(name: str) -> str:
    return name[name.rfind(".") + 1 :].lower()


def _judged(file: File) -> File:
    if (ending := _ending(file.path)) in UNREADABLE:
        return file._replace(
            problem=f"{ending.upper()} pictures are not read; convert it to JPEG, PNG or TIFF"
        )
    return file


def _if_picture(file: File) -> Iterator[File]:
    ending = _ending(file.path)
    if ending in PICTURES:
        yield file
    elif ending in UNREADABLE or (
        ending not in _NOT_PICTURES and not file.problem and is_picture(file.sample())
    ):
        yield _judged(file)


def _walk(top: str, visited: set[tuple[int, int]]) -> Iterator[File]:
    """Linked folders come last, so that a folder reached both ways goes by its real name."""
    folders, n_archives = deque([top]), 0
    while folders:
        folder = folders.popleft()
        try:
            if (identity := _identity(folder)) in visited:
                continue
            visited.add(identity)
            with os.scandir(folder) as found:
                entries = sorted((entry.name, _is_folder(entry), entry.is_symlink()) for entry in found)
        except OSError as error:
            yield File(folder, problem=f"the folder cannot be listed: {error.strerror}")
            continue
        below: list[str] = []
        prefix = os.path.join(folder, "")
        for name, is_folder, is_link in entries:
            if _is_hidden(name):
                continue
            if is_folder:
                (folders if is_link else below).append(prefix + name)
            elif (ending := _ending(name)) in PICTURES:
                yield _on_disk(prefix + name)
            elif archives.is_archive(name):
                n_archives += 1
            elif ending not in _NOT_PICTURES:
                yield from _if_picture(_on_disk(prefix + name))
        folders.extendleft(reversed(below))
    if n_archives:
        _log.warning(
            "%d archives inside %s were not opened; name them as inputs to read them.", n_archives, top
        )


def _is_folder(entry: os.DirEntry) -> bool:
    if entry.is_symlink():  # following it costs a system call, which a picture's name spares
        return _ending(entry.name) not in PICTURES and os.path.isdir(entry.path)
    return entry.is_dir()


def _unpack(path: str) -> Iterator[File]:
    # Of two members with one name the later counts, as when unpacking.
    found: dict[str, File] = {}
    try:
        for member in archives.members(path):
            parts = posixpath.normpath("/" + member.name.replace("\\", "/")).strip("/").split("/")
            if not any(map(_is_hidden, parts)):
                file = File(os.path.join(path, *parts), member.size, member.stamp, member)
                found |= {picture.path: picture for picture in _if_picture(file)}
    except archives.FAILURES as error:
        found[path] = File(path, problem=f"damaged archive ({error})")
    yield from found.values()
