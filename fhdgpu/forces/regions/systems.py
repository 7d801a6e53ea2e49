"""Choosing the coordinate reference system (CRS) of some objects. A CRS is anything that `pyproj.CRS` takes."""

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import shapely

from .geometries import is_geographic, read_geometries

if TYPE_CHECKING:
    import pyproj

#: This value of `crs` says that coordinates are in a plane, whatever their source states.
PLANAR = "planar"
#: GeoJSON's standard allows only this system: longitude and latitude on WGS 84.
LONGITUDE_AND_LATITUDE = "OGC:CRS84"
#: Maps of the Pacific run from 0° to 360°, web maps repeat the world, and rounding may pass a pole.
MAX_LONGITUDE = 720
MAX_LATITUDE = 90.01
# Rounding leaves the edges of some world maps a little beyond 180° too.
_MAX_DEGREES = np.array([180.01, MAX_LATITUDE])
# With longitude and latitude swapped, nearly a fifth of the countries are off the map.
_STRAY_FRACTION = 0.1
# QuPath writes an object's type as the property `objectType`. Version 0.3 wrote `object_type`, and 0.2 the `id`.
_QUPATH_TYPE = re.compile(r"annotation|detection|cell|tile|tma_?[cC]ore|root|(Path[A-Za-z]+|TMACore)Object")


def chosen_crs(crs: Any, y_up: bool | None, spacing: Any = None) -> Any:
    """Return what these arguments of a public function say: a CRS, `PLANAR`, or None to leave it to the objects."""
    if spacing is None and (y_up or y_up is None):
        return crs
    if crs is not None and crs != PLANAR:
        raise ValueError("A map has no spacing, and its y points up. Leave those out, or leave out crs.")
    return PLANAR


def read_crs(crs: Any) -> "pyproj.CRS | None":
    """Return a CRS as pyproj's, or None if its coordinates are not places on a globe, as in a site plan."""
    if crs is None or (isinstance(crs, str) and crs == PLANAR):
        return None
    import pyproj  # It is slow to import, and images never need it.

    try:
        system = pyproj.CRS.from_user_input(crs)
    except pyproj.exceptions.CRSError:
        raise ValueError(
            f"{crs!r} is not a known coordinate system. Set crs (--crs) to a code such as EPSG:4326, or to planar."
        ) from None
    return system if system.is_geographic or system.is_projected else None


def stated_crs(objects: Any) -> Any:
    """Return the CRS that a GeoPandas object or loaded GeoJSON states, or None."""
    if hasattr(type(objects), "to_crs"):
        return objects.crs
    member = objects.get("crs") if isinstance(objects, Mapping) else None
    if not isinstance(member, Mapping):
        return member
    # GeoJSON of 2008 has a `name`, and its drafts had an EPSG `code`. A link is not followed.
    properties = member.get("properties")
    found = properties.get("name") or properties.get("code") if isinstance(properties, Mapping) else None
    return found or str(member)


def crs_of(groups: list[Any]) -> "pyproj.CRS | None":
    """Return the one system of some series, data frames or FeatureCollections. Other objects have none of their own."""
    found = []
    for objects in groups:
        crs = stated_crs(objects)
        if crs is None and isinstance(objects, Mapping) and objects.get("type") == "FeatureCollection":
            features = objects["features"]
            names = [f"feature {number}" for number in range(len(features))]
            if points_up(features) and are_degrees(read_geometries(features, names)):
                crs = LONGITUDE_AND_LATITUDE
        if (system := read_crs(crs)) is not None:
            found.append(system)
    for system in found[1:]:
        if not system.equals(found[0], ignore_axis_order=True):
            raise ValueError(
                f"The objects are in {found[0].name} and in {system.name}. Convert some with `to_crs`."
            )
    return found[0] if found else None


def points_up(items: Any) -> bool:
    """Return whether y points up by default for some objects, as it does for geometries that are not QuPath's."""
    return any(map(is_geographic, items)) and not any(map(is_from_qupath, items))


def are_degrees(geometries: Any) -> bool:
    """Return whether all coordinates are within the range of longitude and latitude."""
    return bool((np.abs(shapely.get_coordinates(geometries)) <= _MAX_DEGREES).all())


def find_strays(geometries: Any, system: "pyproj.CRS | None") -> list[int]:
    """Return the indices of the few geometries that are off a map in longitude and latitude, such as (−999, −999).

    If there are many, none is returned, since it is then the system that is wrong, or the order of its axes.
    """
    if system is None or not system.is_geographic:
        return []
    sizes = np.abs(shapely.bounds(geometries)).reshape(-1, 2, 2)
    strays = np.flatnonzero((sizes > (MAX_LONGITUDE, MAX_LATITUDE)).any(axis=(1, 2))).tolist()
    return strays if len(strays) <= _STRAY_FRACTION * len(geometries) else []


def is_from_qupath(feature: Any) -> bool:
    """Return whether QuPath wrote a GeoJSON feature, whose coordinates are then pixels with y down."""
    properties = feature.get("properties") if isinstance(feature, Mapping) else None
    if not isinstance(properties, Mapping):
        return False
    stated_type = properties.get("objectType") or properties.get("object_type") or feature.get("id")
    return isinstance(stated_type, str) and bool(_QUPATH_TYPE.fullmatch(stated_type))
