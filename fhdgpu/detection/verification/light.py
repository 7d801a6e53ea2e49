"""Fitting the change of light between a view and a scene, and comparing their colors under it."""

from typing import NamedTuple

import numpy as np

# The parameters of a change of light. All are 0 for no change.
_GAIN = 0  # of all channels, less 1
_CHANNEL_GAINS = slice(1, 4)
_OFFSET = 4  # of all channels
_CHANNEL_OFFSETS = slice(5, 8)
_SATURATION = 8  # the gain of each color's difference from gray, less 1
_SHADING = slice(9, 11)  # the slopes of the gain along x and y
# Their typical magnitudes between a catalogue image and a photograph, which serve as a Gaussian prior.
_PRIOR_SIGMAS = np.array([0.4, 0.1, 0.1, 0.1, 35.0, 7.0, 7.0, 7.0, 0.25, 0.2, 0.2])
_LOG_GAIN_SIGMA = 0.55

# Neighboring pixels err together, so against the prior all samples weigh as this many colors with this error.
_N_INDEPENDENT_COLORS = 12
_COLOR_SIGMA = 14.0
# The rows give luminance, red against green, and yellow against blue.
_TO_OPPONENT_COLORS = np.array([[1, 1, 1], [1, -1, 0], [1, 1, -2]]) / np.sqrt([[9], [2], [6]])


class LightChange(NamedTuple):
    """A gain and an offset for each channel, a gain of saturation, and a shading that is linear across the object."""

    parameters: np.ndarray  # (11,), laid out as this module's constants say

    def apply(self, points: np.ndarray, colors: np.ndarray) -> np.ndarray:
        """Return how a view's (n, 3) colors at (n, 2) object coordinates look after this change."""
        parameters = self.parameters
        saturation = parameters[_SATURATION]
        mixing = np.diag(1 + parameters[_GAIN] + parameters[_CHANNEL_GAINS] + saturation) - saturation / 3
        shading = colors * (points @ parameters[_SHADING])[:, None]
        return (colors @ mixing + shading + parameters[_OFFSET] + parameters[_CHANNEL_OFFSETS]).clip(0, 255)

    @property
    def magnitude(self) -> float:
        """The Mahalanobis distance of this change from no change, under the prior.

        The gain counts by its logarithm, or else black would be little further from white than gray is.
        """
        deviations = self.parameters / _PRIOR_SIGMAS
        deviations[_GAIN] = np.log(max(1 + self.parameters[_GAIN], 0.05)) / _LOG_GAIN_SIGMA
        return float(np.linalg.norm(deviations))


class ColorMatch(NamedTuple):
    """How a view's colors compare with a scene's, after the change of light that fits them best."""

    light: LightChange
    chroma: float  # the fraction of the object whose hue and saturation agree
    luminance: float  # the fraction of the object whose luminance agrees
    error: float  # the median distance in RGB


def match_colors(points: np.ndarray, colors: np.ndarray, observed: np.ndarray) -> ColorMatch:
    """Compare a view's (n, 3) `colors` at (n, 2) object coordinates with those `observed` in a scene."""
    light, expected = _fit_light(points, colors, observed)
    expected_opponents = expected @ _TO_OPPONENT_COLORS.T
    observed_opponents = observed @ _TO_OPPONENT_COLORS.T
    luminance_errors, red_green_errors, yellow_blue_errors = (
        (expected_opponents - observed_opponents) ** 2
    ).T

    # A sample agrees by half at an error of 16 levels. Saturated colors and contrasty views are allowed more.
    squared_saturations = (expected_opponents[:, 1:] ** 2 + observed_opponents[:, 1:] ** 2).sum(axis=1)
    chroma_tolerances = 16**2 + 0.08 * squared_saturations
    luminance_tolerance = 16**2 + 0.25 * expected_opponents[:, 0].var()
    chroma_agreements = 1 / (1 + ((red_green_errors + yellow_blue_errors) / chroma_tolerances) ** 2)
    luminance_agreements = 1 / (1 + (luminance_errors / luminance_tolerance) ** 2)

    error = np.sqrt(_median(((observed - expected) ** 2).sum(axis=1)))
    return ColorMatch(
        light=light,
        chroma=float(chroma_agreements.mean()),
        luminance=float(luminance_agreements.mean()),
        error=float(error),
    )


def _fit_light(
    points: np.ndarray, colors: np.ndarray, observed: np.ndarray
) -> tuple[LightChange, np.ndarray]:
    """Fit the change from `colors` to `observed` by ridge regression with iteratively reweighted samples.

    Return the change, and the (n, 3) colors that it predicts.
    """
    n_parameters = len(_PRIOR_SIGMAS)
    design = np.zeros((len(colors), 3, n_parameters))
    design[..., _GAIN] = colors
    design[..., _CHANNEL_GAINS] = colors[..., None] * np.eye(3)
    design[..., _OFFSET] = 1
    design[..., _CHANNEL_OFFSETS] = np.eye(3)
    design[..., _SATURATION] = colors - colors.mean(axis=1, keepdims=True)
    design[..., _SHADING] = colors[..., None] * points[:, None]
    # The prior of the scaled parameters is the identity.
    design = design.reshape(-1, n_parameters) * _PRIOR_SIGMAS

    # Starting from one median gain keeps something in front of the object from bending the first fit.
    predicted = colors * _median((observed.sum(axis=1) + 30) / (colors.sum(axis=1) + 30))
    for _ in range(3):
        # A channel that the camera has clipped agrees with any prediction beyond the limit.
        is_clipped = ((observed > 245) & (predicted > observed)) | ((observed < 8) & (predicted < observed))
        targets = np.where(is_clipped, predicted, observed)
        squared_errors = ((targets - predicted) ** 2).sum(axis=1)
        weights = 1 / (1 + squared_errors / (3 * _median(squared_errors) + 50)) ** 2
        precisions = weights * _N_INDEPENDENT_COLORS / (weights.sum() * _COLOR_SIGMA**2)
        weighted_design = design.T * np.repeat(precisions, 3)
        normal_matrix = weighted_design @ design + np.eye(n_parameters)
        scaled = np.linalg.solve(normal_matrix, weighted_design @ (targets - colors).ravel())
        predicted = colors + (design @ scaled).reshape(-1, 3)
    return LightChange(scaled * _PRIOR_SIGMAS), predicted.clip(0, 255)


def _median(values: np.ndarray) -> float:
    """Return the upper median, in a fraction of the time that NumPy's takes for a few hundred values."""
    return float(np.partition(values, len(values) // 2)[len(values) // 2])
