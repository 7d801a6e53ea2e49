"""Finding the object in an image, cutting it out, and numbering several."""

import io

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage
from skimage import data

import fhdgpu
from fhdgpu.images import ObjectFlag, Source, cut_out_objects, load, mask_objects, pack
from fhdgpu.runtime import to_host, use_device
from tests.pictures import disk, patches

SHAPE = (60, 80)
BODY = disk(SHAPE, 30, 40, 18)
#: The coordinates of each pixel, from −0.5 to 0.5.
Y, X = np.indices(SHAPE)[..., None] / np.reshape(SHAPE, (2, 1, 1, 1)) - 0.5


def found(image, object="auto", device="cpu"):
    """Return the mask of an image's object, and how it was found."""
    with use_device(device) as backend:
        packed = pack(backend, [load(image)])
        sources = mask_objects(backend, packed, object).sources
        return to_host(packed.masks[0]) > 0, Source(sources[0])


def flags_of(image, object="auto", device="cpu"):
    """Return the sum of the `ObjectFlag` values of an image's object."""
    with use_device(device) as backend:
        return cut_out_objects(backend, pack(backend, [load(image)]), object, 8).flags[0]


def as_jpeg(pixels, quality=85):
    """Return the pixels after saving them as a JPEG."""
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "JPEG", quality=quality)
    return np.asarray(Image.open(file))


def iou(a, b):
    """Return the intersection over union of two masks."""
    return (a & b).sum() / (a | b).sum()


def on(background, inside, mask=BODY):
    """Return an image with the colors `inside` within the mask, on a background."""
    return (
        np.where(mask[..., None], inside, np.broadcast_to(background, (*SHAPE, 3)))
        .clip(0, 255)
        .astype(np.uint8)
    )


def framed(background):
    """Return a background within a thin black frame."""
    image = np.zeros((*SHAPE, 3))
    image[2:-2, 2:-2] = background
    return image


@pytest.mark.parametrize(
    ("background", "color", "noise"),
    [
        (255, (200, 60, 40), 0),
        (200, (60, 60, 160), 8),
        (180 + 90 * X + 30 * Y, (150, 40, 40), 2),
        (230 - 150 * (X**2 + Y**2), (40, 90, 40), 2),
        (np.array([40, 140, 70]) * (1 + 0.35 * np.sin(14 * X + 9 * Y)), (120, 100, 90), 2),
        (framed(235), (180, 120, 30), 1),
        (27, (30, 48, 20), 1),
    ],
    ids=["white", "noisy", "shaded", "vignetted", "folded cloth", "framed", "nearly as dark"],
)
def test_a_plain_background_is_removed(device, rng, background, color, noise):
    mask, source = found(on(background + rng.normal(0, noise, (*SHAPE, 3)), color), device=device)
    assert source == Source.BACKGROUND
    assert (mask != BODY).sum() <= 0.01 * BODY.sum()


def test_a_part_in_the_backgrounds_color_is_kept_but_a_silhouettes_hole_is_not(device, rng):
    hole = disk(SHAPE, 30, 40, 6)
    colors = patches(rng, *SHAPE) // 2 + np.uint8([0, 60, 100])
    assert (found(on(255, colors, BODY & ~hole), device=device)[0] == BODY).all()
    black_and_red = np.where(X > 0, (200, 0, 0), 0)
    assert (found(on(255, black_and_red, BODY & ~hole), device=device)[0] == BODY).all()
    for background in (0, 255):
        assert (found(on(background, 255 - background, BODY & ~hole), device=device)[0] == BODY & ~hole).all()


def test_an_object_with_only_a_narrow_margin_is_not_taken_for_a_framed_card():
    assert found(framed((200, 30, 30)).astype(np.uint8))[0].sum() == 56 * 76


@pytest.mark.parametrize("name", ["astronaut", "coffee", "chelsea", "grass", "rocket", "camera"])
def test_a_photograph_without_a_plain_background_is_whole(name):
    mask, source = found(getattr(data, name)())
    assert mask.all()
    assert source == Source.WHOLE


def test_object_chooses_among_components_and_specks_are_dropped(device):
    specimen, ruler, speck = disk(SHAPE, 28, 42, 7), np.zeros(SHAPE, bool), disk(SHAPE, 10, 10, 1)
    ruler[50:57, 6:74] = True
    image = on(240, (90, 50, 20), specimen | ruler | speck)
    for object, expected in (
        ("auto", specimen | ruler),
        ("central", specimen),
        ("largest", ruler),
        ("whole", True),
    ):
        assert (found(image, object, device)[0] == expected).all()


@pytest.mark.parametrize("card", [(128, 128, 128), (60, 90, 200), (250, 250, 250)])
@pytest.mark.parametrize(
    "edges", [[np.s_[-1:]], [np.s_[-9:]], [np.s_[:2], np.s_[-2:]], [np.s_[:1], np.s_[:, :1]]]
)
def test_lines_bars_and_rulers_along_an_edge_leave_the_central_object(rng, card, edges):
    image = on(card + rng.normal(0, 1.5, (*SHAPE, 3)), (200, 40, 40))
    for edge in edges:
        image[edge] = 0
    assert (found(image, "central")[0] == BODY).all()


def boxes(*windows):
    """Return a mask of the size of `BODY` that is true in these windows."""
    mask = np.zeros(SHAPE, bool)
    for window in windows:
        mask[window] = True
    return mask


def caption():
    """Return a mask of a few words along the lower edge."""
    image = Image.new("1", SHAPE[::-1])
    ImageDraw.Draw(image).text((6, 58), "WMW 20 mm", 1, ImageFont.load_default(10), "ls")
    return np.asarray(image)


SPECIMEN = disk(SHAPE, 26, 40, 14)
LEGENDS = {
    "bar": boxes(np.s_[54:56, 45:75]),
    "caption": caption(),
    "label": boxes(np.s_[46:58, 10:70]),
    "two edges": boxes(np.s_[54:56, 45:75], np.s_[10:45, 3:5]),
}


@pytest.mark.parametrize(("name", "turns"), list(zip(LEGENDS, range(4), strict=True)))
def test_a_legend_along_an_edge_is_no_part_of_the_object(device, name, turns):
    image = np.rot90(on(on(240, 0, LEGENDS[name]), (190, 120, 60), SPECIMEN), turns)
    np.testing.assert_array_equal(found(image, device=device)[0], np.rot90(SPECIMEN, turns))
    assert flags_of(image, device=device) == 0


@pytest.mark.parametrize(
    ("tone", "depth", "color", "turns"),
    [(0, 10, (40, 90, 60), 0), (128, 9, (250, 225, 200), 1), (0, 10, 0, 2), (60, 14, (250, 225, 200), 3)],
    ids=["black", "gray", "in a silhouette's color", "deep"],
)
def test_a_caption_strip_is_no_part_of_a_much_smaller_object(device, tone, depth, color, turns):
    specimen = disk(SHAPE, 22, 40, 5)
    strip = boxes(np.s_[-depth:, :]) & ~caption()
    image = np.rot90(on(on(255, tone, strip), color, specimen), turns)
    np.testing.assert_array_equal(found(image, device=device)[0], np.rot90(specimen, turns))
    assert flags_of(image, device=device) == 0


@pytest.mark.parametrize("turns", range(4))
def test_a_small_object_close_to_a_caption_strip_is_found_alone(device, turns):
    specimen = disk(SHAPE, 45, 40, 3)
    image = np.rot90(on(on(255, 0, boxes(np.s_[53:, :])), (190, 120, 60), specimen), turns)
    np.testing.assert_array_equal(found(image, device=device)[0], np.rot90(specimen, turns))


def test_a_caption_goes_whole_though_most_of_its_letters_are_specks(device):
    letters = boxes(np.s_[55:59, 5:10], *(np.s_[55:59, left] for left in range(12, 60, 3)))
    np.testing.assert_array_equal(found(on(on(240, 0, letters), 90, SPECIMEN), device=device)[0], SPECIMEN)


def test_an_image_in_which_only_a_legend_is_found_is_doubtful(device):
    assert flags_of(on(255, 0, LEGENDS["bar"]), device=device) == ObjectFlag.DOUBTFUL


def test_a_pale_specimen_is_found_beside_a_black_scale_bar(device):
    image = on(on(255, 0, LEGENDS["bar"]), 236, SPECIMEN)
    assert iou(found(image, device=device)[0], SPECIMEN) > 0.9


@pytest.mark.parametrize(
    ("mask", "color"),
    [
        (boxes(np.s_[20:55, 38:42], np.s_[3:7, 38:42]), 0),
        (boxes(np.s_[3:6, 10:70], np.s_[28:31, 15:65], np.s_[54:57, 5:75]), 0),
        (boxes(np.s_[2:10, 10:70], np.s_[26:34, 15:65], np.s_[50:58, 5:75]), 0),
        (((Y[..., 0] ** 2) ** 0.5 - 0.33) ** 2 + (X[..., 0] / 3) ** 2 < 0.13**2, 160 + 180 * X),
        (boxes(np.s_[5:50, 20:60], np.s_[51:60, 22:58]), 110 + 180 * X),
        (LEGENDS["bar"], 0),
        (boxes(np.s_[:8, 20:60], np.s_[26:34, 15:65], np.s_[52:, :]), 0),
        (boxes(np.s_[15:, 35:45], np.s_[52:, :]), 0),
    ],
    ids=[
        "dotted i",
        "three strokes",
        "three bold strokes",
        "two fish",
        "a part just apart",
        "only a bar",
        "cropped strokes",
        "a base along a side",
    ],
)
def test_parts_of_the_object_near_an_edge_stay(device, mask, color):
    np.testing.assert_array_equal(found(on(255, color, mask), device=device)[0], mask)


def test_the_separate_strokes_of_a_character_are_not_several_objects(device):
    strokes = boxes(np.s_[10:50, 25:28], np.s_[15:45, 50:53])
    assert flags_of(on(255, 0, strokes), device=device) == 0
    assert flags_of(fhdgpu.Masked(on(255, 0), strokes), device=device) == 0
    needles = boxes(*(np.s_[10:50, left : left + 3] for left in range(8, 72, 9)))
    assert flags_of(on(255, 0, needles), device=device) == ObjectFlag.SEVERAL


def test_a_mask_comes_before_alpha_and_alpha_before_the_background():
    other, image = disk(SHAPE, 20, 20, 9), on(255, 0)
    for sample, expected, source in [
        (np.dstack([image, BODY * np.uint8(0) + np.uint8(255)]), BODY, Source.BACKGROUND),
        (np.dstack([image, other * np.uint8(100)]), other, Source.ALPHA),
        (fhdgpu.Masked(np.dstack([image, other * np.uint8(255)]), ~other), ~other, Source.MASK),
    ]:
        mask, how = found(sample)
        assert how == source
        assert (mask == expected).all()


def test_scaling_down_averages_the_pixels_inside_by_area(backend, rng):
    image, mask = patches(rng, 15, 10), rng.random((15, 10)) > 0.5
    mask[0, 0] = mask[-1, -1] = True
    small = to_host(
        cut_out_objects(backend, pack(backend, [load(fhdgpu.Masked(image, mask))]), "auto", 6).pixels[0]
    )
    # Enlarged by the new shape, the image splits into equal blocks, one for each new pixel.
    enlarged = (np.dstack([image, mask]) * mask[..., None]).repeat(6, axis=0).repeat(4, axis=1)
    sums = enlarged.reshape(6, 15, 4, 10, 4).sum(axis=(1, 3))
    np.testing.assert_array_equal(small[..., 3] > 0, sums[..., 3] > 0)
    np.testing.assert_allclose(small[..., :3], sums[..., :3] / np.maximum(sums[..., 3:], 1), atol=0.5)


LARGE_BODY = disk((130, 150), 60, 70, 38)


def on_card(rng, level, color, depth=0.4, grain=3, mask=LARGE_BODY):
    """Return a JPEG's pixels of an object on a grainy gray card, with a shadow of this depth."""
    shadow = ndimage.gaussian_filter(np.roll(mask, (7, 9), (0, 1)).astype(float), 5)
    card = (level + rng.normal(0, grain, mask.shape)) * (1 - depth * shadow)
    return as_jpeg(np.where(mask[..., None], color, card[..., None]).clip(0, 255).astype(np.uint8))


@pytest.mark.parametrize(
    ("level", "color", "depth", "grain"),
    [
        (245, (190, 70, 40), 0.4, 3),
        (150, (60, 120, 50), 0.55, 7),
        (245, (100, 100, 100), 0.35, 2),
        (170, (235, 235, 235), 0.4, 3),
        (255, (245, 245, 245), 0, 0),
    ],
    ids=["red on white", "green on grainy gray", "gray on white", "white on gray", "white on white"],
)
def test_an_object_on_a_card_comes_without_its_shadow(device, rng, level, color, depth, grain):
    assert iou(found(on_card(rng, level, color, depth, grain), device=device)[0], LARGE_BODY) > 0.95


@pytest.mark.parametrize("light", [0.6, 1.3])
def test_an_object_of_a_colored_cards_own_hue_is_found(device, rng, light):
    card = np.array([70, 160, 90])
    image = on(card + rng.normal(0, 1, (*SHAPE, 3)), np.where(X > 0.15, (150, 80, 30), card * light))
    assert iou(found(image, device=device)[0], BODY) > 0.95


def test_a_sharp_shadow_on_a_colored_card_goes_with_the_card(device):
    card = np.array([70, 160, 90])
    image = on(on(card, card * 0.6, np.roll(BODY, 6, axis=1)), (150, 80, 30))
    np.testing.assert_array_equal(found(image, device=device)[0], BODY)


def test_saving_as_jpeg_adds_no_halo():
    colors = np.where(np.indices(LARGE_BODY.shape)[1, ..., None] % 40 < 20, (220, 30, 30), (20, 40, 160))
    image = np.where(LARGE_BODY[..., None], colors, 255).astype(np.uint8)
    assert (found(image)[0] == LARGE_BODY).all()
    assert iou(found(as_jpeg(image, 60))[0], LARGE_BODY) > 0.97


def test_a_blurred_gray_object_is_kept_though_it_looks_like_a_shadow(device):
    image = (230 - 60 * ndimage.gaussian_filter(LARGE_BODY.astype(float), 10)).astype(np.uint8)
    assert iou(found(image, device=device)[0], image < 230 - 14) > 0.95
    assert flags_of(image, device=device) == ObjectFlag.DOUBTFUL


def box_face(rng):
    """Return a blue face with a logo, and with print that runs to its edges."""
    face = np.full((120, 90, 3), (30, 70, 190), np.uint8)
    logo = disk(face.shape[:2], 55, 45, 30)
    face[logo] = patches(rng, 120, 90)[logo] // [1, 1, 4]
    return face


def test_a_box_that_fills_its_image_keeps_its_own_color(device, rng):
    face = box_face(rng)
    face[8:14] = face[100:104] = face[90:, 60:70] = (250, 240, 220)
    assert found(face, device=device)[0].all()


def test_a_box_with_a_narrow_white_margin_keeps_its_own_color(device, rng):
    image = np.pad(box_face(rng), ((3, 3), (3, 3), (0, 0)), constant_values=255)
    assert (found(image, device=device)[0] == np.pad(np.ones((120, 90), bool), 3)).all()


def test_flags_tell_several_objects_from_one_with_a_small_part(device):
    left, right, small = disk(SHAPE, 30, 20, 12), disk(SHAPE, 30, 58, 9), disk(SHAPE, 30, 58, 4)
    assert flags_of(on(240, (90, 50, 20), left | small), device=device) == 0
    pair = on(240, (90, 50, 20), left | right)
    for sample, object in [(pair, "auto"), (pair, "largest"), (fhdgpu.Masked(pair, left | right), "auto")]:
        assert flags_of(sample, object, device) == ObjectFlag.SEVERAL


def test_the_specimens_of_a_tray_are_numbered_in_reading_order(device, rng):
    shape = (150, 220)
    centers = [(y + rng.integers(-4, 5), x) for y in (28, 74, 120) for x in (30, 75, 120, 165)]
    mask = np.any([disk(shape, y, x, rng.integers(7, 14)) for y, x in centers], axis=0)
    mask[8:142, 200:208] = True  # a ruler beside all the rows
    labels = fhdgpu.find_objects(on_card(rng, 235, (120, 70, 30), 0.3, mask=mask), min_area=50, device=device)
    assert labels.dtype == np.int32
    assert [labels[center] for center in centers] == [1, 2, 3, 4, *range(6, 14)]
    assert labels[75, 204] == 5
    assert labels.max() == 13


def test_min_area_keeps_small_specimens_beside_a_large_one(device):
    large, small, speck = disk(SHAPE, 30, 30, 24), disk(SHAPE, 30, 68, 3), disk(SHAPE, 8, 70, 1)
    image = on(240, (90, 50, 20), large | small | speck)
    np.testing.assert_array_equal(fhdgpu.find_objects(image, device=device), large)
    labels = fhdgpu.find_objects(image, min_area=small.sum(), device=device)
    np.testing.assert_array_equal(labels, large + 2 * small)
    assert not fhdgpu.find_objects(image, min_area=large.sum() + 1, device=device).any()


@pytest.mark.parametrize("shape", [(1, 70), (50, 1), (40, 64), (33, 130)])
def test_objects_are_the_8_connected_components_that_scipy_finds(rng, shape):
    mask = rng.random(shape) < 0.35
    label_map = fhdgpu.find_objects(fhdgpu.Masked(np.zeros(shape, np.uint8), mask), min_area=2)
    components, _ = ndimage.label(mask, np.ones((3, 3)))
    components[np.bincount(components.ravel())[components] < 2] = 0
    np.testing.assert_array_equal(label_map > 0, components > 0)
    # Each component has one number, and each number from 1 on has one component.
    pairs = np.unique([label_map[components > 0], components[components > 0]], axis=1)
    assert pairs[0].tolist() == list(range(1, len(set(pairs[1])) + 1))


def test_find_objects_follows_masks_and_gives_zeros_for_a_blank_image():
    mask = BODY | disk(SHAPE, 5, 5, 1)
    assert ((fhdgpu.find_objects(fhdgpu.Masked(on(255, 0), mask)) > 0) == mask).all()
    assert not fhdgpu.find_objects(on(255, 255)).any()
    assert (fhdgpu.find_objects(on(255, 0), "whole") == 1).all()
    with pytest.raises(ValueError, match="object must be one of"):
        fhdgpu.find_objects(on(255, 0), "all")


@pytest.mark.parametrize("object", ["auto", "central"])
def test_devices_find_the_same_objects_in_a_mixed_batch(cupy, rng, object):
    images = [fhdgpu.Masked(on(255, 0), BODY), on(framed(235), (180, 120, 30)), data.rocket()[::6, ::6]]
    for height, width in [(1, 1), (1, 70), (67, 2), (9, 9), (40, 64), (33, 65), (70, 129), (203, 201)]:
        mask = disk((height, width), height / 2, width / 2, min(height, width) / 3)
        images.append(on_card(rng, rng.integers(30, 255), patches(rng, height, width), mask=mask))
    results = []
    for device in ("cpu", "cuda"):
        with use_device(device) as backend:
            packed = pack(backend, [load(image) for image in images])
            results.append([*mask_objects(backend, packed, object), to_host(packed.masks.values)])
    for on_cpu, on_gpu in zip(*results, strict=True):
        np.testing.assert_array_equal(on_gpu, on_cpu)


def test_cutting_out_a_batch_waits_for_the_gpu_once(emulated, rng):
    with use_device("cuda") as backend:
        packed = pack(backend, [load(on(255, 0)), load(on(255, 255)), load(patches(rng, 23, 31))])
        with emulated.counting() as counts:
            cut_out_objects(backend, packed, "auto", 16)
    # The uploads are the images' layout, and the objects' with their boxes. Later kernels reuse the second.
    counts.assert_within(work=7, synchronizations=1, uploads=2)
