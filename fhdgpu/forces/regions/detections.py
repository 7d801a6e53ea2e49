"""Taking the shapes out of what detectors return: our own `Detection`, supervision's classes, and SAM's records."""

from collections.abc import Mapping
from typing import Any

import numpy as np


def is_supervision(objects: Any) -> bool:
    """Return whether `objects` is supervision's `Detections`."""
    return hasattr(objects, "xyxy") and hasattr(objects, "tracker_id")


def are_detections(objects: Any) -> bool:
    """Return whether `objects` is a list of the records that `Detector.detect` returns."""
    return isinstance(objects, list | tuple) and bool(objects) and hasattr(objects[0], "corners")


def shapes_of_detections(objects: Any, as_boxes: bool) -> Any:
    """Return one frame of detections as masks, or else as COCO's dictionaries; and anything else as it is."""
    if are_detections(objects):
        return [{"bbox": found.box} if as_boxes else found.mask for found in objects]
    if is_supervision(objects):
        if not as_boxes and objects.mask is not None:
            return shapes_of_detections(objects.mask, as_boxes)
        if not as_boxes and "xyxyxyxy" in objects.data:  # These are the corners of rotated boxes.
            return [{"segmentation": [corners.ravel().tolist()]} for corners in objects.data["xyxyxyxy"]]
        return [{"bbox": [x1, y1, x2 - x1, y2 - y1]} for x1, y1, x2, y2 in objects.xyxy.tolist()]
    if hasattr(objects, "to_coco_rle"):  # supervision's `CompactMask`
        return objects.to_coco_rle(compressed=False)
    if not as_boxes and isinstance(objects, list) and objects and all(map(_has_dense_mask, objects)):
        return [record["segmentation"] for record in objects]
    return objects


def _has_dense_mask(record: Any) -> bool:
    """Return whether `record` is a dictionary whose segmentation is a boolean image, as SAM makes them."""
    mask = record.get("segmentation") if isinstance(record, Mapping) else None
    return isinstance(mask, np.ndarray) and mask.dtype == bool
