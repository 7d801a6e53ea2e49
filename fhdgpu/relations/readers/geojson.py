"""Reading GeoJSON files."""

from typing import Any

from ...forces.frames import Frames
from ...forces.regions import read_geometries
from ..scenes import Scene
from .columns import id_array, own_ids, text_array
from .options import ReadOptions

# The properties that commonly say what a GeoJSON feature is, in order of preference.
_LABEL_PROPERTIES = ("name", "label", "class", "category")


def is_geojson(content: Any) -> bool:
    """Return whether parsed JSON is GeoJSON."""
    return isinstance(content, dict) and content.get("type") == "FeatureCollection"


def read(content: Any, name: str, options: ReadOptions) -> list[Scene]:
    """Return the scene of a loaded GeoJSON FeatureCollection. `name` stands for the file in error messages."""
    features = content.get("features") or []
    properties = []
    for number, feature in enumerate(features):
        if not isinstance(feature, dict) or not isinstance(feature.get("geometry", ""), dict | None):
            raise ValueError(f"{name}: feature {number} has no `geometry`.")
        given = feature.get("properties")
        properties.append(
            {key.lower(): value for key, value in given.items()} if isinstance(given, dict) else {}
        )

    ids = own_ids(features)
    if isinstance(ids, range):  # GDAL and GeoPandas write an id column among the properties.
        ids = own_ids(properties)
    class_labels = None
    for key in _LABEL_PROPERTIES:
        if any(key in given for given in properties):
            class_labels = text_array([given.get(key) for given in properties])
            break
    geometries = [{"type": "Feature", "geometry": feature["geometry"]} for feature in features]
    shapes = read_geometries(geometries, [f"{name}: feature {id}" for id in ids])
    frames = Frames.of(list(shapes), "polygons", one_frame=True)
    coordinates = options.plane(is_up_by_default=True)
    return [Scene(objects=frames, ids=id_array(ids), labels=class_labels, coordinates=coordinates, name=name)]
