"""Writing a store's vectors for other programs, one shard at a time."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
import pyarrow as pa

from ..outputs import check_replaceable, csv_bytes, output_file, path_cell
from .columns import vector_column
from .embedding import Embedding
from .store import Store, as_store


class VectorTable(NamedTuple):
    """Named vectors to be written. `chunks` yields the paths and vectors of some rows at a time, once."""

    paths: list[str]
    width: int
    dtype: str
    chunks: Iterable[tuple[list[str], np.ndarray]]

    def shortened(self, embedding: Embedding) -> "VectorTable":
        """Return a table with the same paths, whose vectors the embedding has shortened."""
        chunks = (
            (paths, np.ascontiguousarray(embedding.transform(vectors))) for paths, vectors in self.chunks
        )
        return VectorTable(self.paths, len(embedding.components_), "float32", chunks)


def export(
    store: Store | str | os.PathLike,
    file: str | os.PathLike,
    *,
    dimensions: int | None = None,
    embedding: Embedding | str | os.PathLike | None = None,
    overwrite: bool = False,
) -> list[Path]:
    """Write a store's vectors and paths for other programs.

    Parameters
    ----------
    store : Store or path
        The store to read.
    file : path
        It ends in `.npy`, `.parquet` or `.csv`. Beside `NAME.npy` go its paths, in `NAME.paths.csv`.
    dimensions : int, optional
        Write short Euclidean vectors of this length. The `Embedding` that makes them is fitted on the store
        and saved as `NAME.embedding.npz`.
    embedding : Embedding or its file, optional
        Write the short vectors that this fitted embedding makes.
    overwrite : bool
        Replace an existing file even if fhdgpu did not write it, or it has been edited since.

    Returns
    -------
    list of paths
        The files that were written.

    Examples
    --------
    >>> from pathlib import Path
    >>> import numpy as np
    >>> from PIL import Image
    >>> import fhdgpu
    >>> Path("swatches").mkdir()
    >>> for color in ("red", "blue"):
    ...     Image.new("RGB", (32, 32), color).save(f"swatches/{color}.png")
    >>> store = fhdgpu.extract("swatches", "swatches.fhd", fhdgpu.FHD(object="whole"))
    >>> [file.name for file in fhdgpu.export(store, "vectors.npy")]
    ['vectors.npy', 'vectors.paths.csv']
    >>> np.load("vectors.npy").shape
    (2, 2044)
    """
    if dimensions is not None and embedding is not None:
        raise ValueError("Give `dimensions` or `embedding`, not both.")
    store = as_store(store)
    path = Path(file)
    embedding_files = [] if dimensions is None else [path.with_suffix(".embedding.npz")]
    for target in [*export_files(path), *embedding_files]:
        check_replaceable(target, overwrite)

    table = VectorTable(store.paths, store.metric.width or 0, store.metric.dtype, store.chunks())
    if dimensions is not None:
        embedding = Embedding(dimensions).fit(store)
        if not overwrite:
            _check_unshared(embedding_files[0], embedding, path)
    if embedding is None:
        return write_vectors(table, path)
    embedding = embedding_for(store, embedding)
    written = write_vectors(table.shortened(embedding), path)
    for target in embedding_files:
        embedding.save(target, overwrite=True)
    return written + embedding_files


def _check_unshared(file: Path, embedding: Embedding, path: Path) -> None:
    """Raise FileExistsError if saving to `file` would change the embedding of another export than that to `path`."""
    siblings = [path.with_suffix(ending) for ending in _WRITERS if ending != path.suffix.lower()]
    other = next(filter(Path.exists, siblings), None)
    if (
        other
        and file.exists()
        and not np.array_equal(Embedding.load(file).components_, embedding.components_)
    ):
        raise FileExistsError(
            f"{file} is the embedding of {other}. Choose another name, or replace it with `overwrite=True`."
        )


def embedding_for(store: Store, embedding: Embedding | str | os.PathLike) -> Embedding:
    """Return the embedding, read from its file if need be, after checking that it suits the store."""
    if not isinstance(embedding, Embedding):
        embedding = Embedding.load(embedding)
    embedding._check_store(store)
    return embedding


def export_files(path: Path) -> list[Path]:
    """Return the files that an export to `path` consists of."""
    ending = path.suffix.lower()
    if ending not in _WRITERS:
        raise ValueError(f"Cannot export to {path}: its name must end in {', '.join(_WRITERS)}.")
    return [path, path.with_suffix(".paths.csv")] if ending == ".npy" else [path]


def write_vectors(table: VectorTable, path: Path) -> list[Path]:
    """Write the `export_files` of `path`, and return them. The caller has checked that they may be replaced."""
    files = export_files(path)
    writers = _WRITERS[path.suffix.lower()], _write_paths  # only `.npy` has a second file
    for target, write in zip(files, writers, strict=False):
        with output_file(target, overwrite=True) as out:
            write(table, out)
    return files


def _write_npy(table: VectorTable, out: IO[bytes]) -> None:
    """Write the vectors as one NumPy matrix, without holding it in memory."""
    header = {
        "descr": np.dtype(table.dtype).str,
        "fortran_order": False,
        "shape": (len(table.paths), table.width),
    }
    np.lib.format.write_array_header_1_0(out, header)
    for _, vectors in table.chunks:
        out.write(vectors.data)


def _write_paths(table: VectorTable, out: IO[bytes]) -> None:
    """Write the paths as CSV with one column."""
    out.write(csv_bytes([["path"], *([path_cell(path)] for path in table.paths)]))


def _write_parquet(table: VectorTable, out: IO[bytes]) -> None:
    """Write a Parquet file with the columns `path` and `descriptor`. Bytes that are not UTF-8 in a path are escaped."""
    from pyarrow import parquet

    schema = pa.schema(
        {
            "path": pa.string(),
            "descriptor": pa.list_(pa.type_for_alias(table.dtype), table.width),
        }
    )
    with parquet.ParquetWriter(out, schema, use_dictionary=False) as writer:
        for paths, vectors in table.chunks:
            names = [os.fsencode(path).decode(errors="backslashreplace") for path in paths]
            writer.write_batch(pa.record_batch([pa.array(names), vector_column(vectors)], schema=schema))


def _write_csv(table: VectorTable, out: IO[bytes]) -> None:
    """Write CSV with a column for the path and one for each value."""
    from pyarrow import compute

    out.write(csv_bytes([["path", *(f"x{column}" for column in range(table.width))]]))
    for paths, vectors in table.chunks:
        # Arrow prints each float32 in the fewest digits that read back the same.
        cells = vector_column(vectors).cast(pa.list_(pa.string()))
        lines = compute.binary_join(cells, ",").cast(pa.binary())
        for path, line in zip(paths, lines.to_pylist(), strict=True):
            # The CSV writer quotes the path if need be. An empty second cell gives the comma after it.
            path_and_comma = csv_bytes([[path_cell(path), ""]]).removesuffix(b"\r\n")
            out.write(path_and_comma + line + b"\r\n")


_WRITERS = {".npy": _write_npy, ".parquet": _write_parquet, ".csv": _write_csv}
EXPORT_ENDINGS = tuple(_WRITERS)
