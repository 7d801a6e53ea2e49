"""Reading Shapefiles and GeoPackages, through pyogrio."""

from pathlib import Path

import pyarrow as pa
import shapely

from ..scenes import Scene
from .geojson import LABEL_PROPERTIES, scene_of_features
from .options import ReadOptions

# The last three are only recognized, so that the message can say what to do with them.
SUFFIXES = (".shp", ".gpkg", ".zip", ".fgb", ".geoparquet")
# GDAL chooses a driver by a file's content, and some drivers open other files or URLs. So it sees only these two.
_SIGNATURES = (b"\x00\x00\x27\x0a", b"SQLite format 3\x00")


def is_map_file(name: str) -> bool:
    """Return whether a file is a map by its name, or GeoParquet by its metadata."""
    if not name.lower().endswith(".parquet"):
        return name.lower().endswith(SUFFIXES)
    from pyarrow import parquet

    return b"geo" in (parquet.read_schema(name).metadata or {})


def read(name: str, options: ReadOptions) -> list[Scene]:
    """Return a scene for each layer that has geometries. If there are several, their tables have a column `layer`."""
    path = Path(name).absolute()
    with path.open("rb") as file:
        if not file.read(16).startswith(_SIGNATURES):
            raise ValueError(f"{name} is neither a Shapefile nor a GeoPackage. Unzip it, or convert it.")
    try:
        import pyogrio
    except ImportError:
        raise ValueError(f"Reading {name} needs pyogrio: pip install pyogrio.") from None

    try:
        layers = [layer for layer, geometry_type in pyogrio.list_layers(path) if geometry_type]
        if not layers:
            raise ValueError(f"{name} has no layer with geometries.")
        each_constants = {layer: {"layer": pa.scalar(layer)} if len(layers) > 1 else {} for layer in layers}
        wanted = [layer for layer in layers if options.wants(each_constants[layer])] or layers[:1]
        return [_read_layer(path, layer, name, options, each_constants[layer]) for layer in wanted]
    except (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError) as error:
        raise ValueError(f"{name} cannot be read: {error}") from None


def _read_layer(path: Path, layer: str, name: str, options: ReadOptions, constants: dict) -> Scene:
    """Return the scene of one layer. Its ids are those of a column `id`, or else GDAL's feature ids."""
    import pyogrio.raw

    fields = pyogrio.read_info(path, layer=layer)["fields"]
    fields = [field for field in fields if field.lower() in ("id", *LABEL_PROPERTIES)]
    facts, fids, shapes, columns = pyogrio.raw.read(
        path, layer=layer, columns=fields, force_2d=True, return_fids=True
    )
    # Arrow turns the NaN that stands for a missing number into None.
    rows = zip(
        fids.tolist(), *(pa.array(column, from_pandas=True).to_pylist() for column in columns), strict=True
    )
    features = []
    for wkb, (fid, *values) in zip(shapes, rows, strict=True):
        properties = {"id": fid} | dict(zip(facts["fields"], values, strict=True))
        features.append({"geometry": shapely.from_wkb(wkb, on_invalid="fix"), "properties": properties})
    return scene_of_features(features, facts["crs"], name, options, constants)
