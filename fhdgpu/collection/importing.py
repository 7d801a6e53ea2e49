"""Making a store from vectors that another program computed."""

import os
import re
import shutil
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from ..distances import Metric, as_rows, checked_rows, float_type
from ..images import Source
from ..inputs import parse_stored_name, read_path_list
from ..inputs.paths import absolute, common_folder, relative
from ..outputs import draft_of
from ..runtime import map_threads, to_host
from ..store import (
    IMPORTED,
    SHARD_BYTES,
    FileRecord,
    Manifest,
    Place,
    Shard,
    Store,
    StoreError,
    described_rows,
    open_store,
    write_shard,
)
from ..store.shards import FOLDER

#: A file name that further cells follow, as in "cat.jpg,3" or "cat.jpg 3".
_NAME_AND_CELLS = re.compile(r"\.[a-z]{3,4}[,; ][^./]*$", re.IGNORECASE)


def import_vectors(
    vectors: Any,
    paths: Any,
    store: str | os.PathLike,
    metric: str = "cosine",
    *,
    root: str | os.PathLike | None = None,
) -> Store:
    """Make a store from vectors of any width and sign, such as a network's embeddings, and their images' paths.

    The image files need not be there. Such a store cannot describe new images, so its queries are stored images or
    vectors. It appears whole or not at all.

    Parameters
    ----------
    vectors : (n, width) array, or the path of a `.npy` file
        They are stored as float32, or as float64 if their type needs that. By cosine, they are scaled to unit length.
    paths : list of paths, or the path of a file that lists them
        The image of each row. A file has a path on each line, or is CSV with a column `path`. Relative paths keep
        their spelling, with forward slashes. Absolute ones become relative to the store's `root`.
    store : path
        The new store's folder.
    metric : "cosine", "euclidean", "chi2" or "l1"
        The distance that the store is searched by.
    root : path, optional
        The folder that relative paths start from. By default it is the working folder, or the list's if the images
        are only there. If all paths are absolute, it is the deepest folder that holds them.

    Returns
    -------
    Store
        The store, open for reading.

    Examples
    --------
    >>> import fhdgpu
    >>> vectors = [[1, 0], [3, 4], [-1, 0]]
    >>> store = fhdgpu.import_vectors(vectors, ["cat/1.jpg", "cat/2.jpg", "dog/1.jpg"], "pets.fhd")
    >>> store.paths[store.index().search([[-2, 1]], k=1).ids[0, 0]]
    'dog/1.jpg'
    """
    target = Path(store)
    if target.exists() and not (target.is_dir() and not any(target.iterdir())):
        raise StoreError(f"{target} exists already. An import makes a new store, so give it another name.")
    name = os.fspath(vectors) if isinstance(vectors, str | os.PathLike) else "vectors"
    rows = to_host(
        as_rows(read_vectors(vectors) if isinstance(vectors, str | os.PathLike) else vectors, name)
    )
    if not rows.size:
        raise ValueError(f"There are no numbers in {name}, whose shape is {rows.shape}.")
    names, folder = _stored_paths(paths, root)
    if len(names) != len(rows):
        start = f", starting with {names[0]}" if names else ""
        raise ValueError(
            f"There are {len(rows):,} vectors, but {len(names):,} paths{start}. Give one for each."
        )
    # All rows are checked before any is written. They are scaled shard by shard, which spares a copy of them all.
    checked_rows(rows, name, Metric(metric), scales=False)

    dtype = np.dtype(float_type(rows))
    settings = {"method": IMPORTED, "metric": metric, "width": rows.shape[1], "dtype": dtype.name}
    shard_rows = max(SHARD_BYTES // (rows.shape[1] * dtype.itemsize), 1)
    draft = draft_of(target.resolve())

    def write(first: int) -> Shard:
        values = checked_rows(
            rows[first : first + shard_rows].astype(dtype, copy=False), name, Metric(metric)
        )
        records = [FileRecord(path, 0) for path in names[first : first + shard_rows]]
        sources = np.full(len(records), Source.WHOLE, np.uint8)
        return write_shard(draft, described_rows(records, sources, np.zeros_like(sources), values))

    (draft / FOLDER).mkdir(parents=True)
    try:
        shards = tuple(map_threads(write, range(0, len(rows), shard_rows)))
        # Figures show an image as its `object` setting says, and no object was looked for.
        Manifest(settings | {"object": "whole"}, 1, Place.of(target, folder), shards=shards).write(draft)
        draft.replace(target.resolve())
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    return open_store(target)._prepared()


def read_vectors(file: str | os.PathLike) -> np.ndarray:
    """Map the array in a `.npy` file. Pickled objects are never loaded."""
    try:
        return np.asarray(np.lib.format.open_memmap(file, "r"))
    except ValueError as error:
        raise ValueError(
            f"{file} is not a whole .npy file of plain numbers ({error}). Pickles and .npz archives are not read: "
            "write one matrix with numpy.save."
        ) from None


def _stored_paths(paths: Any, root: str | os.PathLike | None) -> tuple[list[str], str]:
    """Return the caller's paths as a store spells them, and the absolute folder that they start from."""
    is_file = isinstance(paths, str | os.PathLike)
    given = read_path_list(paths) if is_file else list(paths)
    for number, path in enumerate(given, 1):
        if not (isinstance(path, str | os.PathLike) and os.fspath(path)):
            raise ValueError(f"Each vector needs a file name or other text, but path {number:,} is {path!r}.")
    names = [parse_stored_name(os.fspath(path)) for path in given]
    if is_file and names and all(map(_NAME_AND_CELLS.search, names)):
        raise ValueError(
            f"{paths} has more than a path on each line. Save it as .csv with the heading 'path'."
        )
    if root is not None and not Path(root).is_dir():
        raise ValueError(f"`root` must be a folder, and {root} is none.")

    is_absolute = list(map(os.path.isabs, names))
    if root is None and names and all(is_absolute):
        folder = common_folder(list({os.path.dirname(name): name for name in names}.values()))
    else:
        candidates = [Path.cwd(), *([Path(paths).parent] if is_file else [])]
        sample = names[:: len(names) // 16 + 1]
        folder = os.path.abspath(
            root or max(candidates, key=lambda at: sum(os.path.exists(at / name) for name in sample))
        )
    names = [relative(name, folder) if flag else name for name, flag in zip(names, is_absolute, strict=True)]
    if len(set(names)) < len(names):
        ((name, count),) = Counter(names).most_common(1)
        raise ValueError(
            f"{name} is listed {count} times among the paths. A store has one vector for each image."
        )
    return names, absolute(folder)
