"""`FHD`: its vector against the paper's definition, the inputs that it takes, and its errors."""

import functools
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

import fhdgpu
from fhdgpu import FHD, Masked
from fhdgpu.drawings import draw_butterflies
from tests import oracles, pictures

LAYERINGS = ["composite", "quantiles", "segments", "levels"]


@pytest.mark.parametrize("force", [0, 0.5, "hybrid"])
@pytest.mark.parametrize("normalization", ["balanced", "total", "sum", "minmax"])
def test_the_vector_holds_the_papers_weighted_histograms(device, rng, force, normalization):
    labels = rng.integers(0, 3, (9, 11))
    fhd = FHD(
        fhdgpu.Levels(4),
        n_directions=8,
        force=force,
        normalization=normalization,
        object="whole",
        device=device,
    )
    pairs = [(i, i) for i in range(4)] + [(i, j) for i in range(4) for j in range(i + 1, 4)]
    raw = np.array(
        [oracles.force_histogram(labels == i, labels == j, 8, force, crop=False) for i, j in pairs]
    )
    sums = raw.sum(axis=1, keepdims=True) + 1e-300
    expected = {
        "total": raw / raw.sum(),
        "sum": raw / sums,
        "balanced": raw / np.sqrt(sums) / np.sqrt(sums).sum(),
        "minmax": (raw - raw.min(axis=1, keepdims=True)) / (np.ptp(raw, axis=1, keepdims=True) + 1e-300),
    }[normalization] * np.repeat([0.5 / 4, 0.5 / 6], [4, 6])[:, None]
    np.testing.assert_allclose(
        fhd.transform([(labels * 64).astype(np.uint8)])[0], expected.ravel(), rtol=1e-5, atol=1e-9
    )


@pytest.mark.parametrize("layering", LAYERINGS)
@pytest.mark.parametrize("max_side", [256, 15])
def test_only_the_objects_own_pixels_matter(rng, layering, max_side):
    image = pictures.patches(rng)
    mask = pictures.blobs(rng, (30, 36), 0.6)
    other = np.where(mask[..., None], image, rng.integers(0, 256, image.shape, np.uint8))
    padded = Masked(
        np.pad(other, ((7, 0), (0, 4), (0, 0)), constant_values=99), np.pad(mask, ((7, 0), (0, 4)))
    )
    samples = [Masked(image, mask), Masked(other, mask * 7), padded, np.dstack([other, mask * np.uint8(255)])]
    vectors = FHD(layering, max_side=max_side).transform(samples)
    assert vectors.any()
    assert (vectors == vectors[0]).all()


@pytest.mark.parametrize("layering", LAYERINGS)
def test_batch_position_and_threads_change_nothing(rng, layering):
    images = [pictures.specimen(rng, side) for side in rng.integers(9, 50, 40)]
    fhd = FHD(layering, n_jobs=3)
    with ThreadPoolExecutor(4) as pool:
        alone = np.concatenate(list(pool.map(lambda image: fhd.transform([image]), images)))
    np.testing.assert_array_equal(fhd.transform(images), alone)
    np.testing.assert_array_equal(fhd.transform(reversed(images)), alone[::-1])


def test_every_form_of_one_image_gives_one_vector(tmp_path, rng):
    image = pictures.specimen(rng)
    path = pictures.save(tmp_path / "a.png", image)
    forms = [
        path,
        str(path),
        Image.fromarray(image),
        image.astype(np.uint16) * 257,
        image / 255,
        (image / 255).astype(np.float16),
        np.asfortranarray(image),
        image[::-1].copy()[::-1],
        np.broadcast_to(image, image.shape),
        np.dstack([image, np.full((40, 40), 255, np.uint8)]),
    ]
    expected = FHD().transform([image])
    for vectors in (
        FHD().transform(forms),
        FHD().transform(np.array([str(path)])),
        FHD().transform(image[None]),
    ):
        assert (vectors == expected).all()
    for channels_first in image.transpose(2, 0, 1)[None], [image.transpose(2, 0, 1)]:
        assert (FHD(channel_axis=1).transform(channels_first) == expected).all()
    gray = image[..., 0] > 0
    vectors = FHD().transform([gray, gray[..., None] * 1.0, np.dstack([gray * np.uint8(255)] * 3)])
    assert (vectors == vectors[0]).all()


def test_a_batch_takes_a_batch_of_masks(rng):
    images = np.stack([pictures.patches(rng) for _ in range(3)])
    masks = rng.random((3, 30, 36)) > 0.3
    np.testing.assert_array_equal(
        FHD().transform(Masked(images, masks)), FHD().transform(list(map(Masked, images, masks)))
    )


@pytest.mark.parametrize(
    ("descriptor", "change", "fraction"),
    [
        *((FHD(name), change, 1e-6) for name in LAYERINGS for change in (np.rot90, np.fliplr)),
        (fhdgpu.GFD(), np.rot90, 0.02),
        (FHD(), lambda image: np.asarray(Image.fromarray(image).resize((200, 200))), 0.5),
    ],
)
def test_a_copy_is_much_nearer_than_another_image(descriptor, change, fraction):
    images = [image for _, image in draw_butterflies(4)]
    options = {"invariance": "both"} if isinstance(descriptor, FHD) else {}
    copy = descriptor.transform([change(images[0])])
    own, *others = descriptor.distances(copy, descriptor.transform(images), **options)[0]
    assert own < fraction * min(others)


def test_an_image_without_an_object_is_named_or_gives_zeros(rng):
    images = [pictures.specimen(rng), np.full((9, 9, 3), 77, np.uint8)]
    with pytest.raises(ValueError, match=r"images\[1\]: no object.*on_empty"):
        FHD().transform(images)
    assert FHD(on_empty="zeros").transform(images).any(axis=1).tolist() == [True, False]
    assert FHD().transform([]).shape == (0, 2044)


@pytest.mark.parametrize(
    ("images", "words"),
    [
        (np.ones((9, 9, 3), np.uint8), "one image or many"),
        ("picture.png", r"\[image\]"),
        ([np.ones((3, 9, 9), np.uint8)], r"images\[0\].*channel_axis=1"),
        (np.ones((2, 3, 9, 9), np.uint8), "channel_axis=1"),
        ([np.full((9, 9), 255.0)], "Divide by 255"),
        ([np.full((9, 9), np.nan)], "NaN"),
        ([np.ones((9, 9), np.int64)], "uint8"),
        ([np.ones((0, 9), np.uint8)], "0 × 9"),
        ([None], "must be a path"),
        ([Masked(np.ones((9, 8), np.uint8), np.ones((8, 9)))], "its mask has shape"),
    ],
)
def test_bad_images_are_named(images, words):
    with pytest.raises(ValueError, match=words):
        FHD().transform(images)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"force": 1}, "'hybrid'"),
        ({"layering": "clusters"}, "'segments'"),
        ({"layering": fhdgpu.Segments(0)}, "n_layers"),
        ({"n_directions": 5}, "even"),
        ({"normalization": "l2"}, "'minmax'"),
        ({"object": "big"}, "'largest'"),
        ({"max_side": 0}, "max_side"),
        ({"on_empty": "skip"}, "'zeros'"),
        ({"n_jobs": 0}, "n_jobs"),
    ],
)
def test_bad_settings_are_named(rng, settings, words):
    with pytest.raises(ValueError, match=words):
        FHD(**settings).transform([pictures.specimen(rng)])


def test_grid_search_reaches_a_layering_given_by_name():
    labels, images = zip(*draw_butterflies(24, side=64), strict=True)
    samples = [Masked(image, image.min(axis=2) < 150) for image in images]
    pipeline = make_pipeline(
        FHD("quantiles"), SVC(kernel=functools.partial(fhdgpu.chi2_kernel, gamma=3), C=100)
    )
    search = GridSearchCV(
        pipeline,
        {"fhd__layering__n_layers": [2, 3], "fhd__layering__color_weight": [0.2]},
        cv=3,
        error_score="raise",
    )
    assert search.fit(samples, list(labels)).best_score_ > 0.8
    assert search.best_estimator_[0].layering.color_weight == 0.2
    assert pipeline[0].layering == "quantiles"


def test_clones_and_pickles_keep_their_settings(rng):
    images = [pictures.specimen(rng) for _ in range(3)]
    fhd = FHD(fhdgpu.Palette(3), n_directions=8).fit(images)
    assert repr(clone(fhd)) == "FHD(layering=Palette(n_layers=3), n_directions=8)"
    for copy in pickle.loads(pickle.dumps(fhd)), clone(fhd).fit(images):
        np.testing.assert_array_equal(copy.transform(images), fhd.transform(images))
