import numpy as np
import pytest

from fhdgpu.detection.selection import Hypothesis, select
from fhdgpu.detection.transforms import Pose


def test_a_hypothesis_is_dropped_if_better_ones_hold_too_much_of_it():
    def hypothesis(view, start, stop):
        window = slice(0, 1), slice(start, stop)
        return Hypothesis(window, np.ones((1, stop - start), bool), view, Pose(np.eye(3)), 0.9)

    kept = select(
        [hypothesis(0, 0, 10), hypothesis(1, 8, 18), hypothesis(2, 2, 12), hypothesis(3, 20, 20)], (1, 60)
    )
    assert [one.view for one in kept] == [0, 1]
    assert [one.overlap for one in kept] == pytest.approx([0, 0.2])
