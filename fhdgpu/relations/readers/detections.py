"""Reading the tables and the JSON report of `fhdgpu detect`, as the COCO results that they stand for."""

from collections.abc import Mapping
from typing import Any

from ...text_tables import read_columns
from ..scenes import Scene
from . import coco
from .options import ReadOptions

SUFFIXES = (".csv", ".parquet")
_BOX = ("left", "top", "width", "height")
_OUTLINE = ("x1", "y1", "x2", "y2", "x3", "y3", "x4", "y4")


def read_table(name: str, options: ReadOptions) -> list[Scene]:
    """Return the scenes of a table with a row for each detection, whose shape is its outline or else its box."""
    required = ("scene", "label", *_BOX)
    if name.lower().endswith(".parquet"):
        from pyarrow import parquet

        table = parquet.read_table(name)
        if not set(required) <= set(table.column_names):
            raise ValueError(f"{name} needs the columns {', '.join(required)}.")
        rows = table.to_pylist()
    else:
        headings = {column: [column] for column in (*required, *_OUTLINE)}
        rows = list(read_columns(name, headings, _OUTLINE, needs_header=True).rows.values())
    results = []
    for row in rows:
        outline = [row[column] for column in _OUTLINE if row.get(column) not in (None, "")]
        box = [row[column] for column in _BOX]
        results.append(
            {"image_id": row["scene"], "label": row["label"], "bbox": box, "segmentation": [outline]}
        )
    return coco.read(results, name, options)


def is_report(content: Any) -> bool:
    """Return whether parsed JSON is what `fhdgpu detect --json` prints: a list of scenes with their detections."""
    return isinstance(content, list) and bool(content) and all(map(_is_scene, content))


def _is_scene(entry: Any) -> bool:
    """Return whether an entry of a JSON list names a scene, and has a list of dictionaries for its detections."""
    found = entry.get("detections") if isinstance(entry, Mapping) and "scene" in entry else None
    return isinstance(found, list) and all(isinstance(detection, Mapping) for detection in found)


def read_report(content: list, name: str, options: ReadOptions) -> list[Scene]:
    """Return the scenes of a report, including those in which nothing was found."""
    results = [
        {
            "image_id": scene["scene"],
            "label": found.get("label"),
            "bbox": found.get("box"),
            "segmentation": found.get("mask"),
        }
        for scene in content
        for found in scene["detections"]
    ]
    return coco.read(
        {"images": [{"id": scene["scene"]} for scene in content], "annotations": results}, name, options
    )
