"""A store keeps the points that search prunes by, and its searches stay exact whatever becomes of those files."""

import numpy as np
import pytest
from PIL import Image

import fhdgpu
from fhdgpu.search import points
from tests.search.conftest import always_bounded  # noqa: F401
from tests.search.test_index import assert_is_brute_force

pytestmark = pytest.mark.usefixtures("always_bounded")


@pytest.fixture
def extract(tmp_path, rng, monkeypatch):
    """Return a function that adds random images to a folder and brings its store up to date, as if that were large."""
    monkeypatch.setattr(points, "_MIN_EAGER_VALUES", 1)
    monkeypatch.setattr(points.ProjectedRows, "can_serve", True)
    monkeypatch.setattr("fhdgpu.store.writer.SHARD_BYTES", 1000)  # so that shards are not merged
    folder = tmp_path / "images"
    folder.mkdir()

    def extract(count):
        for _ in range(count):
            pixels = rng.integers(0, 256, (2, 2, 3), np.uint8).repeat(4, axis=0).repeat(4, axis=1)
            Image.fromarray(pixels).save(folder / f"{rng.integers(1 << 60)}.png")
        return fhdgpu.extract(folder, tmp_path / "s.fhd", fhdgpu.ColorHistogram(object="whole"), prune=True)

    return extract


@pytest.fixture
def projected(monkeypatch):
    """Return a list that gets the number of rows whenever some are projected."""
    counts = []
    project = points.project_batches
    monkeypatch.setattr(
        points, "project_batches", lambda *arguments: counts.append(len(arguments[2])) or project(*arguments)
    )
    return counts


def assert_search_is_exact(store):
    index = fhdgpu.open_store(store.path).index(device="cpu")
    assert_is_brute_force(index.search(store.vectors(), 3), index.distances(store.vectors()), 3)


def point_files(store):
    return list((store.path / "projection/shards").iterdir())


def test_a_newly_opened_store_is_searched_without_projecting_its_rows(extract, projected):
    store = extract(30)
    assert sum(projected) == 30
    assert_search_is_exact(store)
    assert sum(projected) == 30


def test_points_without_tails_are_kept(tmp_path, rng, monkeypatch, projected):
    monkeypatch.setattr(points.ProjectedRows, "can_serve", True)
    store = fhdgpu.import_vectors(rng.normal(size=(90, 32)), map(str, range(90)), tmp_path / "s.fhd")
    assert not store.index().prepare()._projected.points[0].tails.size
    assert_search_is_exact(store)
    assert sum(projected) == 90


def test_only_new_rows_are_projected_until_the_store_has_outgrown_its_axes(extract, projected):
    extract(20)
    projected.clear()
    assert_search_is_exact(extract(5))
    assert sum(projected) == 5
    projected.clear()
    store = extract(60)
    assert_search_is_exact(store)
    assert sum(projected) == 85
    assert len(point_files(store)) == len(store.manifest.shards)


def test_points_that_a_gpu_made_serve_a_search_on_the_cpu(gpu, extract, projected, tmp_path):
    store = extract(6)
    (store.path / "projection").rename(tmp_path / "elsewhere")
    fhdgpu.open_store(store.path).index(device=gpu).prepare()
    assert_search_is_exact(store)
    assert sum(projected) == 12


def test_deleted_rows_are_not_found(extract, tmp_path):
    extract(30)
    for file in sorted((tmp_path / "images").iterdir())[::7]:
        file.unlink()
    store = extract(2)
    assert len(store) == 27
    assert_search_is_exact(store)


@pytest.mark.parametrize("damage", ["zeroed points", "missing points", "cut axes"])
def test_damaged_files_are_made_again(extract, projected, damage):
    store = extract(30)
    file = store.path / "projection/axes.npz" if damage == "cut axes" else point_files(store)[0]
    data = file.read_bytes()
    file.unlink()
    if damage != "missing points":
        file.write_bytes(data[:-100] if damage == "cut axes" else data[:1000] + bytes(1000) + data[2000:])
    assert_search_is_exact(store)
    assert_search_is_exact(store)
    assert sum(projected) == 60


def test_a_store_that_cannot_keep_points_is_searched_all_the_same(extract, tmp_path):
    store = extract(30)
    (store.path / "projection").rename(tmp_path / "elsewhere")
    (store.path / "projection").touch()  # This refuses writes even to the superuser.
    assert_search_is_exact(store)
