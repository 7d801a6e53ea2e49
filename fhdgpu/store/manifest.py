"""The manifest: the one file that says what a store holds. Replacing it is the commit."""

import json
import re
import zlib
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from ..inputs import relative
from ..outputs import replacing

FORMAT_VERSION = 2
MANIFEST = "manifest.json"
SHARD_NAME = re.compile(r"[0-9a-f]{32}\.arrow")


class StoreError(ValueError):
    """A store cannot be opened or written as asked."""


@dataclass(frozen=True)
class Shard:
    file: str
    rows: int
    size: int
    crc32: int
    deleted: tuple[int, ...] = ()

    @property
    def n_live(self) -> int:
        return self.rows - len(self.deleted)


@dataclass(frozen=True)
class Place:
    """A folder outside the store, by both ways to it, so that the store can move with or without it."""

    relative: str
    absolute: str

    @classmethod
    def of(cls, store: Path, folder: str) -> "Place":
        return cls(relative(folder, str(store.resolve())), folder)


@dataclass(frozen=True)
class Manifest:
    settings: dict[str, Any] = field(hash=False)
    revision: int
    images: Place
    masks: Place | None = None  # None if no image was ever given a mask
    shards: tuple[Shard, ...] = ()  # of described images
    skipped: tuple[Shard, ...] = ()  # of files that could not be
    requires_masks: bool = False  # whether an image without a mask is skipped
    format_version: int = field(default=FORMAT_VERSION, compare=False)  # of the file that it was read from

    @property
    def all_shards(self) -> tuple[Shard, ...]:
        return self.shards + self.skipped

    def _checksum(self) -> int:
        """Return a checksum of the lists of shards, in which an edit would silently hide or shift rows."""
        return zlib.crc32(json.dumps([list(vars(shard).values()) for shard in self.all_shards]).encode())

    def write(self, store: Path) -> None:
        data = {
            "format": "fhdgpu",
            **asdict(self),
            "format_version": FORMAT_VERSION,
            "crc32": self._checksum(),
        }
        with replacing(store / MANIFEST) as file:
            file.write(json.dumps(data, indent=1).encode())

    @classmethod
    def read(cls, store: Path) -> "Manifest":
        if not store.exists():
            raise StoreError(f"There is no store at {store}. Make one with `extract`.")
        if not (store / MANIFEST).is_file():
            raise StoreError(f"{store} is not a store: it has no {MANIFEST}.")
        try:
            data = json.loads((store / MANIFEST).read_bytes())
            if not isinstance(data, dict) or data.get("format") != "fhdgpu":
                raise StoreError(f"{store} is not a store: its {MANIFEST} is not fhdgpu's.")
            if data["format_version"] > FORMAT_VERSION:
                raise StoreError(
                    f"{store} has the newer format version {data['format_version']}; "
                    f"this fhdgpu reads up to {FORMAT_VERSION}. Upgrade fhdgpu."
                )
            return cls._of(data)
        except StoreError:
            raise
        except (ValueError, KeyError, TypeError) as error:
            raise StoreError(f"{store / MANIFEST} is damaged ({error!r}).") from error

    @classmethod
    def _of(cls, data: dict[str, Any]) -> "Manifest":
        masks = data["masks"] and Place(**data["masks"])
        is_format_1 = data["format_version"] == 1
        manifest = cls(
            settings=dict(data["settings"]),
            revision=data["revision"],
            images=Place(**data["images"]),
            masks=masks,
            shards=tuple(map(_shard, data["shards"])),
            skipped=tuple(map(_shard, data["skipped"])),
            requires_masks=masks is not None if is_format_1 else data["requires_masks"],
            format_version=data["format_version"],
        )
        if len({shard.file for shard in manifest.all_shards}) < len(manifest.all_shards):
            raise ValueError("a shard is listed twice")
        if not is_format_1 and data["crc32"] != manifest._checksum():
            raise ValueError("its lists of shards do not match their checksum")
        return manifest


def _shard(entry: dict[str, Any]) -> Shard:
    shard = Shard(
        entry["file"], int(entry["rows"]), int(entry["size"]), entry["crc32"], tuple(entry["deleted"])
    )
    valid_rows = {row for row in shard.deleted if 0 <= row < shard.rows}
    if not SHARD_NAME.fullmatch(shard.file) or len(valid_rows) < len(shard.deleted):
        raise ValueError(f"a wrong entry for the shard {shard.file}")
    return shard
