"""`mean_shift` against label maps that EDISON gave, through pymeanshift. bench/edison_reference.py records them."""

from pathlib import Path

import numpy as np
import pytest
from skimage import data
from sklearn.metrics import adjusted_rand_score

import fhdgpu

RECORDED = Path(__file__).with_name("edison.npz")
#: The spatial radius, the range radius and the minimum size, for each of scikit-image's photographs.
CASES = {
    "astronaut": (8, 4, 100),
    "coffee": (8, 8, 100),
    "chelsea": (5, 6, 30),
    "immunohistochemistry": (4, 10, 20),
}


def photograph(name):
    """Return a reduced photograph with a magenta stripe down its right side.

    EDISON joins the end of a row to the start of the next, which the stripe prevents.
    """
    image = np.pad(getattr(data, name)()[::4, ::4], ((0, 0), (0, 9), (0, 0)))
    image[:, -9:] = (255, 0, 255)
    return image


@pytest.mark.parametrize("name", CASES)
def test_mean_shift_is_nearer_to_exact_edison_than_edisons_own_default_is(name):
    """Regions hang on rounding: on the cat's fur, exact EDISON agrees with itself upside down only to 0.63."""
    spatial_radius, range_radius, min_size = CASES[name]
    with np.load(RECORDED) as recorded:
        exact, sped_up = recorded[name].reshape(2, -1)
    found = fhdgpu.mean_shift(
        photograph(name), spatial_radius=spatial_radius, range_radius=range_radius, min_size=min_size
    )
    agreement = adjusted_rand_score(exact, found.ravel())
    assert agreement > adjusted_rand_score(exact, sped_up)
    assert agreement > (0.6 if name == "chelsea" else 0.95)
