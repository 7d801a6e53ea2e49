"""What the detector reports."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np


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
        The confidence that it is there, from 0.5 to 1. With `verify=False` it is the paper's score instead:
        1 − the Compass distance, lowered by the share that better detections hold.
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
        From 0 to 1, how well the view's detail and outline match the scene; 0 with `verify=False`.
    transform : (3, 3) float64
        The homography from (x, y, 1) in the view's image to the scene, as `cv2.warpPerspective` takes it.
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
    transform: np.ndarray = field(repr=False)

    @property
    def corners(self) -> tuple[int, int, int, int]:
        left, top, width, height = self.box
        return left, top, left + width, top + height


class Findings(NamedTuple):
    """The outcome of searching a scene.

    Attributes
    ----------
    detections : list of Detection
        Best score first.
    closest : Detection or None
        The best candidate that was rejected, elsewhere than on a detection.
    reason : str
        Why `closest` was rejected, or why there is none.
    """

    detections: list[Detection]
    closest: Detection | None
    reason: str
