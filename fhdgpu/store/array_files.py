"""Fitted models as `.npz` files: named arrays and a JSON header, with no pickle."""

import json
import os
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np

_HEADER = "header"


def write_arrays(file: IO[bytes], kind: str, header: dict[str, Any], arrays: Mapping[str, Any]) -> None:
    """Write arrays and a header of JSON data. `kind` names the model and the version of its layout."""
    text = json.dumps({"kind": kind, **header})
    contents: dict[str, Any] = {_HEADER: np.frombuffer(text.encode(), np.uint8), **arrays}
    np.savez(file, **contents)


def read_arrays(path: str | os.PathLike, kind: str) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """Return what `write_arrays` wrote. Raise ValueError if the file is damaged or of another kind."""
    with Path(path).open("rb") as file:
        try:
            with np.lib.npyio.NpzFile(file) as archive:
                arrays = dict(archive)
            header = json.loads(arrays.pop(_HEADER).tobytes())
            found = header.pop("kind")
        except (zipfile.BadZipFile, ValueError, KeyError, EOFError, NotImplementedError) as error:
            raise ValueError(f"{path} is damaged, or is not a file of the kind {kind!r}.") from error
    if found != kind:
        raise ValueError(f"{path} is a file of the kind {found!r}, not {kind!r}.")
    return header, arrays
