"""Reading GeoJSON: maps as RFC 7946 or the specification of 2008 has them, and QuPath's annotations of slides."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from ...forces.frames import Frames
from ...forces.regions import systems
from ...forces.regions.geometries import is_geographic, read_geometry
from ..scenes import Scene
from .columns import id_array, own_ids, text_array
from .options import ReadOptions

# The properties that commonly say what a feature is, in order of preference. QuPath's class is in `classification`,
# and Overture's name in `names`.
LABEL_PROPERTIES = ("name", "names", "label", "class", "category", "classification")
_QUPATH_LABEL_PROPERTIES = ("classification", "name")


def is_geojson(content: Any) -> bool:
    """Return whether parsed JSON is a FeatureCollection, a feature, a geometry, or a bare list of those."""
    first = content[0] if isinstance(content, list) and content else content
    return _member(first, "type") in ("FeatureCollection", "Feature") or is_geographic(first)


def read(content: Any, name: str, options: ReadOptions) -> list[Scene]:
    """Return the scene of parsed GeoJSON, or one for each plane of a QuPath stack. Messages call the file `name`."""
    features = list(_features_in(content))
    crs = systems.stated_crs(content)
    if not any(map(systems.is_from_qupath, features)):
        return [scene_of_features(features, crs, name, options, may_be_degrees=True)]
    by_plane = defaultdict(list)
    for feature in features:
        plane = _member(_member(feature, "geometry"), "plane")
        by_plane[f"z{_member(plane, 'z') or 0} t{_member(plane, 't') or 0}"].append(feature)
    scenes = []
    for plane, in_plane in by_plane.items():
        constants = {"plane": pa.scalar(plane)} if len(by_plane) > 1 else {}
        scenes.append(scene_of_features(in_plane, crs, name, options, constants))
    return scenes


def _member(value: Any, key: str) -> Any:
    """Return a member of a JSON object, or None if there is no such member or `value` is no object."""
    return value.get(key) if isinstance(value, dict) else None


def _features_in(content: Any) -> Iterator[Any]:
    """Yield the features of parsed GeoJSON, with those that QuPath nests in others."""
    if isinstance(content, list):
        for item in content:
            yield from _features_in(item)
    elif _member(content, "type") == "FeatureCollection":
        yield from _features_in(content.get("features") or [])
    elif _member(content, "type") == "GeometryCollection":  # mapshaper writes a layer without attributes so.
        yield from _features_in(content.get("geometries") or [])
    elif _member(content, "coordinates") is not None and "geometry" not in content:
        yield {"geometry": content}
    else:
        if _member(content, "geometry") != {}:  # The root of QuPath's hierarchy has no shape.
            yield content
        yield from _features_in(_member(_member(content, "properties"), "childObjects") or [])


def scene_of_features(
    features: list[Any],
    crs: Any,
    name: str,
    options: ReadOptions,
    constants: dict[str, pa.Scalar] | None = None,
    may_be_degrees: bool = False,
) -> Scene:
    """Return the scene of GeoJSON features whose file states `crs`, which may be None.

    With `may_be_degrees`, coordinates of no stated system are longitude and latitude if they are in that range.
    """
    properties = []
    for feature in features:
        given = _member(feature, "properties")
        properties.append({key.lower(): given[key] for key in given} if isinstance(given, dict) else {})
    ids = own_ids(features)
    if isinstance(ids, range):  # GDAL and GeoPandas write an id column among the properties.
        ids = own_ids(properties)
    geometries, kept, skipped = [], [], []
    for number, feature in enumerate(features):
        try:
            if not isinstance(feature, dict) or "geometry" not in feature:
                raise ValueError("it has no `geometry`")
            geometries.append(read_geometry({"type": "Feature", "geometry": feature["geometry"]}))
            kept.append(number)
        except ValueError as error:
            skipped.append((f"{name}: feature {ids[number]}", str(error)))

    is_qupath = any(map(systems.is_from_qupath, features))
    if options.crs is not None:
        crs, reason = options.crs, "as asked"
    elif crs is not None:
        reason = "as the file states"
    elif is_qupath:
        reason = "since they are QuPath's pixels"
    elif not may_be_degrees:
        reason = "since the file states no system"
    elif systems.are_degrees(geometries):
        crs, reason = systems.LONGITUDE_AND_LATITUDE, "as GeoJSON's standard says"
    else:
        reason = "since they are out of range for longitude and latitude"
    for stray in reversed(systems.find_strays(geometries, systems.read_crs(crs))):
        skipped.append((f"{name}: feature {ids[kept.pop(stray)]}", "it is off the map"))
        del geometries[stray]
    frames = Frames.of(geometries, "polygons", one_frame=True, crs=crs)
    y_up = frames.crs is not None or (not is_qupath if options.y_up is None else options.y_up)
    if frames.crs is None:
        chosen = f"planar with y {'up' if y_up else 'down'}"
    else:
        form = "longitude and latitude" if frames.crs.is_geographic else "projected"
        chosen = f"{form} ({frames.crs.name})"
    unit = "their own unit" if frames.crs is None else "meters"
    label_keys = _QUPATH_LABEL_PROPERTIES if is_qupath else LABEL_PROPERTIES
    return Scene(
        objects=frames,
        ids=id_array([ids[number] for number in kept]),
        labels=_labels([properties[number] for number in kept], label_keys, bool(constants)),
        y_up=y_up,
        name=name,
        constants=constants or {},
        skipped=skipped,
        note=f"Coordinates are read as {chosen}, {reason}. Distances are in {unit}. --crs changes that.",
    )


def _labels(properties: list[dict], keys: tuple[str, ...], is_required: bool) -> pa.Array | None:
    """Return each feature's first label under `keys`. If none has one, return None unless a column `is_required`."""
    each_labels = ((_label_text(given[key]) for key in keys if key in given) for given in properties)
    labels = [next((label for label in found if label not in (None, "")), None) for found in each_labels]
    return text_array(labels) if is_required or any(label is not None for label in labels) else None


def _label_text(value: Any) -> Any:
    """Return a property's value, or the name within it. QuPath lists the parts of a class such as "Tumor: Positive"."""
    if isinstance(value, dict):
        value = value.get("primary") or value.get("name") or value.get("names")
    return ": ".join(map(str, value)) if isinstance(value, list) else value
