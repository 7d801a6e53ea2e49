"""Drawing scans from the front, with the structures that are labelled left and right in two colors."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from ..forces.soft.crops import slices_of
from ..relations.scenes import Scene
from .canvas import RED, overlay_masks
from .tiles import Tile, fit_caption, tile_grid

_N_COLUMNS = 4
_SIDE = 3  # of a tile, in inches
_N_PIXELS = 512  # on a view's longer side
_SHADE = 0.85  # of the structures that are not in question


def front_view(scene: Scene, rows: list[dict[str, Any]]) -> Tile:
    """Return a scan's projection, with the head up, given its rows from `check_sides`.

    The doubtful structures are in color, or all pairs if none is doubtful.
    """
    doubtful = [row for row in rows if not row["holds"]]
    layer_of_id: dict[int | None, int] = {}
    for row in doubtful or rows:
        layer_of_id |= {row["a"]: int(row["relation"] == "left"), row.get("b"): 0}
    regions = scene.objects
    boxes = (regions.boxes - regions.boxes.min(axis=(0, 1)))[..., ::2]
    right, left, others = layers = np.zeros((3, *boxes.max(axis=(0, 1))), bool)
    for id, crop, box in zip(scene.ids.to_pylist(), regions.crops, boxes, strict=True):
        layers[layer_of_id.get(id, 2)][slices_of(box)] |= crop.values.any(axis=1)
    image = overlay_masks(right, left)
    image[others & ~left & ~right] = _SHADE
    extent = (left.shape * regions.spacing[::2])[::-1]
    size = np.ceil(extent / extent.max() * _N_PIXELS).astype(int).tolist()
    view = Image.fromarray((image[::-1, ::-1] * 255).astype(np.uint8)).resize(size, Image.Resampling.BOX)
    caption = f"{scene.name}\n{', '.join(row['a_label'] for row in reversed(doubtful))}"
    return Tile(np.asarray(view), fit_caption(caption, _SIDE), RED if doubtful else None)


def draw_front_views(views: list[Tile]) -> Figure:
    """Return a figure with a panel for each view."""
    rows = [views[first : first + _N_COLUMNS] for first in range(0, len(views), _N_COLUMNS)]
    return tile_grid(rows, _SIDE, ["From the front: left (blue) belongs on the right"] * _N_COLUMNS)
