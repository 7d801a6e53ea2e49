"""Reading scenes from annotation files and from objects in memory, with one module for each format.

A format's `read` takes the file's name, or its parsed JSON and its name, and then the `ReadOptions`. It returns at
least one `Scene`, which may be empty. An object that cannot be read goes into the scene's `skipped`.
"""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ...forces.regions.systems import read_crs
from ...images.scans import is_scan
from ..scenes import Scene
from . import coco, detections, geojson, label_images, map_files, scans
from .columns import with_distinct_ids
from .options import ReadOptions

JSON_SUFFIXES = (".json", ".geojson")
#: The endings of the files that hold coordinates, and not pixels.
ANNOTATION_SUFFIXES = (*JSON_SUFFIXES, *detections.SUFFIXES, *map_files.SUFFIXES)


def read_scenes(source: Any, options: ReadOptions) -> list[Scene]:
    """Return the scenes of a file or of a loaded COCO dictionary. There is at least one, which may be empty.

    A file in which no object can be read is refused.
    """
    scenes = _read_format(source, options)
    if read_crs(options.crs) is not None and not scenes[0].is_map:
        raise ValueError("crs (--crs) is for GeoJSON, Shapefiles and GeoPackages.")
    skipped = [skip for scene in scenes for skip in scene.skipped]
    if skipped and options.images is None and not any(len(scene.ids) for scene in scenes):
        raise ValueError("{}: {}.".format(*skipped[0]))
    return with_distinct_ids(scenes)


def _read_format(source: Any, options: ReadOptions) -> list[Scene]:
    """Return the scenes that the reader of the source's format gives."""
    if isinstance(source, Mapping):
        return coco.read(source, "objects", options)
    name = os.fspath(source)
    if isinstance(source, scans.MaskFiles):
        return [scans.read_masks(source, options)]
    if is_scan(name):
        return [scans.read_file(name, options)]
    if Path(name).is_dir() and (files := scans.find_scans(name)):
        return [scene for scan in scans.group_masks(files) for scene in _read_format(scan, options)]
    if name.lower().endswith(JSON_SUFFIXES):
        return _read_json(name, options)
    if map_files.is_map_file(name):
        return map_files.read(name, options)
    if name.lower().endswith(detections.SUFFIXES):
        return coco.read(detections.dataset_of_table(name), name, options)
    return label_images.read(name, options)


def _read_json(name: str, options: ReadOptions) -> list[Scene]:
    """Return the scenes of a JSON file, whose content tells its format."""
    try:
        content = json.loads(Path(name).read_bytes())
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{name} is not JSON in UTF-8, UTF-16 or UTF-32: {error}.") from None
    if geojson.is_geojson(content):
        return geojson.read(content, name, options)
    if detections.is_report(content):
        content = detections.dataset_of_report(content, name)
    elif isinstance(content, list):
        content = {"annotations": content}
    if coco.is_dataset(content):
        return coco.read(content, name, options)
    raise ValueError(f"{name} is neither a COCO file with `annotations` nor a GeoJSON FeatureCollection.")
