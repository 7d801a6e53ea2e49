"""Describing listed files, for a store's rows or for queries."""

import functools
from collections.abc import Iterable, Iterator, Sequence

from ..descriptors import Descriptor, loader_for
from ..images import LoadedBatch, ValueRanges, measure_ranges
from ..inputs import Entry, images_of
from .results import Descriptions, describe_for_store


def ranges_of(entries: Iterable[Entry], n_jobs: int | None) -> ValueRanges:
    """Return, for each series of deep images among listed files, a value range that holds them all."""
    files = (entry.file for entry in entries if not entry.problem)
    return measure_ranges((file.sample() for file in files if file.may_be_deep()), n_jobs)


def describe(descriptor: Descriptor, entries: Sequence[Entry]) -> Iterator[LoadedBatch[Descriptions]]:
    """Yield the descriptions and digests of listed files, in batches and in order."""
    descriptor._prepare()
    loader = loader_for(descriptor, with_digests=True)
    return loader.batches(images_of(entries), functools.partial(describe_for_store, descriptor))
