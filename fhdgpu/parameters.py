"""Parameters of estimators: scikit-learn's protocol for getting and setting them, and range checks."""

import inspect
from typing import Any, Self

import numpy as np


class Parameters:
    """A base class that implements scikit-learn's `get_params` and `set_params`.

    It stands in for `sklearn.base.BaseEstimator`, which takes about a second to import. A subclass keeps
    each constructor argument in an attribute of the same name, and checks it when it is used.
    """

    @classmethod
    def _defaults(cls) -> dict[str, Any]:
        """Return the default value of each constructor argument, by name."""
        return {name: parameter.default for name, parameter in inspect.signature(cls).parameters.items()}

    def _part(self, name: str) -> Any:
        """Return the nested object whose own parameters are addressed as `name__parameter`."""
        return getattr(self, name)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the constructor's arguments by name, with those of nested objects if `deep` is true."""
        params = {name: getattr(self, name) for name in self._defaults()}
        if not deep:
            return params
        for name in self._defaults():
            nested = self._part(name)
            if hasattr(nested, "get_params"):
                params |= {f"{name}__{key}": value for key, value in nested.get_params().items()}
        return params

    def set_params(self, **params: Any) -> Self:
        """Set parameters by name, and return this object. `name__parameter` addresses a nested object."""
        # A nested object is replaced before its own parameters are set.
        for key, value in sorted(params.items(), key=lambda item: "__" in item[0]):
            name, _, nested_key = key.partition("__")
            if name not in self._defaults():
                raise ValueError(
                    f"{type(self).__name__} has no parameter {name!r}; it has {', '.join(self._defaults())}."
                )
            if nested_key:
                value = self._part(name).set_params(**{nested_key: value})
            setattr(self, name, value)
        return self

    def __repr__(self) -> str:
        shown = {name: repr(getattr(self, name)) for name in self._defaults()}
        changed = [
            f"{name}={shown[name]}"
            for name, default in self._defaults().items()
            if shown[name] != repr(default)
        ]
        return f"{type(self).__name__}({', '.join(changed)})"


def check_range(name: str, value: Any, low: float, high: float, *, whole: bool = False) -> None:
    """Raise ValueError unless `value` is a number from `low` to `high`, and an integer if `whole` is true."""
    kinds = (int, np.integer) if whole else (int, float, np.integer, np.floating)
    if not (isinstance(value, kinds) and low <= value <= high):
        raise ValueError(
            f"{name} must be {'an integer' if whole else 'a number'} from {low} to {high}, not {value!r}."
        )
