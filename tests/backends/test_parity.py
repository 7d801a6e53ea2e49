"""The GPU gives the CPU's bits, from pixels to vectors."""

import numpy as np
import pytest
from skimage import data

import fhdgpu
from fhdgpu.backends import DistanceFormula, Nearest, to_host
from tests import pictures
from tests.conftest import EMULATED


@pytest.fixture
def samples(rng):
    photo = data.astronaut()[::8, ::10]
    card = np.where(
        pictures.disk((45, 41), 20, 20, 12)[..., None], pictures.patches(rng, 45, 41), (40, 150, 60)
    )
    framed = np.pad(pictures.specimen(rng, 44), ((1, 1), (1, 1), (0, 0)), constant_values=255)
    shaded = pictures.specimen(rng, 36) // 2 + np.linspace(20, 90, 36, dtype=np.uint8)[:, None]
    whole = [pictures.patches(rng, *shape) for shape in [(1, 1), (1, 40), (255, 2), (2, 256), (257, 3)]]
    return [
        photo, card.astype(np.uint8), framed, shaded, pictures.blobs(rng, (40, 40), 0.2), np.zeros((5, 5), np.uint8),
        fhdgpu.Masked(photo, pictures.blobs(rng, photo.shape[:2], 0.6)),
        *(fhdgpu.Masked(image, np.ones(image.shape[:2], bool)) for image in whole),
    ]  # fmt: skip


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
def test_vectors_are_equal_to_the_bit(device, samples, fhd):
    expected = fhd.set_params(device="cpu", on_empty="zeros", n_jobs=1).transform(samples)
    assert expected.any(axis=1).sum() == len(samples) - 1
    np.testing.assert_array_equal(fhd.set_params(device=device, n_jobs=2).transform(samples), expected)


def test_a_batch_on_the_gpu_stays_there_and_takes_no_more_launches_than_one_image(cupy, emulated, rng):
    batch, launches = np.stack([pictures.specimen(rng, 24) for _ in range(5)]), []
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
def test_long_ragged_outlines_give_the_cpus_forces(device, rng, force):
    """They exceed what the kernel chains at a time, and its rows in shared memory."""
    a = rng.random((300, 14)) > 0.5
    b = ~a & (rng.random(a.shape) > 0.2)
    found, expected = (
        fhdgpu.force_histogram(a, b, n_directions=12, force=force, device=d) for d in (device, "cpu")
    )
    np.testing.assert_allclose(found, expected, rtol=1e-12)


def test_near_pairs_that_overflow_their_room_are_all_found(backend, rng, monkeypatch):
    monkeypatch.setattr("fhdgpu.backends.cuda.bounds._MIN_CAPACITY", 1)
    x, y = (rng.integers(0, 9, (count, 4)).astype(np.float32) for count in (40, 70))
    heaps = np.full((40, 1), 10.5), np.zeros((40, 1), np.int64), np.zeros(40)
    nearest, l1 = (
        Nearest(*map(backend.to_device, heaps), 1),
        DistanceFormula(False, np.array([0, 4]), np.ones(1)),
    )
    i, j = map(to_host, backend.near_pairs(nearest, backend.to_device(x), backend.to_device(y), 0, l1))
    assert sorted(i * 70 + j) == np.flatnonzero(abs(x[:, None] - y).sum(axis=2) < 10.5).tolist()


@pytest.mark.skipif(EMULATED, reason="needs a GPU")
def test_work_is_ordered_on_cupys_current_stream(cupy, rng):
    images, fhd = np.stack([pictures.specimen(rng, 48) for _ in range(9)]), fhdgpu.FHD()
    with cupy.cuda.Stream(non_blocking=True):
        source, given, busy = (
            cupy.asarray(images),
            cupy.zeros(images.shape, np.uint8),
            cupy.ones((8192, 8192), np.float32),
        )
        for _ in range(2):  # compiling, the first time, would wait for the stream
            given.fill(0)
            busy @ busy @ busy
            given[...] = source
            vectors = fhd.transform(given)
            found = fhdgpu.Index(vectors, fhd.metric).search(vectors, 1).ids.get()
        np.testing.assert_array_equal(vectors.get(), fhd.transform(images))
    assert found.ravel().tolist() == list(range(9))
