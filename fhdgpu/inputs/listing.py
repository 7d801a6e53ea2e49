"""Finding the image files in folders, lists of files and archives."""

import functools
import io
import logging
import os
import stat
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from ..images import SHALLOW_ENDINGS, Deferred, ImageError, file_digests, is_image, may_be_deep
from .archives import Member, index_archive, is_archive
from .change_times import change_time
from .coco import has_members, index_coco, is_coco
from .paths import ancestors

_log = logging.getLogger("fhdgpu")


def _ending_set(text: str) -> frozenset[str]:
    """Return the set of the file endings in a text that separates them by spaces."""
    return frozenset(text.split())


_IMAGES = _ending_set("jpg jpeg jpe jfif png webp tif tiff bmp gif pbm pgm ppm pnm avif heic heif hif")
# These are always reported as skipped, because many of them would open as their thumbnail.
_CAMERA_RAW = _ending_set("3fr arw cr2 cr3 crw dng erf iiq mrw nef nrw orf pef raf raw rw2 rwl sr2 srw x3f")
# These are reported as skipped, unless they hold another format than their name says.
_UNREAD_IMAGES = _ending_set("jxl jp2 psd svg exr")
# These are passed over. Any other ending may hide an image, so the file's header decides.
_OTHER_DATA = _ending_set(
    "txt json jsonl csv tsv xml yaml yml md html cls npy npz mat pkl parquet arrow py ini db pdf xmp mp4 mov avi"
)


class File(NamedTuple):
    """A listed file, as it was when it was listed."""

    path: str  # absolute; a member's continues its archive's
    size: int = 0
    modified: int = 0  # the time of its last modification, or a member's stamp
    changed: int = 0  # the time of its last status change, which renaming it moves too
    inode: int = 0
    member: Member | None = None
    problem: str | None = None  # why it will be skipped

    def sample(self) -> Any:
        """Return what the loader takes. A compressed tar is read at once, while its members come in order."""
        if self.member is None:
            return self.path
        if self.member.is_sequential:
            # An error is raised again when the sample is loaded, where it counts against this file alone.
            with suppress(ImageError, OSError):
                return Deferred(io.BytesIO(self.member.read()).getvalue, self.size)
        return Deferred(self.member.read, self.size)

    def digest(self) -> bytes | None:
        """Read the file and return its content digest, or None if it cannot be read."""
        digests = None if self.problem else file_digests(self.sample())
        return digests[0] if digests else None

    def may_be_deep(self) -> bool:
        """Return whether the file may need a value range. One that is out of reach is judged by its name alone."""
        return not self.path.lower().endswith(SHALLOW_ENDINGS) and bool(
            self.problem or may_be_deep(self.sample())
        )


def archive_of(path: str) -> str | None:
    """Return the archive or COCO file that an absolute path leads into, if there is one."""
    return next((above for above in ancestors(path) if has_members(above) and os.path.isfile(above)), None)


class FileFinder:
    """Finds single files by their absolute paths, which may lead into archives. Each archive is listed once."""

    def __init__(self) -> None:
        self.members_of = functools.cache(
            lambda archive: {file.path: file for file in _list_archive(archive)}
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return FileFinder, ()

    def __call__(self, path: str) -> File:
        """Return the file, with a problem if it is not there."""
        archive = archive_of(path)
        if archive is None:
            return _stat_file(path)
        members = self.members_of(archive)
        problem = members[archive].problem if archive in members else "it is not in its archive"
        return members.get(path) or File(path, problem=problem)


def is_hidden(name: str) -> bool:
    """Return whether a file or folder is hidden, or holds the metadata that macOS adds to archives."""
    return name.startswith(".") or name == "__MACOSX"


def list_images(
    inputs: Collection[str],
    leave_out: Iterable[str] = (),
    on_archive: Callable[[str], None] | None = None,
    reads_coco: bool = False,
) -> Iterator[File]:
    """Yield every image under the absolute `inputs` in a repeatable order, but none under `leave_out`.

    An archive is opened if it or one of its members is an input. One that lies in a folder goes to `on_archive`, or is
    mentioned. With `reads_coco`, an input that is a COCO file gives a label map for each of its images.
    """
    visited = set(map(os.path.realpath, leave_out))
    unopened: list[str] = []
    find = FileFinder()
    for path in inputs:
        if os.path.isdir(path):
            yield from _walk(path, visited, on_archive or unopened.append)
        elif is_archive(path) or (reads_coco and is_coco(path)):
            yield from _list_archive(path)
        elif (file := _stat_file(path)).problem and (reads_coco or not is_coco(archive_of(path) or "")):
            yield find(path)
        else:
            yield _with_format_checked(file)
    unopened = sorted(set(unopened).difference(inputs))
    if unopened:
        _log.warning(
            "%d archives inside the folders, such as %s, were not opened; name them as inputs to read them.",
            len(unopened),
            unopened[0],
        )


def _stat_file(path: str) -> File:
    """Return the `File` at a path on disk, with a problem if it is missing or not a regular file."""
    try:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode):  # Opening a pipe would wait forever.
            return File(path, problem="not a regular file")
        # A store keeps inodes as int64.
        return File(
            path, status.st_size, status.st_mtime_ns, change_time(path, status), status.st_ino % 2**63
        )
    except OSError as error:
        return File(path, problem=error.strerror)


def _ending(name: str) -> str:
    """Return what follows the last dot of a name, in lower case."""
    return name[name.rfind(".") + 1 :].lower()


def _holds_an_image(file: File) -> bool:
    """Return whether a file starts with the header of a supported image format."""
    return not file.problem and is_image(file.sample())


def _with_format_checked(file: File) -> File:
    """Return the file, with a problem if it is in an image format that is not read."""
    ending = _ending(file.path)
    is_unsupported = ending in _CAMERA_RAW or (ending in _UNREAD_IMAGES and not _holds_an_image(file))
    if is_unsupported and not file.problem:
        return file._replace(problem=f"{ending.upper()} images are not read; convert it to JPEG, PNG or TIFF")
    return file


def _if_image(file: File) -> Iterator[File]:
    """Yield the file if its ending or, for an unknown ending, its header shows that it is an image."""
    ending = _ending(file.path)
    if ending in _IMAGES or ending in _CAMERA_RAW or ending in _UNREAD_IMAGES:
        yield _with_format_checked(file)
    elif ending not in _OTHER_DATA and _holds_an_image(file):
        yield file


def _walk(top: str, visited: set[str], on_archive: Callable[[str], None]) -> Iterator[File]:
    """Yield the images below a folder, depth first and sorted by name, and pass archives to `on_archive`.

    Folders whose real path is in `visited` are left out, and the others are added to it. Linked folders come last,
    so that a folder that is reached both ways goes by its real name.
    """
    folders = deque([top])
    while folders:
        folder = folders.popleft()
        # Inodes cannot tell folders apart here: some network drives give them all the same one.
        real_path = os.path.realpath(folder)
        if real_path in visited:
            continue
        visited.add(real_path)
        try:
            names, is_link_by_subfolder = _scan(folder)
        except OSError as error:
            yield File(folder, problem=f"the folder cannot be listed: {error.strerror}")
            continue
        prefix = os.path.join(folder, "")
        for name in names:
            ending = _ending(name)
            if ending in _IMAGES:
                yield _stat_file(prefix + name)
            elif is_archive(name):
                on_archive(prefix + name)
            elif ending not in _OTHER_DATA:
                yield from _if_image(_stat_file(prefix + name))
        subfolders = sorted(is_link_by_subfolder)
        folders.extendleft(prefix + name for name in reversed(subfolders) if not is_link_by_subfolder[name])
        folders.extend(prefix + name for name in subfolders if is_link_by_subfolder[name])


def _scan(folder: str) -> tuple[list[str], dict[str, bool]]:
    """Return the sorted names of a folder's files, and whether each subfolder is a link. Hidden ones are left out."""
    names = []
    is_link_by_subfolder = {}
    with os.scandir(folder) as children:
        for child in children:
            if is_hidden(child.name):
                continue
            if _is_folder(child):
                is_link_by_subfolder[child.name] = child.is_symlink()
            else:
                names.append(child.name)
    names.sort()
    return names, is_link_by_subfolder


def _is_folder(entry: os.DirEntry) -> bool:
    """Return whether an item of a folder is a folder or a link to one."""
    if entry.is_symlink():  # Following it costs a system call, which an image's name spares.
        return _ending(entry.name) not in _IMAGES and os.path.isdir(entry.path)
    return entry.is_dir()


def _list_archive(archive: str) -> Iterator[File]:
    """Yield the images in an archive, and then the archive itself with a problem if it is damaged."""

    def path_of(name: str) -> str:
        return os.path.join(archive, *name.split("/"))

    def is_shown(name: str) -> bool:
        return not any(map(is_hidden, name.split("/")))

    index = index_coco(archive) if is_coco(archive) else index_archive(archive)
    for name, member in index.members.items():
        if is_shown(name):
            # A zip's checksum follows the content. A tar's member may change whenever the archive does.
            changed = 0 if isinstance(member.location, str) else hash(member.version)
            file = File(path_of(name), member.size, member.stamp, changed, member=member)
            yield from [file] if is_coco(archive) else _if_image(file)
    for name, target in index.broken_links.items():
        if is_shown(name):
            problem = f"it is a link to {target}, which is not in the archive"
            yield from _if_image(File(path_of(name), problem=problem))
    if index.problem:
        yield File(archive, problem=index.problem)
