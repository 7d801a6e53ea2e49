"""The rotation and mirroring of a region against a view, from their force histograms."""

import numpy as np

from ...descriptors import FHD
from ..imaging.cutouts import Cutout, describe_cutouts
from ..imaging.transforms import Pose, rotation, similarity

_N_DIRECTIONS = 48
_UPSAMPLING = 15  # The correlation is interpolated to half a degree.


def force_pose(region: np.ndarray, center: complex, view: Cutout) -> Pose:
    """Return a view's pose on a region's cut-out with this centroid, by circular cross-correlation of their FHDs.

    A rotation shifts every force histogram by the same number of direction bins, so one FFT tries all rotations.
    """
    fhd = FHD("quantiles", n_directions=_N_DIRECTIONS)
    directed = describe_cutouts(fhd, [region, view.pixels])[:, : fhd.metric.layout.n_directed]
    region_histograms, view_histograms = np.sqrt(directed.astype(float)).reshape(2, -1, _N_DIRECTIONS)
    mirrored_bins = (_N_DIRECTIONS // 2 - np.arange(_N_DIRECTIONS)) % _N_DIRECTIONS
    view_spectra = np.fft.rfft([view_histograms, view_histograms[:, mirrored_bins]])
    cross_spectra = (np.fft.rfft(region_histograms) * view_spectra.conj()).sum(axis=1)
    cross_spectra[:, -1] /= 2  # Zero padding makes the Nyquist frequency count twice.
    n_angles = _N_DIRECTIONS * _UPSAMPLING
    correlations = np.fft.irfft(cross_spectra, n_angles)  # (2, angles): as the view is, and mirrored
    mirrored, shift = divmod(int(correlations.argmax()), n_angles)
    size = np.sqrt(np.count_nonzero(region[..., 3]))
    return Pose(similarity(center, size * rotation(shift * 360 / n_angles), bool(mirrored)))
