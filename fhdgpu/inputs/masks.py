"""Finding each image's mask, and deciding once for a folder whether its masks are dark on white."""

import errno
import functools
import os
import random
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from ..images import ImageError, open_binary
from ..images.files import open_image
from ..images.mask_images import is_dark_on_white
from .listing import File, FileFinder, list_images
from .paths import is_inside, relative

# The words of the second group also end ordinary names, such as "porsche_gt3" and "black_label".
_SUFFIX = re.compile(
    r"[-_. ](?:masks?|seg|segm|segmentation|(?P<ordinary>gt|labels?|alpha|matte))\d*$", re.IGNORECASE
)
# Masks are read until this many have shown which part is their object, or this many have been tried.
_ENOUGH_VOTES = 24
_MAX_VOTERS = 200


class _Candidate(NamedTuple):
    """A file that may be the mask of the image with some name."""

    file: File
    suffix: str = ""  # what its name adds to the image's
    is_ordinary_word: bool = False


class Masks:
    """The masks under a folder or in archives, by their relative path without ending or suffix."""

    def __init__(self, root: str) -> None:
        if not os.path.exists(root):
            raise FileNotFoundError(errno.ENOENT, "No such mask or folder of masks", root)
        self.root = root
        self._finder = FileFinder()
        self._stems_in = functools.cache(self._list_stems)
        self._verdict_of = functools.cache(self._vote)
        self._by_name: dict[str, list[_Candidate]] = defaultdict(list)
        self._archives: list[str] = []
        files = list(list_images([root], on_archive=self._archives.append))
        #: The mask, if `root` is one image and not a folder or an archive.
        self.only = files[0] if [file.path for file in files] == [root] else None
        if self.only and self.only.problem:
            raise ValueError(f"{root}: {self.only.problem}")
        _add_candidates(self._by_name, files, root)

    @functools.cached_property
    def _by_archived_name(self) -> dict[str, list[_Candidate]]:
        """The members of the folder's archives, by their paths with and without the archive's name.

        They are listed only when needed, since a folder often holds the archive that it was unpacked from.
        """
        by_name: dict[str, list[_Candidate]] = defaultdict(list)
        for archive in self._archives:
            members = self._finder.members_of(archive).values()
            _add_candidates(by_name, members, self.root)
            _add_candidates(by_name, members, archive)
        return by_name

    def is_mask(self, file: File) -> bool:
        """Return whether a listed file is a mask that lies beside its image."""
        match = is_inside(file.path, self.root) and _SUFFIX.search(_stem(file.path))
        if not match:
            return False
        image_name = _stem(relative(file.path, self.root))[: -len(match[0])]
        by_name = self._by_archived_name if self._is_archived(file) else self._by_name
        candidates = by_name.get(image_name, [])
        # The second form is for "cat.jpg_mask.png", whose image is known without its ending.
        has_image = any(
            not candidate.suffix for candidate in (*candidates, *by_name.get(_stem(image_name), ()))
        )
        return has_image and any(
            candidate.file.path == file.path for candidate in self._masks_among_images(by_name, candidates)
        )

    def looks_like_mask(self, file: File) -> bool:
        """Return whether a file among the masks has a suffix that hardly any image has."""
        match = is_inside(file.path, self.root) and _SUFFIX.search(_stem(file.path))
        return bool(match and not match["ordinary"])

    def find(self, image: File, relative_path: str) -> File | None:
        """Return the image's mask, which has a problem if it is ambiguous or unreadable; or None.

        The mask has the image's `relative_path` or, if the image was named from further down, a longer
        end of its whole path.
        """
        if self.only:
            return self.only
        found = self._find_candidates(self._by_name, image, relative_path)
        if not found and self._archives:
            found = self._find_candidates(self._by_archived_name, image, relative_path)
        if len(found) > 1:
            names = " or ".join(relative(file.path, self.root) for file in found[:4])
            return File("", problem=f"its mask is ambiguous: {names}")
        if found and found[0].problem:
            return found[0]._replace(problem=f"its mask: {found[0].problem}")
        return found[0] if found else None

    def are_dark(self, mask: File) -> bool | None:
        """Return whether the masks show their objects dark on white, or None if they are mixed or too few tell.

        Only the files with this mask's suffix count, since any others may be the images.
        """
        return self._verdict_of(self._is_archived(mask), _suffix_word(mask))

    def _vote(self, is_archived: bool, suffix_word: str) -> bool | None:
        """Judge a repeatable random sample of the masks with one suffix, and return the clear majority's verdict."""
        by_name = self._by_archived_name if is_archived else self._by_name
        files = {candidate.file.path: candidate.file for group in by_name.values() for candidate in group}
        voters = [file for file in files.values() if _suffix_word(file) == suffix_word and not file.problem]
        votes: list[bool | None] = []
        for file in random.Random(0).sample(voters, min(len(voters), _MAX_VOTERS)):
            with (
                suppress(OSError, ImageError),
                open_binary(file.sample()) as stream,
                open_image(stream) as image,
            ):
                votes.append(is_dark_on_white(image))
            if len(votes) - votes.count(None) == _ENOUGH_VOTES:
                break
        # A tightly cropped dark object may pass for the background of a white one, but hardly ever the reverse.
        n_dark, n_light = votes.count(True), votes.count(False)
        if n_dark >= 3 * max(n_light, 1):
            return True
        return False if n_light >= max(9 * n_dark, 3) else None

    def _is_archived(self, file: File) -> bool:
        """Return whether a file is a member of an archive that lies in the folder of masks."""
        return file.member is not None and file.member.archive != self.root

    def _find_candidates(
        self, by_name: dict[str, list[_Candidate]], image: File, relative_path: str
    ) -> list[File]:
        """Return the files that may be an image's mask, under the longest end of its path that has any.

        The ends that are tried range from the whole path down to `relative_path`.
        """
        parts = unicodedata.normalize("NFC", image.path).split(os.sep)
        shortest = sum(part != ".." for part in relative_path.split("/"))
        for start in range(1, len(parts) - shortest + 1):
            name = "/".join(parts[start:])
            candidates = by_name.get(name, []) + by_name.get(_stem(name), [])
            if is_inside(image.path, self.root):
                candidates = self._masks_among_images(by_name, candidates)
            else:
                candidates = [
                    candidate for candidate in candidates if not self._is_for_another_image(candidate, image)
                ]
            if candidates:
                return list(dict.fromkeys(candidate.file for candidate in candidates))
        return []

    def _masks_among_images(
        self, by_name: dict[str, list[_Candidate]], candidates: list[_Candidate]
    ) -> list[_Candidate]:
        """Return the candidates that are masks, when they lie among the images and only a suffix marks a mask.

        A file that has a mask of its own is an image. So is one that ends in an ordinary word, if there is
        a likelier mask.
        """

        def has_own_mask(candidate: _Candidate) -> bool:
            own_name = _stem(relative(candidate.file.path, self.root))
            return any(other.suffix for other in by_name.get(own_name, ()))

        masks = [candidate for candidate in candidates if candidate.suffix and not has_own_mask(candidate)]
        return [candidate for candidate in masks if not candidate.is_ordinary_word] or masks

    def _is_for_another_image(self, candidate: _Candidate, image: File) -> bool:
        """Return whether a mask such as "porsche_gt3.png" belongs to a neighbor of "porsche.jpg"."""
        if not candidate.is_ordinary_word:
            return False
        container = image.member.archive if image.member else os.path.dirname(image.path)
        return _stem(image.path) + candidate.suffix in self._stems_in(container)

    def _list_stems(self, container: str) -> set[str]:
        """Return the paths, without their endings, of all files in a folder or an archive."""
        if os.path.isdir(container):
            return {_stem(os.path.join(container, name)) for name in os.listdir(container)}
        return set(map(_stem, self._finder.members_of(container)))


def _add_candidates(by_name: dict[str, list[_Candidate]], files: Iterable[File], root: str) -> None:
    """Add files under the names of their possible images.

    "cat.png", "cat_mask.png", "cat.jpg.png" and "cat.jpg_mask.png" may all be the mask of "cat.jpg".
    """
    for file in files:
        stem = _stem(relative(file.path, root))
        by_name[stem].append(_Candidate(file))
        match = _SUFFIX.search(stem)
        if match:
            by_name[stem[: match.start()]].append(_Candidate(file, match[0], bool(match["ordinary"])))


def _suffix_word(file: File) -> str:
    """Return a file's suffix, such as "_mask", without any number after it; or "" if it has none."""
    match = _SUFFIX.search(_stem(file.path))
    return match[0].rstrip("0123456789") if match else ""


def _stem(name: str) -> str:
    """Return a path without its ending, in the Unicode form by which names are compared."""
    return unicodedata.normalize("NFC", os.path.splitext(name)[0])
