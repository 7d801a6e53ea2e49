"""Combining what verification measures into one score, and into the reason for a low score.

The score is the product of two probabilities: that the match of detail and contour is no accident, and that the colors
are this object's rather than those of a variant with the same print. The weights of the first started from a logistic
regression on candidates from the sets shelf, ycb, leds and clips, and from synthetic scenes of COIL.
"""

import math
from dataclasses import dataclass
from functools import cached_property

from ..imaging.transforms import Pose
from .homographies import TemplateMatch
from .light import ColorMatch

#: Candidates with a lower score are rejected.
MIN_SCORE = 0.5
#: The square root of an object's area in a scene from which it is compared at the finest resolution.
MIN_FINE_SIZE = 45
#: From this agreement of raw colors on, photographs and wrong objects hardly ever matched a view of COIL.
RAW_MATCH = 0.5

_FULL_RESOLUTION_SIZE = 64  # Smaller objects have fewer pixels than the finest comparison uses.
_FEW_VIEWS = 100
_SIMILARITY_STRETCH = 1e-3  # A pose with less stretch is a similarity transform.


@dataclass(frozen=True, eq=False)
class VerifiedPose:
    """A view in its final pose, with all the evidence that the scene shows it there. Agreements run from 0 to 1."""

    view: int
    pose: Pose  # from object coordinates into the scene
    match: TemplateMatch  # at the finest resolution that the object's size allows
    colors: ColorMatch
    agreement: float  # of detail and contour, at that resolution
    medium_agreement: float  # the same at the medium resolution, which forgives a change of viewpoint
    raw_agreement: float  # of colors without any change of light, if the pose came from regions; otherwise 0
    contour_length: float  # the view's, relative to a square's of the same area
    n_views: int  # how many views this one was chosen from
    lacks_color: bool  # The view has colors, but the scene has none.

    @cached_property
    def score(self) -> float:
        """The confidence that the view is there, which may be low."""
        return score_and_doubt(self)[0]


def score_and_doubt(evidence: VerifiedPose) -> tuple[float, str]:
    """Return the confidence that the view is there, and a phrase for the user on what speaks most against it."""
    match_odds = _match_log_odds(evidence)
    size_penalty = _size_penalty(evidence.pose.size)
    pose_penalty = _pose_penalty(evidence)
    # Without matching corners, a large change of light could make any color the view's.
    light_penalty = 0.45 * evidence.colors.light.magnitude**2 / (1 + evidence.match.corners)
    is_no_accident = _logistic(match_odds - size_penalty - light_penalty - pose_penalty)
    has_right_colors = _logistic(30 * (evidence.colors.chroma - _required_chroma(evidence)))

    if match_odds > 0 and has_right_colors < is_no_accident:
        doubt = f"the colors differ on {1 - evidence.colors.chroma:.0%} of it"
    elif match_odds > 2 and light_penalty > max(size_penalty, pose_penalty):
        doubt = "its colors are further from the view's than light explains"
    elif match_odds > 2 and size_penalty > pose_penalty:
        doubt = "it is too small to be sure of"
    else:
        doubt = f"its detail and contour agree with the view by only {evidence.agreement:.0%}"
    return is_no_accident * has_right_colors, doubt


def _match_log_odds(evidence: VerifiedPose) -> float:
    """Return the log-odds that such a match is no accident, before the penalties for size, pose and light."""
    if evidence.raw_agreement >= RAW_MATCH:
        source_term = 5.0
    else:
        # The more views there are, the better the right one fits, and the better wrong ones fit too.
        source_term = -min(0.33 * math.log(max(evidence.n_views / _FEW_VIEWS, 1)) ** 2, 4.3)
    return (
        8.5 * evidence.agreement
        + 4 * evidence.medium_agreement
        + 12 * max(evidence.agreement - 0.65, 0)
        + 2.6 * math.log1p(evidence.match.corners)
        + 3 * evidence.match.contour * min(evidence.contour_length, 2)
        + min(4 * max(evidence.colors.contrast_to_error - 1.6, 0), 3)
        + source_term
        - 2.5 * evidence.lacks_color
        - 10.4
    )


def _size_penalty(size: float) -> float:
    """Return the log-odds against a small object. Of a scene's many small patches, some always resemble a view."""
    return min(
        6 * math.log(max(_FULL_RESOLUTION_SIZE / size, 1)),
        2.1 + 2.5 * math.log(max(MIN_FINE_SIZE / size, 1)),
    )


def _pose_penalty(evidence: VerifiedPose) -> float:
    """Return the log-odds against an object that is cut off by the frame, stretched or mirrored."""
    cut_off = 1 - evidence.match.visible
    stretch = evidence.pose.stretch
    penalty = 1.5 * cut_off + 1.5 * stretch + 1.2 * evidence.pose.mirrored
    # What the frame leaves of an object can be stretched to fit much, so both together count far more.
    return penalty + 45 * cut_off * max(stretch - 0.12, 0)


def _required_chroma(evidence: VerifiedPose) -> float:
    """Return the fraction of the object whose hue and saturation must agree with the view's.

    A changed or hidden part spoils detail, luminance and color alike, while a variant of a product differs in color
    alone. So the fraction may fall only a little short of the other two.
    """
    always = 0.55
    if evidence.raw_agreement >= RAW_MATCH:
        return always
    by_luminance = min(evidence.colors.luminance - 0.05, 0.66)
    by_detail = evidence.match.detail - 0.15
    return max(always, by_luminance, by_detail)


def match_quality(evidence: VerifiedPose) -> float:
    """Return the value that decides between overlapping candidates. Scores cannot, as look-alikes' are all near 1."""
    pose = evidence.pose
    return (
        evidence.agreement
        + 0.5 * evidence.medium_agreement
        + 0.7 * evidence.colors.chroma
        + 0.3 * evidence.colors.luminance
        + 0.2 * evidence.raw_agreement * (evidence.raw_agreement >= RAW_MATCH)
        + 0.2 * math.log(pose.size)
        - 0.2 * pose.stretch
        # A homography always fits a little better than a similarity, even where the similarity is the truth.
        - 0.04 * (pose.stretch > _SIMILARITY_STRETCH)
        - 0.05 * evidence.colors.light.magnitude
        - 0.02 * pose.mirrored
    )


def _logistic(log_odds: float) -> float:
    """Return the probability that has these log-odds, by a formula that cannot overflow."""
    return (1 + math.tanh(log_odds / 2)) / 2
