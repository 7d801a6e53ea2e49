"""Reading the label maps that `Layout` describes, in place of images."""

import io
from typing import IO, Any, cast

from ..images.label_maps import read_label_image
from ..images.stacks import ImageStack
from ..layers import Layout
from ..runtime import as_array, to_host


def read_layers(layout: Layout, max_side: int | None, source: Any) -> ImageStack:
    """Return the layers of a label map that is an open file, a PIL image or an array, as the loader takes them."""
    if isinstance(source, io.IOBase):
        source = read_label_image(cast("IO[bytes]", source))
    label_map = to_host(as_array(source))
    if label_map.ndim != 2 or label_map.dtype.kind not in "biu" or not label_map.size:
        raise ValueError(
            f"a label map must be a file or an (H, W) array of integers, not {label_map.dtype} of shape "
            f"{label_map.shape}"
        )
    return layout._in_colors(label_map, max_side)
