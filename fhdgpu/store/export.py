"""Writing a store's vectors for other programs, one shard at a time."""

import os
from pathlib import Path
from typing import IO

import numpy as np
import pyarrow as pa

from ..outputs import check_replaceable, csv_bytes, output_file, path_cell
from .columns import vector_column
from .store import Store, as_store


def export(
    store: Store | str | os.PathLike, file: str | os.PathLike, *, overwrite: bool = False
) -> list[Path]:
    """Write a store's vectors and paths for other programs.

    Parameters
    ----------
    store : Store or path
    file : path
        It ends in `.npy`, `.parquet` or `.csv`. Beside `NAME.npy` go its paths, in `NAME.paths.csv`.
    overwrite : bool
        Replace an existing file even if fhdgpu did not write it, or it has been edited since.

    Returns
    -------
    list of paths
        The files that were written.
    """
    store = as_store(store)
    path = Path(file)
    if (ending := path.suffix.lower()) not in _WRITERS:
        raise ValueError(f"Cannot export to {path}: its name must end in {', '.join(_WRITERS)}.")
    files = {path: _WRITERS[ending]} | (
        {path.with_suffix(".paths.csv"): _write_paths} if ending == ".npy" else {}
    )
    for target in files:
        check_replaceable(target, overwrite)
    for target, write in files.items():
        with output_file(target, overwrite=True) as out:
            write(store, out)
    return list(files)


def _write_npy(store: Store, out: IO[bytes]) -> None:
    header = {
        "descr": np.dtype(store.metric.dtype).str,
        "fortran_order": False,
        "shape": (len(store), store.metric.width),
    }
    np.lib.format.write_array_header_1_0(out, header)
    for _, vectors in store.chunks():
        out.write(vectors.data)


def _write_paths(store: Store, out: IO[bytes]) -> None:
    out.write(csv_bytes([["path"], *([path_cell(path)] for path in store.paths)]))


def _write_parquet(store: Store, out: IO[bytes]) -> None:
    from pyarrow import parquet

    schema = pa.schema(
        {
            "path": pa.string(),
            "descriptor": pa.list_(pa.type_for_alias(store.metric.dtype), store.metric.width),
        }
    )
    with parquet.ParquetWriter(out, schema, use_dictionary=False) as writer:
        for paths, vectors in store.chunks():
            names = [os.fsencode(path).decode(errors="backslashreplace") for path in paths]
            writer.write_batch(pa.record_batch([pa.array(names), vector_column(vectors)], schema=schema))


def _write_csv(store: Store, out: IO[bytes]) -> None:
    from pyarrow import compute

    out.write(csv_bytes([["path", *(f"x{column}" for column in range(store.metric.width or 0))]]))
    for paths, vectors in store.chunks():
        # Arrow prints each float32 in the fewest digits that read back the same.
        numbers = compute.binary_join(vector_column(vectors).cast(pa.list_(pa.string())), ",").cast(
            pa.binary()
        )
        for path, row in zip(paths, numbers.to_pylist(), strict=True):
            out.write(csv_bytes([[path_cell(path), ""]]).removesuffix(b"\r\n") + row + b"\r\n")


_WRITERS = {".npy": _write_npy, ".parquet": _write_parquet, ".csv": _write_csv}
EXPORT_ENDINGS = tuple(_WRITERS)
