"""The score: one logistic model over a few measures of a verified pose, and the reason for a low score.

`python -m bench.detection_score` fits the weights, and prints them in the form that they have here.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from ..imaging.transforms import Pose
from .light import ColorMatch


class Measures(NamedTuple):
    """The evidence that a scene shows a view in a pose.

    A view's *plainness* is the fraction of it that has no detail, times its contour's length against a square's, up to
    2. A plain view's contour says much, and its keypoints little, since one bare corner is like another.
    """

    agreement: float  # from 0 to 1: how well the view's detail and contour match
    shape: float  # the squared fraction of the contour that has an edge along it, times the view's plainness
    keypoints: float  # log(1 + the weight of the agreeing keypoint matches) / (1 + plainness)
    landmarks: float  # log(1 + the number of landmarks that match closely) * (1 − ambiguity)
    light: float  # how unusual a change of light the colors need, as its `magnitude` squared
    #: the fraction by which the colors agree less than the rest, as those of a product's variant do
    recolored: float
    visible: float  # the fraction of the view that is inside the scene


WEIGHTS = Measures(
    agreement=7.38, shape=4.5, keypoints=1.77, landmarks=2.01, light=-0.19, recolored=-40.59, visible=1.79
)
INTERCEPT = -8.29


def pose_prior(pose: Pose) -> float:
    """Return the log-odds of a pose against an upright or rotated one. They are stated, and not fitted.

    Photographs hardly ever show a mirror image, and seldom a steep slant, under which a simple shape fits many others.
    """
    return -2.0 * pose.mirrored - 2.0 * pose.stretch


@dataclass(frozen=True, eq=False)
class VerifiedPose:
    """A view in its final pose, with the evidence that the scene shows it there."""

    view: int
    pose: Pose  # from object coordinates into the scene
    measures: Measures
    ambiguity: float  # the best agreement a little beside that place. Stripes and plain faces fit there too.
    contour: float  # as in `TemplateMatch`
    colors: ColorMatch

    @cached_property
    def log_odds(self) -> float:
        """The log-odds that the view is there. They also rank look-alikes, whose scores are all near 1."""
        return float(np.dot(WEIGHTS, self.measures)) + INTERCEPT + pose_prior(self.pose)

    @cached_property
    def score(self) -> float:
        """The confidence that the view is there, which may be low."""
        return float(expit(self.log_odds))

    @property
    def doubt(self) -> str:
        """A phrase for the user on the measure that costs the most against a perfect match's."""
        own = self.measures
        costs = {
            f"its detail and contour agree with the view by only {own.agreement:.0%}": (
                WEIGHTS.agreement * (1 - own.agreement)
            ),
            "its colors differ from the view's by more than light explains": (
                -WEIGHTS.light * own.light - WEIGHTS.recolored * own.recolored
            ),
        }
        return max(costs, key=costs.__getitem__)
