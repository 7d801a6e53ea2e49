import numpy as np
import pytest

from fhdgpu.detection.imaging.drawing import LocalMask
from fhdgpu.detection.imaging.transforms import Pose
from fhdgpu.detection.selection import Hypothesis, join_faces, suppress_overlaps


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
def test_a_steep_face_is_joined_only_to_another_view_of_its_object_beside_it(view, width, left, n_objects):
    def face(view, left, width):
        pixels = LocalMask((slice(0, 40), slice(left, left + width)), np.ones((40, width), bool))
        return Hypothesis(
            pixels, view, Pose(np.array([[width, 0, left + width / 2], [0, 40, 20], [0, 0, 1]])), 0.9
        )

    joined = join_faces([face(view, left, width), face(0, 0, 40)], classes=np.array([0, 0, 1]))
    assert len(joined) == n_objects
    assert joined[0].view == 0
    assert sum(one.pixels.mask.sum() for one in joined) == 40 * (40 + width)
