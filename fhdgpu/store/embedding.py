"""Short Euclidean vectors that stand in for descriptors in FAISS or a vector database."""

import os
from typing import Any, Self

import numpy as np

from ..descriptors import Descriptor, from_settings
from ..descriptors.estimator import Transformer
from ..distances import Comparator, Metric, checked_rows, chi2_features, float_type
from ..distances.ops.chi2_features import FEATURE_MAPS
from ..distances.roots import RootMap
from ..outputs import output_file
from ..parameters import check_range
from ..runtime import convert_like, on_gpu_of_arguments, to_host, use_device
from ..runtime.learning import principal_axes
from ..runtime.linear_algebra import blas_threads
from ..search.blocks import sample_ids
from .array_files import read_arrays, write_arrays
from .manifest import metric_of
from .store import Store, as_store

_KIND = "fhdgpu embedding 1"
_SAMPLE_ROWS = 8192
_SAMPLE_VALUES = 1 << 25  # Wide descriptors get a smaller sample.
_BATCH_ROWS = 1024
#: The fields of a store's manifest that say how new images must be read.
_READING = ("requires_masks", "value_ranges")
_MAX_DIMENSIONS = 4096
#: Larger maps rank no better, since the dimensions that are dropped matter more.
_FEATURE_MAP = FEATURE_MAPS[0]


class Embedding(Transformer):
    """Maps descriptors to short vectors whose Euclidean distances rank images nearly as the exact search does.

    It keeps the principal components of `chi2_features`, or for vectors that compare by L1, of their square roots.
    A store's signed columns are their own features. A tuned store's weights apply, but not its invariance:
    rotation and mirroring are not disregarded.

    Parameters
    ----------
    dimensions : int
        The length of a short vector. If the fitted rows span fewer dimensions, the others are 0.
    device : "auto", "cpu", "cuda" or "cuda:N"
        Where to fit. A GPU needs cuML.
    n_jobs : int, optional
        The number of CPU threads; all cores by default.

    Attributes
    ----------
    mean_ : (features,) float32 array
        The mean of the fitted rows' features.
    components_ : (dimensions, features) float32 array
        The principal axes of those features.

    Examples
    --------
    >>> import numpy as np
    >>> import fhdgpu
    >>> vectors = np.random.default_rng(0).random((100, 20))
    >>> fhdgpu.Embedding(8).fit(vectors).transform(vectors[:3]).shape
    (3, 8)
    """

    def __init__(self, dimensions: int = 256, *, device: str = "auto", n_jobs: int | None = None) -> None:
        self.dimensions = dimensions
        self.device = device
        self.n_jobs = n_jobs

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "components_")

    @on_gpu_of_arguments
    def fit(self, x: Any, y: Any = None) -> Self:
        """Find the principal components of a sample of the rows. The same rows give the same result.

        Parameters
        ----------
        x : Store, its path, or (n, width) array
            The vectors to fit. Those in an array compare by χ².
        y : None
            Ignored. It is there for scikit-learn's pipelines.

        Returns
        -------
        Embedding
            This embedding, fitted.
        """
        check_range("dimensions", self.dimensions, 1, _MAX_DIMENSIONS, whole=True)
        if _is_store(x):
            store = as_store(x)
            metric = store.metric
            sample = store.index().vectors(_sample_ids(len(store), metric.width or 0))
            tuning = store.tuning
            source: dict[str, Any] | None = _source_of(store)
            reading = {name: getattr(store.manifest, name) for name in _READING}
        else:
            metric = Metric()
            rows = to_host(checked_rows(x, "x", metric))
            sample = rows[_sample_ids(*rows.shape)]
            source = tuning = None
            reading = {}
        if len(sample) < 2:
            raise ValueError(f"An embedding is fitted on at least 2 vectors, but there are {len(sample)}.")

        formula = Comparator(metric, sample.shape[1]).formula
        roots = (
            RootMap.weighted(formula, sample.mean(axis=0, dtype=float)) if metric.distance == "l1" else None
        )
        points = _features_of(sample, metric, roots, self.n_jobs)
        mean = points.mean(axis=0, dtype=np.float64).astype(points.dtype)
        # A tuned store's weights scale the features, and then the axes, so that `transform` needs none.
        scales = _feature_scales(metric, tuning.weights) if tuning else 1
        points -= mean
        points *= scales
        n_axes = min(self.dimensions, len(points) - 1, points.shape[1])
        components = np.zeros((self.dimensions, points.shape[1]), np.float32)
        with use_device(self.device) as backend, blas_threads(self.n_jobs):
            components[:n_axes] = principal_axes(backend, points.astype(np.float32, copy=False), n_axes)
        self._roots = roots
        self._source = source
        self._reading = reading
        self.mean_ = mean
        self.components_ = components * scales
        return self

    @on_gpu_of_arguments
    def transform(self, x: Any) -> Any:
        """Return the short vectors of a store's rows, or of vectors from the same descriptor.

        Parameters
        ----------
        x : Store, its path, or (n, width) array
            The vectors to shorten.

        Returns
        -------
        (n, dimensions) float32 array
            The short vectors.
        """
        self._require_fit()
        metric = self._metric
        if _is_store(x):
            store = as_store(x)
            self._check_store(store)
            blocks = [vectors for _, vectors in store.chunks()]
        else:
            blocks = [to_host(checked_rows(x, "x", metric, self._width))]
        short = np.empty((sum(map(len, blocks)), len(self.components_)), np.float32)
        batches = (
            block[at : at + _BATCH_ROWS] for block in blocks for at in range(0, len(block), _BATCH_ROWS)
        )
        first = 0
        with blas_threads(self.n_jobs):
            for batch in batches:
                features = _features_of(batch, metric, self._roots, self.n_jobs)
                short[first : first + len(batch)] = (features - self.mean_) @ self.components_.T
                first += len(batch)
        if self._output() == "default":
            return convert_like(short, x)
        return self._as_table(short, self.get_feature_names_out(), x)

    def fit_transform(self, x: Any, y: Any = None) -> Any:
        """Fit on the rows, then return their short vectors.

        Parameters
        ----------
        x : Store, its path, or (n, width) array
            The vectors to fit and shorten, as in `fit`.
        y : None
            Ignored. It is there for scikit-learn's pipelines.

        Returns
        -------
        (n, dimensions) float32 array
            The short vectors.
        """
        return self.fit(x).transform(x)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return a name for each dimension.

        Parameters
        ----------
        input_features : None
            Ignored. It is there for scikit-learn's pipelines.

        Returns
        -------
        (dimensions,) array of str
            "component0", "component1" and so on.
        """
        return np.array([f"component{number}" for number in range(self.dimensions)], object)

    @property
    def _metric(self) -> Metric:
        """The metric of the fitted vectors."""
        return Metric() if self._source is None else metric_of(self._source["settings"])

    @property
    def _width(self) -> int:
        """The number of columns in the fitted vectors."""
        return self._metric.width or len(self.mean_) // (1 if self._roots else _FEATURE_MAP.size)

    def _check_store(self, store: Store) -> None:
        """Raise ValueError unless the store's rows were made as the fitted ones were."""
        self._require_fit()
        # `_source` has the fitted store's settings and revision. It is None after fitting on an array.
        if store.metric.width != self._width or self._source not in (None, _source_of(store)):
            raise ValueError(
                f"The embedding was fitted on other descriptors than those of {store.path}. Fit a new one."
            )

    def descriptor(self, **run: Any) -> Descriptor:
        """Return the descriptor of the store that this was fitted on, to describe new images with.

        Parameters
        ----------
        **run
            Settings that change no vector, such as `device` and `n_jobs`.

        Returns
        -------
        Descriptor
            An estimator whose vectors `transform` takes.
        """
        self._require_fit()
        if self._source is None:
            raise ValueError("This embedding was fitted on an array, so its descriptor is not known.")
        descriptor = from_settings(self._source["settings"], **run)
        if descriptor.revision != self._source["revision"]:
            raise ValueError(
                "This embedding was fitted on another revision of its descriptor. Extract and export again."
            )
        descriptor._requires_masks = self._reading.get("requires_masks", False)
        descriptor._value_ranges = {
            series: (low, high) for series, (low, high) in self._reading.get("value_ranges", {}).items()
        }
        return descriptor

    def save(self, file: str | os.PathLike, *, overwrite: bool = False) -> None:
        """Write the fitted embedding as an `.npz` file, without pickle.

        Parameters
        ----------
        file : path
            Where to write.
        overwrite : bool
            Replace an existing file even if fhdgpu did not write it, or it has been edited since.
        """
        self._require_fit()
        arrays = {
            **(self._roots._asdict() if self._roots else {}),
            "mean": self.mean_,
            "components": self.components_,
        }
        with output_file(file, overwrite) as out:
            write_arrays(out, _KIND, {"source": self._source, "reading": self._reading}, arrays)

    @classmethod
    def load(cls, file: str | os.PathLike) -> Self:
        """Read an embedding that `save` or `export` wrote.

        Parameters
        ----------
        file : path
            The `.npz` file.

        Returns
        -------
        Embedding
            The fitted embedding.
        """
        header, arrays = read_arrays(file, _KIND)
        embedding = cls(len(arrays["components"]))
        embedding._roots = RootMap(arrays["offsets"], arrays["scales"]) if "offsets" in arrays else None
        embedding._reading = header.get("reading", {})
        embedding._source = header["source"]
        embedding.mean_ = arrays["mean"]
        embedding.components_ = arrays["components"]
        return embedding

    def _require_fit(self) -> None:
        """Raise an error unless the embedding has been fitted or loaded."""
        self._require_fitted("This embedding is not fitted yet: call `fit(store)` first.")


def _features_of(
    vectors: np.ndarray, metric: Metric, roots: RootMap | None, n_jobs: int | None
) -> np.ndarray:
    """Return the features of vectors on the host: by `roots` if it is given, and else those for the metric."""
    if roots:
        return roots(vectors)
    signed = metric.signed_columns(vectors.shape[1])
    unsigned = vectors[:, : signed.start].astype(np.float32, copy=False)
    features = chi2_features(unsigned, _FEATURE_MAP.error, device="cpu", n_jobs=n_jobs)
    if signed.start == signed.stop:
        return features
    weight = float(Comparator(metric, vectors.shape[1]).formula.column_weights()[-1])
    # Float64 values stay so until they are centered, since they may differ only in their last digits.
    values = vectors[:, signed].astype(float_type(vectors), copy=False)
    return np.hstack([features, values * (weight / metric.scale) ** 0.5])


def _feature_scales(metric: Metric, weights: dict[str, float]) -> np.ndarray:
    """Return the float32 factor by which these weights of the metric's parts change each feature."""
    tuned, own = (Comparator(metric, metric.width or 0, weights=one).formula for one in (weights, None))
    scales = np.sqrt(tuned.column_weights() / own.column_weights(), dtype=np.float32)
    unsigned, signed = np.split(scales, [metric.signed_columns(len(scales)).start])
    return np.append(np.tile(unsigned, 1 if metric.distance == "l1" else _FEATURE_MAP.size), signed)


def _is_store(x: Any) -> bool:
    """Return whether an argument is a store or its path, as opposed to an array."""
    return isinstance(x, Store | str | os.PathLike)


def _source_of(store: Store) -> dict[str, Any]:
    """Return all that decided a store's vectors."""
    return {"settings": store.settings, "revision": store.manifest.revision}


def _sample_ids(n_rows: int, width: int) -> np.ndarray:
    """Return the ids of the rows that an embedding is fitted on."""
    return sample_ids(n_rows, min(_SAMPLE_ROWS, _SAMPLE_VALUES // max(width, 1)))
