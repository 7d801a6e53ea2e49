from types import SimpleNamespace

import numpy as np
import pytest

from fhdgpu.detection.imaging.drawing import LocalMask
from fhdgpu.detection.imaging.transforms import Pose
from fhdgpu.detection.selection import Hypothesis, drop_faces, suppress_overlaps


def hypothesis(view, start, stop):
    """Return a hypothesis that holds the columns from `start` to `stop` of a scene of one row."""
    window = slice(0, 1), slice(start, stop)
    return Hypothesis(LocalMask(window, np.ones((1, stop - start), bool)), view, Pose(np.eye(3)), 0.9)


def test_a_hypothesis_is_dropped_if_better_ones_hold_too_much_of_it():
    ranked = [hypothesis(0, 0, 10), hypothesis(1, 8, 18), hypothesis(2, 2, 12), hypothesis(3, 20, 20)]
    kept = suppress_overlaps(ranked, (1, 60))
    assert [one.view for one in kept] == [0, 1]
    assert [one.overlap for one in kept] == pytest.approx([0, 0.2])


@pytest.mark.parametrize(
    ("view", "width", "left", "n_objects"),
    [(1, 20, 40, 1), (1, 36, 40, 2), (0, 20, 40, 2), (2, 20, 40, 2), (1, 20, 50, 2)],
    ids=["side", "not steep", "same view", "other class", "apart"],
)
def test_a_steep_face_is_dropped_only_beside_another_view_of_its_object(view, width, left, n_objects):
    def face(view, left, width, log_odds):
        pose = Pose(np.array([[width, 0, left + width / 2], [0, 40, 20], [0, 0, 1]]))
        return SimpleNamespace(view=view, pose=pose, log_odds=log_odds)

    kept = drop_faces([face(0, 0, 40, 5), face(view, left, width, 4)], classes=np.array([0, 0, 1]))
    assert [one.view for one in kept] == [0, view][:n_objects]
