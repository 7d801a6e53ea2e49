"""`Classifier`, the scikit-learn estimator that classifies images."""

import copy
import os
from pathlib import Path
from typing import Any, Self

import numpy as np

from ..descriptors import FHD, Descriptor, from_settings, to_settings
from ..descriptors.estimator import Estimator
from ..distances import Metric, as_rows, checked_rows
from ..images import ImageList
from ..labels import image_labels, store_labels
from ..runtime import as_array, on_gpu_of_arguments, to_host
from ..search import Index
from ..store import Store, as_store
from .model import Predictions, VectorClassifier
from .novelty import REJECT_RATE, check_reject_rate
from .training import Progress
from .vectors import are_vectors, index_of_vectors


class Classifier(Estimator):
    """Classify images by kernel ridge regression on the vectors of a descriptor, or classify any vectors.

    The weights of the descriptor's parts, the kernel's width, the ridge and the confidence are all fitted by
    leave-one-out cross-validation, so there is nothing to tune.

    Parameters
    ----------
    descriptor : FHD or another descriptor, optional
        The descriptor that turns images into vectors. By default it is a store's own, or else `FHD()`.
    metric : "cosine", "euclidean", "chi2", "l1" or Metric, optional
        The distance between vectors that come without a descriptor. By default it is Euclidean, unless they have the
        width of `FHD()` and no negative value.
    invariance : {"none", "mirror", "rotation", "both"}
        The changes of pose to disregard altogether. With "none", the labelled images decide how much the pose matters.
    reject_rate : float
        The fraction of the known classes' images that are called unknown, from 0 to 0.5. A larger rate finds
        more images of other classes, and 0 calls none unknown.
    device : str
        Where to compute: "auto", "cpu", "cuda" or "cuda:N".
    n_jobs : int, optional
        The number of CPU threads. By default all cores are used.

    Attributes
    ----------
    classes_ : numpy.ndarray
        The sorted class labels.
    descriptor_ : FHD, another descriptor or None
        The fitted descriptor that is applied to queries. That of a store made with masks refuses a query without one,
        until its `object` is set with `set_params`. It is None for vectors from elsewhere.
    part_weights_ : dict
        The fraction of the mean squared distance between two images that each part of the vector contributes, as
        cross-validation chose it.

    References
    ----------
    Rasmussen and Williams, Gaussian Processes for Machine Learning, 2006, section 5.4.2, gives the closed form of
    leave-one-out cross-validation.

    Examples
    --------
    >>> import numpy as np
    >>> import fhdgpu
    >>> def square(color):
    ...     return np.pad(np.full((20, 20, 3), color, np.uint8), ((8, 8), (8, 8), (0, 0)))
    >>> classifier = fhdgpu.Classifier().fit([square((250, 40, 40)), square((40, 40, 250))], ["red", "blue"])
    >>> classifier.predict([square((230, 50, 50))]).tolist()
    ['red']
    """

    def __init__(
        self,
        descriptor: Descriptor | None = None,
        *,
        metric: Metric | str | None = None,
        invariance: str = "none",
        reject_rate: float = REJECT_RATE,
        device: str = "auto",
        n_jobs: int | None = None,
    ) -> None:
        self.descriptor = descriptor
        self.metric = metric
        self.invariance = invariance
        self.reject_rate = reject_rate
        self.device = device
        self.n_jobs = n_jobs

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "classes_")

    def __sklearn_tags__(self) -> Any:
        """Tell scikit-learn that this estimator is a classifier, so that it stratifies folds by class."""
        from sklearn.utils import ClassifierTags

        tags = super().__sklearn_tags__()
        tags.estimator_type = "classifier"
        tags.classifier_tags = ClassifierTags()
        tags.target_tags.required = True
        return tags

    @on_gpu_of_arguments
    def fit(
        self,
        images: Any,
        labels: Any = None,
        *,
        label_pattern: str | None = None,
        file_column: str | int | None = None,
        label_column: str | int | None = None,
        progress: Progress | None = None,
    ) -> Self:
        """Learn the classes from labelled images.

        A store keeps the fitted classifier, so the same call later only reads it.

        Parameters
        ----------
        images : images, array, Store or path
            Images as `FHD.transform` takes them, their (n, width) vectors, or a store.
        labels : sequence, path, DataFrame, Series or dict, optional
            One class label for each image, or a table of file names and class labels. By default these are the names
            of the images' folders. Images whose class label is missing, None or NaN are left out.
        label_pattern : str, optional
            A regular expression whose first group, in an image's path, is its class label.
        file_column, label_column : str or int, optional
            The columns of a table of labels, each by its heading or its number from 1. By default they are detected.
        progress : callable, optional
            It is called with the number of steps that are done and their total.

        Returns
        -------
        Classifier
            This classifier, fitted.
        """
        check_reject_rate(self.reject_rate)
        if not isinstance(self.descriptor, Descriptor | None):
            raise ValueError(f"descriptor must give vectors, as `FHD()` does, but is {self.descriptor!r}.")
        options = {"label_pattern": label_pattern, "file_column": file_column, "label_column": label_column}
        store = as_store(images) if _is_store(images) else None
        if self.metric is not None and (self.descriptor is not None or not are_vectors(images)):
            raise ValueError("`metric` is for vectors alone. A descriptor or a store has its own.")
        if store is None:
            descriptor, index, names = self._describe_training_images(images, labels, options)
        else:
            descriptor = self._descriptor_of(store)
            index = store.index(device=self.device, n_jobs=self.n_jobs)
            names = store_labels(store, labels, **options)
        self._model = VectorClassifier(index, names, self.invariance, progress, store)
        if descriptor is not None:
            self._revision = descriptor.revision if store is None else store.manifest.revision
            descriptor.set_output(transform="default")
        self.descriptor_ = descriptor
        self.part_weights_ = self._model.part_weights
        self.classes_ = self._model.data.classes
        return self

    def predict(self, images: Any, *, unknown: Any = None) -> np.ndarray:
        """Return the likeliest class label of each image.

        Parameters
        ----------
        images : images, array, Store or path
            Images, their (n, width) vectors, or a store that was made with the same settings.
        unknown : object, optional
            The class label for an image that fits no known class. By default every image gets a known class.

        Returns
        -------
        numpy.ndarray of shape (n,)
            One of `classes_`, or `unknown`, for each image.
        """
        found = self.classify(images)
        if unknown is None:
            return found.labels
        labels = found.labels.astype(object)
        labels[found.is_unknown] = unknown
        return labels

    @on_gpu_of_arguments
    def predict_proba(self, images: Any) -> np.ndarray:
        """Return the probability of each class for each image, given that the image is of a known class.

        Parameters
        ----------
        images : images, array, Store or path
            Images, their (n, width) vectors, or a store that was made with the same settings.

        Returns
        -------
        numpy.ndarray of shape (n, classes)
            The columns follow `classes_`, and each row sums to 1. The confidences of `classify` are lower, by the
            chance that no class fits.
        """
        vectors = self._vectors(images)
        return self._model.probabilities(vectors, self.device, self.n_jobs)

    def score(self, images: Any, labels: Any, sample_weight: Any = None) -> float:
        """Return the accuracy of `predict` on labelled images.

        Parameters
        ----------
        images : images, array, Store or path
            Images, their (n, width) vectors, or a store that was made with the same settings.
        labels : sequence
            The true class label of each image.
        sample_weight : sequence of float, optional
            The weight of each image. By default all weigh the same.

        Returns
        -------
        float
            The fraction of the images that are classified correctly.
        """
        predicted = self.predict(images).tolist()
        truth = image_labels(ImageList((), len(predicted)), labels)
        is_right = [guess == label for guess, label in zip(predicted, truth, strict=True)]
        return float(np.average(is_right, weights=sample_weight))

    @on_gpu_of_arguments
    def classify(self, images: Any, *, progress: Progress | None = None) -> Predictions:
        """Classify each image, with a confidence, a runner-up, its nearest labelled image and whether it is unknown.

        Parameters
        ----------
        images : images, array, Store or path
            Images, their (n, width) vectors, or a store that was made with the same settings.
        progress : callable, optional
            It is called with the number of images that are done and their total.

        Returns
        -------
        Predictions
            Each attribute has one entry for each image.
        """
        vectors = self._vectors(images)
        return self._model.predict(vectors, self.reject_rate, self.device, self.n_jobs, progress)

    def _run_settings(self) -> dict[str, Any]:
        """Return the descriptor's parameters for running, such as its device, overridden by this classifier's own."""
        given = {} if self.descriptor is None else self.descriptor.get_params(deep=False)
        run = {name: given[name] for name in Descriptor._RUN_PARAMETERS if name in given}
        if self.device != "auto":
            run["device"] = self.device
        if self.n_jobs is not None:
            run["n_jobs"] = self.n_jobs
        return run

    def _descriptor_of(self, store: Store) -> Descriptor | None:
        """Return the descriptor that made a store's rows, or None if they were imported."""
        if self.descriptor is not None and not _has_settings_of(self.descriptor, store):
            raise ValueError(f"{store.path} was made by another descriptor. Leave `descriptor` out.")
        if store.is_imported:
            return None
        run = self._run_settings()
        # A store cannot keep a network's module.
        if self.descriptor is not None and "model" in store.settings:
            run["model"] = self.descriptor.get_params()["model"]
        descriptor = from_settings(store.settings, **run)
        # A store of another revision cannot describe new images, but its classifier still takes vectors.
        return store.descriptor(**run) if descriptor.revision == store.manifest.revision else descriptor

    def _describe_training_images(
        self, images: Any, labels: Any, label_options: dict[str, Any]
    ) -> tuple[Descriptor | None, Index, list[Any]]:
        """Return a fitted copy of any descriptor, an index of the images' vectors, and their class labels."""
        descriptor = FHD() if self.descriptor is None else copy.deepcopy(self.descriptor)
        descriptor.set_params(**self._run_settings()).set_output(transform="default")
        if are_vectors(images):
            metric = self.metric if self.descriptor is None else descriptor.metric
            index = index_of_vectors(images, "images", metric, device=self.device, n_jobs=self.n_jobs)
            names = image_labels(ImageList((), len(index)), labels, **label_options)
            return descriptor if index.metric == descriptor.metric else None, index, names
        listed = ImageList.of(images, descriptor.channel_axis)
        names = image_labels(listed, labels, **label_options)
        vectors = to_host(as_array(descriptor.fit_transform(listed)))
        return descriptor, Index(vectors, descriptor.metric, device=self.device, n_jobs=self.n_jobs), names

    def _vectors(self, images: Any) -> np.ndarray:
        """Return the (n, width) vectors of queries on the host, whether they come as images, vectors or a store."""
        self._require_fitted("This classifier is not fitted yet: call `fit(images, labels)` first.")
        if self.descriptor_ is None and _is_store(images):
            images = as_store(images).vectors()
        if are_vectors(images):
            index = self._model.data.index
            if (rows := as_rows(images, "images")).shape[1] != index.width:
                raise ValueError(f"Vectors must have {index.width} columns. For one image, pass `[image]`.")
            return to_host(checked_rows(rows, "images", index.metric))
        if self.descriptor_ is None:
            raise ValueError(
                "This classifier was fitted on vectors from elsewhere, so it takes a matrix of those."
            )
        if _is_store(images):
            store = as_store(images)
            if not _has_settings_of(self.descriptor_, store) or store.manifest.revision != self._revision:
                raise ValueError(f"{store.path} was made with other settings than the classifier's images.")
            ranges = store.manifest.value_ranges
            if any(ranges.get(series, own) != own for series, own in self.descriptor_._value_ranges.items()):
                raise ValueError(
                    f"{store.path} has another range for its 16-bit or float images than the classifier's images. "
                    "Pass the images themselves."
                )
            self.descriptor_._check_masks(np.arange(len(store)), store._row_sources(), store.path_of)
            return store.vectors()
        if self.descriptor_.revision != self._revision:
            raise ValueError(
                "This classifier was fitted on another revision of its descriptor. Extract a new store, and fit again."
            )
        return to_host(as_array(self.descriptor_.transform(images)))


def _is_store(images: Any) -> bool:
    """Return whether `images` stands for a store. The path of one image file is left for `ImageList` to refuse."""
    return isinstance(images, Store) or (isinstance(images, str | os.PathLike) and not Path(images).is_file())


def _has_settings_of(descriptor: Descriptor, store: Store) -> bool:
    """Return whether a descriptor has the settings that the store's vectors were made with.

    A network is known by its fingerprint, wherever its `model` is now.
    """
    if store.is_imported:
        return False
    given, stored = (
        to_settings(one) | {"model": None} for one in (descriptor, from_settings(store.settings))
    )
    return given == stored
