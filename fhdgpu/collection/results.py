"""From listed files to written shards. It is the same on one machine and on a cluster's workers."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..backends import Backend, to_host
from ..descriptors import Descriptor, describe_objects, loader_for
from ..distances import check_values, on_device
from ..images import DIGEST_BYTES, Failure, LoadedBatch, MissingDecoderError, Objects
from ..inputs import Entry, images_of
from ..search import summarize
from ..store import RETRY, FileRecord, Shard, described_rows, skipped_rows, stamp_of, write_shard


@dataclass(frozen=True)
class Descriptions:
    """What a store keeps of each of some objects, on the host."""

    vectors: np.ndarray
    sources: np.ndarray
    flags: np.ndarray
    summaries: dict[str, np.ndarray]  # for the index

    @classmethod
    def joined(cls, parts: Sequence["Descriptions"]) -> "Descriptions":
        return cls(
            vectors=np.concatenate([part.vectors for part in parts]),
            sources=np.concatenate([part.sources for part in parts]),
            flags=np.concatenate([part.flags for part in parts]),
            summaries={
                name: np.concatenate([part.summaries[name] for part in parts]) for name in parts[0].summaries
            },
        )


def describe(descriptor: Descriptor, entries: Sequence[Entry]) -> Iterator[LoadedBatch[Descriptions]]:
    """Describe listed files, and take their digests."""
    metric = descriptor.metric

    def process(backend: Backend, objects: Objects) -> Descriptions:
        vectors = describe_objects(descriptor, backend, objects)
        summaries = summarize(backend, on_device(backend, vectors, np.float32), metric)
        on_host = {name: to_host(summary) for name, summary in summaries.items()}
        return Descriptions(to_host(vectors), objects.sources, objects.flags, on_host)

    return loader_for(descriptor, with_digests=True).batches(images_of(entries), process)


def write_shards(
    store: Path,
    root: str,
    entries: Sequence[Entry],
    batches: Iterable[LoadedBatch[Descriptions]],
) -> tuple[list[Shard], list[Shard]]:
    """Write batches of the entries, and return the shards of described and of skipped files: up to one of each."""
    records: list[FileRecord] = []
    parts: list[Descriptions] = []
    failures: list[Failure] = []
    for batch in batches:
        failures += batch.failures
        if batch.digests is not None:
            parts.append(batch.objects)
            digests = batch.digests.view(f"V{DIGEST_BYTES}").reshape(-1, 2).tolist()
            for position, (image, mask) in zip(batch.positions.tolist(), digests, strict=True):
                records.append(FileRecord.of(entries[position], root, (image, mask)))
    described, skipped = [], []
    if records:
        whole = Descriptions.joined(parts)
        rows = described_rows(
            records, whole.sources, whole.flags, check_values(whole.vectors, "vectors"), whole.summaries
        )
        described.append(write_shard(store, rows))
    if failures:
        paths = [entries[failure.position].path for failure in failures]
        stamps = [_stamp_of_failed(entries[position], root, error) for position, error in failures]
        skipped.append(write_shard(store, skipped_rows(paths, stamps, [one.cause for one in failures])))
    return described, skipped


def _stamp_of_failed(entry: Entry, root: str, error: Exception) -> int:
    """A failure that does not lie in the file's content may pass, so that file is tried again on every run."""
    may_pass = entry.problem or isinstance(error, OSError | MissingDecoderError)
    return RETRY if may_pass else stamp_of(entry, root)
