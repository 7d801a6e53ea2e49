"""Fitting the change of light between a view and a scene, and comparing their colors under it."""

from typing import NamedTuple

import numpy as np

# The typical magnitudes of a change's parameters between a catalogue image and a photograph, which serve as a
# Gaussian prior. `_design` gives their order.
_PRIOR_SIGMAS = np.array([0.4, 0.1, 0.1, 0.1, 35.0, 7.0, 7.0, 7.0, 0.25, 0.2, 0.2])
_LOG_GAIN_SIGMA = 0.55

# Neighboring pixels err together, so against the prior all samples weigh as this many colors with this error.
_N_INDEPENDENT_COLORS = 12
_COLOR_SIGMA = 14.0
# The rows give luminance, red against green, and yellow against blue.
_TO_OPPONENT_COLORS = np.array([[1, 1, 1], [1, -1, 0], [1, 1, -2]]) / np.sqrt([[9], [2], [6]])


class LightChange(NamedTuple):
    """A gain and an offset for each channel, a gain of saturation, and a shading that is linear across the object."""

    parameters: np.ndarray  # (11,), all 0 for no change

    def apply(self, points: np.ndarray, colors: np.ndarray) -> np.ndarray:
        """Return how a view's (n, 3) colors at (n, 2) object coordinates look after this change."""
        return (colors + np.tensordot(_design(points, colors), self.parameters, 1)).clip(0, 255)

    @property
    def magnitude(self) -> float:
        """The Mahalanobis distance of this change from no change, under the prior.

        The gain counts by its logarithm, or else black would be little further from white than gray is.
        """
        deviations = self.parameters / _PRIOR_SIGMAS
        deviations[0] = np.log(max(1 + self.parameters[0], 0.05)) / _LOG_GAIN_SIGMA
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

    error = np.sqrt(np.median(((observed - expected) ** 2).sum(axis=1)))
    return ColorMatch(
        light=light,
        chroma=float(chroma_agreements.mean()),
        luminance=float(luminance_agreements.mean()),
        error=float(error),
    )


def _design(points: np.ndarray, colors: np.ndarray) -> np.ndarray:
    """Return the (n, 3, 11) changes of (n, 3) colors at (n, 2) object coordinates under each parameter of the light.

    These are a common gain and each channel's, a common offset and each channel's, a gain of the difference from gray,
    and the slopes of the gain along x and y.
    """
    values = colors[..., None].astype(float)
    channels = np.broadcast_to(np.hstack([np.ones((3, 1)), np.eye(3)]), (len(colors), 3, 4))
    return np.dstack(
        [values * channels, channels, values - values.mean(axis=1, keepdims=True), values * points[:, None]]
    )


def _fit_light(
    points: np.ndarray, colors: np.ndarray, observed: np.ndarray
) -> tuple[LightChange, np.ndarray]:
    """Fit the change from `colors` to `observed` by ridge regression with iteratively reweighted samples.

    Return the change, and the (n, 3) colors that it predicts.
    """
    # The prior of the scaled parameters is the identity.
    design = _design(points, colors).reshape(-1, len(_PRIOR_SIGMAS)) * _PRIOR_SIGMAS

    # Starting from one median gain keeps something in front of the object from bending the first fit.
    predicted = colors * np.median((observed.sum(axis=1) + 30) / (colors.sum(axis=1) + 30))
    for _ in range(3):
        # A channel that the camera has clipped agrees with any prediction beyond the limit.
        is_clipped = ((observed > 245) & (predicted > observed)) | ((observed < 8) & (predicted < observed))
        targets = np.where(is_clipped, predicted, observed)
        squared_errors = ((targets - predicted) ** 2).sum(axis=1)
        weights = 1 / (1 + squared_errors / (3 * np.median(squared_errors) + 50)) ** 2
        precisions = weights * _N_INDEPENDENT_COLORS / (weights.sum() * _COLOR_SIGMA**2)
        weighted_design = design.T * np.repeat(precisions, 3)
        normal_matrix = weighted_design @ design + np.eye(len(_PRIOR_SIGMAS))
        scaled = np.linalg.solve(normal_matrix, weighted_design @ (targets - colors).ravel())
        predicted = colors + (design @ scaled).reshape(-1, 3)
    return LightChange(scaled * _PRIOR_SIGMAS), predicted.clip(0, 255)
