"""Converting a descriptor's settings to JSON data, and back. Nothing is pickled."""

import importlib
import json
from typing import Any

import numpy as np

from ..layers import LAYERINGS, Layout
from .color_histogram import ColorHistogram
from .compass import Compass
from .descriptor import Descriptor
from .fhd import FHD
from .gfd import GFD
from .network import CompositeNetwork, Network

#: The descriptors that a store takes besides `FHD`, by name.
_OTHER_DESCRIPTORS: dict[str, type[Descriptor]] = {
    cls.name: cls for cls in (Compass, GFD, ColorHistogram, Network, CompositeNetwork)
}
_ALL_METHODS = (*LAYERINGS, *_OTHER_DESCRIPTORS)
#: The values of the `method` setting that describe any image, and need no model.
METHODS = tuple(
    name for name in _ALL_METHODS if name not in (Layout.name, Network.name, CompositeNetwork.name)
)
# A store's settings are input like any other: they may name a class from these modules only.
_CLUSTERER_MODULES = ("sklearn.cluster", "sklearn.mixture", "cuml.cluster")


def to_settings(descriptor: Descriptor) -> dict[str, Any]:
    """Return a descriptor's checked settings as plain JSON data, from which `from_settings` rebuilds it."""
    if not isinstance(descriptor, Descriptor):
        raise ValueError(
            f"A store takes a descriptor that gives vectors, such as `FHD()`, not {descriptor!r}."
        )
    descriptor.metric  # noqa: B018 (checks the settings)
    return json.loads(json.dumps(descriptor.settings(), default=_to_json))


def _to_json(value: Any) -> Any:
    """Return plain data for a setting that JSON does not know: a NumPy value or a clusterer."""
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    module = ".".join(type(value).__module__.split(".")[:2])
    if module not in _CLUSTERER_MODULES:
        raise ValueError(
            f"A store cannot keep the setting {value!r}. Use plain values, "
            f"and a clusterer from {' or '.join(_CLUSTERER_MODULES)}."
        )
    return {"module": module, "class": type(value).__name__, "parameters": value.get_params(deep=False)}


def from_settings(settings: dict[str, Any], **run_parameters: Any) -> Descriptor:
    """Build the descriptor that `settings` describe. Those that are left out take their defaults.

    `run_parameters` are those that do not change a vector, such as `device` or where a network's `model` is now.
    """
    values = dict(settings)
    if "model" in run_parameters:
        values.pop("model", None)
    method = values.pop("method")
    if method == "imported":
        raise ValueError("This store's vectors were imported, so fhdgpu cannot describe images like them.")
    if method not in _ALL_METHODS:
        raise ValueError(f"method must be one of {', '.join(map(repr, _ALL_METHODS))}, not {method!r}.")
    if values.get("clusterer"):
        values["clusterer"] = _build_clusterer(values["clusterer"])
    if method in _OTHER_DESCRIPTORS:
        descriptor = _OTHER_DESCRIPTORS[method](**run_parameters)
    else:
        descriptor = FHD(LAYERINGS[method](), **run_parameters)
    # Settings are flat, so each belongs either to the descriptor or to its layering.
    known = descriptor.get_params()
    params = {}
    for name, value in values.items():
        key = name if name in known else f"layering__{name}"
        if key not in known:
            raise ValueError(f"The method {method!r} has no setting `{name}`.")
        params[key] = value
    return descriptor.set_params(**params)


def _build_clusterer(entry: dict[str, Any]) -> Any:
    """Return the clusterer that `_to_json` wrote down, if its class is from one of the allowed modules."""
    cls = None
    if entry["module"] in _CLUSTERER_MODULES:
        cls = getattr(importlib.import_module(entry["module"]), entry["class"], None)
    if not (isinstance(cls, type) and hasattr(cls, "fit_predict")):
        raise ValueError(f"{entry['module']}.{entry['class']} is not a known clusterer.")
    try:
        return cls(**entry["parameters"])
    except TypeError as error:
        raise ValueError(f"`clusterer` has wrong parameters: {error}.") from None
