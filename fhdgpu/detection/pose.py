"""A region's angle, mirroring and scale against a view, from their force histograms."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..backends import Backend, Batch, to_host
from ..descriptors import FHD
from ..forces import lines_of
from .cutouts import describe

_DIRECTIONS = 48
_FINER = 15  # the correlation is interpolated to half a degree


@dataclass(frozen=True)
class ForcePose:
    """A region is its view, mirrored left to right if `mirrored`, turned counter-clockwise, and scaled."""

    angle: float
    scale: float
    mirrored: bool
    distance: float  # Σ (√x − √y)² between the two FHDs in that pose


def force_poses(
    backend: Backend, regions: Sequence[np.ndarray], views: Sequence[np.ndarray]
) -> list[ForcePose]:
    """For pairs of cut-outs. A turn rolls every histogram, so one FFT correlates all turns."""
    if not (count := len(regions)):
        return []
    fhd, cutouts = FHD("quantiles", n_directions=_DIRECTIONS), [*regions, *views]
    roots, split = np.sqrt(describe(backend, fhd, cutouts).astype(float)), fhd.metric.n_directed
    histograms = roots[:, :split].reshape(2, count, -1, _DIRECTIONS)
    mirrors = histograms[1][..., (_DIRECTIONS // 2 - np.arange(_DIRECTIONS)) % _DIRECTIONS]
    spectra = (np.fft.rfft(histograms[0]) * np.fft.rfft([histograms[1], mirrors]).conj()).sum(axis=2)
    spectra[..., -1] /= 2  # the last frequency gets a twin when the spectrum is padded
    products = np.concatenate(np.fft.irfft(spectra, _DIRECTIONS * _FINER) * _FINER, axis=1)
    mirrored, turns = np.divmod(products.argmax(axis=1), _DIRECTIONS * _FINER)
    distances = (histograms**2).sum(axis=(0, 2, 3)) - 2 * products.max(axis=1)
    distances += ((roots[:count, split:] - roots[count:, split:]) ** 2).sum(axis=1)
    forces = _total_forces(backend, cutouts)
    angles, scales = turns * (360 / _DIRECTIONS / _FINER), np.cbrt(forces[:count] / forces[count:])
    return list(
        map(ForcePose, angles.tolist(), scales.tolist(), (mirrored > 0).tolist(), distances.clip(0).tolist())
    )


def _total_forces(backend: Backend, cutouts: Sequence[np.ndarray]) -> np.ndarray:
    """Of each silhouette on itself. A constant force grows with the cube of the size."""
    layers = backend.to_device(np.concatenate([~cutout[..., 3].ravel() for cutout in cutouts]))
    lines = lines_of(_DIRECTIONS)
    counts = backend.layer_counts(Batch.of(layers, [cutout.shape[:2] for cutout in cutouts]), 1, lines)
    return np.maximum(to_host(counts)[:, 0] @ (1 / lines.strides), 1)
