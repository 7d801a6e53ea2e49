"""From what verification measures to one score, and to the reason for a low one.

The score is the product of two probabilities: that the likeness of detail and outline is no accident, and that the
colors are this object's rather than a sister product's. The weights of the first started from a logistic regression
on candidates from the sets shelf, ycb, leds and clips, and from synthetic scenes of COIL.
"""

import math
from typing import NamedTuple

#: Candidates with a lower score are rejected.
LEAST_SCORE = 0.5
#: The square root of an object's area from which a scene has the pixels for the finest comparison.
FINE_SIZE = 45
#: From this agreement of unchanged colors, photographs and wrong objects hardly ever matched a view of COIL.
RAW_MATCH = 0.5
_FULL_SIZE = 64  # from which that comparison has all its pixels

# A changed or hidden part spoils detail, luminance and color alike, while a sister product differs in color alone.
# So the share of agreeing colors may fall only this far short of the other two, and within these limits.
_SHORT_OF_DETAIL, _SHORT_OF_TONE = 0.15, 0.05
_LEAST_CHROMA, _ENOUGH_CHROMA = 0.55, 0.66
_CHROMA_SHARPNESS = 30
_FEW_VIEWS = 100
_NO_STRETCH = 1e-3


class Evidence(NamedTuple):
    """What is known of a view in a pose. Agreements and shares are from 0 to 1."""

    medium: float  # the agreement at the medium resolution, which forgives a change of viewpoint
    fine: float  # the agreement at the finest resolution that the scene allows
    detail: float  # this and the next three are the `Likeness` at that resolution
    landmarks: float
    outline: float
    seen: float
    outline_length: float  # against a square's of the same area
    size: float  # this and the next two are the `Pose`'s
    stretch: float
    mirrored: bool
    chroma: float  # this and the next two are the `ColorMatch`'s
    tone: float
    closeness: float
    strangeness: float  # of the `Light`
    raw: float  # the agreement of unchanged colors, if the pose came from regions; else 0
    n_views: int  # that the view was chosen from
    lacks_color: bool  # the view has colors, but the scene has none


def judge(evidence: Evidence) -> tuple[float, str]:
    """Return the confidence that the view is there, and what speaks most against it."""
    # All of these are log-odds. The more views there are, the better the right one fits, and so do wrong ones.
    choice = min(0.33 * math.log(max(evidence.n_views / _FEW_VIEWS, 1)) ** 2, 4.3)
    likeness = (
        8.5 * evidence.fine
        + 4 * evidence.medium
        + 12 * max(evidence.fine - 0.65, 0)
        + 2.6 * math.log1p(evidence.landmarks)
        + 3 * evidence.outline * min(evidence.outline_length, 2)
        + min(4 * max(evidence.closeness - 1.6, 0), 3)
        + (5 if evidence.raw >= RAW_MATCH else -choice)
        - 2.5 * evidence.lacks_color
        - 10.4
    )
    # Of a scene's many small patches, some always resemble a view.
    smallness = min(
        6 * math.log(max(_FULL_SIZE / evidence.size, 1)),
        2.1 + 2.5 * math.log(max(FINE_SIZE / evidence.size, 1)),
    )
    # Without landmarks, a change of light could turn any color into the view's.
    strange_light = 0.45 * evidence.strangeness**2 / (1 + evidence.landmarks)
    odd_pose = 1.5 * (1 - evidence.seen) + 1.5 * evidence.stretch + 1.2 * evidence.mirrored
    # What is left of an object that the frame cuts can be stretched to fit much.
    odd_pose += 45 * (1 - evidence.seen) * max(evidence.stretch - 0.12, 0)
    least_chroma = max(
        _LEAST_CHROMA, min(evidence.tone - _SHORT_OF_TONE, _ENOUGH_CHROMA), evidence.detail - _SHORT_OF_DETAIL
    )
    if evidence.raw >= RAW_MATCH:
        least_chroma = _LEAST_CHROMA

    is_no_accident = _probability(likeness - smallness - strange_light - odd_pose)
    has_its_colors = _probability(_CHROMA_SHARPNESS * (evidence.chroma - least_chroma))
    if likeness > 0 and has_its_colors < is_no_accident:
        doubt = f"the colors differ on {1 - evidence.chroma:.0%} of it"
    elif likeness > 2 and strange_light > max(smallness, odd_pose):
        doubt = "its colors are further from the view's than light explains"
    elif likeness > 2 and smallness > odd_pose:
        doubt = "it is too small to be sure of"
    else:
        doubt = f"its detail and outline agree with the view by only {evidence.fine:.0%}"
    return is_no_accident * has_its_colors, doubt


def merit(evidence: Evidence) -> float:
    """Return what decides between candidates that overlap. Scores cannot, since look-alikes' are all near 1."""
    return (
        evidence.fine
        + 0.5 * evidence.medium
        + 0.7 * evidence.chroma
        + 0.3 * evidence.tone
        + 0.2 * evidence.raw * (evidence.raw >= RAW_MATCH)
        + 0.2 * math.log(evidence.size)
        - 0.2 * evidence.stretch
        # A homography always fits a little better than a similarity, even where that is the truth.
        - 0.04 * (evidence.stretch > _NO_STRETCH)
        - 0.05 * evidence.strangeness
        - 0.02 * evidence.mirrored
    )


def _probability(log_odds: float) -> float:
    return (1 + math.tanh(log_odds / 2)) / 2
