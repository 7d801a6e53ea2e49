"""Describing listed files, for a store's rows or for queries."""

from collections.abc import Iterator, Sequence

from ..backends import Backend
from ..descriptors import Descriptor, loader_for
from ..images import LoadedBatch, Objects
from ..inputs import Entry, images_of
from .precompilation import precompiling
from .results import Descriptions, describe_for_store


def describe(descriptor: Descriptor, entries: Sequence[Entry]) -> Iterator[LoadedBatch[Descriptions]]:
    """Yield the descriptions and digests of listed files, in batches and in order."""
    loader = loader_for(descriptor, with_digests=True)
    images = images_of(entries)
    with loader.use_device(images) as backend, precompiling(descriptor, backend) as wait_for_compilation:

        def process(backend: Backend, objects: Objects) -> Descriptions:
            wait_for_compilation()
            return describe_for_store(descriptor, backend, objects)

        yield from loader.batches(images, process, backend)
