"""The tiles of contact sheets: their backgrounds and captions."""

from itertools import combinations

import numpy as np
from matplotlib.colors import to_rgb

from fhdgpu import Duplicate, Masked, figures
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


def test_wide_captions_do_not_overlap():
    captions = ["WIDE_MUSEUM_NAME_2024/IMG_20240101_WWWW0001.JPG", "W" * 90] * 3
    figure = figures.contact_sheet([np.zeros((8, 8), np.uint8)] * 6, captions, object="whole")
    figure.draw_without_rendering()
    boxes = [axes.xaxis.label.get_window_extent() for axes in figure.axes]
    assert not any(first.overlaps(second) for first, second in combinations(boxes, 2))


def test_many_pairs_of_duplicates_fill_a_page_and_not_a_strip(tmp_path, rng):
    pictures.save(tmp_path / "a.png", pictures.specimen(rng))
    figure = figures.duplicate_groups(tmp_path, [[Duplicate("a.png"), Duplicate("gone.png")]] * 24)
    assert 0.7 < figure.get_figwidth() / figure.get_figheight() < 2
    assert [len(axes.images) for axes in figure.axes] == [1, 0] * 24
