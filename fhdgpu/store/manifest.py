"""The manifest: the one file that says what a store holds. Replacing it is the commit."""

import json
import re
import zlib
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from ..descriptors import from_settings
from ..distances import Metric, VectorLayout
from ..images import ValueRanges
from ..inputs import relative
from ..outputs import replacing

FORMAT_VERSION = 3
MANIFEST = "manifest.json"
#: The setting `method` of a store whose vectors another program computed.
IMPORTED = "imported"
SHARD_NAME = re.compile(r"[0-9a-f]{32}\.arrow")


class StoreError(ValueError):
    """A store cannot be opened or written as asked. It is a kind of `ValueError`.

    Examples
    --------
    >>> import fhdgpu
    >>> try:
    ...     fhdgpu.open_store("missing.fhd")
    ... except fhdgpu.StoreError as error:
    ...     print(error)
    There is no store at missing.fhd. Make one with `extract`.
    """


@dataclass(frozen=True)
class Shard:
    """The manifest's entry for one shard file."""

    file: str
    rows: int  # the number of rows, deleted ones included
    size: int  # in bytes
    crc32: int
    deleted: tuple[int, ...] = ()  # the rows that no longer count

    @property
    def n_live(self) -> int:
        """The number of rows that are not deleted."""
        return self.rows - len(self.deleted)


@dataclass(frozen=True)
class Place:
    """A folder outside the store, by its path relative to the store and by its absolute path.

    With both, the folder is found again whether the store moves with it or without it.
    """

    relative: str
    absolute: str

    @classmethod
    def of(cls, store: Path, folder: str) -> "Place":
        """Return the place of an absolute folder as seen from a store."""
        return cls(relative(folder, str(store.resolve())), folder)


@dataclass(frozen=True)
class Manifest:
    """The contents of `manifest.json`. docs/store-format.md explains the fields."""

    settings: dict[str, Any] = field(hash=False)
    revision: int
    images: Place
    masks: Place | None = None  # None if no image was ever given a mask
    shards: tuple[Shard, ...] = ()  # of described images
    skipped: tuple[Shard, ...] = ()  # of files that could not be described
    requires_masks: bool = False  # whether an image without a mask is skipped
    value_ranges: ValueRanges = field(default_factory=dict, hash=False)
    format_version: int = field(default=FORMAT_VERSION, compare=False)  # of the file that it was read from

    @property
    def all_shards(self) -> tuple[Shard, ...]:
        """The shards of described images, followed by those of skipped files."""
        return self.shards + self.skipped

    def _checksum(self) -> int:
        """Return a checksum of the lists of shards, in which an edit would silently hide or shift rows."""
        return zlib.crc32(json.dumps([list(vars(shard).values()) for shard in self.all_shards]).encode())

    def write(self, store: Path) -> None:
        """Replace a store's manifest atomically, in the current format."""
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
        """Read a store's manifest, and raise a StoreError if it is missing, damaged or of a newer format."""
        if not store.exists():
            raise StoreError(f"There is no store at {store}. Make one with `extract`.")
        if not (store / MANIFEST).is_file():
            raise StoreError(
                f"{store} is not a store: it has no {MANIFEST}. `extract` makes one from images."
            )
        try:
            data = json.loads((store / MANIFEST).read_bytes())
            if not isinstance(data, dict) or data.get("format") != "fhdgpu":
                raise StoreError(f"{store} is not a store: its {MANIFEST} is not fhdgpu's.")
            if data["format_version"] > FORMAT_VERSION:
                raise StoreError(
                    f"{store} has the newer format version {data['format_version']}; "
                    f"this fhdgpu reads up to {FORMAT_VERSION}. Upgrade fhdgpu."
                )
            return cls._parse(data)
        except StoreError:
            raise
        except (ValueError, KeyError, TypeError) as error:
            raise StoreError(f"{store / MANIFEST} is damaged ({error!r}).") from error

    @classmethod
    def _parse(cls, data: dict[str, Any]) -> "Manifest":
        """Build a manifest from parsed JSON, and raise a ValueError, KeyError or TypeError if that is wrong."""
        masks = Place(**data["masks"]) if data["masks"] else None
        # Format 1 has no checksum and no `requires_masks`: a store with masks always required them.
        is_format_1 = data["format_version"] == 1
        ranges = dict(data.get("value_ranges", {}))
        manifest = cls(
            settings=dict(data["settings"]),
            revision=data["revision"],
            images=Place(**data["images"]),
            masks=masks,
            shards=tuple(map(parse_shard, data["shards"])),
            skipped=tuple(map(parse_shard, data["skipped"])),
            requires_masks=masks is not None if is_format_1 else data["requires_masks"],
            value_ranges={series: (float(low), float(high)) for series, (low, high) in ranges.items()},
            format_version=data["format_version"],
        )
        if len({shard.file for shard in manifest.all_shards}) < len(manifest.all_shards):
            raise ValueError("a shard is listed twice")
        if not is_format_1 and data["crc32"] != manifest._checksum():
            raise ValueError("its lists of shards do not match their checksum")
        return manifest


def metric_of(settings: dict[str, Any]) -> Metric:
    """Return the metric of the vectors in a store with these settings."""
    if settings["method"] != IMPORTED:
        return from_settings(settings).metric
    return Metric(
        settings["metric"], dtype=settings["dtype"], layout=VectorLayout(other=(settings["width"],))
    )


def parse_shard(entry: dict[str, Any]) -> Shard:
    """Build a shard's entry from parsed JSON, and check its file name and deleted rows."""
    shard = Shard(
        entry["file"], int(entry["rows"]), int(entry["size"]), entry["crc32"], tuple(entry["deleted"])
    )
    valid_rows = {row for row in shard.deleted if 0 <= row < shard.rows}
    if not SHARD_NAME.fullmatch(shard.file) or len(valid_rows) < len(shard.deleted):
        raise ValueError(f"a wrong entry for the shard {shard.file}")
    return shard
