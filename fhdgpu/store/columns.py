"""A shard's columns, to and from NumPy without copies."""

import os
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from ..backends import offsets_of
from ..images import DIGEST_BYTES, Source
from ..search import SUMMARY_VERSION
from .records import UNKNOWN_MASK, FileRecord

#: The flags of a row of format 1, which did not record any.
UNKNOWN_FLAGS = 128
# A summary's column is named for the version that made it, so another version never reads it.
_SUMMARY = f"summary {SUMMARY_VERSION}: "


def _array(kind: pa.DataType, values: np.ndarray, *before: np.ndarray, count: int | None = None) -> pa.Array:
    """From buffers: `pyarrow.array` would import pandas, if it is installed."""
    buffers = [
        pa.py_buffer(np.ascontiguousarray(part).reshape(-1).view(np.uint8)) for part in (*before, values)
    ]
    return pa.Array.from_buffers(kind, len(values) if count is None else count, [None, *buffers])


def _texts(texts: Sequence[str]) -> pa.Array:
    """As bytes, since a file's name need not be valid in any encoding."""
    encoded = list(map(os.fsencode, texts))
    offsets = offsets_of(list(map(len, encoded))).astype(np.int32)
    return _array(pa.binary(), np.frombuffer(b"".join(encoded), np.uint8), offsets, count=len(texts))


def vector_column(vectors: np.ndarray) -> pa.Array:
    values = _array(pa.from_numpy_dtype(vectors.dtype), vectors.reshape(-1))
    return pa.FixedSizeListArray.from_arrays(values, vectors.shape[1])


def _integers(values: Sequence[int]) -> pa.Array:
    return _array(pa.int64(), np.array(values, np.int64))


def _digests(digests: Sequence[bytes]) -> pa.Array:
    return _array(pa.binary(DIGEST_BYTES), np.frombuffer(b"".join(digests), np.uint8), count=len(digests))


def _record_columns(records: Sequence[FileRecord]) -> dict[str, pa.Array]:
    builders: dict[str, Callable[[Any], pa.Array]] = {
        "path": _texts,
        "stamp": _integers,
        "size": _integers,
        "inode": _integers,
        "digest": _digests,
        "mask": _texts,
        "mask_digest": _digests,
    }
    return {name: build([getattr(record, name) for record in records]) for name, build in builders.items()}


def records_of(batch: pa.RecordBatch) -> list[FileRecord]:
    """Return the records of a shard of described images. The columns that format 1 lacks get their defaults."""
    if "digest" not in batch.schema.names:
        rows = zip(
            texts_of(batch, "path"), batch["stamp"].to_pylist(), batch["source"].to_pylist(), strict=True
        )
        return [
            FileRecord(path, stamp, mask=UNKNOWN_MASK if source == Source.MASK else "")
            for path, stamp, source in rows
        ]
    values = [
        texts_of(batch, name) if name in ("path", "mask") else batch[name].to_pylist()
        for name in FileRecord._fields
    ]
    return [FileRecord(*row) for row in zip(*values, strict=True)]


def with_records(batch: pa.RecordBatch, records: Sequence[FileRecord]) -> pa.RecordBatch:
    """Return a shard of described images with other records for the same rows."""
    columns = dict(zip(batch.schema.names, batch.columns, strict=True)) | _record_columns(records)
    return pa.RecordBatch.from_arrays(list(columns.values()), names=list(columns))


def flags_of(batch: pa.RecordBatch) -> np.ndarray:
    """Return each row's `ObjectFlag` bits, or `UNKNOWN_FLAGS`."""
    if "flags" not in batch.schema.names:
        return np.full(batch.num_rows, UNKNOWN_FLAGS, np.uint8)
    return numbers_of(batch["flags"], np.uint8)[: batch.num_rows]


def in_current_format(batch: pa.RecordBatch) -> pa.RecordBatch:
    """Return a shard with all the columns that are written today."""
    names = batch.schema.names
    if "descriptor" not in names or "flags" in names:
        return batch
    batch = with_records(batch, records_of(batch))
    return batch.append_column("flags", _array(pa.uint8(), flags_of(batch)))


def described_rows(
    records: Sequence[FileRecord],
    sources: np.ndarray,
    flags: np.ndarray,
    vectors: np.ndarray,
    summaries: dict[str, np.ndarray],
) -> pa.RecordBatch:
    columns = {
        "descriptor": vector_column(vectors),
        **_record_columns(records),
        "source": _array(pa.uint8(), sources),
        "flags": _array(pa.uint8(), flags),
    }
    for name, summary in summaries.items():
        columns[_SUMMARY + name] = _array(pa.binary(4 * summary.shape[1]), summary)
    return pa.RecordBatch.from_arrays(list(columns.values()), names=list(columns))


def skipped_rows(paths: Sequence[str], stamps: Sequence[int], causes: Sequence[str]) -> pa.RecordBatch:
    columns = [_texts(paths), _integers(stamps), _texts(causes)]
    return pa.RecordBatch.from_arrays(columns, names=["path", "stamp", "cause"])


def texts_of(batch: pa.RecordBatch, name: str) -> list[str]:
    return list(map(os.fsdecode, batch[name].to_pylist()))


def numbers_of(column: pa.Array, dtype: type) -> np.ndarray:
    """Read-only, on the mapped file."""
    buffer = column.buffers()[-1]
    return np.frombuffer(buffer, dtype, buffer.size // np.dtype(dtype).itemsize)


def vectors_of(batch: pa.RecordBatch) -> np.ndarray:
    column = batch["descriptor"]
    return _matrix(
        column, column.type.list_size, np.uint8 if column.type.value_type == pa.uint8() else np.float32
    )


def _matrix(column: pa.Array, width: int, dtype: type = np.float32) -> np.ndarray:
    return numbers_of(column, dtype)[: len(column) * width].reshape(len(column), width)


def summaries_of(batch: pa.RecordBatch) -> dict[str, np.ndarray]:
    names = [name for name in batch.schema.names if name.startswith(_SUMMARY)]
    return {
        name.removeprefix(_SUMMARY): _matrix(batch[name], batch[name].type.byte_width // 4) for name in names
    }
