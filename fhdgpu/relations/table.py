"""Listing relations as a table, with a row for each ordered pair of objects."""

import os
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from ..runtime import on_gpu_of_arguments
from .readers import ReadOptions, coco, read_scenes
from .readers.columns import as_list
from .readers.objects import scene_of
from .scenes import Scene, TableSettings


@on_gpu_of_arguments
def relation_table(
    objects: Any,
    *,
    kind: str | None = None,
    pairs: Any = None,
    max_distance: float | None = None,
    ids: Sequence[Any] | None = None,
    names: Any = None,
    force: Any = 0.0,
    n_directions: int = 360,
    spacing: Any = None,
    y_up: bool | None = None,
    crs: Any = None,
    device: str = "auto",
    n_jobs: int | None = None,
) -> pa.Table:
    """List the spatial relations between the objects of one frame, or within each image of an annotation file.

    Parameters
    ----------
    objects : frame, dict or path
        One frame as in `pairwise_force_histograms`, except that here a list of polygons is always one object's parts.
        Or a dictionary from ids to objects. Or a COCO file, a GeoJSON file or a label image; a loaded COCO dictionary
        or list of results also serves.
        Or a scan: a NIfTI, NRRD or TIFF volume of labels, a folder of masks or of scans, or a (D, H, W) array with
        `kind="labels"`.
    kind : {"masks", "labels", "boxes", "polygons"}, optional
        What the frame holds. Only label maps and vertices need a kind. With "boxes", COCO's boxes replace its
        segmentations.
    pairs : array_like of shape (pairs, 2), optional
        The ids of the ordered pairs to list, in this order. By default all pairs of different objects are listed.
    max_distance : float, optional
        List only the pairs whose gap is at most this; 0 gives those that touch. With it or with `pairs`, a frame may
        have any number of objects.
    ids : sequence, optional
        One id for each object. By default these are a label map's labels, a dictionary's keys, a data frame's index,
        the `id` of annotations and features, or else positions from 0.
    names : dict or path, optional
        The name of each label of a label map or scan, or a CSV file of numbers and names. They replace a header's.
    force : float or "hybrid"
        The exponent r of the force 1 / distanceʳ that directions are measured with, as in `force_histogram`.
    n_directions : int
        The number of direction bins, which is even and at least 4.
    spacing : float or pair of floats, optional
        The height and width of a pixel, or the factors for y and x. Directions and distances are then physical.
        For a volume in an array or a TIFF stack, the three sides of a voxel in the order z, y, x.
    y_up : bool, optional
        Whether y points up, as on a map. By default it does for objects with `__geo_interface__`, and for GeoJSON.
    crs : str or pyproj.CRS, optional
        The coordinate system of geometries on a map, such as "EPSG:4326" for longitude and latitude, or "planar". By
        default it is that of a GeoSeries or of GeoJSON, and bare geometries are planar. On a map, lengths are meters.
    device : str
        Where to compute: "auto", "cpu", "cuda" or "cuda:N".
    n_jobs : int, optional
        The number of CPU threads. By default all cores are used.

    Returns
    -------
    pyarrow.Table
        The ids `a` and `b`, and each attribute of the `Relation` of `a` to `b` except its histogram. COCO files and
        label images add the column `image`, and files that name their objects add `a_label` and `b_label`.
        Volumes have six sides, `direction_x`, `direction_y` and `direction_z` in place of `angle`, and `contact`.

    Examples
    --------
    >>> import fhdgpu
    >>> boxes = {"cup": [40, 30, 50, 40], "table": [0, 40, 100, 70], "lamp": [200, 0, 220, 20]}
    >>> table = fhdgpu.relation_table(boxes, max_distance=5)
    >>> table.select(["a", "b", "phrase"]).to_pylist()[0]
    {'a': 'cup', 'b': 'table', 'phrase': 'above, touching'}
    """
    scenes = scenes_of(objects, ReadOptions(kind, y_up, names=names, spacing=spacing, crs=crs), ids)
    settings = TableSettings(max_distance, force, spacing, device, n_jobs, n_directions)
    if pairs is None:
        return pa.concat_tables(scene.table(settings) for scene in scenes)
    return pa.concat_tables(scene.table(settings, chosen) for scene, chosen in _pairs_by_scene(scenes, pairs))


def scenes_of(objects: Any, options: ReadOptions, ids: Sequence[Any] | None) -> list[Scene]:
    """Return the scenes of a public function's `objects`, and warn of the objects that were skipped."""
    if ids is None and coco.spans_images(objects):
        objects = {"annotations": objects}
    if not (isinstance(objects, str | os.PathLike) or coco.is_dataset(objects)):
        scenes = [scene_of(objects, options, ids)]
    elif ids is None:
        scenes = read_scenes(objects, options)
    else:
        raise ValueError("ids cannot be given with a file, whose objects have their own.")
    skipped = [skip for scene in scenes for skip in scene.skipped]
    if skipped:
        name, cause = skipped[0]
        warnings.warn(f"Skipped {len(skipped):,} of the objects, such as {name}: {cause}.", stacklevel=4)
    return scenes


def _pairs_by_scene(scenes: list[Scene], pairs: Any) -> Iterator[tuple[Scene, np.ndarray]]:
    """Yield each scene that holds some of the `pairs` of ids, with the (pairs, 2) positions of their objects."""
    place_of = {
        id: (number, position)
        for number, scene in enumerate(scenes)
        for position, id in enumerate(scene.ids.to_pylist())
    }
    if len(place_of) < sum(len(scene.ids) for scene in scenes):
        raise ValueError("pairs cannot be chosen, because several objects have the same id.")
    # The first scene is always listed, so that even no pairs give a table with columns.
    chosen: dict[int, list[tuple[int, int]]] = {0: []}
    for pair in as_list(pairs):
        if isinstance(pair, str) or not hasattr(pair, "__len__") or len(pair) != 2:
            raise ValueError("pairs must be a list of (a, b) ids, or an array of shape (pairs, 2).")
        # The tuples of a MultiIndex have become text.
        a, b = (str(id) if isinstance(id, tuple) else id for id in as_list(pair))
        try:
            (number, a_position), (b_number, b_position) = place_of[a], place_of[b]
        except KeyError as error:
            raise ValueError(f"pairs: no object has the id {error.args[0]!r}.") from None
        if number != b_number:
            raise ValueError(f"pairs: {a!r} and {b!r} are not objects of one image.")
        chosen.setdefault(number, []).append((a_position, b_position))
    for number, positions in chosen.items():
        yield scenes[number], np.array(positions, np.int64).reshape(-1, 2)
