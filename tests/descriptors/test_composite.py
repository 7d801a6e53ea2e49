"""The default method: its layout, its invariances, and what each part sees."""

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

from fhdgpu import FHD, Composite, Index, Masked
from fhdgpu.distances import Comparator
from fhdgpu.drawings import draw_butterflies
from fhdgpu.runtime import to_host, use_device
from tests import pictures


def lopsided(rng):
    """Return an RGBA object that has no symmetry."""
    mask = pictures.disk((50, 71), 20, 25, 18) | pictures.disk((50, 71), 34, 50, 14)
    mask[5:9, 20:68] = True
    return np.dstack([pictures.patches(rng, 50, 71), np.uint8(255) * mask])


def test_the_default_is_a_short_non_negative_vector_of_named_parts(rng):
    fhd = FHD()
    (vector,) = fhd.transform([lopsided(rng)])
    assert len(vector) <= 2048
    assert vector.min() >= 0
    assert list(fhd.metric.parts) == ["layers", "edges", "outline", "texture", "color"]
    assert all(vector[part].any() for part in fhd.metric.parts.values())


@pytest.mark.parametrize("fhd", [FHD(), FHD(Composite(2, color_weight=0), n_directions=6)], ids=repr)
def test_every_column_has_a_name_of_its_own(rng, fhd):
    names = fhd.get_feature_names_out()
    assert len(set(names)) == len(names) == fhd.transform([lopsided(rng)]).shape[1] == fhd.metric.width
    assert names[fhd.metric.parts["edges"]][0] == "edges_ring0_orientation0_0deg"


@pytest.mark.parametrize("n_directions", [16, 12])
def test_a_gpu_gives_the_bits_of_the_cpu(gpu, rng, n_directions):
    images = [lopsided(rng)]
    expected = FHD(n_directions=n_directions, device="cpu").transform(images)
    np.testing.assert_array_equal(FHD(n_directions=n_directions, device=gpu).transform(images), expected)


@pytest.mark.parametrize("n_directions", [16, 8, 36])
def test_quarter_rotations_and_mirroring_only_permute_the_columns(rng, n_directions):
    image = lopsided(rng)
    poses = [(quarters, mirrored) for mirrored in (False, True) for quarters in range(4)]
    fhd = FHD(n_directions=n_directions)
    queries = fhd.transform(
        [np.rot90(image[:, :: -1 if mirrored else 1], quarters) for quarters, mirrored in poses]
    )
    found = Index(queries[:1], fhd.metric).search(queries, 1, invariance="both")
    assert not found.distances.any()
    assert list(zip(found.angles[:, 0] / 90, found.mirrored[:, 0], strict=True)) == poses


@pytest.mark.parametrize("angle", [20, 50, 137, 301])
def test_any_rotation_is_reported_to_within_a_bin(rng, angle):
    image = Image.fromarray(lopsided(rng)).resize((213, 150), Image.BICUBIC)
    fhd = FHD()
    x = fhd.transform([image.rotate(angle, Image.BICUBIC, expand=True), lopsided(rng), image])
    found = Index(x[1:], fhd.metric).search(x[:1], 1, invariance="both")
    assert (found.ids[0, 0], found.mirrored[0, 0]) == (1, False)
    assert abs(found.angles[0, 0] - angle) <= 360 / 16 / 2


def test_weights_choose_between_the_same_shape_and_the_same_color(rng):
    grain = rng.integers(0, 12, (80, 80, 1), np.uint8)
    red, blue = grain + np.uint8((220, 30, 30)), grain + np.uint8((30, 70, 220))
    skirt = np.abs(np.arange(80) - 40) < np.linspace(12, 38, 80)[:, None]
    fhd = FHD()
    x = fhd.transform(
        [Masked(red, skirt), Masked(blue, skirt), Masked(red, pictures.disk((80, 80), 40, 40, 36))]
    )
    index = Index(x[1:], fhd.metric)
    assert index.search(x[:1], 1, weights={"color": 0}).ids[0, 0] == 0
    assert index.search(x[:1], 1, weights={"color": 10}).ids[0, 0] == 1


def test_the_outline_tells_fine_teeth_from_a_smooth_edge():
    y, x = np.indices((240, 240)) - 119.5

    def leaf(radius, teeth):
        return np.hypot(y, 1.3 * x) < radius * (1 + teeth * np.sin(40 * np.arctan2(y, x)))

    fhd = FHD()
    distances = fhd.distances(fhd.transform([leaf(110, 0.03), leaf(80, 0.03), leaf(110, 0)]))
    assert distances[0, 1] < distances[0, 2] / 5


def test_the_texture_tells_grain_from_stripes_of_the_same_contrast(rng):
    def as_gray(values):
        gray = 128 + 25 * (values - values.mean()) / values.std()
        return gray.clip(0, 255).astype(np.uint8)

    grains = [as_gray(ndimage.gaussian_filter(rng.random((90, 90)), 1)) for _ in range(2)]
    stripes = as_gray(np.sin(np.indices((90, 90)).sum(axis=0) / 2))
    fhd = FHD(object="whole")
    only_texture = dict.fromkeys(fhd.metric.parts, 0) | {"texture": 1}
    distances = fhd.distances(fhd.transform([*grains, stripes]), weights=only_texture)
    assert distances[0, 1] < distances[0, 2] / 5


def test_color_weight_scales_the_color_part_alone(rng):
    image = lopsided(rng)
    usual = FHD().transform([image])
    color = FHD().metric.parts["color"]
    doubled = FHD().set_params(layering__color_weight=2 * Composite().color_weight).transform([image])
    np.testing.assert_allclose(doubled[:, color], 2 * usual[:, color], rtol=1e-4)
    np.testing.assert_array_equal(FHD(Composite(color_weight=0)).transform([image]), usual[:, : color.start])


@pytest.mark.parametrize("invariance", ["none", "mirror", "rotation", "both", "mode"])
def test_search_among_real_vectors_equals_brute_force(device, invariance):
    images = [np.rot90(image, i) for i, (_, image) in enumerate(draw_butterflies(90, side=48))]
    fhd = FHD(device="cpu")
    x = fhd.transform([image[:, :: -1 if i % 3 else 1] for i, image in enumerate(images)])
    table = fhd.distances(x[:2], x[2:], invariance=invariance)
    found = Index(x[2:], fhd.metric, device=device).search(x[:2], 3, invariance=invariance)
    assert to_host(found.ids).tolist() == np.argsort(table, kind="stable")[:, :3].tolist()


@pytest.mark.parametrize("fhd", [FHD(), FHD(Composite(1, color_weight=0), n_directions=6)], ids=repr)
def test_an_index_finds_a_row_in_every_pose_at_a_distance_of_zero(rng, fhd):
    """A bound that depended on the pose would be over `max_distance`."""
    rows = rng.random((3, fhd.metric.width), np.float32)
    with use_device("cpu") as backend:
        posed = Comparator(fhd.metric, fhd.metric.width, invariance="both").poses(backend, rows[1:2]).rows
    index = Index(rows, fhd.metric)
    assert (index.search(posed, 1, invariance="both", max_distance=0).ids == 1).all()
    assert index.search(posed[:2], 1, max_distance=0).ids[:, 0].tolist() == [1, -1]
