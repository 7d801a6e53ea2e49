"""Zip and tar archives, read in place."""

import functools
import lzma
import os
import posixpath
import shutil
import stat
import tarfile
import tempfile
import threading
import zipfile
import zlib
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from ..images import ImageError
from .change_times import change_time

ENDINGS = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")
#: The most that one member may unpack to.
MAX_MEMBER_BYTES = 1 << 30
# What an unreachable, damaged, encrypted or oddly compressed archive raises.
_FAILURES = (
    tarfile.TarError,
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
    EOFError,
    RuntimeError,
    OSError,
)
_MAX_LINKS = 40  # in one chain, as on Linux
_MAX_LINK_BYTES = 4096
# Going back in a compressed tar unpacks it from the start. After this often, it is unpacked to a temporary file.
_MAX_REWINDS = 3
_ZIP_UTF8_FLAG = 0x800
_CUT_SHORT = "damaged archive (it is cut short)"


class UnpackError(OSError):
    """A member cannot be read now. Its archive may be in order again later."""


def is_archive(path: str) -> bool:
    """Return whether a path has the ending of a zip or tar archive."""
    return path.lower().endswith(ENDINGS)


def _is_zip(path: str) -> bool:
    """Return whether a path has the ending of a zip archive."""
    return path.lower().endswith(".zip")


@dataclass(frozen=True)
class Member:
    """A file in an archive."""

    archive: str
    version: tuple[int, ...]  # the archive's size, times and inode when it was listed
    size: int
    stamp: int  # a zip's checksum; a tar has none, and often no real times, so the archive's time stands in
    location: str | int  # the name that a zip knows it by, or where its data starts in a tar
    sparse_map: tuple[tuple[int, int], ...] | None = (
        None  # the offset and size of each stored part of a sparse file
    )

    @property
    def is_sequential(self) -> bool:
        """Whether it is in a compressed tar, whose members are best read in order."""
        return not self.archive.lower().endswith((".zip", ".tar"))

    def read(self) -> bytes:
        """Return the member's unpacked bytes. Raise an ImageError if it is too large, or an UnpackError."""
        if self.size > MAX_MEMBER_BYTES:
            raise ImageError(f"it unpacks to more than the limit of {MAX_MEMBER_BYTES:,} bytes")
        try:
            reader = _open_reader(self.archive, self.version, os.getpid())
            return reader.read(self) if isinstance(reader, _TarReader) else reader.read(str(self.location))
        except _FAILURES as error:
            raise UnpackError(f"it cannot be unpacked ({error})") from error


class _TarReader:
    """An open tar archive, from which one thread at a time reads members by their offsets."""

    def __init__(self, path: str) -> None:
        self._archive: Any = tarfile.open(path)  # noqa: SIM115 (it stays open for the next member)
        self._lock = threading.Lock()
        self._rewinds = 0

    def __del__(self) -> None:
        with suppress(AttributeError):  # It may not have opened.
            self._archive.fileobj.close()
            self._archive.close()

    def read(self, member: Member) -> bytes:
        """Return a member's bytes. Its header is rebuilt from the listing, so the archive is not searched."""
        header: Any = tarfile.TarInfo()
        header.size = member.size
        header.offset_data = member.location
        header.sparse = member.sparse_map
        with self._lock:
            if member.is_sequential and member.location < self._archive.fileobj.tell():
                self._rewinds += 1
                if self._rewinds == _MAX_REWINDS:
                    self._unpack_to_temporary_file()
            return self._archive.extractfile(header).read()

    def _unpack_to_temporary_file(self) -> None:
        """Replace the compressed archive by an uncompressed temporary copy, in which seeking is cheap."""
        unpacked = tempfile.TemporaryFile()  # noqa: SIM115 (it stays open for the next member)
        self._archive.fileobj.seek(0)
        with suppress(EOFError):  # The members before a cut are whole.
            shutil.copyfileobj(self._archive.fileobj, unpacked, tarfile.RECORDSIZE)
        unpacked.seek(0)
        self._archive.close()
        self._archive = tarfile.open(fileobj=unpacked, mode="r:")  # noqa: SIM115


@functools.lru_cache(maxsize=16)
def _open_reader(path: str, version: tuple[int, ...], process: int) -> zipfile.ZipFile | _TarReader:
    """Open an archive, or return the reader that is open already.

    `version` and `process` are only keys of the cache. They keep a reader from outliving a change to the file,
    or being used after a fork.
    """
    return zipfile.ZipFile(path) if _is_zip(path) else _TarReader(path)


def close_archives() -> None:
    """Close the archives that were kept open for reading, and free their temporary files."""
    _open_reader.cache_clear()


@dataclass
class ArchiveIndex:
    """What an archive holds, by normalized name. Of two members with one name, the later counts."""

    members: dict[str, Member] = field(default_factory=dict)
    #: Each link that leads to no member, with its target.
    broken_links: dict[str, str] = field(default_factory=dict)
    #: Why the archive could not be read to its end.
    problem: str | None = None


def index_archive(path: str) -> ArchiveIndex:
    """List an archive. One that is cut short gives the members before the cut; other damage gives none."""
    try:
        template = template_for(path)
        index, links = _list_zip(template) if _is_zip(path) else _list_tar(template)
    except _FAILURES as error:
        if isinstance(error, OSError) and error.strerror:
            return ArchiveIndex(problem=f"the archive cannot be read: {error.strerror}")
        return ArchiveIndex(problem=f"damaged archive ({str(error).splitlines()[0].rstrip(':')})")
    _follow_links(index, links)
    return index


def template_for(path: str) -> Member:
    """Return a member that has only the fields which all of an archive's members share."""
    status = os.stat(path)
    version = (status.st_size, status.st_mtime_ns, change_time(path, status), status.st_ino)
    return Member(path, version, size=0, stamp=status.st_mtime_ns, location=0)


def normalized(name: str) -> str:
    """Return a member's name with forward slashes, and without a leading slash, "." or ".."."""
    return posixpath.normpath("/" + name.replace("\\", "/")).strip("/")


def _list_zip(template: Member) -> tuple[ArchiveIndex, dict[str, str]]:
    """Return a zip archive's files, and the target of each link. `template` names the archive and its version."""
    index = ArchiveIndex()
    links = {}
    with zipfile.ZipFile(template.archive) as archive:
        for entry in archive.infolist():
            name = entry.filename
            if not entry.flag_bits & _ZIP_UTF8_FLAG:
                # macOS and many Linux tools write UTF-8 without saying so.
                with suppress(UnicodeError):
                    name = name.encode("cp437").decode()
            unix_mode = entry.external_attr >> 16
            if stat.S_ISLNK(unix_mode) and entry.file_size <= _MAX_LINK_BYTES:
                links[normalized(name)] = os.fsdecode(archive.read(entry))
            elif not entry.is_dir():
                member = Member(
                    template.archive, template.version, entry.file_size, entry.CRC, entry.filename
                )
                index.members[normalized(name)] = member
    return index, links


def _list_tar(template: Member) -> tuple[ArchiveIndex, dict[str, str]]:
    """Return a tar archive's files, and the target of each link. `template` has the fields that members share."""
    index = ArchiveIndex()
    links = {}
    archive: Any
    with tarfile.open(template.archive) as archive:
        try:
            for entry in archive:
                name = normalized(entry.name)
                if entry.isfile():
                    sparse_map = None if entry.sparse is None else tuple(entry.sparse)
                    index.members[name] = replace(
                        template, size=entry.size, location=entry.offset_data, sparse_map=sparse_map
                    )
                elif entry.islnk():  # A hard link's target starts at the archive's top.
                    links[name] = posixpath.relpath("/" + normalized(entry.linkname), f"/{name}/..")
                elif entry.issym():
                    links[name] = entry.linkname
            if not _ends_here(archive):
                index.problem = _CUT_SHORT
        except (tarfile.ReadError, EOFError):
            index.problem = _CUT_SHORT
        if template.is_sequential:
            # The checksum of a compressed stream is checked only when it is read to its end.
            try:
                while archive.fileobj.read(1 << 20):
                    pass
            except EOFError:
                index.problem = _CUT_SHORT
    return index, links


def _ends_here(archive: Any) -> bool:
    """Return whether the listing stopped at the end marker: `tarfile` stops silently at a bad header too."""
    archive.fileobj.seek(archive.offset)
    return archive.fileobj.read(tarfile.BLOCKSIZE) == bytes(tarfile.BLOCKSIZE)


def _follow_links(index: ArchiveIndex, links: dict[str, str]) -> None:
    """Add each link to the index, as its target's member or as broken. No link is followed out of the archive."""
    for name, first_target in links.items():
        target = name
        for _ in range(_MAX_LINKS):
            target = posixpath.normpath(posixpath.join(posixpath.dirname(target), links[target]))
            if target not in links:
                break
        if target in index.members:
            index.members[name] = index.members[target]
        else:
            index.broken_links[name] = first_target
