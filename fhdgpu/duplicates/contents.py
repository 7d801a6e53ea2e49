"""Reading the files as they are now, to find which have the same bytes and to sign each distinct content."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any, NamedTuple

import cv2
import numpy as np

from ..images import ImageError, cause_of, open_binary
from ..images.conversion import upright
from ..images.files import open_image, to_pixels
from ..inputs import File
from ..runtime import split_into_batches
from .decoded import DecodedImage, decode_image, over_white
from .signatures import DETECTION_SIDE, SIGNATURE, compute_signature
from .workers import map_tasks

# A JPEG file is decoded smaller as long as its shorter side keeps this many pixels.
_DECODED_SIDE = 3 * DETECTION_SIDE // 2
# A worker reads files of about this total size at a time.
_BYTES_PER_TASK = 1 << 20
_MIN_BYTES_PER_FILE = 1 << 13  # a file costs as much to open as this many bytes to decode


class FileName(NamedTuple):
    """This record is one path to a file. Links give one file several."""

    path: str  # relative to the store's root
    file: File
    is_stored: bool  # whether the store has a row for it
    is_checked: bool  # whether its duplicates are asked for
    label: Any  # its class, or None
    is_linked: bool = False  # whether a symbolic link among the files leads to it

    def rank(self) -> tuple[Any, ...]:
        """Return a sort key for files with equally good pixels, so that the one to keep comes first.

        That is the one that is no link, is in the store, is outside an archive, is oldest, and has the shortest path.
        """
        file = self.file
        is_in_archive = file.member is not None
        modified = 0 if is_in_archive else file.modified
        return (
            Path(file.path).is_symlink(),
            not self.is_stored,
            is_in_archive,
            modified,
            len(self.path),
            self.path,
        )


@dataclass
class FileContents:
    """This record lists the distinct contents of some files.

    Index i of each list and of the signatures is one content.
    """

    signatures: np.ndarray  # `SIGNATURE` records
    digests: list[bytes] = field(default_factory=list)  # SHA-256
    names: list[list[FileName]] = field(default_factory=list)  # one for each file, the best to keep first
    skipped: list[tuple[str, str]] = field(default_factory=list)  # paths with their causes
    samples: dict[int, Any] = field(default_factory=dict)  # what `open_binary` opens, once prefetched

    def prefetch(self, indices: Iterable[int]) -> None:
        """Prepare to decode these contents in any order. A compressed tar is quick to read only from the start."""
        for index in sorted(set(indices).difference(self.samples)):
            self.samples[index] = self.names[index][0].file.sample()


def decode_content(sample: Any, digest: bytes) -> DecodedImage | str:
    """Decode a file in full. If it is unreadable or no longer has this SHA-256, return why it is skipped."""
    try:
        with open_binary(sample) as file:
            if _digest(file) != digest:
                return "it changed while it was being compared"
            return decode_image(file, digest)
    except (OSError, ImageError) as error:
        return cause_of(error)


def read_contents(
    names: Sequence[FileName], n_jobs: int | None, progress: Callable[[int], None]
) -> FileContents:
    """Read every file once, and return the distinct contents. `progress` gets the number of files that are done."""
    contents = FileContents(np.zeros(len(names), SIGNATURE))
    index_of: dict[bytes, int] = {}
    batches = split_into_batches(
        [max(name.file.size, _MIN_BYTES_PER_FILE) for name in names], _BYTES_PER_TASK
    )
    tasks: Iterator[list[Any]] = ([name.file.sample() for name in names[batch]] for batch in batches)
    for batch, outcomes in zip(batches, map_tasks(_read_all, tasks, len(names), n_jobs), strict=True):
        for name, outcome in zip(names[batch], outcomes, strict=True):
            if isinstance(outcome, str):
                contents.skipped.append((name.path, outcome))
                continue
            digest, signature = outcome
            if digest not in index_of:
                contents.signatures[len(contents.names)] = signature
                index_of[digest] = len(contents.names)
                contents.digests.append(digest)
                contents.names.append([])
            contents.names[index_of[digest]].append(name)
        progress(batch.stop)

    contents.signatures = contents.signatures[: len(contents.names)]
    contents.names = [_one_name_for_each_file(same) if same[1:] else same for same in contents.names]
    return contents


def _read_all(samples: list[Any]) -> list[tuple[bytes, np.ndarray] | str]:
    """Return each file's digest and signature, or else the reason why it is skipped."""
    outcomes: list[tuple[bytes, np.ndarray] | str] = []
    for sample in samples:
        try:
            with open_binary(sample) as file:
                outcomes.append((_digest(file), _signature_of(file)))
        except (OSError, ImageError) as error:
            outcomes.append(cause_of(error))
    return outcomes


def _digest(file: IO[bytes]) -> bytes:
    """Return a file's SHA-256, and rewind it. Unlike a store's quicker hash, it has no known collisions."""
    digest = hashlib.file_digest(file, "sha256").digest()  # type: ignore[call-overload]
    file.seek(0)
    return digest


def _signature_of(file: IO[bytes]) -> np.ndarray:
    """Decode an open file in gray, at a reduced size if it is a JPEG file, and return its signature."""
    with open_image(file) as image:
        n_pixels = image.width * image.height
        # `draft` asks the JPEG decoder for a smaller size, and returns None for other formats.
        if "icc_profile" not in image.info and image.draft("L", (_DECODED_SIDE,) * 2) and image.mode == "L":
            # A JPEG file's luma needs no conversion.
            return compute_signature(np.asarray(upright(image)), n_pixels)
        image.draft(None, (_DECODED_SIDE,) * 2)
        pixels = to_pixels(image)
    rgb = over_white(pixels[..., :3], pixels[..., 3] if pixels.shape[2] == 4 else None)
    return compute_signature(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), n_pixels)


def _one_name_for_each_file(names: list[FileName]) -> list[FileName]:
    """Return the best name of each distinct file, in order of rank.

    Links and other second names are dropped, since deleting "the copy" could delete the only file.
    """
    by_file: dict[Any, FileName] = {}
    for name in sorted(names, key=FileName.rank):
        file = name.file
        # The device is left out, because one disk can be mounted twice.
        identity = (file.member.version, file.member.location) if file.member else (file.inode, file.changed)
        first = by_file.setdefault(identity, name)
        by_file[identity] = first._replace(
            is_stored=first.is_stored or name.is_stored,
            is_checked=first.is_checked or name.is_checked,
            is_linked=first.is_linked or (name.path != first.path and Path(file.path).is_symlink()),
        )
    return list(by_file.values())
