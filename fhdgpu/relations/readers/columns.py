"""Turning the ids and labels that people have into the columns of a table."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from ..scenes import Scene

_REPEATS = "Some objects share an id, so #1, #2 and so on are added to it in their order."


def as_list(values: Any) -> list[Any]:
    """Return a sequence, an array or a tensor as a list of plain Python values."""
    return values.tolist() if hasattr(values, "tolist") else list(values)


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
    listed = [int(id) if isinstance(id, float) and id.is_integer() else id for id in as_list(ids)]
    try:
        array = pa.array(listed, None if listed else pa.int64())
    except (pa.ArrowException, OverflowError, UnicodeError):
        return text_array(listed)
    return text_array(listed) if pa.types.is_nested(array.type) else array


def text_array(values: Any) -> pa.Array:
    """Return values as an Arrow array of strings. Half of a surrogate pair, which JSON allows, is escaped."""
    texts = [None if value is None else str(value) for value in as_list(values)]
    return pa.array([text and text.encode(errors="backslashreplace") for text in texts], pa.string())


def image_column(path: str) -> dict[str, pa.Scalar]:
    """Return the `constants` of a scene that is a whole file."""
    return {"image": pa.scalar(os.fsencode(path).decode(errors="backslashreplace"))}


def with_distinct_ids(scenes: list[Scene]) -> list[Scene]:
    """Return scenes whose ids all have one type, and tell each scene's objects apart.

    If an id such as 7 repeats within a scene, all ids become text, and its objects are "7#1", "7#2" and so on.
    """
    has_repeats = any(len(set(scene.ids.to_pylist())) < len(scene.ids) for scene in scenes)
    if not has_repeats and len({scene.ids.type for scene in scenes}) == 1:
        return scenes
    renamed = []
    for scene in scenes:
        ids = list(map(str, scene.ids.to_pylist()))
        while len(set(ids)) < len(ids):  # It repeats only if a file has both "7" and "7#1".
            totals = Counter(ids)
            seen: Counter[str] = Counter()
            for position, id in enumerate(ids):
                seen[id] += 1
                ids[position] = f"{id}#{seen[id]}" if totals[id] > 1 else id
        notes = [scene.note, _REPEATS if has_repeats else None]
        renamed.append(replace(scene, ids=text_array(ids), note=" ".join(filter(None, notes)) or None))
    return renamed
