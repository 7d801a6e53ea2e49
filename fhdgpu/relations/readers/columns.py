"""Turning the ids and labels that people have into the columns of a table."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa


def own_ids(items: Any) -> Sequence[Any]:
    """Return the `id` of each annotation or feature if all have one, or else positions."""
    if isinstance(items, list) and all(
        isinstance(item, Mapping) and item.get("id") is not None for item in items
    ):
        return [item["id"] for item in items] or range(0)
    return range(len(items))


def id_array(ids: Any) -> pa.Array:
    """Return ids as an Arrow array.

    Floats such as 7.0 become integers, and ids of mixed or nested types become text.
    """
    if isinstance(ids, range):
        return pa.array(np.arange(ids.start, ids.stop, ids.step))
    listed = ids.tolist() if hasattr(ids, "tolist") else list(ids)
    listed = [int(id) if isinstance(id, float) and id.is_integer() else id for id in listed]
    try:
        array = pa.array(listed, None if listed else pa.int64())
    except (pa.ArrowException, OverflowError):
        return pa.array(map(str, listed))
    return pa.array(map(str, listed)) if pa.types.is_nested(array.type) else array


def id_text(id: Any) -> str:
    """Return one spelling for an id, since tools write 7 in one place and "7" or 7.0 in another."""
    return str(int(id) if isinstance(id, float) and id.is_integer() else id)


def text_array(values: list[Any]) -> pa.Array:
    """Return values as an Arrow array of strings. Half of a surrogate pair, which JSON allows, is escaped."""
    return pa.array(
        [None if value is None else str(value).encode(errors="backslashreplace") for value in values],
        pa.string(),
    )


def image_column(path: str) -> dict[str, pa.Scalar]:
    """Return the `constants` of a scene that is a whole file."""
    return {"image": pa.scalar(os.fsencode(path).decode(errors="backslashreplace"))}
