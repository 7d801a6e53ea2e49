"""The images that a user names, each with its mask and under the path that a store knows it by."""

import errno
import os
import posixpath
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from ..images import ImageError, ImageList, Masked
from ..images.samples import FolderMasked
from .archives import is_archive
from .listing import File, archive_of, list_images
from .masks import Masks
from .paths import absolute, ancestors, common_folder, relative

MISSING_MASKS = ("skip", "find")


class Entry(NamedTuple):
    """A listed image file with its mask, if it has one."""

    path: str  # relative to the store's root
    file: File
    mask: File | None = None
    is_mask_dark: bool | None = (
        None  # whether its folder's masks show their objects dark on white, if that is clear
    )

    @property
    def problem(self) -> str | None:
        """Why the image cannot be used, if the listing shows that already."""
        return self.file.problem or (self.mask.problem if self.mask else None)

    def sample(self) -> Any:
        """Return what the loader takes. An image whose mask has a problem can still be drawn without it."""
        if self.mask is None or self.mask.problem:
            return self.file.sample()
        return FolderMasked(self.file.sample(), self.mask.sample(), self.is_mask_dark)


def images_of(entries: Sequence[Entry], sample_of: Callable[[Entry], Any] = Entry.sample) -> ImageList:
    """Return the entries as the loader takes them. An entry with a problem fails with it."""
    samples = (ImageError(entry.problem) if entry.problem else sample_of(entry) for entry in entries)
    return ImageList(samples, len(entries))


class Inputs:
    """The folders, files and archives that a user names, with an optional folder or archive of masks.

    With `missing_masks="skip"`, an image without a mask has a problem. With "find", it is used without one.
    The files in `ignored` are passed over. With `may_be_absent`, it is no mistake if none of the inputs exists.

    Attributes
    ----------
    paths : list of str
        The inputs as absolute paths.
    spellings : dict
        Each input as the user wrote it, by its absolute path.
    folder : str
        The deepest folder that holds all inputs.
    masks : Masks or None
    reads_coco : bool
        Whether an input that is a COCO file stands for its images' label maps, as it does for the method "layout".
    """

    reads_coco = False

    def __init__(
        self,
        images: Any,
        masks: str | os.PathLike | None = None,
        missing_masks: str = "skip",
        ignored: Iterable[str | os.PathLike] = (),
        may_be_absent: bool = False,
    ) -> None:
        given = [images] if isinstance(images, str | os.PathLike) else list(images)
        wrong = [item for item in given if not isinstance(item, str | os.PathLike)]
        if wrong:
            advice = " Masks go in `masks`." if isinstance(wrong[0], Masked) else ""
            raise ValueError(
                f"Give paths of folders, files or archives, not {type(wrong[0]).__name__}.{advice}"
            )
        if missing_masks not in MISSING_MASKS:
            raise ValueError(f"missing_masks must be 'skip' or 'find', not {missing_masks!r}.")
        self.missing_masks = missing_masks
        self._ignored = set(map(absolute, ignored))
        self.spellings = {absolute(path): os.fspath(path) for path in given}
        self.paths = list(self.spellings)
        if not self.paths or "" in self.spellings.values():
            raise ValueError("No images were given, or an empty name was.")
        # In a list, a missing file is skipped like any bad one. If none is there, it is a mistake.
        on_disk = (path if os.path.lexists(path) else archive_of(path) for path in self.paths)
        existing = list(filter(None, on_disk))
        if not (existing or may_be_absent):
            raise FileNotFoundError(errno.ENOENT, "No such file or folder", os.fspath(given[0]))
        self.folder = common_folder(existing or self.paths)
        self.masks = None if masks is None else Masks(absolute(masks))
        may_be_several = len(self.paths) > 1 or os.path.isdir(self.paths[0]) or is_archive(self.paths[0])
        if self.masks and self.masks.only and may_be_several:
            raise ValueError(f"{masks} is one mask. For several images, give a folder of masks.")

    def inputs_above(self, path: str) -> list[str]:
        """Return the inputs that are or hold an absolute path, innermost first."""
        return [place for place in (path, *ancestors(path)) if place in self.spellings]

    def input_of(self, path: str) -> str | None:
        """Return the innermost input that is or holds an absolute path, or None."""
        return next(iter(self.inputs_above(path)), None)

    def name_of(self, entry: Entry) -> str:
        """Return an entry's path, starting as the caller spelled it."""
        path = entry.file.path
        given = self.input_of(path) or path
        spelled = self.spellings.get(given, given)
        return spelled if given == path else os.path.join(spelled, os.path.relpath(path, given))

    def entries(self, root: str | None = None, leave_out: Iterable[str] = ()) -> Iterator[Entry]:
        """Yield each image once, with its path relative to `root`. Folders in `leave_out` are not entered."""
        masks = self.masks
        root = root or self.folder
        mask_folders = [masks.root] if masks and masks.root not in self.paths else []
        seen: set[str] = set()
        for file in list_images(self.paths, [*leave_out, *mask_folders], reads_coco=self.reads_coco):
            if file.path in self._ignored:
                continue
            # Only a file that is an input itself can be met twice: again in a folder that is an input too.
            if file.path in self.spellings:
                if file.path in seen:
                    continue
                seen.add(file.path)
            if masks is None:
                yield Entry(relative(file.path, root), file)
            elif not masks.is_mask(file):
                mask = self._mask_of(file, masks)
                is_mask_dark = masks.are_dark(mask) if mask and not mask.problem else None
                yield Entry(relative(file.path, root), file, mask, is_mask_dark)

    def _mask_of(self, file: File, masks: Masks) -> File | None:
        """Return an image's mask; None if it may go without; or else a `File` whose problem says why it is skipped."""
        name = relative(file.path, file.member.archive if file.member else self.folder)
        mask = masks.find(file, name)
        if mask:
            return mask
        if masks.looks_like_mask(file):
            return File("", problem="it is named like a mask, but there is no image for it")
        if self.missing_masks == "find":
            return None
        return File("", problem=f"its mask is missing: no {posixpath.splitext(name)[0]}.* among the masks")
