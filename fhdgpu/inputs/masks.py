"""Finding each image's mask."""

import functools
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from .listing import File, FileFinder, list_images
from .paths import is_inside, relative

# The words of the second group also end ordinary names, such as "porsche_gt3" and "black_label".
_SUFFIX = re.compile(
    r"[-_. ](?:masks?|seg|segm|segmentation|(?P<ordinary>gt|labels?|alpha|matte))\d*$", re.IGNORECASE
)


class _Candidate(NamedTuple):
    """A file that may be the mask of the image with some name."""

    file: File
    suffix: str = ""  # what its name adds to the image's
    is_ordinary_word: bool = False


class Masks:
    """The masks under a folder or in archives, by their relative path without ending or suffix."""

    def __init__(self, root: str) -> None:
        if not os.path.exists(root):
            raise FileNotFoundError(2, "No such mask or folder of masks", root)
        self.root = root
        self._finder = FileFinder()
        self._stems_in = functools.cache(self._list_stems)
        self._by_name: dict[str, list[_Candidate]] = defaultdict(list)
        self._archives: list[str] = []
        files = list(list_images([root], on_archive=self._archives.append))
        #: The mask, if `root` is one image and not a folder or an archive.
        self.only = files[0] if [file.path for file in files] == [root] else None
        if self.only and self.only.problem:
            raise ValueError(f"{root}: {self.only.problem}")
        _index(self._by_name, files, root)

    @functools.cached_property
    def _by_archived_name(self) -> dict[str, list[_Candidate]]:
        """The members of the folder's archives, by their paths with and without the archive's name.

        They are listed only when needed, since a folder often holds the archive that it was unpacked from.
        """
        by_name: dict[str, list[_Candidate]] = defaultdict(list)
        for archive in self._archives:
            members = self._finder.members_of(archive).values()
            _index(by_name, members, self.root)
            _index(by_name, members, archive)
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
        has_image = any(not one.suffix for one in (*candidates, *by_name.get(_stem(image_name), ())))
        return has_image and any(
            one.file.path == file.path for one in self._beside_image(by_name, candidates)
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
        found = self._search(self._by_name, image, relative_path)
        if not found and self._archives:
            found = self._search(self._by_archived_name, image, relative_path)
        if len(found) > 1:
            names = " or ".join(relative(file.path, self.root) for file in found[:4])
            return File("", problem=f"its mask is ambiguous: {names}")
        if found and found[0].problem:
            return found[0]._replace(problem=f"its mask: {found[0].problem}")
        return found[0] if found else None

    def _is_archived(self, file: File) -> bool:
        return file.member is not None and file.member.archive != self.root

    def _search(self, by_name: dict[str, list[_Candidate]], image: File, relative_path: str) -> list[File]:
        parts = unicodedata.normalize("NFC", image.path).split(os.sep)
        shortest = sum(part != ".." for part in relative_path.split("/"))
        for start in range(1, len(parts) - shortest + 1):
            name = "/".join(parts[start:])
            candidates = by_name.get(name, []) + by_name.get(_stem(name), [])
            if is_inside(image.path, self.root):
                candidates = self._beside_image(by_name, candidates)
            else:
                candidates = [one for one in candidates if not self._is_for_another_image(one, image)]
            if candidates:
                return list(dict.fromkeys(one.file for one in candidates))
        return []

    def _beside_image(
        self, by_name: dict[str, list[_Candidate]], candidates: list[_Candidate]
    ) -> list[_Candidate]:
        """Choose among files that lie with the images, where only a suffix marks a mask.

        A file that has a mask of its own is an image. So is one that ends in an ordinary word, if there is
        a likelier mask.
        """

        def has_own_mask(candidate: _Candidate) -> bool:
            own_name = _stem(relative(candidate.file.path, self.root))
            return any(other.suffix for other in by_name.get(own_name, ()))

        masks = [one for one in candidates if one.suffix and not has_own_mask(one)]
        return [one for one in masks if not one.is_ordinary_word] or masks

    def _is_for_another_image(self, candidate: _Candidate, image: File) -> bool:
        """Return whether a mask such as "porsche_gt3.png" belongs to a neighbor of "porsche.jpg"."""
        if not candidate.is_ordinary_word:
            return False
        container = image.member.archive if image.member else os.path.dirname(image.path)
        return _stem(image.path) + candidate.suffix in self._stems_in(container)

    def _list_stems(self, container: str) -> set[str]:
        if os.path.isdir(container):
            return {_stem(os.path.join(container, name)) for name in os.listdir(container)}
        return set(map(_stem, self._finder.members_of(container)))


def _index(by_name: dict[str, list[_Candidate]], files: Iterable[File], root: str) -> None:
    """Add files under the names of their possible images.

    "cat.png", "cat_mask.png", "cat.jpg.png" and "cat.jpg_mask.png" may all be the mask of "cat.jpg".
    """
    for file in files:
        stem = _stem(relative(file.path, root))
        by_name[stem].append(_Candidate(file))
        if match := _SUFFIX.search(stem):
            by_name[stem[: match.start()]].append(_Candidate(file, match[0], bool(match["ordinary"])))


def _stem(name: str) -> str:
    return unicodedata.normalize("NFC", os.path.splitext(name)[0])
