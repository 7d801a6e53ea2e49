"""Functions that draw fhdgpu's results. Each returns a Matplotlib figure; call its `savefig` to keep it.

These modules import other packages' result classes only for type checking, so that drawing one figure does
not load the code behind all the others.
"""

from .detections import detections, plot_views
from .duplicates import duplicate_groups
from .layers import decomposition
from .relations import enlacement, relation, relation_map
from .retrieval import contact_sheet, neighbors
from .scene_graphs import scene_graph
from .scores import by_class, confusion
from .speed import throughput
from .volumes import volume_relation

__all__ = [
    "by_class",
    "confusion",
    "contact_sheet",
    "decomposition",
    "detections",
    "duplicate_groups",
    "enlacement",
    "neighbors",
    "plot_views",
    "relation",
    "relation_map",
    "scene_graph",
    "throughput",
    "volume_relation",
]
