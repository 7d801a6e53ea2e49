"""Converting a shard's Arrow columns to and from NumPy arrays and records. Numbers are never copied."""

import os
from collections.abc import Callable, Sequence
from typing import Any, get_type_hints

import numpy as np
import pyarrow as pa

from ..images import DIGEST_BYTES, NO_DIGEST, Source
from ..runtime import offsets_of
from .records import OUTDATED, UNKNOWN_MASK, FileRecord

#: The flags of a row of format 1, which did not record any.
UNKNOWN_FLAGS = 128


def _column(kind: pa.DataType, length: int, *arrays: np.ndarray) -> pa.Array:
    """Return an Arrow array without nulls whose buffers are these NumPy arrays.

    `pyarrow.array` would be simpler, but it imports pandas if that is installed, which is slow.

    The arrays are the buffers that follow the validity bitmap in Arrow's layout: the values, preceded by their
    offsets for a type of variable length.
    """
    buffers = [pa.py_buffer(np.ascontiguousarray(array).reshape(-1).view(np.uint8)) for array in arrays]
    return pa.Array.from_buffers(kind, length, [None, *buffers])


def _number_column(values: Sequence[int] | np.ndarray, dtype: Any = np.int64) -> pa.Array:
    """Return a column of numbers."""
    return _column(pa.from_numpy_dtype(dtype), np.size(values), np.asarray(values, dtype))


def _text_column(texts: Sequence[str]) -> pa.Array:
    """Return texts as a column of bytes, since a file's name need not be valid in any encoding."""
    encoded = list(map(os.fsencode, texts))
    offsets = offsets_of(list(map(len, encoded))).astype(np.int32)
    return _column(pa.binary(), len(texts), offsets, np.frombuffer(b"".join(encoded), np.uint8))


def vector_column(vectors: np.ndarray) -> pa.Array:
    """Return (rows, width) vectors as a column of fixed-size lists."""
    return pa.FixedSizeListArray.from_arrays(_number_column(vectors, vectors.dtype), vectors.shape[1])


def _digest_column(digests: Sequence[bytes]) -> pa.Array:
    """Return a column of fixed-size digests."""
    return _column(pa.binary(DIGEST_BYTES), len(digests), np.frombuffer(b"".join(digests), np.uint8))


def _verdict_column(verdicts: Sequence[bool | None]) -> pa.Array:
    """Return a column of booleans, with a null for each None."""
    bits = [[verdict is not None for verdict in verdicts], list(map(bool, verdicts))]
    buffers = [pa.py_buffer(np.packbits(np.array(row, bool), bitorder="little")) for row in bits]
    return pa.Array.from_buffers(pa.bool_(), len(verdicts), buffers)


def _record_columns(records: Sequence[FileRecord]) -> dict[str, pa.Array]:
    """Return a column for each field of the records, by its name."""
    builders: dict[Any, Callable[[Any], pa.Array]] = {
        str: _text_column,
        int: _number_column,
        bytes: _digest_column,
        bool | None: _verdict_column,
    }
    return {
        name: builders[kind]([getattr(record, name) for record in records])
        for name, kind in get_type_hints(FileRecord).items()
    }


def records_of(batch: pa.RecordBatch) -> list[FileRecord]:
    """Return the records of a shard of described images."""
    values = [
        texts_of(batch, name) if name in ("path", "mask") else batch[name].to_pylist()
        for name in FileRecord._fields
    ]
    return [FileRecord(*row) for row in zip(*values, strict=True)]


def with_records(batch: pa.RecordBatch, records: Sequence[FileRecord]) -> pa.RecordBatch:
    """Return a shard of described images with other records for the same rows."""
    return pa.record_batch(_columns_of(batch) | _record_columns(records))


def _columns_of(batch: pa.RecordBatch) -> dict[str, pa.Array]:
    """Return a shard's columns by name."""
    return dict(zip(batch.schema.names, batch.columns, strict=True))


def concatenate(batches: Sequence[pa.RecordBatch]) -> pa.RecordBatch:
    """Join the rows of several shards. A column that any of them lacks is dropped."""
    names = [name for name in batches[0].schema.names if all(name in batch.schema.names for batch in batches)]
    return pa.record_batch({name: pa.concat_arrays([batch[name] for batch in batches]) for name in names})


def in_current_format(batch: pa.RecordBatch) -> pa.RecordBatch:
    """Return a shard with the columns that older formats lack, as docs/store-format.md explains them."""
    names = batch.schema.names
    if "descriptor" not in names or "is_mask_dark" in names:
        return batch
    count = batch.num_rows
    zeros = _number_column(np.zeros(count))
    no_digests = _digest_column([NO_DIGEST] * count)
    # The mask's path has one character in the rows that had a mask, and none in the others.
    mask_offsets = offsets_of(numbers_of(batch["source"]) == Source.MASK).astype(np.int32)
    defaults = {
        "size": zeros,
        "inode": zeros,
        "digest": no_digests,
        "mask": _column(pa.binary(), count, mask_offsets, np.full(count, ord(UNKNOWN_MASK), np.uint8)),
        "mask_digest": no_digests,
        "object_revision": _number_column(np.full(count, OUTDATED)),
        "is_mask_dark": pa.nulls(count, pa.bool_()),
        "flags": _number_column(np.full(count, UNKNOWN_FLAGS), np.uint8),
    }
    return pa.record_batch(defaults | _columns_of(batch))


def described_rows(
    records: Sequence[FileRecord], sources: np.ndarray, flags: np.ndarray, vectors: np.ndarray
) -> pa.RecordBatch:
    """Return the contents of a shard of described images. docs/store-format.md explains the columns."""
    columns = {
        "descriptor": vector_column(vectors),
        **_record_columns(records),
        "source": _number_column(sources, np.uint8),
        "flags": _number_column(flags, np.uint8),
    }
    return pa.record_batch(columns)


def skipped_rows(causes: dict[str, str], stamps: Sequence[int]) -> pa.RecordBatch:
    """Return the contents of a shard of skipped files.

    `causes` says, by path, why each failed. By its stamp, a later run notices that it has changed.
    """
    return pa.record_batch(
        {
            "path": _text_column(list(causes)),
            "stamp": _number_column(stamps),
            "cause": _text_column(list(causes.values())),
        }
    )


def texts_of(batch: pa.RecordBatch, name: str) -> list[str]:
    """Decode a column that `_text_column` made."""
    return list(map(os.fsdecode, batch[name].to_pylist()))


def numbers_of(column: pa.Array) -> np.ndarray:
    """Return a column of numbers as a read-only view. Its method `to_numpy` would import pandas."""
    return np.from_dlpack(column)


def vectors_of(batch: pa.RecordBatch, name: str = "descriptor") -> np.ndarray:
    """Return a shard's (rows, width) vectors, deleted ones included, as a read-only view of the file."""
    column = batch[name]
    # A shard is never a slice, so its values are all its own. `flatten` would import `pyarrow.compute`, which is slow.
    return numbers_of(column.values).reshape(len(column), column.type.list_size)
