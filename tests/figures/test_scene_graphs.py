import numpy as np
import pytest
import shapely

import fhdgpu

RADII = np.hypot(*(np.indices((100, 100)) - 49.5))
CENTER = shapely.Point(0, 0)


@pytest.mark.parametrize(
    "objects",
    [
        {"island": RADII < 15, "moat": (RADII > 25) & (RADII < 40)},
        {"island": CENTER.buffer(15), "moat": CENTER.buffer(40) - CENTER.buffer(25)},
    ],
    ids=["masks", "polygons"],
)
def test_a_ring_is_named_on_itself_and_not_on_what_it_surrounds(objects):
    figure = fhdgpu.figures.scene_graph(objects, fhdgpu.relation_table(objects))
    positions = {text.get_text(): np.array(text.get_position()) for text in figure.axes[0].texts}
    assert 25 < np.linalg.norm(positions["moat"] - positions["island"]) < 40
