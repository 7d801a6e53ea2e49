"""The scenes of label maps, in which each object has its own value."""

from typing import Any

import numpy as np
import pyarrow as pa

from ...forces.cropping import crop_labels, highest_label
from ...forces.frames import check_y_is_down
from ...forces.regions import RasterRegions, Regions
from ...images.label_maps import read_label_image
from ...runtime import Backend, Batch, as_array, namespace, on_gpu_of, to_host
from ..scenes import Scene
from .columns import image_column, text_array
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
    names = text_array(list(map(options.names.get, labels.tolist()))) if options.names else None
    return LabelMapScene(objects=numbered, ids=pa.array(labels), labels=names, name=name, **fields)


def renumber(label_map: Any, name: str) -> tuple[Any, np.ndarray]:
    """Check a label map. Return it as int32 with its objects numbered from 1, and their sorted labels."""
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
