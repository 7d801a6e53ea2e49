"""A COCO file as an archive of label maps, one for each of its images."""

import functools
import io
import threading
from typing import Any

import numpy as np

from ..images import ImageError
from ..runtime import use_device
from .archives import ArchiveIndex, Member, is_archive, normalized, template_for

#: The longer side of a painted label map. Objects of the usual photographs keep about their own pixels.
_SIDE = 640
_FRACTION_BITS = 8  # of the vertices that OpenCV takes
_reading = threading.Lock()


def is_coco(path: str) -> bool:
    """Return whether a path has the ending of a COCO file."""
    return path.lower().endswith(".json")


def has_members(path: str) -> bool:
    """Return whether a store's paths may lead into a file of this name."""
    return is_archive(path) or is_coco(path)


class _CocoImage(Member):
    """One image of a COCO file. Its `location` is its position among the file's scenes."""

    @property
    def is_sequential(self) -> bool:
        return False

    def read(self) -> bytes:
        """Return a TIFF file of the image's category ids, in which -1 is the background."""
        import tifffile

        with _reading:
            scene = _read_scenes(self.archive, self.version)[int(self.location)]
        file = io.BytesIO()
        tifffile.imwrite(file, _paint(scene), metadata=None, software=False)
        return file.getvalue()


@functools.lru_cache(maxsize=1)
def _read_scenes(path: str, version: tuple[int, ...]) -> list[Any]:
    """Return the scenes of a COCO file. `version` is only a key of the cache."""
    from ..relations.readers import ReadOptions, read_scenes

    scenes = read_scenes(path, ReadOptions())
    if not hasattr(scenes[0], "category_ids"):
        raise ValueError("it is not a COCO file")
    return scenes


def index_coco(path: str) -> ArchiveIndex:
    """List a COCO file's images under their file names, or else their ids."""
    try:
        template = template_for(path)
        scenes = _read_scenes(path, template.version)
    except (OSError, ValueError) as error:
        return ArchiveIndex(problem=str(getattr(error, "strerror", error)).removeprefix(path).strip(":. "))
    members: dict[str, Member] = {}
    for position, scene in enumerate(scenes):
        name = normalized(scene.constants["image"].as_py() or "")
        if not name or name in members:
            name += f"#{position}"
        members[name] = _CocoImage(path, template.version, 0, template.stamp, position)
    return ArchiveIndex(members)


def _paint(scene: Any) -> np.ndarray:
    """Return the int32 label map of a scene's objects, with a border. Smaller objects cover larger ones."""
    import cv2
    import shapely

    if scene.skipped:
        raise ImageError(": ".join(scene.skipped[0]))
    if not all(str(id).isdecimal() and int(id) < 2**31 for id in scene.category_ids):
        raise ImageError("each of its annotations needs a `category_id` that is a whole number")
    with use_device("cpu") as backend:
        regions: Any = scene.regions(backend, (1.0, 1.0))
    painted = [index for index in np.argsort(-regions.areas, kind="stable") if not regions.is_empty[index]]
    if not painted:
        return np.full((1, 1), -1, np.int32)
    # Regions have y up. These are the top left and bottom right corners of their bounding boxes, with y down.
    corners = regions.bounds[:, [[0, 3], [2, 1]]] * (1, -1)
    origin = corners[painted, 0].min(axis=0)
    scale = _SIDE / (corners[painted, 1] - origin).max()
    windows = np.rint((corners - origin) * scale).astype(np.int64)
    windows[:, 1] = np.maximum(windows[:, 1], windows[:, 0] + 1)
    label_map = np.full(windows[painted, 1].max(axis=0)[::-1] + 1, -1, np.int32)
    for index in painted:
        label = int(scene.category_ids[index])
        (left, top), (right, bottom) = windows[index].tolist()
        if hasattr(regions, "polygons"):
            rings = shapely.get_rings(shapely.get_parts(regions.polygons[index]))
            # OpenCV has a pixel's center at whole coordinates.
            vertices = [(shapely.get_coordinates(ring) * (1, -1) - origin) * scale - 0.5 for ring in rings]
            fixed_point = [np.rint(ring * 2**_FRACTION_BITS).astype(np.int32) for ring in vertices]
            cv2.fillPoly(label_map, fixed_point, (label,), shift=_FRACTION_BITS)
        else:
            mask = regions.objects.crops[index] if hasattr(regions, "objects") else np.ones((1, 1), np.uint8)
            mask = cv2.resize(mask, (right - left, bottom - top), interpolation=cv2.INTER_NEAREST_EXACT)
            label_map[top:bottom, left:right][mask > 0] = label
    return label_map
