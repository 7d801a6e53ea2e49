"""A listed picture with its mask, under the path that a store knows it by."""

import hashlib
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ..images import ImageError, ImageList, Masked
from .archives import is_archive
from .listing import File, absolute, common_folder, list_pictures
from .masks import Masks

#: The stamp of a file that is tried again on every run, because its trouble may pass.
RETRY = 0


class Entry(NamedTuple):
    path: str  # relative to the store's root
    file: File
    mask: File | None = None

    @property
    def problem(self) -> str | None:
        return self.file.problem or (self.mask.problem if self.mask else None)

    @property
    def stamp(self) -> int:
        """Changes when the picture or its mask does."""
        facts = (
            self.file.size,
            self.file.stamp,
            self.mask and (self.mask.size, self.mask.stamp, self.mask.problem),
        )
        return int.from_bytes(hashlib.blake2b(ascii(facts).encode(), digest_size=7).digest()) + 1

    def sample(self) -> Any:
        if self.mask is None or self.mask.problem:  # such an entry is never described, but may be drawn
            return self.file.sample()
        return Masked(self.file.sample(), self.mask.sample())


def images_of(entries: Sequence[Entry]) -> ImageList:
    """Return the entries as the loader takes them. An entry with a problem fails with it."""
    samples = (ImageError(entry.problem) if entry.problem else entry.sample() for entry in entries)
    return ImageList(samples, len(entries))


class Inputs:
    """Folders, files and archives, with a folder or archive of masks."""

    def __init__(self, images: Any, masks: str | os.PathLike | None = None) -> None:
        given = [images] if isinstance(images, str | os.PathLike) else list(images)
        if wrong := [item for item in given if not isinstance(item, str | os.PathLike)]:
            raise ValueError(
                f"images must be paths of folders, files or archives, not {type(wrong[0]).__name__}. "
                "Masks go in `masks`."
            )
        self.spellings = {absolute(path): os.fspath(path) for path in given}
        self.paths = list(self.spellings)
        if not self.paths or "" in self.spellings.values():
            raise ValueError("No images were given, or an empty name was.")
        # In a list, a missing file is skipped like any bad one. If none is there, it is a mistake.
        if not any(map(os.path.lexists, self.paths)):
            raise FileNotFoundError(2, "No such file or folder", os.fspath(given[0]))
        self.folder = common_folder(self.paths)
        self.masks = None if masks is None else Masks(absolute(masks))
        many = len(self.paths) > 1 or os.path.isdir(self.paths[0]) or is_archive(self.paths[0])
        if self.masks and self.masks.only and many:
            raise ValueError(f"{masks} is one mask. For several pictures, give a folder of masks.")

    def name_of(self, entry: Entry) -> str:
        """An entry's path, starting as the caller spelled it."""
        path = Path(entry.file.path)
        given = next(folder for folder in (path, *path.parents) if str(folder) in self.spellings)
        spelled = self.spellings[str(given)]
        return spelled if given == path else os.path.join(spelled, path.relative_to(given))

    def entries(self, root: str | None = None, leave_out: Iterable[str] = ()) -> Iterator[Entry]:
        """Each picture once."""
        masks, root = self.masks, root or self.folder
        apart = [masks.root] if masks and masks.root not in self.paths else []
        seen: set[str] = set()
        for file in list_pictures(self.paths, [*leave_out, *apart]):
            if len(self.paths) > 1:
                if file.path in seen:
                    continue
                seen.add(file.path)
            if masks is None:
                yield Entry(relative(file.path, root), file)
            elif not masks.is_one(file.path):
                inside = file.member.archive if file.member else self.folder
                yield Entry(
                    relative(file.path, root), file, masks.find(file.path, relative(file.path, inside))
                )


def relative(path: str, root: str) -> str:
    inside = path.startswith(root) and path[len(root) : len(root) + 1] == os.sep
    return (path[len(root) + 1 :] if inside else os.path.relpath(path, root)).replace(os.sep, "/")
