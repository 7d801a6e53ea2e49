"""The manifest: the one file that says what a store holds. Replacing it is the commit."""

import json
import re
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from .files import replacing

FORMAT_VERSION = 1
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


@dataclass(frozen=True)
class Manifest:
    settings: dict[str, Any] = field(hash=False)
    revision: int
    images: Place
    masks: Place | None = None
    shards: tuple[Shard, ...] = ()  # of described images
    skipped: tuple[Shard, ...] = ()  # of files that could not be

    @property
    def all_shards(self) -> tuple[Shard, ...]:
        return self.shards + self.skipped

    def write(self, store: Path) -> None:
        with replacing(store / MANIFEST) as file:
            file.write(
                json.dumps(
                    {"format": "fhdgpu", "format_version": FORMAT_VERSION, **asdict(self)}, indent=1
                ).encode()
            )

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
            masks = data["masks"] and Place(**data["masks"])
            lists = [tuple(map(_shard, data[name])) for name in ("shards", "skipped")]
            return cls(dict(data["settings"]), data["revision"], Place(**data["images"]), masks, *lists)
        except StoreError:
            raise
        except (ValueError, KeyError, TypeError) as error:
            raise StoreError(f"{store / MANIFEST} is damaged ({error!r}).") from error


def _shard(entry: dict[str, Any]) -> Shard:
    shard = Shard(
        entry["file"], int(entry["rows"]), int(entry["size"]), entry["crc32"], tuple(entry["deleted"])
    )
    if not SHARD_NAME.fullmatch(shard.file) or not all(0 <= row < shard.rows for row in shard.deleted):
        raise ValueError(f"a wrong entry for the shard {shard.file}")
    return shard
