"""Force histograms, color object descriptors and exact search, on CPU and CUDA."""

import importlib
from typing import Any

__version__ = "0.1.0"

# Names are imported on first use, so that `import fhdgpu` loads neither NumPy nor Numba.
_HOMES = {
    "backends": ["DeviceError"],
    "images": ["ImageError", "Masked", "find_objects", "read_image"],
    "forces": [
        "force_histogram",
        "pairwise_force_histograms",
        "relation_loss",
        "VolumeRelation",
        "pairwise_volume_force_histograms",
        "pairwise_volume_relations",
        "relate_volumes",
        "sphere_directions",
        "volume_force_histogram",
    ],
    "relations": [
        "Relation",
        "enlacement",
        "interlacement",
        "pairwise_relations",
        "relate",
        "relation_table",
    ],
    "layers": ["Composite", "Levels", "Palette", "Quantiles", "Segments", "mean_shift"],
    "distances": ["Metric", "chi2_distances", "chi2_kernel"],
    "descriptors": ["FHD", "GFD", "Compass", "ColorHistogram", "DenseSIFT"],
    "search": ["Index", "Neighbors"],
    "store": ["Embedding", "Store", "StoreError", "export", "open_store"],
    "collection": ["ClusterIndex", "extract"],
    "detection": ["Detection", "Detector"],
    "classification": ["Classifier", "Predictions", "suspect_labels"],
    "evaluation": ["Evaluation", "evaluate"],
    "duplicates": ["find_duplicates"],
    "curation.neighbors": ["neighbor_table"],
    "curation.reviewing": ["review"],
    "curation.splitting": ["split"],
}
_HOME_OF = {name: package for package, names in _HOMES.items() for name in names}
__all__ = sorted(_HOME_OF)


def __getattr__(name: str) -> Any:
    if name in ("compat", "figures"):
        return importlib.import_module(f"{__name__}.{name}")
    if name not in _HOME_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = value = getattr(importlib.import_module(f"{__name__}.{_HOME_OF[name]}"), name)
    return value


def __dir__() -> list[str]:
    return [*__all__, "__version__", "compat", "figures"]
