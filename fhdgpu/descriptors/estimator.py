"""scikit-learn's conventions for estimators that take images.

Importing scikit-learn takes a second, so its base classes are not used, and it is imported only on demand.
"""

import sys
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from ..parameters import Parameters
from ..runtime import as_array, to_host

_OUTPUTS = ("default", "pandas", "polars")


class Estimator(Parameters):
    """An estimator on images. Unless a subclass says otherwise, it needs no fitting."""

    def __sklearn_is_fitted__(self) -> bool:
        """Return whether the estimator is ready for use."""
        return True

    def __sklearn_tags__(self) -> Any:
        """Tell scikit-learn that the input is a list of images or paths, not a matrix of numbers."""
        from sklearn.utils import InputTags, Tags, TargetTags

        return Tags(
            estimator_type=None,
            target_tags=TargetTags(required=False),
            requires_fit=not self.__sklearn_is_fitted__(),
            input_tags=InputTags(one_d_array=True, two_d_array=False, string=True),
        )

    def _require_fitted(self, message: str) -> None:
        """Raise scikit-learn's `NotFittedError`, which is a ValueError, unless the estimator is fitted."""
        if not self.__sklearn_is_fitted__():
            from sklearn.exceptions import NotFittedError

            raise NotFittedError(message)


class Transformer(Estimator):
    """An estimator with a `transform` method, whose result can be a table."""

    def __sklearn_tags__(self) -> Any:
        """Tell scikit-learn that this is a transformer, whose output type does not follow its input's."""
        from sklearn.utils import TransformerTags

        tags = super().__sklearn_tags__()
        tags.transformer_tags = TransformerTags(preserves_dtype=[])
        return tags

    def set_output(self, *, transform: str | None = None) -> Self:
        """Choose what `transform` returns.

        Parameters
        ----------
        transform : "default", "pandas" or "polars", optional
            An array, or a DataFrame of that library. None leaves the choice as it is.

        Returns
        -------
        self
        """
        if transform is not None:
            if transform not in _OUTPUTS:
                raise ValueError(f"transform must be 'default', 'pandas' or 'polars', not {transform!r}.")
            # `sklearn.base.clone` copies the attribute of this name.
            self._sklearn_output_config = {"transform": transform}
        return self

    def _output(self) -> str:
        """Return this transformer's choice of output, or else scikit-learn's global one."""
        own_choice = getattr(self, "_sklearn_output_config", {}).get("transform")
        if own_choice:
            return own_choice
        # If scikit-learn has not been imported, nobody can have changed its configuration.
        get_config = getattr(sys.modules.get("sklearn"), "get_config", None)
        return get_config()["transform_output"] if get_config else "default"

    def _as_table(self, rows: Any, names: Sequence[str] | np.ndarray, images: Any) -> Any:
        """Return `rows` as the chosen kind of DataFrame. A pandas input passes its index on."""
        values = to_host(as_array(rows))
        if self._output() == "polars":
            import polars

            return polars.DataFrame(values, schema=list(names), orient="row")
        import pandas

        index = images.index if isinstance(images, pandas.DataFrame | pandas.Series) else None
        return pandas.DataFrame(values, index=index, columns=names, copy=False)
