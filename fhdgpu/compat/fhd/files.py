"""Writing and reading FHDs as text: one histogram on each line, the upper triangle row by row."""

from typing import Any

import numpy as np

from ...forces import layer_pairs
from .comparing import reorder_layers


def to_file(filename: Any, fhd: np.ndarray) -> None:
    """Write an FHD to a text file, with one histogram on each line.

    Parameters
    ----------
    filename : str, path or file object
        The file to write. One that exists is replaced.
    fhd : ndarray of shape (N, N, directions)
        The FHD. Its upper triangle is written row by row.

    Returns
    -------
    None

    Examples
    --------
    >>> import numpy as np
    >>> from fhdgpu.compat import fhd
    >>> square, bar = np.zeros((2, 30, 10), np.uint8)
    >>> square[:10] = 255
    >>> bar[25:] = 255
    >>> fhd.to_file("fhd.txt", fhd.fhd([square, bar], n_dirs=4))
    >>> np.loadtxt("fhd.txt").shape
    (3, 4)
    """
    np.savetxt(filename, fhd[np.triu_indices(len(fhd))])


def from_file(filename: Any, N: int, alignment: str = "luminance") -> np.ndarray:
    """Read an FHD from a text file that `to_file` wrote.

    Parameters
    ----------
    filename : str, path or file object
        The file to read.
    N : int
        The number of layers.
    alignment : {"luminance", "size"}, default "luminance"
        The order of the layers. `"luminance"` keeps that of the file, which is lightest first if they came from
        `decomposition`. `"size"` sorts them by the sums of their shape histograms, greatest first.

    Returns
    -------
    ndarray of shape (N, N, directions)
        The FHD, with zeros below the diagonal.

    Examples
    --------
    >>> import numpy as np
    >>> from fhdgpu.compat import fhd
    >>> square, bar = np.zeros((2, 30, 10), np.uint8)
    >>> square[:10] = 255
    >>> bar[25:] = 255
    >>> fhd.to_file("fhd.txt", fhd.fhd([bar, square], n_dirs=4))
    >>> fhd.from_file("fhd.txt", 2)[0, 1].tolist()  # the bar is below the square
    [0.0, 0.0, 0.0, 500.0]
    >>> fhd.from_file("fhd.txt", 2, alignment="size")[0, 1].tolist()  # now the square comes first
    [0.0, 500.0, 0.0, 0.0]
    """
    if alignment not in ("luminance", "size"):
        raise ValueError(f"alignment must be 'luminance' or 'size', not {alignment!r}.")
    rows = np.loadtxt(filename, ndmin=2, encoding="utf-8-sig")
    if len(rows) != N * (N + 1) // 2:
        raise ValueError(
            f"{filename} has {len(rows)} histograms, but N = {N} layers have {N * (N + 1) // 2}."
        )
    fhd = np.zeros((N, N, rows.shape[1]))
    fhd[np.triu_indices(N)] = rows
    if alignment == "size":
        largest_first = np.argsort(-fhd.diagonal().sum(axis=0), kind="stable")
        fhd[layer_pairs(N)] = reorder_layers(fhd[None], largest_first[None])[0]
    return fhd
