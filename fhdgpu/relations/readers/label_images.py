"""The scenes of label maps, in which each object has its own value."""

from typing import Any

import numpy as np

from ...forces.cropping import crop_labels, highest_label
from ...forces.frames import check_y_is_down
from ...forces.regions import RasterRegions, Regions
from ...images.label_maps import read_label_image
from ...runtime import Backend, Batch, as_array, namespace, on_gpu_of, to_host
from ..scenes import Scene
from .columns import id_array, image_column, text_array
from .options import ReadOptions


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
    label_map = as_array(label_map)
    highest = highest_label(label_map, name)
    with on_gpu_of(label_map):
        xp = namespace(label_map)
        # Every label ends a run of pixels, and those are far fewer to sort.
        pixels = label_map.reshape(-1)
        labels = xp.unique(xp.concatenate([pixels[:-1][pixels[:-1] != pixels[1:]], pixels[-1:]]))
        labels = labels[labels > 0]
        numbered = label_map if len(labels) == highest else xp.searchsorted(labels, label_map, "right")
        numbered = numbered.astype(np.int32, copy=False)
        ids = id_array(list(map(int, to_host(labels))))
    names = text_array(map(options.names.get, ids.to_pylist())) if options.names else None
    note = "A label image with one value has no pairs. Give each object its own." if len(ids) == 1 else None
    return LabelMapScene(objects=numbered, ids=ids, labels=names, name=name, note=note, **fields)
