"""`shortlist=` finds nearly the exact neighbors at their true distances, and a store keeps its index."""

import logging
import pickle
import sys

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

import fhdgpu
from fhdgpu import Index
from fhdgpu.cli import app
from fhdgpu.runtime import to_host
from fhdgpu.search import Block, shortlist
from fhdgpu.search.ops import inverted_files
from fhdgpu.store.array_files import read_arrays, write_arrays
from tests.runtime.test_learning import with_cuml  # noqa: F401
from tests.search.test_index import SEGMENTS, assert_is_brute_force

pytest.importorskip("faiss")


@pytest.fixture(autouse=True)
def _shortlists_for_small_indexes(monkeypatch):
    monkeypatch.setattr(shortlist, "_MIN_ROWS", 1)
    monkeypatch.setattr(shortlist, "_MAX_FRACTION", 1)


@pytest.fixture
def builds(monkeypatch):
    """A list that grows by one whenever the index for a shortlist is built."""
    calls = []
    fit = shortlist.Encoder.fit
    monkeypatch.setattr(shortlist.Encoder, "fit", lambda *arguments: calls.append(1) or fit(*arguments))
    return calls


def smooth_rows(rng, count, width):
    """Return positive rows that vary along only five dimensions, as an approximate index expects."""
    return np.exp(rng.normal(0, 0.3, (count, 5)) @ rng.normal(0, 1, (5, width))).astype(np.float32)


def recall(found, exact):
    return np.mean(list(map(np.isin, to_host(found.ids), to_host(exact.ids))))


def assert_distances_are_true(found, table):
    np.testing.assert_array_equal(found.distances, np.take_along_axis(table, found.ids, axis=1))
    assert all(len(set(ids)) == len(ids) for ids in found.ids.tolist())


@pytest.mark.parametrize(
    "options",
    [{}, {"invariance": "both"}, {"invariance": "mode"}, {"matching": "optimal", "invariance": "mirror"}],
    ids=str,
)
def test_a_shortlist_gives_true_distances_and_nearly_the_exact_rows(rng, builds, options):
    queries, rows = np.split(smooth_rows(rng, 3020, 48), [20])
    live = rng.random(3000) > 0.1
    blocks = [Block(rows[:700], live=live[:700]), Block(rows[700:], live=live[700:])]
    index = Index(blocks, SEGMENTS.metric, device="cpu")
    found = index.search(queries, 5, shortlist=40, **options)
    assert builds
    assert recall(found, index.search(queries, 5, **options)) > 0.9
    assert_distances_are_true(found, index.distances(queries, **options))


@pytest.mark.parametrize(
    ("metric", "dtype", "scale"),
    [("l1", "u1", 8), ("chi2", "f8", 1), ("chi2", "f4", 1e-20), ("l1", "f4", 1e20)],
)
def test_a_shortlist_suits_any_type_and_scale(rng, metric, dtype, scale):
    queries, rows = np.split((smooth_rows(rng, 1020, 200).clip(max=30) * scale).astype(dtype), [20])
    index = Index(rows, metric, device="cpu")
    found = index.search(queries, 5, shortlist=30)
    assert recall(found, index.search(queries, 5)) > 0.9
    assert_distances_are_true(found, index.distances(queries))


@pytest.mark.parametrize("value", [0, 1, 1e300])
def test_equal_rows_still_give_k_neighbors(value):
    rows = np.full((200, 3), float(value))
    assert not Index(rows, device="cpu").search(rows[:2], 4, shortlist=9).distances.any()


def test_a_shortlist_follows_the_weights_of_each_search(rng):
    metric = fhdgpu.FHD("quantiles", n_directions=4).metric
    rows = rng.random((60, metric.width), np.float32)
    query = rows[:1].copy()
    query[:, metric.parts["color"]] = rows[1, metric.parts["color"]]
    index = Index(rows, metric, device="cpu")
    assert index.search(query, 1, shortlist=2, weights={"color": 0}).ids[0, 0] == 0
    assert index.search(query, 1, shortlist=2, weights={"shape": 0, "spatial": 0}).ids[0, 0] == 1


def test_a_query_whose_shortlist_holds_only_its_own_group_is_searched_exactly(rng):
    rows = np.vstack([smooth_rows(rng, 100, 8), 1000 + smooth_rows(rng, 100, 8)])
    groups = np.arange(200) // 100
    table = np.where(groups[:, None] == groups, np.inf, fhdgpu.chi2_distances(rows, device="cpu"))
    assert_is_brute_force(Index(rows, device="cpu").all_neighbors(3, groups=groups, shortlist=5), table, 3)


def test_without_faiss_the_search_is_exact_and_says_so(rng, monkeypatch, caplog):
    monkeypatch.setitem(sys.modules, "faiss", None)
    rows = rng.random((300, 40), np.float32)
    index = Index(rows, device="cpu")
    with caplog.at_level(logging.INFO, "fhdgpu"):
        assert_is_brute_force(index.search(rows[:9], 5, shortlist=6), index.distances(rows[:9]), 5)
    assert "faiss-cpu" in caplog.text


@pytest.mark.parametrize("gpu", [0, 1])
@pytest.mark.usefixtures("with_cuml")
def test_cuml_makes_the_shortlist_on_any_stream_of_the_first_gpu(cupy, rng, gpu):
    rows = smooth_rows(rng, 200, 8)
    with cupy.cuda.Device(gpu), cupy.cuda.Stream(non_blocking=True):
        found = Index(cupy.asarray(rows)).search(cupy.asarray(rows[:3]), 1, shortlist=5)
        assert found.ids.get().tolist() == [[0], [1], [2]]
    assert ("cuml" in sys.modules) == (gpu == 0)
    assert gpu == 1 or sys.modules["cuml"].fitted == ["PCA", "NearestNeighbors"]


@pytest.mark.parametrize(("k", "size"), [(3, 150), (3, 290), (120, 150)])
@pytest.mark.usefixtures("with_cuml")
def test_cumls_padding_of_short_lists_gives_no_false_or_repeated_neighbors(rng, monkeypatch, k, size):
    monkeypatch.setattr(inverted_files, "_count_probes", lambda *_: 1)
    rows = smooth_rows(rng, 300, 8)
    index = Index(rows, device="cuda")
    assert_distances_are_true(index.search(rows[:2], k, shortlist=size), index.distances(rows[:2]))


class TestWithAStore:
    @pytest.fixture
    def extract(self, tmp_path, rng):
        """A function that adds this many random images to a folder, and brings its store up to date."""
        folder = tmp_path / "images"
        folder.mkdir()

        def extract(count):
            for _ in range(count):
                pixels = rng.integers(0, 256, (2, 2, 3), np.uint8).repeat(4, axis=0).repeat(4, axis=1)
                Image.fromarray(pixels).save(folder / f"{rng.integers(1 << 60)}.png")
            return fhdgpu.extract(folder, tmp_path / "s.fhd", fhdgpu.ColorHistogram(object="whole"))

        return extract

    @staticmethod
    def assert_each_row_finds_itself(store):
        found = fhdgpu.open_store(store.path).index(device="cpu").search(store.vectors(), 1, shortlist=4)
        assert found.ids[:, 0].tolist() == list(range(len(store)))

    def test_the_index_is_built_once_and_again_after_rows_change(self, extract, builds):
        store = extract(30)
        self.assert_each_row_finds_itself(store)
        self.assert_each_row_finds_itself(store)
        assert len(builds) == 1
        self.assert_each_row_finds_itself(extract(2))
        assert len(builds) == 2

    @pytest.mark.parametrize("damage", ["cut", "flipped", "codes", "lists", "no centers"])
    def test_a_damaged_index_is_built_again(self, extract, builds, damage):
        store = extract(30)
        self.assert_each_row_finds_itself(store)
        (file,) = (store.path / "shortlists").iterdir()
        data = bytearray(file.read_bytes())
        if damage == "cut":
            file.write_bytes(data[:-100])
        elif damage == "flipped":
            data[len(data) // 2] ^= 1
            file.write_bytes(data)
        else:
            arrays = read_arrays(file, "fhdgpu shortlists")[1]
            arrays["codes"] = arrays["codes"][damage == "codes" :]
            arrays["lists"] += damage == "lists"
            if damage == "no centers":
                del arrays["centers"]
            with file.open("wb") as out:
                write_arrays(out, "fhdgpu shortlists", {}, arrays)
        self.assert_each_row_finds_itself(store)
        self.assert_each_row_finds_itself(store)
        assert len(builds) == 2

    def test_a_store_that_cannot_keep_the_index_is_searched_all_the_same(self, extract, builds):
        store = extract(30)
        (store.path / "shortlists").touch()  # this refuses writes even to the superuser
        self.assert_each_row_finds_itself(store)
        assert len(builds) == 1

    def test_a_subset_and_a_pickled_copy_leave_the_stores_files_alone(self, extract):
        store = extract(30)
        index = store.index(device="cpu")
        for other in index.subset(np.arange(30) > 4), pickle.loads(pickle.dumps(index)):
            assert other.search(store.vectors()[-1:], 1, shortlist=4).ids[0, 0] == len(other) - 1
        assert not (store.path / "shortlists").exists()

    def test_the_command_keeps_the_index_too(self, extract):
        store = extract(30)
        arguments = ["search", str(store.path), "--all", "-k", "1", "--device", "cpu"]
        approximate = CliRunner().invoke(app, [*arguments, "--shortlist", "29"], catch_exceptions=False)
        assert approximate.stdout.count("\n") == 31
        assert len(list((store.path / "shortlists").iterdir())) == 1
