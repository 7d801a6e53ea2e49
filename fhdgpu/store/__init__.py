"""Descriptors on disk: immutable shards, and a manifest that lists them."""

from .columns import described_rows, skipped_rows
from .export import EXPORT_ENDINGS, export
from .files import replacing
from .manifest import FORMAT_VERSION, Manifest, Place, Shard, StoreError
from .places import holds, place_of
from .shards import write_shard
from .store import Store, as_store, open_store
from .text import csv_bytes, path_cell, printable, text_cell
from .writer import SHARD_BYTES, Slot, Writer, create, is_vacant, writing

__all__ = [
    "EXPORT_ENDINGS",
    "FORMAT_VERSION",
    "SHARD_BYTES",
    "Manifest",
    "Place",
    "Shard",
    "Slot",
    "Store",
    "StoreError",
    "Writer",
    "as_store",
    "create",
    "csv_bytes",
    "described_rows",
    "export",
    "holds",
    "is_vacant",
    "open_store",
    "path_cell",
    "place_of",
    "printable",
    "replacing",
    "skipped_rows",
    "text_cell",
    "write_shard",
    "writing",
]
