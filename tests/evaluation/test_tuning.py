"""`tune`: what it learns, what uses the result, and what `evaluate` then scores."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import approx_fprime

import fhdgpu
from fhdgpu.classification.search_tuning import neighbor_loss
from tests import pictures
from tests.cli.test_commands import call

COLORS = {"dark": (190, 60, 60), "light": (230, 60, 60)}
#: Each of the other images has one of its own size in this half, but of the wrong class.
HALF = "dark/.[02468]|light/.[13579]"


@pytest.fixture(scope="module")
def untuned(tmp_path_factory):
    """Return a store of rectangles, whose sizes differ far more than the shades that make their classes."""
    folder = tmp_path_factory.mktemp("tiles")
    for label, color in COLORS.items():
        for number, width in enumerate(range(8, 56, 2)):
            pixels = np.pad(np.full((20, width, 3), color, np.uint8), ((8, 8), (8, 8), (0, 0)))
            pictures.save(folder / f"images/{label}/{number:02}.png", pixels)
    return fhdgpu.extract(folder / "images", folder / "a.fhd")


@pytest.fixture
def store(untuned, tmp_path, monkeypatch):
    """Return a copy of that store and its images, in a new current folder."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(untuned.path.parent, tmp_path, dirs_exist_ok=True)
    return fhdgpu.extract("images", "a.fhd")


def test_the_gradient_of_the_loss_matches_finite_differences(rng):
    labels = np.arange(30) % 3
    tables = rng.random((2, 30, 30), np.float32)
    is_candidate = ~np.eye(30, dtype=bool)

    def loss_and_gradient(weights):
        return neighbor_loss(tables, is_candidate, is_candidate & (labels[:, None] == labels), weights)

    weights = np.array([2.0, 5.0])
    expected = approx_fprime(weights, lambda at: loss_and_gradient(at)[0], 1e-2)
    np.testing.assert_allclose(loss_and_gradient(weights)[1], expected, atol=0.01)


def test_search_uses_a_tuning_until_it_is_removed(store):
    queries = store.vectors()[:5]
    plain = store.index().search(queries).distances
    tuning = fhdgpu.tune(store)
    assert max(tuning.weights, key=tuning.weights.get) == "color"
    assert tuning.tuned_rate == 1 > 0.6 > tuning.untuned_rate
    options = {"weights": tuning.weights, "invariance": tuning.invariance}
    expected = fhdgpu.Index(store.vectors(), store.metric).search(queries, **options).distances
    index = fhdgpu.open_store("a.fhd").index()
    np.testing.assert_array_equal(index.search(queries).distances, expected)
    np.testing.assert_array_equal(index.search(queries, weights={}, invariance="none").distances, plain)
    store.remove_tuning()
    np.testing.assert_array_equal(store.index().search(queries).distances, plain)


def test_the_rates_are_those_that_evaluate_gives_for_the_same_split(store):
    split = {"train_pattern": HALF}
    before = fhdgpu.evaluate(store, **split)
    tuning = fhdgpu.tune(store, **split)
    after = fhdgpu.evaluate(store, **split)
    assert (tuning.untuned_rate, tuning.tuned_rate) == (before.recognition_rate, after.recognition_rate)
    assert (tuning.n_seen, tuning.n_held_out, after.n_queries) == (24, 24, 24)
    with pytest.raises(ValueError, match="tuned on all"):
        fhdgpu.evaluate(store, train_pattern="dark/.[13579]|light/.[02468]")


def test_evaluate_scores_no_row_that_was_learned_from_even_as_a_copy_or_under_a_new_name(store):
    fhdgpu.tune(store, train_pattern=HALF)
    Path("images/dark/00.png").rename("images/dark/renamed.png")
    shutil.copy("images/dark/02.png", "images/dark/copy.png")
    found = fhdgpu.evaluate(fhdgpu.extract("images", "a.fhd", prune=True))
    assert found.n_seen == 25
    assert len(found.paths) == 24
    assert not any(re.match(f"{HALF}|dark/(renamed|copy)", path) for path in found.paths)


def test_whole_groups_are_held_out(store):
    fhdgpu.tune(store, group_pattern=r"(.*)\.png")
    by_images = fhdgpu.evaluate(store)
    assert (by_images.n_seen, by_images.n_queries) == (24, 24)
    fhdgpu.tune(store, group_pattern=r"(\d\d)")
    scored = [path[-6:] for path in fhdgpu.evaluate(store).paths]
    assert {scored.count(name) for name in scored} == {2}


def test_a_tuning_without_gain_or_from_a_dry_run_is_not_kept(store):
    assert fhdgpu.tune(store, dry_run=True).gain > 0
    assert store.tuning is None
    fhdgpu.tune(store)
    is_wide = [int(path[-6:-4]) >= 12 for path in store.paths]
    assert fhdgpu.tune(store, is_wide).gain <= 0
    assert store.tuning is None


def test_the_invariance_is_learned_where_the_classes_come_in_any_pose(tmp_path, rng):
    for label in range(16):
        specimen = pictures.specimen(rng)
        for turns in range(4):
            lit = (specimen * rng.uniform(0.5, 1, 3)).astype(np.uint8)
            pictures.save(tmp_path / f"{label}/{turns}.png", np.rot90(lit, turns))
    store = fhdgpu.extract(tmp_path, tmp_path / "a.fhd")
    assert fhdgpu.tune(store).invariance == "rotation"
    assert fhdgpu.tune(store, invariance="none").invariance == "none"


def test_the_commands_suggest_keep_use_and_undo_a_tuning(store):
    def nearest_folders():
        rows = call("search", "a.fhd", "images/dark/10.png", "-k", 3, "--csv").stdout.splitlines()[1:]
        return {"light" if "light/" in row else "dark" for row in rows}

    assert nearest_folders() == {"dark", "light"}
    assert "`fhdgpu tune` would help" in call("evaluate", "a.fhd").stderr
    assert json.loads(call("tune", "a.fhd", "--json").stdout)["tuned_rate"] == 1
    assert nearest_folders() == {"dark"}
    result = call("evaluate", "a.fhd")
    assert "100.00% of 24 images" in result.stdout
    assert "24 other images, which were not scored" in result.stderr
    call("tune", "a.fhd", "--undo")
    assert nearest_folders() == {"dark", "light"}


def test_exported_short_vectors_follow_the_tuning(store):
    def is_nearest_of_own_class():
        fhdgpu.export(store, "short.npy", dimensions=16)
        short = np.load("short.npy")
        nearest = fhdgpu.Index(short, "euclidean").all_neighbors(1).ids[:, 0]
        return [store.paths[id][0] == path[0] for id, path in zip(nearest, store.paths, strict=True)]

    assert not all(is_nearest_of_own_class())
    fhdgpu.tune(store)
    assert all(is_nearest_of_own_class())


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"label_pattern": r"(\w+)/0[0-4]"}, "too few"),
        ({"max_rows": 10**6}, "max_rows"),
        ({"invariance": "mode"}, "invariance must"),
    ],
)
def test_what_cannot_be_tuned_is_refused(untuned, options, words):
    with pytest.raises(ValueError, match=words):
        fhdgpu.tune(untuned, **options)


def test_a_damaged_tuning_is_named_and_can_be_undone(store):
    Path("a.fhd/tuning.json").write_text("{")
    with pytest.raises(fhdgpu.StoreError, match=r"tuning\.json is damaged"):
        store.index()
    call("tune", "a.fhd", "--undo")
    assert store.tuning is None
