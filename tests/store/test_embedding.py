import csv

import numpy as np
import pyarrow.parquet
import pytest
from sklearn.base import clone
from sklearn.metrics import pairwise_distances
from typer.testing import CliRunner

import fhdgpu
from fhdgpu.cli import app
from fhdgpu.store import Embedding
from fhdgpu.store.array_files import write_arrays
from tests import pictures


def call(words, status=0):
    result = CliRunner().invoke(app, words.split(), catch_exceptions=False)
    assert result.exit_code == status, result.stderr
    return result


@pytest.fixture
def store(tmp_path, monkeypatch, rng):
    monkeypatch.chdir(tmp_path)
    return fhdgpu.extract(pictures.labelled_folder(tmp_path / "images", rng), "a.fhd")


@pytest.mark.parametrize("descriptor", [fhdgpu.FHD(), fhdgpu.GFD(), fhdgpu.Compass()], ids=repr)
def test_the_nearest_short_vectors_hold_the_exact_neighbors(descriptor, tmp_path, rng):
    for number in range(150):
        mask = pictures.blobs(rng, (30, 36), 0.7)
        pictures.save(
            tmp_path / f"images/{number}.png", np.dstack([pictures.patches(rng), mask * np.uint8(255)])
        )
    store = fhdgpu.extract(tmp_path / "images", tmp_path / "a.fhd", descriptor)
    exact = store.index().all_neighbors(3).ids
    ranks = pairwise_distances(Embedding(64).fit_transform(store)).argsort(axis=1).argsort(axis=1)
    assert (np.take_along_axis(ranks, exact, axis=1) <= 30).mean() > 0.98


def test_squared_distances_between_similar_vectors_are_near_chi2(rng):
    x = rng.uniform(0.8, 1.2, (30, 12))
    short = Embedding(12).fit_transform(x)
    np.testing.assert_allclose(pairwise_distances(short) ** 2, fhdgpu.chi2_distances(x), rtol=0.15, atol=1e-6)


def test_dimensions_that_the_rows_do_not_span_are_zero(rng):
    short = clone(Embedding(8)).fit_transform(rng.random((4, 20)))
    assert short.shape == (4, 8)
    assert not short[:, 3:].any()
    assert not Embedding(2).fit_transform(np.ones((5, 3))).any()


def test_a_saved_embedding_maps_new_images_without_the_store(store, tmp_path):
    written = fhdgpu.export(store, "short.npy", dimensions=8)
    assert [file.name for file in written] == ["short.npy", "short.paths.csv", "short.embedding.npz"]
    embedding = Embedding.load("short.embedding.npz")
    vectors = embedding.descriptor().transform([tmp_path / "images" / path for path in store.paths])
    np.testing.assert_allclose(embedding.transform(vectors), np.load("short.npy"), atol=1e-5)


def test_an_embedding_that_was_saved_with_square_roots_still_maps_by_them(tmp_path):
    arrays = {"offsets": [1, 0], "scales": [2, 1], "mean": [1, 1], "components": [[1, 0], [0, -1]]}
    with (tmp_path / "roots.npz").open("wb") as file:
        write_arrays(
            file, "fhdgpu embedding 1", {"source": None}, {k: np.float32(v) for k, v in arrays.items()}
        )
    assert Embedding.load(tmp_path / "roots.npz").transform([[8, 16]]).tolist() == [[5, -3]]


def test_an_export_in_another_format_keeps_the_first_ones_embedding(store, tmp_path):
    call("export a.fhd -o short.npy --dimensions 8")
    saved = (tmp_path / "short.embedding.npz").read_bytes()
    call("export a.fhd -o short.csv --dimensions 8")
    assert "embedding of short.npy" in call("export a.fhd -o short.parquet --dimensions 4", 1).stderr
    assert (tmp_path / "short.embedding.npz").read_bytes() == saved
    assert not (tmp_path / "short.parquet").exists()


def test_fitting_twice_writes_the_same_bytes(store):
    first = [file.read_bytes() for file in fhdgpu.export(store, "one.csv", dimensions=8)]
    assert first == [file.read_bytes() for file in fhdgpu.export(store, "two.csv", dimensions=8)]


def test_the_command_maps_queries_and_later_rows_as_it_mapped_the_store(store, tmp_path, rng):
    call("export a.fhd -o short.npy --dimensions 8")
    short = np.load("short.npy")
    (tmp_path / "new.png").write_bytes((tmp_path / "images" / store.paths[5]).read_bytes())
    call("export a.fhd new.png -o query.csv --embedding short.embedding.npz")
    _, (name, *numbers) = csv.reader((tmp_path / "query.csv").read_text().splitlines())
    assert name == "new.png"
    np.testing.assert_allclose(np.array(numbers, float), short[5], atol=1e-5)

    pictures.save(tmp_path / "images/emu/0.png", pictures.specimen(rng))
    call("extract images -o a.fhd")
    call("export a.fhd -o more.parquet --embedding short.embedding.npz")
    more = pyarrow.parquet.read_table("more.parquet")["descriptor"].to_pylist()
    np.testing.assert_allclose(more[:12], short, atol=1e-5)
    assert len(more) == 13


def test_an_embedding_of_other_descriptors_or_a_damaged_one_is_refused(store, tmp_path):
    call("export a.fhd -o short.npy --dimensions 8")
    call("extract images -o whole.fhd --object whole")
    assert "other descriptors" in call("export whole.fhd -o b.npy --embedding short.embedding.npz", 1).stderr
    assert "not a file of the kind" in call("export a.fhd -o b.npy --embedding short.npy", 1).stderr
    (tmp_path / "cut.npz").write_bytes((tmp_path / "short.embedding.npz").read_bytes()[:-100])
    assert "damaged" in call("export a.fhd -o b.npy --embedding cut.npz", 1).stderr
    assert "--embedding" in call("export a.fhd images -o b.npy --dimensions 8", 2).stderr
    assert not (tmp_path / "b.npy").exists()
