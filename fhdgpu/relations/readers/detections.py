"""Reading the tables and the JSON report of `fhdgpu detect`, as the COCO datasets that they stand for."""

import re
from typing import Any

from ...text_tables import read_columns

SUFFIXES = (".csv", ".parquet")
_BOX = ("left", "top", "width", "height")
_OUTLINE = ("x1", "y1", "x2", "y2", "x3", "y3", "x4", "y4")
# A spreadsheet saves such numbers where the comma is the decimal mark. A comma before three digits proves nothing.
_DECIMAL_COMMA = re.compile(r"-?\d+,(\d\d?|\d{4,})")


def dataset_of_table(name: str) -> dict:
    """Return the dataset of a table with a row for each detection, whose shape is its outline or else its box."""
    headings = {column: [column] for column in ("scene", "label", *_BOX, *_OUTLINE)}
    rows = read_columns(name, headings, _OUTLINE, needs_header=True).rows
    cells = (row.get(column, "") for row in rows.values() for column in (*_BOX, *_OUTLINE))
    decimal_mark = "," if any(map(_DECIMAL_COMMA.fullmatch, cells)) else "."
    results = []
    for number, row in rows.items():
        try:
            box, outline = (
                [float(row[column].replace(decimal_mark, ".")) for column in columns if row.get(column)]
                for columns in (_BOX, _OUTLINE)
            )
        except ValueError as error:
            raise ValueError(f"{name}, row {number}: {error}. Save it with plain numbers.") from None
        results.append(_result(row["scene"], row["label"], box, [outline]))
    return {"annotations": results}


def is_report(content: Any) -> bool:
    """Return whether parsed JSON is what `fhdgpu detect --json` prints: a list of scenes with their detections."""
    first = content[0] if isinstance(content, list) and content else None
    return isinstance(first, dict) and "detections" in first


def dataset_of_report(report: list, name: str) -> dict:
    """Return the dataset of a report, which also lists the scenes in which nothing was found."""
    try:
        results = [
            _result(scene["scene"], found["label"], found["box"], found.get("mask"))
            for scene in report
            for found in scene["detections"]
        ]
        return {"images": [{"id": scene["scene"]} for scene in report], "annotations": results}
    except (LookupError, TypeError):
        raise ValueError(f"{name} lists `detections`, but not as `fhdgpu detect` does.") from None


def _result(scene: str, label: Any, box: list, segmentation: Any) -> dict:
    """Return one detection as a COCO result."""
    return {"image_id": scene, "label": label, "bbox": box, "segmentation": segmentation}
