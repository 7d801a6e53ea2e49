"""The GPU gives the CPU's bits, from pixels to vectors."""

import numpy as np
import pytest
from skimage import data

import fhdgpu
from tests import pictures
from tests.conftest import EMULATED


@pytest.fixture
def samples(rng):
    """Return images with every kind of background, an empty one, and masked ones of awkward shapes."""
    photo = data.astronaut()[::8, ::10]
    disk = pictures.disk((45, 41), 20, 20, 12)
    on_green_card = np.where(disk[..., None], pictures.patches(rng, 45, 41), (40, 150, 60)).astype(np.uint8)
    framed = np.pad(pictures.specimen(rng, 44), ((1, 1), (1, 1), (0, 0)), constant_values=255)
    shaded = pictures.specimen(rng, 36) // 2 + np.linspace(20, 90, 36, dtype=np.uint8)[:, None]
    thin = [pictures.patches(rng, *shape) for shape in [(1, 1), (1, 40), (255, 2), (2, 256), (257, 3)]]
    silhouette = pictures.blobs(rng, (40, 40), 0.2)
    empty = np.zeros((5, 5), np.uint8)
    masked = [fhdgpu.Masked(photo, pictures.blobs(rng, photo.shape[:2], 0.6))]
    masked += [fhdgpu.Masked(image, np.ones(image.shape[:2], bool)) for image in thin]
    return [photo, on_green_card, framed, shaded, silhouette, empty, *masked]


@pytest.mark.parametrize(
    "fhd",
    [
        fhdgpu.FHD(n_directions=4),
        fhdgpu.FHD(fhdgpu.Quantiles(1), n_directions=2, max_side=23, object="central", normalization="total"),
        fhdgpu.FHD(fhdgpu.Segments(min_size=12), n_directions=8, object="largest", normalization="sum"),
        fhdgpu.FHD(fhdgpu.Segments(2, spatial_radius=2.5, range_radius=9), n_directions=4, max_side=None),
        fhdgpu.FHD("levels", n_directions=6, normalization="minmax"),
        fhdgpu.FHD(fhdgpu.Palette(2, colors=[[80, 0, 0], [30, 20, -20]]), n_directions=4),
        fhdgpu.GFD(),
    ],
    ids=repr,
)
def test_vectors_are_equal_to_the_bit(gpu, samples, fhd):
    expected = fhd.set_params(device="cpu", on_empty="zeros", n_jobs=1).transform(samples)
    assert expected.any(axis=1).sum() == len(samples) - 1
    np.testing.assert_array_equal(fhd.set_params(device=gpu, n_jobs=2).transform(samples), expected)


def test_a_batch_on_the_gpu_stays_there_and_takes_no_more_launches_than_one_image(cupy, emulated, rng):
    batch = np.stack([pictures.specimen(rng, 24) for _ in range(5)])
    launches = []
    for count in (1, 5):
        emulated.kernels.launched.clear()
        emulated.arrays.downloads.clear()
        vectors = fhdgpu.FHD(n_directions=2).transform(cupy.asarray(batch[:count]))
        launches.append(len(emulated.kernels.launched))
    assert launches[0] == launches[1]
    assert max(emulated.arrays.downloads) <= 5 * 7  # each image's box, finding and flags
    np.testing.assert_array_equal(vectors.get(), fhdgpu.FHD(n_directions=2).transform(batch))


@pytest.mark.parametrize("pack", [list, np.stack])
def test_a_batch_larger_than_the_gpus_memory_is_done_in_parts(limit_gpu_memory, rng, pack):
    images = pack([pictures.specimen(rng, 48) for _ in range(64)])
    fhd = fhdgpu.FHD("levels", n_directions=4)
    expected = fhd.transform(images)
    limit_gpu_memory(len(images) * images[0].nbytes - 1)
    np.testing.assert_array_equal(fhd.set_params(device="cuda").transform(images), expected)
    limit_gpu_memory(100)
    with pytest.raises(MemoryError):
        fhd.transform(images)


@pytest.mark.parametrize("force", [1.5, "hybrid"])
def test_long_ragged_contours_give_the_cpus_forces(gpu, rng, force):
    """They exceed the kernel's hash table, and its rows of scratch in shared memory."""
    a = rng.random((300, 14)) > 0.5
    b = ~a & (rng.random(a.shape) > 0.2)
    expected = fhdgpu.force_histogram(a, b, n_directions=12, force=force, device="cpu")
    found = fhdgpu.force_histogram(a, b, n_directions=12, force=force, device=gpu)
    np.testing.assert_allclose(found, expected, rtol=1e-12)


@pytest.mark.skipif(EMULATED, reason="needs a GPU")
def test_work_is_ordered_on_cupys_current_stream(cupy, rng):
    images = np.stack([pictures.specimen(rng, 48) for _ in range(9)])
    fhd = fhdgpu.FHD()
    with cupy.cuda.Stream(non_blocking=True):
        source = cupy.asarray(images)
        given = cupy.zeros(images.shape, np.uint8)
        busy = cupy.ones((8192, 8192), np.float32)
        for _ in range(2):  # compiling, the first time, would wait for the stream
            given.fill(0)
            busy @ busy @ busy
            given[...] = source
            vectors = fhd.transform(given)
            found = fhdgpu.Index(vectors, fhd.metric).search(vectors, 1).ids.get()
        np.testing.assert_array_equal(vectors.get(), fhd.transform(images))
    assert found.ravel().tolist() == list(range(9))
