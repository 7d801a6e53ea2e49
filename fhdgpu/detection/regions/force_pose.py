"""The rotation, mirroring and scale of a region against a view, from their force histograms."""

from typing import NamedTuple

import numpy as np

from ...descriptors import FHD
from ...forces import lines_of
from ...forces.ops.layer_counts import layer_counts
from ...runtime import Backend, Batch, to_host
from ..imaging.cutouts import describe_cutouts

_N_DIRECTIONS = 48
_UPSAMPLING = 15  # The correlation is interpolated to half a degree.


class ForcePose(NamedTuple):
    """How to make a view look like a region: mirror it left to right if `mirrored`, then rotate and scale it."""

    angle: float  # degrees, counter-clockwise
    scale: float
    mirrored: bool


def force_pose(backend: Backend, region: np.ndarray, view: np.ndarray) -> ForcePose:
    """Return the pose of a region's cut-out against a view's, by circular cross-correlation of their FHDs.

    A rotation shifts every force histogram by the same number of direction bins, so one FFT tries all rotations.
    """
    fhd = FHD("quantiles", n_directions=_N_DIRECTIONS)
    roots = np.sqrt(describe_cutouts(backend, fhd, [region, view]).astype(float))
    region_histograms, view_histograms = roots[:, : fhd.metric.layout.n_directed].reshape(
        2, -1, _N_DIRECTIONS
    )
    mirrored_bins = (_N_DIRECTIONS // 2 - np.arange(_N_DIRECTIONS)) % _N_DIRECTIONS
    view_spectra = np.fft.rfft([view_histograms, view_histograms[:, mirrored_bins]])
    cross_spectra = (np.fft.rfft(region_histograms) * view_spectra.conj()).sum(axis=1)
    cross_spectra[:, -1] /= 2  # Zero padding makes the Nyquist frequency count twice.
    n_angles = _N_DIRECTIONS * _UPSAMPLING
    correlations = np.fft.irfft(cross_spectra, n_angles)  # (2, angles): as the view is, and mirrored
    mirrored, shift = divmod(int(correlations.argmax()), n_angles)

    # The total constant force of a shape on itself grows with the cube of its size.
    region_force, view_force = _total_forces(backend, [region, view])
    return ForcePose(shift * 360 / n_angles, float(np.cbrt(region_force / view_force)), bool(mirrored))


def _total_forces(backend: Backend, cutouts: list[np.ndarray]) -> np.ndarray:
    """Return the constant force of each cut-out's silhouette on itself, summed over all directions."""
    # Inverted alpha is a label map with layer 0 on the object and 255, which means no layer, outside it.
    labels = backend.to_device(np.concatenate([~cutout[..., 3].ravel() for cutout in cutouts]))
    lines = lines_of(_N_DIRECTIONS)
    counts = layer_counts(backend, Batch.of(labels, [cutout.shape[:2] for cutout in cutouts]), 1, lines)
    return np.maximum(to_host(counts)[:, 0] @ (1 / lines.strides), 1)
