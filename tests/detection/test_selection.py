import numpy as np
import pytest

from fhdgpu.detection.imaging.drawing import LocalMask
from fhdgpu.detection.imaging.transforms import Pose
from fhdgpu.detection.selection import Hypothesis, suppress_overlaps


def hypothesis(view, start, stop):
    """Return a hypothesis that holds the columns from `start` to `stop` of a scene of one row."""
    window = slice(0, 1), slice(start, stop)
    return Hypothesis(LocalMask(window, np.ones((1, stop - start), bool)), view, Pose(np.eye(3)), 0.9)


def test_a_hypothesis_is_dropped_if_better_ones_hold_too_much_of_it():
    ranked = [hypothesis(0, 0, 10), hypothesis(1, 8, 18), hypothesis(2, 2, 12), hypothesis(3, 20, 20)]
    kept = suppress_overlaps(ranked, (1, 60))
    assert [one.view for one in kept] == [0, 1]
    assert [one.overlap for one in kept] == pytest.approx([0, 0.2])
