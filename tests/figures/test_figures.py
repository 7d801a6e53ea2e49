"""What the figures draw."""

import io

import numpy as np
import pytest

import fhdgpu
from fhdgpu import figures
from tests import pictures


def count_images_and_polar_plots(figure):
    """Render a figure, and return how many images and how many polar plots it has."""
    figure.savefig(io.BytesIO(), format="png")
    return sum(len(axes.images) for axes in figure.axes), sum(axes.name == "polar" for axes in figure.axes)


@pytest.mark.parametrize(
    ("fhd", "expected"),
    [(None, (23, 13)), (fhdgpu.FHD("segments"), (12, 10)), (fhdgpu.FHD(fhdgpu.Quantiles(1)), (16, 7))],
)
def test_a_decomposition_draws_every_layer_and_histogram(rng, fhd, expected):
    assert count_images_and_polar_plots(figures.decomposition(pictures.specimen(rng), fhd)) == expected


def test_names_stay_text_and_a_lost_image_leaves_a_gap(rng, tmp_path):
    row = [pictures.specimen(rng), tmp_path / "gone.png", pictures.specimen(rng)]
    assert count_images_and_polar_plots(
        figures.neighbors([row], [[r"$\frac$", "\x1b[31m", "c"]], [[True, False]])
    ) == (2, 0)


def test_the_confusion_matrix_shows_fractions_of_the_true_class():
    figure = figures.confusion(fhdgpu.Evaluation(["$a$_$", "b"], np.array([0, 0, 1]), np.array([0, 1, 1])))
    assert count_images_and_polar_plots(figure) == (1, 0)
    assert figure.axes[0].images[0].get_array().tolist() == [[0.5, 0.5], [0, 1]]


@pytest.mark.parametrize("scale", [True, 0.5, 0.0])
def test_a_volume_relation_has_three_views_to_scale_and_names_the_direction(scale):
    a, b = np.zeros((2, 12, 4, 5), bool)
    a[:4], b[8:] = True, True
    figure = figures.volume_relation(a * scale, b, spacing=(3, 1, 2))
    assert count_images_and_polar_plots(figure) == (3, 0)
    assert figure.axes[1].images[0].get_extent() == [0, 10, 36, 0]
    assert ("toward (-1.00, 0.00, 0.00)" if scale else "no direction") in figure.get_suptitle()
