"""Cutting planes of bytes into layers, at fixed thresholds or into equal areas."""

from collections.abc import Sequence

import numpy as np

from fhdgpu.runtime import Array, Backend, Batch, operation

#: A plane whose thresholds all have this value is cut into layers of equal area.
EQUAL_AREAS = -1


@operation
def cut_layers(backend: Backend, objects: Batch, planes: Array, thresholds: np.ndarray) -> Batch:
    """Divide the objects' pixels into layers by their values, and return uint8 maps of each pixel's layer.

    `planes` is (planes, pixels) uint8, with the pixels laid out as in `objects`. The result has every
    object's map for the first plane, then for the second, and so on.

    `thresholds` is (planes, layers − 1) int64, and a pixel's layer is how many in its plane's row its
    value reaches. The value `OUTSIDE` stays. A row filled with `EQUAL_AREAS` asks for layers of equal area.
    All pixels of one value then go to the layer that holds the middle one of them.
    """
