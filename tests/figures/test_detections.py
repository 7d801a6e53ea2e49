from itertools import combinations

import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg

from fhdgpu.detection import Detection
from fhdgpu.figures import detections


@pytest.mark.parametrize("shape", [(240, 320), (600, 200), (130, 900)])
def test_labels_stay_in_the_frame_and_do_not_cover_each_other(shape):
    found = []
    for left, top in [(0, 0), (shape[1] - 20, 0), (shape[1] - 20, shape[0] - 20), *[(60, 60)] * 17]:
        mask = np.zeros(shape, bool)
        mask[top : top + 20, left : left + 20] = True
        box = left, top, 20, 20
        pose = np.eye(3), np.add([[0, 0], [20, 0], [20, 20], [0, 20]], (left, top))
        found.append(Detection("Wholemeal wafers, large", mask, 0.9, 0, 1, True, 0, box, 0.8, *pose))
    figure = detections(np.zeros((*shape, 3), np.uint8), found)
    FigureCanvasAgg(figure).draw()
    (axes,) = figure.axes
    boxes = [text.get_bbox_patch().get_window_extent() for text in axes.texts if text.get_text()]
    assert len(boxes) == len(found)
    assert all(axes.bbox.contains(*corner) for box in boxes for corner in box.corners())
    assert not any(first.overlaps(second) for first, second in combinations(boxes, 2))
