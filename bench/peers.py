"""Calls into the peers that are not on PyPI. `--peers DIR` holds them, each in a folder of its own name."""

import ctypes
import functools
import importlib
import sys
from unittest import mock

import numpy as np
import pytest
from sklearn.cluster import KMeans


class Original:
    """The paper's pipeline: EDISON, scikit-learn's KMeans, and Matsakis's library."""

    def __init__(self, folder):
        library = folder and folder / "fhd" / "libfhistograms_raster.so"
        if not (library and library.exists() and (folder / "pymeanshift").is_dir()):
            pytest.skip("the original is absent: give --peers DIR, with fhd/ and a built pymeanshift/ in it")
        sys.path.append(str(folder / "pymeanshift"))
        self.segment = pytest.importorskip("pymeanshift").segment
        self._folder, self._library = library.parent, ctypes.CDLL(str(library))

    @functools.cached_property
    def module(self):
        """Its Python, with stand-ins for imports that no longer exist and that its distances do not use."""
        sys.path.append(str(self._folder))
        gone = ["sklearn.cross_validation", "skimage.morphology", "skimage.io", "datasets"]
        with mock.patch.dict(sys.modules, dict.fromkeys(gone, mock.Mock())):
            return importlib.import_module("fhd")

    def fuzzy_histogram(self, a, b, force, n=180):
        """Memberships as uint8, in C order."""
        out = np.zeros(n + 1)
        self._library.FRHistogram_FuzzyRaster(
            out.ctypes, n, ctypes.c_double(force), a.ctypes, b.ctypes, *a.shape[::-1]
        )
        return out[:n]

    def histogram(self, a, b, force=0, n=180):
        """`a` and `b` are uint8, in C order."""
        out, masks = np.zeros(n + 1), (a.ctypes, b.ctypes, a.shape[1], a.shape[0])
        if force == "hybrid":
            self._library.F02Histogram_CrispRaster(
                out.ctypes, n, *masks, ctypes.c_double(0.01), ctypes.c_double(3)
            )
        else:
            self._library.FRHistogram_CrispRaster(out.ctypes, n, ctypes.c_double(force), *masks)
        return out[:n]

    def histograms(self, layers):
        """Each layer with itself, then each pair."""
        pairs = [(i, i) for i in range(len(layers))] + list(
            zip(*np.triu_indices(len(layers), 1), strict=True)
        )
        return np.array([self.histogram(layers[i], layers[j]) for i, j in pairs])

    def layers(self, image):
        colors = self.segment(image, 8, 4, 100)[0].reshape(-1, 3)
        labels = KMeans(4, random_state=0).fit_predict(colors).reshape(image.shape[:2])
        return [np.uint8(255) * (labels == layer) for layer in range(4)]
