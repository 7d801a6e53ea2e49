"""Text in figures: tags that do not overlap, and characters that the default font lacks."""

import io
import warnings
from itertools import combinations

import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.text import Text

import fhdgpu
from fhdgpu import figures


def drawn_scene_graph(boxes, names):
    """Return the axes of a scene graph of boxes, and each text in it with its box on the page."""
    table = fhdgpu.relation_table(boxes, kind="boxes", ids=names)
    figure = figures.scene_graph(boxes, table, kind="boxes", ids=names)
    FigureCanvasAgg(figure).draw()
    (axes,) = figure.axes
    texts = [text for text in axes.texts if text.get_text()]
    return axes, [(text.get_text(), text.get_bbox_patch().get_window_extent()) for text in texts]


def test_a_crowded_scene_graph_names_every_object_without_overlap(rng):
    corners = rng.uniform(100, 130, (20, 2))
    boxes = np.vstack([np.hstack([corners, corners + 15]), [[0, 0, 2, 2], [398, 298, 400, 300]]])
    names = [f"object number {number}" for number in range(len(boxes))]
    axes, tags = drawn_scene_graph(boxes, names)
    assert [text for text, _ in tags[: len(names)]] == names
    assert len(tags) >= 1.5 * len(names)  # At most two objects share an arrow.
    assert all(axes.bbox.contains(*corner) for _, box in tags for corner in box.corners())
    assert not any(first.overlaps(second) for (_, first), (_, second) in combinations(tags, 2))


def test_a_name_with_room_covers_its_objects_centroid():
    axes, tags = drawn_scene_graph([[0, 0, 100, 100], [300, 200, 400, 300]], ["upper left", "lower right"])
    # The figure's y axis points up, so the boxes' rows are negated.
    assert dict(tags)["upper left"].padded(2).contains(*axes.transData.transform((50, -50)))
    assert dict(tags)["lower right"].padded(2).contains(*axes.transData.transform((350, -250)))


@pytest.mark.parametrize(
    "draw",
    [
        lambda name: figures.contact_sheet([np.zeros((8, 8), np.uint8)], [name], object="whole"),
        lambda name: figures.confusion(fhdgpu.Evaluation([name, "b"], np.arange(2), np.arange(2))),
        lambda name: figures.by_class({name: {name: 0.5}, "b": {name: 1}}, name),
        lambda name: drawn_scene_graph([[0, 0, 1, 1], [2, 2, 3, 3]], [name, "b"])[0].figure,
    ],
    ids=["contact_sheet", "confusion", "by_class", "scene_graph"],
)
def test_a_character_that_the_default_font_lacks_comes_from_another_font(draw):
    # DejaVu Sans has no hiragana, but Matplotlib's STIX font has this one.
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "Glyph .* missing")
        figure = draw("の.jpg")
        figure.savefig(io.BytesIO(), format="png")
    texts = figure.findobj(Text)
    named = [text for text in texts if "の" in text.get_text()]
    assert named
    assert all(len(text.get_fontfamily()) == 2 for text in named if text.get_visible())
