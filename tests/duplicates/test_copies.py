"""Edited copies are found and named, and only those that add nothing to their original are marked."""

import io
import os
import pickle
from dataclasses import replace

import cv2
import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageFont, ImageOps

from fhdgpu.duplicates import Duplicate, matching


def written(image, place, size, ink, opacity):
    """Return an image with a watermark of text at `place`, whose opacity is from 0 to 255."""
    coverage = Image.new("L", image.size)
    ImageDraw.Draw(coverage).text(place, "© example.com", opacity, ImageFont.load_default(size))
    return Image.composite(Image.new("RGB", image.size, ink), image, coverage)


def through_jpeg(image, quality):
    """Return an image as it is after JPEG compression at this quality."""
    file = io.BytesIO()
    image.save(file, "JPEG", quality=quality)
    return Image.open(file).convert("RGB")


def summary(groups):
    """Return the path, kind and edits of each file of each group."""
    return [[(copy.path, copy.kind, copy.edits) for copy in group] for group in groups]


EDITS = {
    "half size": (lambda image: image.resize((150, 100)), ("resized",)),
    "squeezed": (lambda image: image.resize((160, 160)), ("resized",)),
    "enlarged": (lambda image: image.resize((540, 360), Image.Resampling.BICUBIC), ("resized",)),
    "enlarged in blocks": (lambda image: image.resize((600, 400), Image.Resampling.NEAREST), ("resized",)),
    "recompressed": (lambda image: image, ("recompressed",)),
    "blurred": (lambda image: image.filter(ImageFilter.GaussianBlur(0.9)), ("blurred",)),
    "saturated": (lambda image: ImageEnhance.Color(image).enhance(1.4), ("saturated",)),
    "dropped pixels": (lambda image: image.resize((180, 120), Image.Resampling.NEAREST), ("resized",)),
    "reduced by OpenCV": (
        lambda image: Image.fromarray(cv2.resize(np.asarray(image), (210, 140))),
        ("resized",),
    ),
    "mirrored": (ImageOps.mirror, ("mirrored",)),
    "cropped": (lambda image: image.crop((30, 7, 290, 180)), ("cropped",)),
    "padded": (lambda image: ImageOps.expand(image, (10, 50), "black"), ("padded",)),
    "brightened": (lambda image: ImageEnhance.Brightness(image).enhance(1.4), ("brightened",)),
    "signed": (lambda image: written(image, (190, 178), 14, "white", 255), ("watermarked",)),
    "stamped across": (lambda image: written(image, (20, 80), 36, "white", 90), ("watermarked",)),
    "tilted": (lambda image: image.rotate(8, Image.Resampling.BICUBIC, expand=True), ("padded", "turned")),
    "several": (
        lambda image: ImageOps.mirror(image.crop((20, 10, 300, 190))).resize((210, 135)),
        ("resized", "cropped", "mirrored"),
    ),
}
PLAIN = {
    "half size",
    "squeezed",
    "enlarged",
    "enlarged in blocks",
    "dropped pixels",
    "reduced by OpenCV",
    "mirrored",
    "recompressed",
}


@pytest.mark.parametrize("name", EDITS)
def test_an_edited_copy_is_named_and_marked_only_if_it_is_plain(find, folder, cat, coffee, name):
    edit, edits = EDITS[name]
    edit(through_jpeg(cat, 90)).save(folder / "a.jpg", quality=35 if name == "recompressed" else 92)
    cat.save(folder / "original.jpg", quality=90)
    if edits[0] in ("brightened", "saturated"):
        os.utime(folder / "original.jpg", (0, 0))  # Only its age says that it came first.
    groups = find({"other.jpg": coffee})
    assert summary(groups) == [[("original.jpg", "best", ()), ("a.jpg", "edited", edits)]]
    assert [copy.keep for copy in groups[0]] == [True, name not in PLAIN]


@pytest.mark.parametrize("quality", [40, 75, 92])
@pytest.mark.parametrize("name", ["blurred", "sharpened", "dropped pixels", "noisy", "saved again"])
def test_an_original_is_kept_beside_a_worse_copy_that_is_older_and_less_compressed(
    find, folder, cat, name, quality
):
    def add_noise(image):
        return Image.fromarray(
            (image + np.random.default_rng(0).normal(0, 2, (200, 300, 1))).clip(0, 255).astype("u1")
        )

    edit = {
        "noisy": add_noise,
        "sharpened": lambda image: image.filter(ImageFilter.UnsharpMask()),
        "saved again": Image.Image.copy,
    }.get(name) or EDITS[name][0]
    edit(through_jpeg(cat, quality)).save(folder / "a.jpg", quality=95)
    cat.save(folder / "original.jpg", quality=quality)
    [group] = find()
    assert "original.jpg" in [copy.path for copy in group if copy.keep]


@pytest.mark.parametrize(
    "enlarge",
    [
        lambda rgb: np.asarray(Image.fromarray(rgb).resize((375, 250), Image.Resampling.BOX)),
        lambda rgb: cv2.resize(rgb, (450, 300), interpolation=cv2.INTER_NEAREST),
        lambda rgb: cv2.resize(rgb, (600, 400), interpolation=cv2.INTER_LANCZOS4),
    ],
    ids=["box", "nearest", "Lanczos"],
)
def test_an_original_is_kept_although_it_can_be_made_again_from_its_enlargement(find, cat, enlarge):
    [group] = find({"a.bmp": Image.fromarray(enlarge(np.asarray(cat))), "original.bmp": cat})
    assert [(copy.path, copy.keep) for copy in group] == [("original.bmp", True), ("a.bmp", False)]


def test_of_a_sharpened_copy_and_its_original_the_sharper_comes_first_and_both_are_kept(find, cat):
    [group] = find({"a.jpg": cat, "sharp.jpg": cat.filter(ImageFilter.UnsharpMask())})
    assert [(copy.path, copy.keep, copy.edits) for copy in group] == [
        ("sharp.jpg", True, ()),
        ("a.jpg", True, ("blurred",)),
    ]


def test_a_lossy_webp_file_is_known_as_such_behind_its_metadata(find, folder, cat):
    cat.save(folder / "a.webp", quality=50, xmp=b"<a/>")
    [group] = find({"b.png": cat})
    assert sorted(copy.path for copy in group if copy.keep) == ["a.webp", "b.png"]


def test_a_webp_file_made_from_a_jpeg_is_marked_and_so_is_the_reverse(find, folder, cat, coffee):
    cat.save(folder / "cat.jpg")
    coffee.save(folder / "coffee.webp")
    groups = find({"a.webp": Image.open(folder / "cat.jpg"), "b.jpg": Image.open(folder / "coffee.webp")})
    assert [[(copy.path, copy.keep) for copy in group] for group in groups] == [
        [("cat.jpg", True), ("a.webp", False)],
        [("coffee.webp", True), ("b.jpg", False)],
    ]


def test_a_kept_crop_replaces_its_own_reduction(find, cat):
    crop = cat.crop((30, 10, 290, 180))
    [group] = find({"whole.png": cat, "crop.png": crop, "small.jpg": crop.resize((130, 85))})
    assert [(copy.path, copy.keep, copy.reference) for copy in sorted(group, key=lambda copy: copy.path)] == [
        ("crop.png", True, "whole.png"),
        ("small.jpg", False, "crop.png"),
        ("whole.png", True, None),
    ]


def test_every_plain_copy_is_marked_in_a_group_with_many_other_edits(find, folder, cat):
    cat.save(folder / "original.jpg", quality=90)
    source = Image.open(folder / "original.jpg")
    for i in range(8):
        size = 200 + 25 * i + 1, 134 + 17 * i
        source.resize(size).save(folder / f"plain{i}.jpg", quality=90)
        ImageOps.expand(source.resize(size), 10 + i, "white").save(folder / f"padded{i}.jpg", quality=90)
    [group] = find()
    assert sorted(copy.path for copy in group if not copy.keep) == [f"plain{i}.jpg" for i in range(8)]


def test_a_duplicate_is_an_ordinary_record():
    best = Duplicate("a.png")
    edited = replace(best, kind="edited", keep=False)
    assert (edited.path, edited.kind, edited.keep) == ("a.png", "edited", False)
    assert len({best, edited, Duplicate("a.png")}) == 2


@pytest.mark.parametrize("transposition", list(Image.Transpose))
def test_every_mirror_and_right_angle_rotation_is_found(find, cat, transposition):
    [[_, copy]] = find({"a.png": cat, "b.png": cat.transpose(transposition)})
    assert ("mirrored" in copy.edits) == ("ROTATE" not in transposition.name)
    assert (copy.distance, copy.keep) == (0, False)


@pytest.mark.parametrize(
    ("invariance", "expected"), [("both", "amt"), ("mirror", "am"), ("rotation", "at"), ("none", "")]
)
def test_invariance_says_whether_mirrored_and_rotated_images_are_copies(find, cat, invariance, expected):
    groups = find(
        {"a.png": cat, "m.png": ImageOps.mirror(cat), "t.png": cat.rotate(90, expand=True)},
        invariance=invariance,
    )
    assert "".join(sorted(copy.path[0] for group in groups for copy in group)) == expected


def test_kinds_tell_equal_bytes_from_equal_pixels_and_edits(find, cat):
    groups = find({"a.png": cat, "b.png": cat, "c.bmp": cat, "d.jpg": cat})
    assert [copy.kind for copy in groups[0]] == ["best", "identical bytes", "identical pixels", "edited"]
    assert pickle.loads(pickle.dumps(groups)) == groups


def test_distance_is_the_root_mean_square_difference_and_threshold_limits_it(find, cat):
    noise = np.random.default_rng(0).choice([-1, 1], (200, 300, 1))
    noisy = Image.fromarray((np.asarray(cat) + noise).clip(0, 255).astype(np.uint8))
    [[_, copy]] = find({"a.png": cat, "b.png": noisy})
    # A Gaussian of one pixel leaves 1 / (2 √π) of white noise.
    assert (copy.path, copy.distance) == ("b.png", pytest.approx(1 / (2 * np.pi**0.5) / 255, rel=0.1))
    assert find(threshold=copy.distance / 2) == []


def test_a_jpeg_is_kept_before_the_finer_files_made_from_it(find, folder, cat):
    source = through_jpeg(cat, 60)
    source.save(folder / "a.png")
    ImageOps.mirror(source).save(folder / "b.jpg", quality=95)
    cat.save(folder / "source.jpg", quality=60)
    assert [copy.path for copy in find()[0]] == ["source.jpg", "a.png", "b.jpg"]


def test_a_good_jpeg_is_kept_beside_a_lossless_file_of_a_poor_one(find, cat):
    [group] = find({"a.png": through_jpeg(cat, 30), "good.jpg": cat})
    assert "good.jpg" in [copy.path for copy in group if copy.keep]


def test_the_file_with_exif_data_is_kept_before_a_stripped_one(find, folder, cat):
    cat.save(folder / "a.jpg")
    exif = Image.Exif()
    exif[0x010F] = "A camera"
    cat.save(folder / "camera.jpg", exif=exif)
    assert summary(find()) == [[("camera.jpg", "best", ()), ("a.jpg", "identical pixels", ())]]


def test_a_reduced_copy_is_kept_if_only_it_has_exif_data(find, folder, cat):
    exif = Image.Exif()
    exif[0x010F] = "A camera"
    cat.resize((150, 100)).save(folder / "small.jpg", exif=exif)
    assert [copy.keep for copy in find({"large.png": cat})[0]] == [True, True]


def test_a_cutout_is_kept_before_its_flattened_copy(find, cat):
    cutout = cat.copy()
    cutout.putalpha(Image.radial_gradient("L").resize(cat.size).point(lambda level: 255 * (level < 150)))
    flat = Image.alpha_composite(Image.new("RGBA", cat.size, "white"), cutout).convert("RGB")
    assert [copy.path for copy in find({"a.png": flat, "cutout.png": cutout})[0]] == ["cutout.png", "a.png"]


def test_many_copies_in_tight_clusters_form_one_group_around_the_original(find, folder, cat):
    for i in range(30):
        cat.resize((150, 100)).save(folder / f"small{i}.jpg", comment=str(i))
        cat.crop((0, 0, 250, 200)).save(folder / f"left{i}.jpg", comment=str(i))
        cat.crop((50, 0, 300, 200)).save(folder / f"right{i}.jpg", comment=str(i))
    [group] = find({"original.png": cat})
    assert (group[0].path, len(group)) == ("original.png", 91)


def test_look_alikes_between_two_sets_of_copies_do_not_split_their_group(find, cat):
    small = cat.resize((150, 100))
    images = {"a.png": cat, "a.bmp": cat, "b.png": small, "b.bmp": small}
    groups = find(images | {"gray.png": cat.convert("L").resize((220, 147))})
    assert [sorted(copy.path for copy in group) for group in groups] == [sorted(images)]


@pytest.fixture
def comparisons(monkeypatch):
    """Return a list that gets an item for each pair of images that is compared."""
    calls = []
    compare = matching.compare
    monkeypatch.setattr(matching, "compare", lambda *pair: calls.append(1) or compare(*pair))
    return calls


def test_each_reduced_copy_is_joined_and_proven_by_one_comparison(find, cat, comparisons):
    [group] = find({f"{i}.png": cat.resize((300 - 9 * i, 200 - 6 * i)) for i in reversed(range(12))})
    assert [copy.path for copy in group if copy.keep] == ["0.png"]
    assert len(comparisons) == 11


def test_comparisons_grow_with_the_number_of_copies_not_with_its_square(find, folder, cat, comparisons):
    for i in range(100):
        cat.crop((i % 10 * 3, i // 10 * 2, 300 - i % 7 * 4, 200)).reduce(2).save(
            folder / f"{i}.jpg", quality=90
        )
    [group] = find({"original.png": cat.reduce(2)}, n_jobs=2)
    assert len(group) == 101
    assert len(comparisons) < 8 * 101
