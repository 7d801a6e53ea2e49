"""Reading the tables and the JSON report of `fhdgpu detect`, as the COCO datasets that they stand for."""

from typing import Any

from ...text_tables import read_columns

SUFFIXES = (".csv", ".parquet")
_BOX = ("left", "top", "width", "height")
_OUTLINE = ("x1", "y1", "x2", "y2", "x3", "y3", "x4", "y4")


def dataset_of_table(name: str) -> dict:
    """Return the dataset of a table with a row for each detection, whose shape is its outline or else its box."""
    headings = {column: [column] for column in ("scene", "label", *_BOX, *_OUTLINE)}
    results = []
    for row in read_columns(name, headings, _OUTLINE, needs_header=True).rows.values():
        outline = [row[column] for column in _OUTLINE if row.get(column)]
        box = [row[column] for column in _BOX]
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
