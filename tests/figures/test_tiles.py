"""The tiles of contact sheets: their backgrounds and captions."""

import numpy as np
from matplotlib.colors import to_rgb

from fhdgpu import Masked, figures
from tests import pictures
from tests.cli.test_commands import call


def test_white_and_black_objects_both_stand_out_from_their_tiles():
    levels = (255, 0)
    images = [
        Masked(np.full((40, 40), level, np.uint8), pictures.disk((40, 40), 20, 20, 15)) for level in levels
    ]
    for axes, level in zip(figures.contact_sheet(images).axes, levels, strict=True):
        assert abs(np.mean(to_rgb(axes.get_facecolor())) - level / 255) > 0.5


def test_a_caption_keeps_the_whole_class_name(rng):
    caption = "photos/heliconius-charitonius-vazquezae/a-long-name-for-one-image-0001.jpg"
    (axes,) = figures.contact_sheet([pictures.specimen(rng)], [caption]).axes
    assert axes.get_xlabel().replace("\n", "").startswith("heliconius-charitonius-vazquezae/")
    assert axes.get_xlabel().endswith("0001.jpg")


def test_show_previews_a_folder_before_it_is_extracted(tmp_path, rng, monkeypatch):
    drawn = []
    monkeypatch.setattr("fhdgpu.figures.canvas.write_figure", lambda figure, *_: drawn.append(figure))
    call(
        "show", pictures.labelled_folder(tmp_path / "images", rng), "--count", 3, "-o", tmp_path / "sheet.png"
    )
    assert [axes.get_xlabel() for axes in drawn[0].axes] == ["cat/cat0.png", "dog/dog0.png", "owl/owl0.png"]
