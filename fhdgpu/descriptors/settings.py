"""A descriptor's settings as JSON data, and back. Nothing is pickled."""

import importlib
import json
from typing import Any

import numpy as np

from ..layers import LAYERINGS
from .color_histogram import ColorHistogram
from .compass import Compass
from .descriptor import Descriptor
from .fhd import FHD
from .gfd import GFD

_OTHERS: dict[str, type[Descriptor]] = {kind.name: kind for kind in (Compass, GFD, ColorHistogram)}
METHODS = (*LAYERINGS, *_OTHERS)
# A store's settings are input like any other: they may name a class from these modules only.
_CLUSTERER_MODULES = ("sklearn.cluster", "sklearn.mixture", "cuml.cluster")


def to_settings(descriptor: Descriptor) -> dict[str, Any]:
    if not isinstance(descriptor, Descriptor):
        raise ValueError(
            f"A store takes a descriptor that gives vectors, such as `FHD()`, not {descriptor!r}."
        )
    descriptor.metric  # noqa: B018 (checks the settings)
    return json.loads(json.dumps(descriptor.settings(), default=_plain))


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    module = ".".join(type(value).__module__.split(".")[:2])
    if module not in _CLUSTERER_MODULES:
        raise ValueError(
            f"A store cannot keep the setting {value!r}. Use plain values, "
            f"and a clusterer from {' or '.join(_CLUSTERER_MODULES)}."
        )
    return {"module": module, "class": type(value).__name__, "parameters": value.get_params(deep=False)}


def from_settings(settings: dict[str, Any], **run: Any) -> Descriptor:
    """Settings that are left out take their defaults. `run` is `device` and the like."""
    rest = dict(settings)
    method = rest.pop("method")
    if method not in METHODS:
        raise ValueError(f"method must be one of {', '.join(map(repr, METHODS))}, not {method!r}.")
    if rest.get("clusterer"):
        rest["clusterer"] = _clusterer(rest["clusterer"])
    descriptor = _OTHERS[method](**run) if method in _OTHERS else FHD(LAYERINGS[method](), **run)
    known = descriptor.get_params()
    if unknown := [name for name in rest if name not in known and f"layering__{name}" not in known]:
        raise ValueError(f"The method {method!r} has no setting `{unknown[0]}`.")
    return descriptor.set_params(
        **{name if name in known else f"layering__{name}": rest[name] for name in rest}
    )


def _clusterer(entry: dict[str, Any]) -> Any:
    kind = entry["module"] in _CLUSTERER_MODULES and getattr(
        importlib.import_module(entry["module"]), entry["class"], None
    )
    if not (isinstance(kind, type) and hasattr(kind, "fit_predict")):
        raise ValueError(f"{entry['module']}.{entry['class']} is not a known clusterer.")
    try:
        return kind(**entry["parameters"])
    except TypeError as error:
        raise ValueError(f"`clusterer` has wrong parameters: {error}.") from None
