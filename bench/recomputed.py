"""The share of a 16-bit table of χ² that is computed again directly, and the table's greatest error.

    python -m bench.recomputed DATA

It runs on a GPU, or else on the emulator, whose matrix product truncates as tensor cores do.
"""

import sys
from pathlib import Path
from unittest import mock

import numpy as np

import fhdgpu
import tests.conftest  # noqa: F401 (It installs the emulator if there is no GPU.)

from .measures import print_table

SETS = {"catalogue": "*/*.jpg", "leaves": "*/*.png", "potato-leaves": "*/*.jpg", "coil-100": "*.webp"}
COUNT = 100


def measure(x, y, rtol):
    """Return the percentage of recomputed entries, and the greatest relative error of the others in percent."""
    # With a formula of no columns, the entries that are computed again come out as 0.
    no_columns = np.zeros(1, np.int64), np.zeros(1), 0, 1e-4
    with mock.patch("fhdgpu.distances.ops.approximate_chi2.cuda.formula_arguments", return_value=no_columns):
        table = fhdgpu.chi2_distances(x, y, rtol=rtol, device="cuda")
    is_kept = table > 0
    errors = table[is_kept] / fhdgpu.chi2_distances(x, y, device="cpu")[is_kept] - 1
    return f"{100 * (1 - is_kept.mean()):.2f}%, {100 * np.abs(errors).max(initial=0):.2f}%"


def rows(data):
    """Yield a row of the table for each set and method, from two samples of different images."""
    for name, pattern in SETS.items():
        paths = np.random.default_rng(0).choice(sorted((data / name).glob(pattern)), 2 * COUNT, replace=False)
        for method in "composite", "quantiles":
            x, y = np.split(fhdgpu.FHD(method, device="cpu").transform(list(paths)), 2)
            yield name, method, measure(x, y, 0.01), measure(x, y, 0.003)


if __name__ == "__main__":
    print_table(
        ["set", "method", "rtol=0.01: recomputed, worst error", "rtol=0.003"], rows(Path(sys.argv[1]))
    )
