import io

import numpy as np
import pytest
from PIL import Image, ImageFilter
from skimage import data

import fhdgpu
from fhdgpu.images import read_mask, read_shape
from fhdgpu.store import StoredImages
from tests import pictures

SHAPE = (90, 120)
DISK = pictures.disk(SHAPE, 45, 60, 30)
CORE = pictures.disk(SHAPE, 45, 60, 24)
COLUMNS = np.broadcast_to(np.arange(SHAPE[1]), SHAPE)
LEFT = COLUMNS < 60


def saved(pixels, form="png", **options):
    file = io.BytesIO()
    Image.fromarray(pixels.astype(np.uint8) if pixels.dtype == int else pixels).save(file, form, **options)
    return file


def colored(labels, *colors):
    return np.uint8(colors)[labels.astype(int)]


def test_masks_are_read_as_people_save_them(tmp_path):
    mask = pictures.disk((30, 30), 15, 15, 9)
    palette, inverted = (
        Image.fromarray(mask * np.uint8(1) + (mask & (np.arange(30) > 20))),
        Image.fromarray(~mask * np.uint8(1)),
    )
    palette.putpalette([0, 0, 0, 64, 0, 0, 224, 224, 192])
    inverted.putpalette([255, 255, 255, 0, 0, 0])
    soft = np.where(mask, 200, 40 * pictures.disk((30, 30), 15, 15, 11)).astype(np.uint8)
    arrays = [
        mask,
        mask * np.uint8(1),
        mask * np.uint16(65535),
        mask * np.where(np.arange(30) > 20, 255, 1).astype(np.uint8),
        soft,
        np.dstack([soft * 0, soft, soft * 0]),
        np.dstack([soft * 0] * 3 + [soft]),
    ]
    for image in palette, inverted, *map(Image.fromarray, arrays):
        image.save(tmp_path / "mask.png")
        np.testing.assert_array_equal(read_mask(tmp_path / "mask.png"), mask)


OBJECT_IS_THE_DISK = {
    "two labels": DISK * np.where(LEFT, 30, 100),
    "nested labels": np.select([CORE, DISK], [255, 85]),
    "many labels": DISK * (COLUMNS * 3 // 2 - 40),
    "16-bit labels": (DISK * np.where(LEFT, 3, 1000)).astype(np.uint16),
    "VOC colors": colored(DISK * 2 - CORE, (0, 0, 0), (64, 0, 0), (224, 224, 192)),
    "1, 2, 3 trimap": np.select([CORE, DISK], [1, 3], 2),
    "labels from 1": DISK + 1,
    "background of 2": 2 - DISK,
    "black on white": ~DISK * 255,
    "one bit, black on white": ~DISK,
    "grays on white": np.select([CORE, DISK], [0, 128], 255),
    "red on white": colored(DISK, (255, 255, 255), (255, 0, 0)),
    "color map": colored(DISK, (68, 1, 84), (253, 231, 37)),
}


@pytest.mark.parametrize("name", OBJECT_IS_THE_DISK)
def test_every_label_but_the_background_is_inside(name):
    np.testing.assert_array_equal(read_mask(saved(OBJECT_IS_THE_DISK[name])), DISK)


@pytest.mark.parametrize(
    "levels",
    [
        DISK * 255,
        ~DISK * 255,
        DISK * np.where(LEFT, 60, 200),
        *(np.select([CORE, DISK], [255, band]) for band in (60, 100, 128)),
    ],
)
@pytest.mark.parametrize("form", ["jpeg", "webp"])
@pytest.mark.parametrize("is_saved_again", [False, True])
def test_compression_noise_stays_outside(levels, form, is_saved_again):
    file = saved(levels, form, quality=85)
    found = read_mask(saved(np.asarray(Image.open(file))) if is_saved_again else file)
    assert (found != DISK).sum() < 0.02 * DISK.sum()


@pytest.mark.parametrize("radius", [0.5, 2, 8])
def test_a_soft_edge_counts_from_one_half(radius):
    soft = np.asarray(Image.fromarray(DISK * np.uint8(255)).filter(ImageFilter.GaussianBlur(radius)))
    np.testing.assert_array_equal(read_mask(saved(soft)), soft > soft.max() / 2)
    np.testing.assert_array_equal(read_mask(saved(soft / np.float32(255), "tiff")), soft > soft.max() / 2)


@pytest.mark.parametrize(
    "inside",
    [
        pictures.disk(SHAPE, 45, 60, 70),
        pictures.disk(SHAPE, 45, 60, 66) & ~CORE,
        COLUMNS > 10,
        np.ones(SHAPE, bool),
        np.pad(DISK[1:-1, 1:-1], 1, constant_values=True),
    ],
    ids=["all but the corners", "with a hole", "all but a side", "all", "in a drawn frame"],
)
def test_a_white_object_that_fills_the_border_is_not_inverted(inside):
    np.testing.assert_array_equal(read_mask(saved(inside * 255)), inside)


def object_of(mask):
    return fhdgpu.find_objects(fhdgpu.Masked(np.zeros(SHAPE, np.uint8), mask)) > 0


NOISE = np.random.default_rng(0).integers(-3, 4, SHAPE)
ONE_MASK = {
    "matte": np.where(DISK, 250, 3) + NOISE,
    "white on a noisy black": np.where(DISK, 255, 3 + NOISE),
    "gray on white": np.where(DISK, 60, 255),
    "two labels": DISK * np.where(LEFT, 85, 255),
}


@pytest.mark.parametrize("name", ONE_MASK)
def test_every_form_of_one_mask_gives_one_object(name, tmp_path):
    levels = ONE_MASK[name].astype(np.uint8)
    arrays = [levels, levels * np.uint16(257), levels.astype(int), levels / 255, levels.astype(np.float16)]
    shapes = [levels[None], levels[..., None], np.dstack([levels] * 3)]
    images = [Image.fromarray(levels).convert(mode) for mode in ("L", "P", "RGBA", "F")]
    files = [saved(levels), saved(levels).getvalue(), pictures.save(tmp_path / "mask.png", levels)]
    for mask in *arrays, *shapes, *images, *files:
        np.testing.assert_array_equal(object_of(mask), DISK)


def test_a_batch_and_a_large_jpeg_take_any_form_of_mask(device, rng):
    image = pictures.patches(rng, *SHAPE)
    matte = ONE_MASK["matte"].astype(np.uint8)
    histogram = fhdgpu.ColorHistogram(max_side=16, device=device)
    expected = histogram.transform([fhdgpu.Masked(image, DISK)])
    for masks in matte[None], [saved(matte)]:
        np.testing.assert_array_equal(histogram.transform(fhdgpu.Masked(image[None], masks)), expected)
    jpeg = saved(image, "jpeg").getvalue()
    from_array, from_file = histogram.transform([fhdgpu.Masked(jpeg, mask) for mask in (matte, saved(matte))])
    np.testing.assert_array_equal(from_array, from_file)


def test_scores_are_refused_and_a_low_probability_shows_no_object():
    with pytest.raises(fhdgpu.ImageError, match="negative scores"):
        object_of(np.where(DISK, 4.5, -3.5))
    assert not object_of(np.where(DISK, 0.3, 0.01)).any()


#: Cropped to its box, this holds most of the border and two corners.
ARCH = (np.indices(SHAPE)[0] > 30) | pictures.disk(SHAPE, 60, 60, 60)


def test_a_folder_decides_for_its_tightly_cropped_masks(tmp_path):
    notched = ~pictures.disk(SHAPE, 0, 0, 30)
    shapes = {
        "arch": ARCH,
        "notched": notched,
        **{f"disk{i}": pictures.disk(SHAPE, 45, 60, 20 + i) for i in range(6)},
    }
    for name, shape in shapes.items():
        pictures.save(tmp_path / f"images/{name}.png", np.zeros(SHAPE, np.uint8))
        pictures.save(tmp_path / f"dark/{name}.png", ~shape)
        pictures.save(tmp_path / f"light/{name}.png", shape)
    for masks in "dark", "light":
        boxes = fhdgpu.split(tmp_path / "images", tmp_path / f"{masks}-out", masks=tmp_path / masks).boxes
        assert boxes["area"].to_pylist() == [shapes[name].sum() for name in sorted(shapes)]
    stored_images = StoredImages(
        fhdgpu.extract(tmp_path / "images", tmp_path / "a.fhd", masks=tmp_path / "dark")
    )
    np.testing.assert_array_equal(fhdgpu.find_objects(stored_images.entry("notched.png").sample()), notched)
    with pytest.raises(fhdgpu.ImageError, match=r"images/arch.png.*light or its dark part"):
        fhdgpu.FHD().transform([fhdgpu.Masked(tmp_path / "images/arch.png", tmp_path / "dark/arch.png")])


def test_an_ambiguous_mask_is_refused_and_the_remedy_settles_it():
    inside = ~pictures.disk(SHAPE, 70, 60, 45)
    with pytest.raises(fhdgpu.ImageError, match=r"light or its dark part.*0 for the background and 1"):
        read_mask(saved(inside * 255))
    for part in (inside, ~inside, ~DISK):
        np.testing.assert_array_equal(read_mask(saved(part * 1)), part)
    with pytest.raises(fhdgpu.ImageError, match="no label is 0"):
        read_mask(saved(COLUMNS // 30 + 5))


@pytest.mark.parametrize("outside", [np.uint8(255), np.int32(-1), np.float32("nan")])
def test_a_label_for_ignore_around_a_label_of_zero_is_refused(outside):
    with pytest.raises(fhdgpu.ImageError, match=r"either 0 or (255|a negative label or NaN) could be"):
        object_of(np.where(DISK, CORE, outside))
    # Without a 0, or as a mere outline, such a label leaves no doubt.
    np.testing.assert_array_equal(object_of(np.where(DISK, True, outside)), DISK)
    outlined = np.where(DISK & ~CORE, outside, CORE)
    np.testing.assert_array_equal(object_of(outlined), DISK if outside == 255 else CORE)


def test_a_drawing_in_black_and_dark_gray_is_both(tmp_path):
    path = pictures.save(tmp_path / "drawing.png", np.select([CORE, DISK], [40, 0], 255).astype(np.uint8))
    np.testing.assert_array_equal(read_shape(path), DISK)


@pytest.mark.parametrize("channels", [slice(None), 0], ids=["color", "gray"])
@pytest.mark.parametrize("background", [0, 255])
def test_a_small_cut_out_keeps_the_parts_that_are_near_its_background(channels, background):
    photo = data.coffee()[::4, ::5][: SHAPE[0]].clip(1, 254)
    cut_out = np.where(DISK[..., None], photo, background)[..., channels]
    np.testing.assert_array_equal(read_mask(saved(cut_out)), DISK)


def test_a_drawing_is_its_dark_part_even_in_a_corner(tmp_path):
    shape = pictures.disk(SHAPE, 0, 0, 30)
    path = pictures.save(tmp_path / "drawing.png", colored(shape, (255, 255, 255), (200, 0, 0)))
    np.testing.assert_array_equal(read_shape(path), shape)


def test_a_color_photograph_is_no_mask_but_compressed_class_colors_are():
    with pytest.raises(fhdgpu.ImageError, match="photograph, not a mask"):
        read_mask(saved(data.coffee(), "jpeg"))
    file = saved(colored(DISK * (1 + LEFT), (0, 0, 0), (220, 60, 60), (70, 130, 180)), "jpeg")
    assert (read_mask(file) != DISK).sum() < 0.05 * DISK.sum()


@pytest.mark.parametrize("background", [0, 255])
def test_a_photograph_cut_out_on_black_or_white_is_a_mask(background):
    photo = data.coffee().clip(1, 254)
    inside = pictures.disk(photo.shape[:2], 200, 300, 150)
    np.testing.assert_array_equal(read_mask(saved(np.where(inside[..., None], photo, background))), inside)
