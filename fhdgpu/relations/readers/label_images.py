"""Reading label images, in which each object has its own value."""

import math
import os
from typing import Any

import numpy as np
import pyarrow as pa
from PIL import Image

from ...forces.cropping import crop_labels, highest_label
from ...forces.frames import check_y_is_down
from ...forces.regions import RasterRegions, Regions
from ...images.conversion import upright
from ...images.files import ImageError, open_image
from ...runtime import Backend, Batch, as_array, namespace, on_gpu_of, to_host
from ..scenes import Scene
from .columns import image_column
from .options import ReadOptions

# Up to this label, a table has an entry for every number. Beyond it, sorting the pixels' labels is cheaper.
_MAX_DENSE_LABEL = 1 << 20


class LabelMapScene(Scene):
    """A scene whose `objects` are an (H, W) int32 label map, in which the objects are numbered from 1."""

    @property
    def template_array(self) -> Any:
        """The label map."""
        return self.objects

    def regions(self, backend: Backend, spacing: tuple[float, ...]) -> Regions:
        """Return a cropped mask for each label."""
        label_maps = Batch.of(backend.to_device(self.objects).reshape(-1), [self.objects.shape])
        return RasterRegions(backend, crop_labels(backend, label_maps, [len(self.ids)]), spacing)


def read(path: str, options: ReadOptions) -> list[Scene]:
    """Return the one scene of a label image."""
    return [scene_of_label_map(read_label_image(path), options, name=path, constants=image_column(path))]


def scene_of_label_map(label_map: Any, options: ReadOptions, name: str = "objects", **fields: Any) -> Scene:
    """Return the scene of an (H, W) label map, whose ids are the labels that it holds, however high."""
    check_y_is_down(options.y_up)
    numbered, labels = renumber(as_array(label_map), name)
    return LabelMapScene(objects=numbered, ids=pa.array(labels), name=name, **fields)


def renumber(label_map: Any, name: str) -> tuple[Any, np.ndarray]:
    """Check a label map or volume. Return it as int32 with its objects numbered from 1, and their sorted labels."""
    highest = highest_label(label_map, name)
    if highest > _MAX_DENSE_LABEL:
        label_map = to_host(label_map)
        labels = np.unique(label_map[label_map > 0])
        return labels.searchsorted(label_map, "right").astype(np.int32), labels.astype(np.int64)
    xp = namespace(label_map)
    with on_gpu_of(label_map):
        label_map = label_map.astype(np.int32, copy=False)
        is_present = xp.zeros(highest + 1, bool)
        is_present[label_map] = True
        labels = np.flatnonzero(to_host(is_present)[1:]) + 1
        if len(labels) < highest:
            numbers = np.searchsorted(labels, np.arange(highest + 1), "right").astype(np.int32)
            label_map = xp.asarray(numbers)[label_map]
    return label_map, labels


def read_label_image(path: str | os.PathLike) -> np.ndarray:
    """Read an image in which each object has its own value, palette entry or color, and the background has 0.

    A color's label is R + 256 G + 256² B, as in COCO's panoptic format.
    """
    with open_image(path) as image:
        if image.format in ("JPEG", "MPO") or image.info.get("is_lossy", False):
            raise ImageError(
                "it is compressed with loss, which mixes labels. Save label images as PNG or TIFF"
            )
        label_map = _read_wide_tiff(path) if image.format == "TIFF" else None
        if label_map is None:
            label_map = _label_map_of_image(upright(image))
        if label_map.dtype.kind != "f":
            return label_map
        if not (np.isfinite(label_map) & (label_map == np.rint(label_map))).all():
            raise ImageError("it holds fractions, so it is not a label image")
        return label_map.astype(np.int64)


def _label_map_of_image(image: Image.Image) -> np.ndarray:
    """Return an image's gray levels, palette entries or packed colors as a label map. Transparent pixels get 0."""
    if len(image.getbands()) == 1:
        return np.asarray(image)
    red, green, blue, alpha = np.moveaxis(np.asarray(image.convert("RGBA")).astype(np.int32), 2, 0)
    is_gray = (red == green).all() and (red == blue).all()
    return (red if is_gray else red | green << 8 | blue << 16) * (alpha > 0)


def _read_wide_tiff(path: str | os.PathLike) -> np.ndarray | None:
    """Return a TIFF file's samples if they are wider than the 16 bits that Pillow holds exactly, or else None.

    A stack of planes is refused with an `ImageError`.
    """
    import tifffile  # It is slow to import, and annotation files never need it.

    with tifffile.TiffFile(path, _multifile=False) as tiff:
        series = tiff.series[0]
        sizes = zip(series.axes, series.shape, strict=True)
        n_planes = math.prod(size for axis, size in sizes if axis not in "YXS")
        if n_planes > 1:
            raise ImageError(
                f"it is a stack of {n_planes} planes. Save each plane as a label image of its own"
            )
        page = series.keyframe
        return page.asarray() if page.samplesperpixel == 1 and series.dtype.itemsize > 2 else None
