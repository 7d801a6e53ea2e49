"""Calls into the peers that are not on PyPI. `--peers DIR` holds them, each in a folder of its own name."""

import ctypes
import functools
import importlib
import itertools
import sys
from unittest import mock

import numpy as np
import pytest
from sklearn.cluster import KMeans

N_LAYERS = 4


class Original:
    """The color FHD paper's pipeline: EDISON's mean shift, scikit-learn's KMeans, and Matsakis's C library.

    Masks are (H, W) uint8 arrays in C order. The library writes one bin more than it is asked for, which is dropped.
    """

    def __init__(self, folder):
        library = folder and folder / "fhd" / "libfhistograms_raster.so"
        if not (library and library.exists() and (folder / "pymeanshift").is_dir()):
            pytest.skip("the original is absent: give --peers DIR, with fhd/ and a built pymeanshift/ in it")
        sys.path.append(str(folder / "pymeanshift"))
        self.segment = pytest.importorskip("pymeanshift").segment
        self._folder = library.parent
        self._library = ctypes.CDLL(str(library))

    @functools.cached_property
    def module(self):
        """The paper's Python module, with stand-ins for imports that no longer exist and its distances do not use."""
        sys.path.append(str(self._folder))
        missing_modules = ["sklearn.cross_validation", "skimage.morphology", "skimage.io", "datasets"]
        with mock.patch.dict(sys.modules, dict.fromkeys(missing_modules, mock.Mock())):
            return importlib.import_module("fhd")

    def fuzzy_histogram(self, a, b, force, n=180):
        """Return the force histogram in `n` directions of two soft masks, with memberships from 0 to 255."""
        histogram = np.zeros(n + 1)
        height, width = a.shape
        self._library.FRHistogram_FuzzyRaster(
            histogram.ctypes, n, ctypes.c_double(force), a.ctypes, b.ctypes, width, height
        )
        return histogram[:n]

    def histogram(self, a, b, force=0, n=180):
        """Return the force histogram in `n` directions of two crisp masks. `force` is an exponent or "hybrid"."""
        histogram = np.zeros(n + 1)
        height, width = a.shape
        masks = (a.ctypes, b.ctypes, width, height)
        if force == "hybrid":
            p0 = ctypes.c_double(0.01)
            p1 = ctypes.c_double(3)
            self._library.F02Histogram_CrispRaster(histogram.ctypes, n, *masks, p0, p1)
        else:
            self._library.FRHistogram_CrispRaster(histogram.ctypes, n, ctypes.c_double(force), *masks)
        return histogram[:n]

    def histograms(self, layers):
        """Return an FHD's histograms from its layers' masks: each layer with itself, then each pair."""
        pairs = [*zip(layers, layers, strict=True), *itertools.combinations(layers, 2)]
        return np.array([self.histogram(a, b) for a, b in pairs])

    def layers(self, image):
        """Return the masks of an RGB image's four layers: mean shift, then k-means on the regions' colors."""
        segmented, _, _ = self.segment(image, spatial_radius=8, range_radius=4, min_density=100)
        clusters = KMeans(N_LAYERS, random_state=0).fit_predict(segmented.reshape(-1, 3))
        label_map = clusters.reshape(image.shape[:2])
        return [np.uint8(255) * (label_map == layer) for layer in range(N_LAYERS)]
