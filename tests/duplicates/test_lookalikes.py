"""Images that look alike but differ in something are not listed, or at least never marked for deletion."""

import struct
import zlib

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageDraw, ImageFont

from fhdgpu.drawings import draw_butterflies
from fhdgpu.duplicates import list_files, report_duplicates


def marked(groups):
    """Return the paths of the files that are not needed."""
    return [copy.path for group in groups for copy in group if not copy.keep]


def page(last_words):
    """Return a page of fixed random text whose last line is `last_words`."""
    rng = np.random.default_rng(0)
    lines = [" ".join("".join(rng.choice(list("etaoinshrdlu"), 5)) for _ in range(9)) for _ in range(24)]
    image = Image.new("RGB", (440, 600), "white")
    ImageDraw.Draw(image).multiline_text(
        (25, 30), "\n".join([*lines, last_words]), "black", ImageFont.load_default(15), spacing=6
    )
    return image


def shirt(color=(90, 50, 140), words="", ink="white"):
    """Return a shaded T-shirt on white, with words printed on it."""
    image = Image.new("RGB", (240, 300), "white")
    draw = ImageDraw.Draw(image)
    polygon = [
        (80, 30),
        (160, 30),
        (225, 90),
        (195, 120),
        (175, 100),
        (180, 275),
        (60, 270),
        (65, 100),
        (40, 125),
        (15, 90),
    ]
    draw.polygon(polygon, color)
    draw.text((120, 130), words, ink, ImageFont.load_default(14), "mm")
    shading = np.asarray(image) * np.linspace(0.6, 1, 240)[:, None]
    return Image.fromarray(np.where(np.asarray(image) == 255, 255, shading).astype(np.uint8))


@pytest.mark.parametrize("ending", ["png", "jpg"])
@pytest.mark.parametrize(
    "other_words", ["Total: 1,800", "Total: 1,300 paid in full by cheque, signed and dated", ""]
)
def test_pages_that_differ_in_a_digit_or_in_added_words_are_not_copies(find, ending, other_words):
    original = page("Total: 1,300")
    groups = find({"a.png": original, f"copy.{ending}": original, f"other.{ending}": page(other_words)})
    assert [sorted(copy.path for copy in group) for group in groups] == [["a.png", f"copy.{ending}"]]


@pytest.mark.parametrize(
    "other",
    [shirt((70, 55, 145), "NYC"), shirt(words="NYU"), shirt(words="NYC", ink="yellow"), shirt()],
    ids=["color", "print", "ink", "no print"],
)
def test_products_that_differ_in_color_or_print_are_not_copies(find, other):
    original = shirt(words="NYC")
    groups = find({"a.jpg": original, "copy.jpg": original.resize((180, 225)), "other.jpg": other})
    assert [[copy.path for copy in group] for group in groups] == [["a.jpg", "copy.jpg"]]


def test_a_gray_version_is_not_a_copy(find, cat):
    assert find({"a.png": cat, "b.png": cat.convert("L")}) == []


def test_frames_of_a_burst_are_not_copies(find, cat, coffee):
    shaken = cat.transform(cat.size, Image.Transform.AFFINE, (1, 0, 0.7, 0, 1, 0.4), Image.Resampling.BICUBIC)
    visited = cat.copy()
    visited.paste(coffee.crop((130, 60, 170, 100)), (255, 150))
    assert find({"a.jpg": cat, "b.jpg": shaken, "c.jpg": visited}) == []


def test_overlapping_views_do_not_chain_into_a_group(find, cat):
    assert find({f"{left}.png": cat.crop((left, 0, left + 240, 200)) for left in range(0, 61, 15)}) == []


def test_two_watermarks_are_copies_only_of_the_clean_image(find, cat):
    stamped = {}
    for words in "12:00:01 camera", "17:48:36 camera":
        stamped[f"{words[:2]}.png"] = image = cat.copy()
        ImageDraw.Draw(image).text((5, 180), words, "white", ImageFont.load_default(14))
    assert find(stamped) == []
    assert [(group[0].path, len(group)) for group in find({"clean.png": cat})] == [("clean.png", 3)]


def test_a_sharp_crop_is_not_given_up_for_a_thumbnail_of_the_whole(find, cat):
    [group] = find({"crop.png": cat.crop((20, 10, 280, 190)), "thumbnail.png": cat.resize((120, 80))})
    assert marked([group]) == []


def test_slides_with_more_text_and_frames_with_subtitles_are_listed_and_kept(find, cat):
    slides = {}
    for n_lines in range(3):
        slides[f"{n_lines}.jpg"] = slide = cat.copy()
        ImageDraw.Draw(slide).multiline_text(
            (8, 5), "Sales are up\n" * n_lines, "white", ImageFont.load_default(14)
        )
    [group] = find(slides)
    assert [(copy.keep, copy.edits) for copy in group] == [(True, ()), *[(True, ("watermarked",))] * 2]


@pytest.mark.parametrize("size", [(240, 300), (160, 200)])
def test_a_product_in_black_and_in_charcoal_is_kept_in_both(find, size):
    assert marked(find({"a.jpg": shirt((20, 20, 20)), "b.jpg": shirt((32, 32, 32)).resize(size)})) == []


@pytest.mark.parametrize("step", [1, 2])
def test_label_maps_with_other_class_numbers_are_kept(find, step):
    labels = np.zeros((2, 200, 200), np.uint8)
    labels[:, 120:180, 100:170] = 200
    labels[:, 20:100, 20:90] = [[[1]], [[2]]]
    groups = find({"a.png": Image.fromarray(labels[0]), "b.png": Image.fromarray(labels[1, ::step, ::step])})
    assert marked(groups) == []


def test_a_difference_of_a_few_pixels_in_a_large_image_keeps_both(find, folder, cat):
    large = cat.resize((3300, 400))
    large.save(folder / "a.png", compress_level=1)
    ImageDraw.Draw(large).rectangle((900, 200, 901, 201), "black")
    assert marked(find({"b.jpg": large})) == []


@pytest.mark.parametrize("size", [(300, 200), (200, 133)])
def test_a_mark_far_from_the_most_detailed_part_keeps_both(find, cat, size):
    smooth = cat.resize((30, 20)).resize(cat.size)
    smooth.paste(cat.crop((100, 60, 200, 160)))
    other = smooth.resize(size)
    other.putpixel((size[0] - 20, size[1] - 20), (255, 255, 255))
    assert marked(find({"a.png": smooth, "b.png": other})) == []


def test_a_faint_word_in_a_reduced_copy_keeps_both(find, cat):
    small = cat.resize((150, 100))
    ImageDraw.Draw(small).text((60, 70), "word", (190, 90, 90), ImageFont.load_default(7))
    assert marked(find({"a.png": cat, "b.jpg": small})) == []


def test_a_faint_difference_in_transparency_keeps_both(find, cat):
    icons = {f"{alpha}.png": Image.new("RGBA", (300, 260), (255, 255, 255, alpha)) for alpha in (0, 20)}
    for icon in icons.values():
        icon.paste(cat)
    assert marked(find(icons)) == []


def test_similar_silhouettes_are_not_copies(find):
    y, x = np.mgrid[-150:150, -200:200]
    radius, angle = np.hypot(x / 1.4, y), np.arctan2(y, x)
    leaves = {
        f"{teeth}.png": Image.fromarray(radius < 130 + 2 * np.sin(teeth * angle)) for teeth in (0, 20, 21)
    }
    assert find(leaves) == []


@pytest.mark.parametrize("ending", ["gif", "png", "webp", "tif"])
def test_files_that_share_only_a_first_frame_are_not_copies(find, folder, cat, coffee, ending):
    for name, second in ("a", coffee), ("b", coffee.rotate(180)), ("c", coffee):
        cat.copy().save(folder / f"{name}.{ending}", save_all=True, append_images=[second.copy()])
    groups = find({f"still.{ending}": cat})
    assert [[copy.path[0] for copy in group] for group in groups] == [["a", "c"]]
    assert report_duplicates(list_files(folder)).skipped == []


@pytest.mark.parametrize("n_channels", [1, 3])
def test_sixteen_bit_images_that_differ_in_their_low_bits_are_not_copies(find, folder, cat, n_channels):
    levels = np.asarray(cat)[..., :n_channels].squeeze().astype(np.uint16) * 257
    tifffile.imwrite(folder / "a.tif", levels)
    tifffile.imwrite(folder / "b.tif", levels ^ 1)
    tifffile.imwrite(folder / "darker.tif", levels // 4)
    assert find() == []


def test_interlaced_sixteen_bit_files_are_read_and_told_apart_by_their_low_bits(folder):
    for name, blue in ("a.png", 0x8000), ("b.png", 0x8001):
        # An image of one pixel has the same rows whether it is interlaced or not.
        header = b"IHDR" + struct.pack(">IIBBBBB", 1, 1, 16, 2, 0, 0, 1)
        rows = b"IDAT" + zlib.compress(struct.pack(">B3H", 0, 0, 0xFFFF, blue))
        chunks = [
            struct.pack(">I", len(one) - 4) + one + struct.pack(">I", zlib.crc32(one))
            for one in (header, rows, b"IEND")
        ]
        (folder / name).write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(chunks))
    report = report_duplicates(list_files(folder))
    assert (report.groups, report.skipped) == ([], [])


def test_label_maps_that_all_look_black_are_not_copies(find, cat):
    labels = np.asarray(cat.convert("L")) // 64
    assert find({"a.png": Image.fromarray(labels), "b.png": Image.fromarray(np.minimum(labels, 1))}) == []


def test_white_drawings_on_transparency_count_although_they_vanish_on_white(find, cat):
    icons = {}
    for words in "on", "off":
        icons[f"{words}.png"] = icon = Image.new("RGBA", (300, 260))
        icon.paste(cat)
        ImageDraw.Draw(icon).text((120, 210), words, "white", ImageFont.load_default(30))
    assert find(icons) == []


def test_specimens_of_one_species_in_other_poses_and_lights_are_not_copies(find):
    specimens = {f"{i}.png": Image.fromarray(image) for i, (_, image) in enumerate(draw_butterflies(96))}
    assert find(specimens) == []
