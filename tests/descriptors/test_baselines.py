"""The baseline descriptors against closed forms and peers."""

import cv2
import numpy as np
import pytest
from skimage import data

import fhdgpu
from tests.pictures import disk


def test_gfd_of_a_disk_is_its_area_alone_and_a_bar_has_even_harmonics():
    bar = np.pad(np.ones((12, 90), bool), 30)
    round_one, long_one = fhdgpu.GFD().transform([disk((140, 140), 70, 70, 60), bar]).reshape(2, 4, 9)
    assert round_one[0, 0] == pytest.approx(1, abs=0.02)
    assert round_one.ravel()[1:].max() < 0.02
    assert long_one[0, 2] > 0.3
    assert long_one[:, 1::2].max() < 1e-3


def test_dense_sift_votes_as_opencvs_matcher_does():
    sift = fhdgpu.DenseSIFT(object="whole")
    x = sift.transform(
        [data.astronaut()[:128, 150:278], data.astronaut()[2:130, 151:279], data.coffee()[:96, 200:360]]
    )
    assert [len(points) for points in x] == [128, 128, 120]

    def opencv_votes(query, other):
        matches = cv2.BFMatcher().knnMatch(query.astype(np.float32), other.astype(np.float32), k=2)
        return sum(best.distance < 0.8 * second.distance for best, second in matches)

    expected = [[opencv_votes(query, other) for other in x] for query in x]
    np.testing.assert_array_equal(sift.votes(x), expected)
    assert expected[0][1] > 3 * expected[0][2]
