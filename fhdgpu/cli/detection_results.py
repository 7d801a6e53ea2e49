"""The results of `fhdgpu detect`: as a report, a table or COCO results, and scored against annotations."""

import json
import time
from collections import Counter
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .flags import with_flags
from .output import Output
from .terminal import print_heading, print_message, print_records, print_table, quantity

if TYPE_CHECKING:
    from ..detection import Detector, SceneReport
    from ..detection.coco import Truth
    from ..outputs import ResultTable

_BOX = ("left", "top", "width", "height")
_OUTLINE = ("x1", "y1", "x2", "y2", "x3", "y3", "x4", "y4")
_COLUMNS = {"scene": Path, "label": str, "score": float, "agreement": float, **dict.fromkeys(_BOX, int)}
_COLUMNS |= {"angle": float, "scale": float, "mirrored": bool, "view": Path, **dict.fromkeys(_OUTLINE, float)}
_TEXT_FORMATS = {"label": "", "score": "{:.3f}", "agreement": "{:.2f}", **dict.fromkeys(_BOX, "{}")}
_TEXT_FORMATS |= {"angle": "{}°", "scale": "{:#.3g}", "mirrored": "", "view": ""}
_SAVING_FRACTION = 0.05  # the most of a run's time that goes into updating the file


class DetectionResults:
    """Collects the scenes' reports, and writes them when it is closed.

    Meanwhile the output file is replaced whole after each scene, so it is always valid, even if the process is killed.
    """

    def __init__(self, output: Output, detector: "Detector", truth: "Truth | None") -> None:
        self._output = output
        self._view_paths = detector.view_paths_ or []
        self._truth = truth
        self._labels = sorted(map(str, detector.classes_))
        self._category_ids = dict(truth.category_ids if truth else {})
        if truth and self._category_ids.keys().isdisjoint(self._labels):
            raise ValueError(
                f"No category of --truth has the name of a view's label, such as {self._labels[0]}."
            )
        unused_id = max((id for id in self._category_ids.values() if isinstance(id, int)), default=0) + 1
        for id, label in enumerate(self._labels, unused_id):
            self._category_ids.setdefault(label, id)
        self._scenes: list[dict[str, Any]] = []
        self._counts: Counter[bool | str | None] = Counter()  # of the verdicts of `judge`, and of "objects"
        self._next_saving = 0.0

    def add(self, name: str, image_id: Any, report: "SceneReport") -> None:
        """Record one scene's report, and update the output file if that is due."""
        from ..detection.coco import judge

        self._scenes.append(
            {
                "scene": name,
                "image_id": image_id,
                "detections": list(map(self._record, report.detections)),
                "closest": report.closest and self._record(report.closest),
                "reason": with_flags(report.reason),
            }
        )
        if self._truth:
            objects = [one for one in self._truth.objects[image_id] if one.label in self._labels]
            self._counts.update(
                judge(objects, report.detections), objects=sum(not one.ignore for one in objects)
            )
        file = self._output.output
        start = time.monotonic()
        # A pipe cannot be replaced, so it is written once, at the end.
        if file is not None and (file.is_file() or not file.exists()) and start >= self._next_saving:
            self._save(file)
            self._next_saving = start + (time.monotonic() - start) / _SAVING_FRACTION

    def close(self) -> None:
        """Write or print all the results, and how they score."""
        if not self._scenes:
            return
        self._output.write(self._table(), self._json_data(), self._print)
        if self._truth:
            n_objects, n_right, n_false = (self._counts[key] for key in ("objects", True, False))
            print_message(
                f"Found {n_right:,} of {quantity(n_objects, 'object')}, with {quantity(n_false, 'false detection')}."
            )

    def _save(self, file: Path) -> None:
        """Replace the output file by the results so far, without a message."""
        from ..outputs import csv_bytes, output_file

        with output_file(file, self._output.overwrite) as opened:
            if self._output.format == "parquet":
                self._table().write_parquet(opened)
            elif self._output.format == "json":
                opened.write(json.dumps(self._json_data()).encode())
            else:
                opened.write(csv_bytes(self._table().csv_rows()))

    def _record(self, detection: Any) -> dict[str, Any]:
        """Return a detection as JSON data, with its view as a path and its mask as COCO run lengths."""
        from ..detection import run_lengths

        return vars(detection) | {
            "corners": detection.corners,
            "view": self._view_paths[detection.view],
            "transform": detection.transform.tolist(),
            "outline": detection.outline.round(2).tolist(),
            "mask": run_lengths(detection.mask),
        }

    def _json_data(self) -> list[dict[str, Any]]:
        """Return the scenes' reports if --json asks for them, and otherwise COCO results."""
        if self._output.json:
            return self._scenes
        return [
            {
                "image_id": row["image_id"],
                "file_name": row["scene"],
                "category_id": self._category_ids[str(row["label"])],
                "bbox": row["box"],
                "segmentation": row["mask"],
                **{name: row[name] for name in ("label", "score", "outline")},
            }
            for scene in self._scenes
            for row in _table_rows(scene)
        ]

    def _table(self) -> "ResultTable":
        """Return a row for each detection."""
        from ..outputs import ResultTable

        rows = ([row[name] for name in _COLUMNS] for scene in self._scenes for row in _table_rows(scene))
        return ResultTable(_COLUMNS, rows)

    def _print(self) -> None:
        """Print each scene as a table of its detections, or as a sentence on why it has none."""
        for i, scene in enumerate(self._scenes):
            print_heading(f"{scene['scene']}: {quantity(len(scene['detections']), 'object')}", is_first=not i)
            if scene["detections"]:
                rows = [row | {"angle": round(row["angle"]) % 360} for row in _table_rows(scene)]
                print_records(rows, _TEXT_FORMATS)
            else:
                print_table([[_explanation(scene["closest"], scene["reason"])]])


def _table_rows(scene: dict[str, Any]) -> list[dict[str, Any]]:
    """Return the detections of a scene's record, each with a value for every one of `_COLUMNS`."""
    return [
        scene | found | dict(zip(_BOX + _OUTLINE, chain(found["box"], *found["outline"]), strict=True))
        for found in scene["detections"]
    ]


def _explanation(closest: dict[str, Any] | None, reason: str) -> str:
    """Return a sentence on why nothing was found."""
    if closest is None:
        return f"Nothing came close: {reason}."
    left, top, width, height = closest["box"]
    place = f"{width} × {height} at left {left}, top {top}"
    return f"Closest was {closest['label']} ({place}) with a score of {closest['score']:.2f}: {reason}."
