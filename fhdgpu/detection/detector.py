"""The detector, and what it finds."""

import copy
import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import cv2
import numpy as np

from ..backends import beside_arguments, like, to_host, use_device
from ..descriptors import Compass, Estimator
from ..images import ImageList, load_argument, pack, template_of
from ..labels import image_labels, store_labels
from ..layers import check_range
from ..store import Store, as_store
from .estimation import estimate
from .memory import Memory
from .recognition import Recognition
from .selection import Hypothesis, select

_SECONDS_PER_PIXEL = 3e-7  # of the stages that a GPU can take


@dataclass(frozen=True, eq=False)
class Detection:
    """A known object in a scene.

    Attributes
    ----------
    label
        As given to `fit`.
    mask : (H, W) bool
        The pixels that show it.
    score : float
        1 − the Compass distance to its object's best view, lowered by the share that better detections hold.
    angle, scale, mirrored : float, float and bool
        It looks like the view, mirrored left to right if `mirrored`, then turned counter-clockwise by
        this many degrees, at this many times its size.
    view : int
        That view's position among those given to `fit`.
    box : tuple of int
        The mask's left, top, width and height.
    corners : tuple of int
        Its left, top, right and bottom, as `kind="boxes"` takes them.
    agreement : float
        From 0 to 1, how well the view matches pixel by pixel; 0 if only descriptors vouch for it.
    """

    label: Any
    mask: Any = field(repr=False)
    score: float
    angle: float
    scale: float
    mirrored: bool
    view: int
    box: tuple[int, int, int, int]
    agreement: float

    @property
    def corners(self) -> tuple[int, int, int, int]:
        left, top, width, height = self.box
        return left, top, left + width, top + height


class Detector(Estimator):
    """Finds known objects in scenes, by the MEMORI method.

    Parameters
    ----------
    compass : Compass, optional
        Describes the views, and says how to find the object in each.
    scales : (float, float), optional
        The least and greatest size of an object against its views; estimated by default.
    verify : bool
        Lay the views over each hypothesis, which finds objects on photographs and partly hidden ones.
        Otherwise descriptors alone decide, as in the paper.
    least_agreement : float
        From 0 to 1: how well a view must match to confirm a hypothesis.
    device : "auto", "cpu", "cuda" or "cuda:N"
    n_jobs : int, optional
        CPU threads; all cores by default.

    Attributes
    ----------
    estimates_ : Estimates
        The invariance domain, feature set, area limits and thresholds that `fit` found.

    Examples
    --------
    >>> from skimage import data
    >>> view = np.dstack([data.astronaut()[40:200:2, 140:300:2], np.full((80, 80), 255, np.uint8)])
    >>> scene = np.full((200, 200, 3), (40, 160, 90), np.uint8)
    >>> scene[50:130, 90:170] = np.rot90(view[..., :3])
    >>> [found] = Detector(Compass(object="whole")).fit([view], ["face"]).detect(scene)
    >>> found.label, round(found.angle), found.box
    ('face', 90, (90, 50, 80, 80))
    """

    def __init__(
        self,
        compass: Compass | None = None,
        *,
        scales: tuple[float, float] | None = None,
        verify: bool = True,
        least_agreement: float = 0.5,
        device: str = "auto",
        n_jobs: int | None = None,
    ) -> None:
        self.compass = compass
        self.scales = scales
        self.verify = verify
        self.least_agreement = least_agreement
        self.device = device
        self.n_jobs = n_jobs

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "estimates_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = True
        tags.target_tags.required = True
        return tags

    def _checked_scales(self) -> tuple[float, float] | None:
        if self.scales is None:
            return None
        if not isinstance(self.scales, Sequence | np.ndarray) or len(self.scales) != 2:
            raise ValueError(f"scales must be a least and a greatest scale, not {self.scales!r}.")
        check_range("The least scale", self.scales[0], 0.1, 4)
        check_range("The greatest scale", self.scales[1], self.scales[0], 4)
        return float(self.scales[0]), float(self.scales[1])

    def fit(
        self,
        views: Any,
        labels: Any,
        *,
        file_column: str | int | None = None,
        label_column: str | int | None = None,
    ) -> Self:
        """Learn the objects.

        Parameters
        ----------
        views : list, 4-D array, Store, or a store's path
            Pictures of one object each, as `Compass.transform` takes them; or a store of Compass
            vectors, whose pictures are then read as scenes need them.
        labels : list, dict, Series, DataFrame or CSV file
            Each view's object, in order or by the view's file name. Views with no label, None or NaN are
            left out.
        file_column, label_column : str or int, optional
            A table's columns, each by its heading or its number from 1. By default they are recognized.
        """
        scales, run = self._checked_scales(), {"device": self.device, "n_jobs": self.n_jobs}
        check_range("least_agreement", self.least_agreement, 0, 1)
        if not isinstance(self.compass, Compass | None):
            raise ValueError(f"compass must be a `Compass` or None, not {self.compass!r}.")
        if labels is None:
            raise ValueError("labels must be a list, with one label for each view.")
        columns = {"file_column": file_column, "label_column": label_column}
        if isinstance(views, Store | str | os.PathLike):
            store = as_store(views)
            labels = store_labels(store, labels, **columns)
            memory = Memory.of_store(store, labels, **run)
        else:
            compass = copy.copy(self.compass or Compass()).set_params(**run)
            images = ImageList.of(views, compass.channel_axis)
            labels = image_labels(images, labels, **columns)
            memory = Memory.of_images(compass, images, labels)
        if n_unlabelled := labels.count(None):
            logging.getLogger("fhdgpu").warning(
                "Left out %d of %d views for want of a label.", n_unlabelled, len(labels)
            )
        with use_device(self.device, None, 1.0) as backend:
            self.estimates_, self._memory = estimate(backend, memory, scales), memory
        return self

    @beside_arguments
    def detect(self, scene: Any) -> list[Detection]:
        """The known objects in a scene, best score first.

        Parameters
        ----------
        scene : path, array, PIL image or Masked
            Pixels that are transparent, or outside the mask, take no part. Masks come back as the same
            kind of array.
        """
        self._require_fitted("This Detector knows no objects yet. Call `fit(views, labels)` first.")
        check_range("least_agreement", self.least_agreement, 0, 1)
        stack = load_argument(scene, "scene")
        model, estimates, shape = template_of(scene), self.estimates_, stack.rgb.shape[1:3]
        with use_device(self.device, model, stack.n_pixels * _SECONDS_PER_PIXEL) as backend:
            pictures = pack(backend, [stack])
            reduced = np.maximum(np.rint(np.divide([shape], self._memory.library.reduction)), 1).astype(
                np.int64
            )
            pixels = backend.resample(pictures.pixels, pictures.masks, np.array([[0, 0, *shape]]), reduced)
            if np.count_nonzero(to_host(pixels.values[:, 3])) < estimates.rules.least_area:
                return []
            recognition = Recognition(backend, self._memory, estimates, pixels)
            found = (
                recognition.verified(self.least_agreement) if self.verify else recognition.by_descriptors()
            )
        chosen = select(found, tuple(reduced[0]), estimates.tolerated_scales, estimates.most_distance)
        return [self._detection(one, tuple(reduced[0]), shape, model) for one in chosen]

    def _detection(
        self, one: Hypothesis, reduced: tuple[int, ...], shape: tuple[int, ...], model: Any
    ) -> Detection:
        small = np.zeros(reduced, np.uint8)
        small[one.window] = one.mask * np.uint8(255)
        mask = cv2.resize(small, shape[::-1], interpolation=cv2.INTER_LINEAR) > 127
        left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
        placement, memory = one.placement, self._memory
        return Detection(
            memory.labels[one.view], like(mask, model), one.score, placement.angle, placement.scale,
            placement.mirrored, int(memory.positions[one.view]), (left, top, width, height), one.agreement,
        )  # fmt: skip
