"""How a scene's light and camera change a view's colors."""

from typing import NamedTuple

import numpy as np

# How far each parameter usually is from 0, between a catalogue image and a photograph.
_SPREADS = np.array(
    [
        0.4,  # the gain of all channels, less 1
        *[0.1] * 3,  # each channel's own gain
        35.0,  # the offset of all channels
        *[7.0] * 3,  # each channel's own offset
        0.25,  # the gain of saturation
        *[0.2] * 2,  # the slope of the gain along x and y, which is shading
    ]
)
# Neighboring pixels err together, so all of them weigh as this many independent colors with this error.
_INDEPENDENT_COLORS, _COLOR_ERROR = 12, 14.0
_OPPONENTS = np.array([[1, 1, 1], [1, -1, 0], [1, 1, -2]]) / np.sqrt([[9], [2], [6]])


class Light(NamedTuple):
    """A gain and an offset for each channel, a gain of saturation, and a shading that is linear across the object."""

    parameters: np.ndarray  # in the order of `_SPREADS`

    def shine(self, points: np.ndarray, colors: np.ndarray) -> np.ndarray:
        """Return how (n, 3) colors at (n, 2) object coordinates look in this light."""
        gain, *gains, offset = self.parameters[:5]
        offsets, saturation, shading = self.parameters[5:8], self.parameters[8], self.parameters[9:]
        mixing = np.diag(1 + gain + np.array(gains) + saturation) - saturation / 3
        return (colors @ mixing + colors * (points @ shading)[:, None] + offset + offsets).clip(0, 255)

    @property
    def strangeness(self) -> float:
        """Its distance from no change, in usual spreads."""
        return float(np.linalg.norm(self.parameters / _SPREADS))


class ColorMatch(NamedTuple):
    """How a view's colors compare with a scene's, under the light that suits them best."""

    light: Light
    chroma: float  # the share of the object whose hue and saturation agree
    tone: float  # the share whose luminance agrees
    error: float  # the median distance in RGB
    closeness: float  # the logarithm of how many times further the view's colors are from their mean
    gains: np.ndarray  # (3,) the ratio of the agreeing colors' means


def match_colors(points: np.ndarray, colors: np.ndarray, seen: np.ndarray) -> ColorMatch:
    """Fit the light that turns a view's (n, 3) `colors` into those `seen`, by robust ridge regression."""
    design = np.zeros((len(colors), 3, len(_SPREADS)))
    channels = np.arange(3)
    design[..., 0] = design[:, channels, 1 + channels] = colors
    design[..., 4] = design[:, channels, 5 + channels] = 1
    design[..., 8] = colors - colors.mean(axis=1, keepdims=True)
    design[..., 9:] = colors[..., None] * points[:, None]
    design = design.reshape(-1, len(_SPREADS)) * _SPREADS

    # Starting from one gain keeps something in front of the object from bending the first fit.
    unclipped = colors * _median((seen.sum(axis=1) + 30) / (colors.sum(axis=1) + 30))
    for _ in range(3):
        # A channel that the camera has clipped may have been anywhere beyond its limit.
        is_beyond = ((seen > 245) & (unclipped > seen)) | ((seen < 8) & (unclipped < seen))
        targets = np.where(is_beyond, unclipped, seen)
        squares = ((targets - unclipped) ** 2).sum(axis=1)
        trust = 1 / (1 + squares / (3 * _median(squares) + 50)) ** 2
        weighted = design.T * np.repeat(trust * _INDEPENDENT_COLORS / (trust.sum() * _COLOR_ERROR**2), 3)
        normal = weighted @ design + np.eye(len(_SPREADS))
        parameters = np.linalg.solve(normal, weighted @ (targets - colors).ravel())
        unclipped = colors + (design @ parameters).reshape(-1, 3)
    expected = unclipped.clip(0, 255)

    own, shown = expected @ _OPPONENTS.T, seen @ _OPPONENTS.T
    errors = (own - shown) ** 2
    saturations = (own[:, 1:] ** 2 + shown[:, 1:] ** 2).sum(axis=1)
    chroma = 1 / (1 + ((errors[:, 1] + errors[:, 2]) / (16**2 + 0.08 * saturations)) ** 2)
    tone = 1 / (1 + (errors[:, 0] / (16**2 + 0.25 * own[:, 0].var())) ** 2)
    error = np.sqrt(_median(((seen - expected) ** 2).sum(axis=1)))
    gains = (trust @ seen / trust.sum() + 10) / (trust @ colors / trust.sum() + 10)
    spread = np.sqrt(_median(((expected - expected.mean(axis=0)) ** 2).sum(axis=1)))
    return ColorMatch(
        light=Light(parameters * _SPREADS),
        chroma=float(chroma.mean()),
        tone=float(tone.mean()),
        error=float(error),
        closeness=float(np.log((spread + 2) / (error + 2))),
        gains=gains,
    )


def _median(values: np.ndarray) -> float:
    """Return the upper median, in a fraction of the time that NumPy's takes for a few hundred values."""
    return float(np.partition(values, len(values) // 2)[len(values) // 2])
