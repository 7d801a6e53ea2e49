"""Descriptors on disk: immutable shards, and a manifest that lists them."""

from .columns import UNKNOWN_FLAGS, described_rows, skipped_rows
from .embedding import Embedding
from .export import EXPORT_ENDINGS, export
from .image_files import StoredImages
from .manifest import IMPORTED, Manifest, Place, Shard, StoreError
from .outdated import find_outdated_rows
from .record_table import NO_RECORD, RecordTable
from .records import (
    OUTDATED,
    RETRY,
    UNKNOWN_MASK,
    FileRecord,
    Slot,
    digests_of,
    format_1_stamp_of,
    skip_stamp_of,
    stamp_of,
)
from .shards import write_shard
from .store import Store, as_store, open_store
from .tuning import Tuning
from .writer import SHARD_BYTES, Writer, create, has_rows, is_store, is_vacant, writing
