"""The layering that a label map has already."""

import colorsys
import functools
from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from ..forces.ops import MAX_LAYERS, OUTSIDE
from ..images.stacks import ImageStack
from ..parameters import check_range
from ..runtime import Backend, Batch
from .layering import Layering, Layers

#: The label that segmentation sets give to pixels of no known class.
_VOID = 255
_MAX_LABEL = 2**63 - 1


def _layer_colors() -> np.ndarray:
    """Return a distinct RGB color for each layer, whose blue value is the layer's number modulo `MAX_LAYERS`."""
    layers = np.arange(MAX_LAYERS)
    # Hues that are a golden angle apart differ most between neighbors.
    colors = np.array([colorsys.hsv_to_rgb(0.382 * layer, 0.7, 220) for layer in layers], np.uint8)
    colors[:, 2] = colors[:, 2] // MAX_LAYERS * MAX_LAYERS + layers
    return colors


# A label map goes through the loader in these colors, so that figures can show it too.
_COLORS = _layer_colors()


class Layout(Layering):
    """Take the classes of a label map as its layers, so that `FHD` describes how they are arranged.

    The images are then label maps: (H, W) integer arrays, or lossless files of gray levels, palette entries or colors.
    A color's label is R + 256 G + 256² B. `extract` also takes a COCO file, whose labels are its category ids.
    The scene's position and size do not matter. With `matching="optimal"`, neither does the numbering of its classes.

    Parameters
    ----------
    n_layers : int
        The number of classes, from 1 to 32.
    classes : list of int, optional
        The label of each layer, which may be 0; all other labels are background. By default the labels are 1 to
        `n_layers`, the background is 0 or 255, and a map that holds any other label is refused.

    Attributes
    ----------
    channels : dict
        The single channel's name and its weight in the distance.

    Examples
    --------
    >>> import numpy as np
    >>> import fhdgpu
    >>> scene = np.zeros((40, 40), int)
    >>> scene[5:15, 5:15], scene[5:15, 20:35] = 1, 2
    >>> fhd = fhdgpu.FHD(fhdgpu.Layout(2))
    >>> x = fhd.transform([scene, np.roll(scene, 20, axis=0), scene[:, ::-1]])
    >>> (fhd.distances(x)[0] > 0).tolist()
    [False, False, True]
    """

    name = "layout"
    channels: ClassVar[dict[str, float]] = {"class": 1.0}
    _default_directions = 32
    _matchable = True

    def __init__(self, n_layers: int = 8, *, classes: Sequence[int] | None = None) -> None:
        self.n_layers = n_layers
        self.classes = classes

    def _check(self) -> None:
        """Raise ValueError if a setting is invalid."""
        super()._check()
        if self.classes is None:
            return
        if np.shape(self.classes) != (self.n_layers,) or len(set(self.classes)) < self.n_layers:
            raise ValueError(
                f"classes must be n_layers = {self.n_layers} different labels, not {self.classes!r}."
            )
        for label in self.classes:
            check_range("a label in `classes`", label, 0, _MAX_LABEL, whole=True)

    def _in_colors(self, label_map: np.ndarray, max_side: int | None) -> ImageStack:
        """Return an integer label map's layers as a masked image, cropped and scaled down without mixing them."""
        classes = range(1, self.n_layers + 1) if self.classes is None else list(map(int, self.classes))
        # This is several times as fast as `np.isin`, which widens the labels.
        is_inside = functools.reduce(np.logical_or, (label_map == label for label in classes))
        if self.classes is None:
            # Where negative labels mark the background, as in a COCO file's maps, 0 is a class.
            is_background = label_map < 0 if label_map.min() < 0 else (label_map == 0) | (label_map == _VOID)
            unknown = label_map[~(is_inside | is_background)]
            if len(unknown):
                raise ValueError(
                    f"it holds the label {unknown.max()}, and the layers are the labels 1 to {self.n_layers}. "
                    f"Raise `n_layers`, up to {MAX_LAYERS}, or list the labels to describe in `classes`"
                )
        rows, columns = (np.flatnonzero(is_inside.any(axis=axis)) for axis in (1, 0))
        if not len(rows):
            return ImageStack(np.zeros((1, 1, 1, 3), np.uint8), mask=np.zeros((1, 1, 1), bool))
        labels = label_map[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
        if max_side and max(labels.shape) > max_side:
            # Each new pixel takes the label under its center.
            scale = max_side / max(labels.shape)
            for axis, old in enumerate(labels.shape):
                new = max(round(old * scale), 1)
                labels = labels.take((2 * np.arange(new) + 1) * old // (2 * new), axis)
        layers = np.select([labels == label for label in classes], list(range(self.n_layers)), OUTSIDE)
        return ImageStack(_COLORS.take(layers[None], axis=0, mode="clip"), mask=layers[None] != OUTSIDE)

    def _split(self, backend: Backend, objects: Batch) -> Layers:
        _, _, blue, alpha = objects.values.T
        return Layers(objects.with_values(blue % MAX_LAYERS | (OUTSIDE - alpha)))
