"""From objects to the values that a store keeps, and from those to shards."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..descriptors import Descriptor, describe_objects
from ..distances import Metric, checked_rows
from ..images import DIGEST_BYTES, LoadedBatch, MissingDecoderError, Objects, cause_of
from ..inputs import Entry
from ..runtime import Backend, to_host
from ..store import RETRY, FileRecord, Shard, described_rows, skip_stamp_of, skipped_rows, write_shard


class Descriptions(NamedTuple):
    """The values that a store keeps for each object of a batch, as host arrays."""

    vectors: np.ndarray  # (objects, width)
    sources: np.ndarray  # (objects,) uint8: how each object was found, as a `Source`
    flags: np.ndarray  # (objects,) uint8: `ObjectFlag` bits


def describe_for_store(descriptor: Descriptor, backend: Backend, objects: Objects) -> Descriptions:
    """Compute the vectors of some objects, and return them with how each object was found."""
    return Descriptions(
        to_host(describe_objects(descriptor, backend, objects)), objects.sources, objects.flags
    )


class NewShards(NamedTuple):
    """Shards that are written but not yet committed. Each list has at most one."""

    described: list[Shard]
    skipped: list[Shard]
    causes: dict[str, str]  # by the path of each skipped file


def write_shards(
    store: Path,
    root: str,
    metric: Metric,
    entries: Sequence[Entry],
    batches: Iterable[LoadedBatch[Descriptions]],
    first_position: int = 0,
) -> NewShards:
    """Write the results for some entries as one shard of described files and one of skipped files.

    The batches' positions count from `first_position`, which is that of `entries[0]`.
    """
    records: list[FileRecord] = []
    descriptions: list[Descriptions] = []
    failures: list[tuple[Entry, Exception]] = []
    for batch in batches:
        failures += [(entries[position - first_position], error) for position, error in batch.failures]
        if batch.digests is not None:
            descriptions.append(batch.objects)
            # Turn the (objects, 2, DIGEST_BYTES) array into two `bytes` for each object: its image's and its mask's.
            digests = batch.digests.view(f"V{DIGEST_BYTES}").reshape(-1, 2).tolist()
            for position, (image, mask) in zip(batch.positions.tolist(), digests, strict=True):
                records.append(FileRecord.of(entries[position - first_position], root, (image, mask)))
    shards = NewShards([], [], {entry.path: cause_of(error) for entry, error in failures})
    if records:
        vectors, sources, flags = map(np.concatenate, zip(*descriptions, strict=True))
        rows = described_rows(records, sources, flags, checked_rows(vectors, "vectors", metric))
        shards.described.append(write_shard(store, rows))
    if failures:
        stamps = [_stamp_of_failed(entry, root, error) for entry, error in failures]
        shards.skipped.append(write_shard(store, skipped_rows(shards.causes, stamps)))
    return shards


def _stamp_of_failed(entry: Entry, root: str, error: Exception) -> int:
    """Return the stamp to store for a file that failed.

    A failure that does not lie in the file's content may be temporary, so that file is tried again on every run.
    """
    may_be_temporary = entry.problem or isinstance(error, OSError | MissingDecoderError)
    return RETRY if may_be_temporary else skip_stamp_of(entry, root)
