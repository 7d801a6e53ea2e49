"""Stores of another program's vectors, with and without their image files."""

import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist

import fhdgpu
from tests import pictures
from tests.cli.test_commands import call

PATHS = [f"images/{label}/{number}.png" for label in ("cat", "dog", "émeu") for number in range(5)]


@pytest.fixture(autouse=True)
def vectors(tmp_path, monkeypatch, rng):
    """Work in a folder with `v.npy` and `list.txt`, and return those vectors, which form three classes."""
    monkeypatch.chdir(tmp_path)
    rows = (9 * rng.normal(size=(3, 7)).repeat(5, axis=0) + rng.normal(size=(15, 7))).astype(np.float32)
    np.save("v.npy", rows)
    Path("list.txt").write_text("\n".join(PATHS) + "\n", "utf-8")
    return rows


def draw_images(rng):
    for path in PATHS:
        pictures.save(Path(path), pictures.specimen(rng, 24))


def nearest_of(*queries, status=0):
    """Return each query's name with the path and distance of its nearest row in `a.fhd`."""
    results = json.loads(call("search", "a.fhd", *queries, "-k", 1, "--json", status=status).stdout)
    return [(one["query"], one["neighbors"][0]["path"], one["neighbors"][0]["distance"]) for one in results]


@pytest.mark.parametrize("has_images", [True, False])
def test_every_command_works_on_an_imported_store(vectors, rng, has_images):
    if has_images:
        draw_images(rng)
    assert (
        "are not in" in call("import", "v.npy", "--paths", "list.txt", "-o", "a.fhd").stderr
    ) != has_images
    np.save("q.npy", vectors[[12, 1]])
    assert nearest_of("q.npy", PATHS[6]) == [
        ("q.npy:0", PATHS[12], 0),
        ("q.npy:1", PATHS[1], 0),
        (PATHS[6], PATHS[6], 0),
    ]
    assert nearest_of("images/dog") == [(path, path, 0) for path in PATHS[5:10]]
    assert json.loads(call("evaluate", "a.fhd", "--json").stdout)["recognition_rate"] == 1
    classified = json.loads(call("classify", "a.fhd", "q.npy", PATHS[6], "--json").stdout)
    assert [row["label"] for row in classified] == ["émeu", "cat", "dog"]
    call("review", "a.fhd", "-o", "report.html")
    assert ("data:image/jpeg" in Path("report.html").read_text("utf-8")) == has_images
    call("export", "a.fhd", "-o", "out.npy")
    np.testing.assert_allclose(np.load("out.npy"), vectors / np.linalg.norm(vectors, axis=1)[:, None], 1e-6)
    assert fhdgpu.import_vectors("out.npy", "out.paths.csv", "b.fhd").paths == PATHS
    assert "imported" in call("info", "a.fhd").stdout


def test_another_image_is_not_taken_for_a_stored_one(tmp_path, monkeypatch, vectors, rng):
    fhdgpu.import_vectors(vectors, PATHS, "other/a.fhd")
    monkeypatch.chdir("other")
    assert nearest_of(PATHS[0], "new.png", status=3) == [(PATHS[0], PATHS[0], 0)]
    draw_images(rng)
    assert "not in this imported store" in call("search", "a.fhd", PATHS[0], status=1).stderr
    with pytest.raises(fhdgpu.StoreError, match="imported"):
        fhdgpu.extract("images", "a.fhd")


def test_the_images_are_found_beside_the_list_and_after_a_move(tmp_path, monkeypatch, vectors, rng):
    draw_images(rng)
    Path("project").mkdir()
    for name in "images", "list.txt":
        shutil.move(name, "project")
    assert fhdgpu.import_vectors(vectors, "project/list.txt", "project/a.fhd").root == str(
        tmp_path / "project"
    )
    Path("project").rename("moved")
    assert fhdgpu.open_store("moved/a.fhd").root == str(tmp_path / "moved")
    store = fhdgpu.import_vectors(vectors, [tmp_path / "moved" / path for path in PATHS], "b.fhd")
    assert (store.root, store.paths[0]) == (str(tmp_path / "moved/images"), "cat/0.png")


@pytest.mark.parametrize(
    ("name", "header", "line", "encoding"),
    [
        ("list.txt", "", '"{windows}"\r\n', "utf-16"),
        ("list.txt", "Path\n", "./{path} \n\n", "cp1252"),
        ("list.txt", "label\tFile name\r\n", "3\t{path}\r\n", "utf-16"),
        ("list.csv", "", "{path}\r\n", "utf-8-sig"),
        ("list.csv", "Our images;\r\nid;path\r\n", "7;{windows}\r\n", "cp1252"),
    ],
)
def test_lists_are_read_as_windows_and_spreadsheets_save_them(vectors, name, header, line, encoding):
    lines = [line.format(path=path, windows=path.replace("/", "\\")) for path in PATHS]
    Path(name).write_bytes((header + "".join(lines)).encode(encoding))
    assert fhdgpu.import_vectors(vectors, name, "a.fhd").paths == PATHS


@pytest.mark.parametrize(
    ("dtype", "offset"), [("f2", 0), (">f4", 1e6), ("f8", 1e12), ("i1", 0), ("i8", 2**40)]
)
def test_euclidean_distances_keep_their_digits(vectors, dtype, offset):
    rows = (vectors.astype(float) + offset).astype(dtype)
    np.save("v.npy", np.asfortranarray(rows))
    store = fhdgpu.import_vectors("v.npy", PATHS, "a.fhd", "euclidean")
    np.testing.assert_allclose(store.index().distances(rows), cdist(rows, rows), rtol=1e-6)
    fhdgpu.export(store, "short.npy", dimensions=7)
    np.testing.assert_allclose(pdist(np.load("short.npy")), pdist(rows), rtol=1e-3)
    short = fhdgpu.Embedding.load("short.embedding.npz").transform(rows)
    np.testing.assert_allclose(short, np.load("short.npy"), atol=1e-4)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda rows: np.save("v.npy", rows[1:]), "14 vectors, but 15 paths"),
        (lambda rows: np.save("v.npy", rows * (np.arange(15) != 4)[:, None]), "Row 4 of v.npy is all zeros"),
        (lambda rows: np.save("v.npy", np.vstack([rows[1:], [np.nan] * 7])), "first in row 14"),
        (lambda rows: np.save("v.npy", rows.astype(object)), "Pickles"),
        (lambda rows: Path("v.npy").write_bytes(pickle.dumps(rows)), "Pickles"),
        (lambda rows: Path("v.npy").write_bytes(Path("v.npy").read_bytes()[:-9]), "not a whole"),
        (lambda rows: np.save("v.npy", rows[:, None]), "one vector in each row"),
        (lambda rows: Path("list.txt").write_text("a.png\n" * 15), "a.png is listed 15 times"),
        (lambda rows: Path("list.txt").write_text("a.png 1\nb.png 2\n"), "more than a path"),
        (lambda rows: Path("list.txt").write_text("id\tpath\n1\ta.png\n2\t\n"), "path 2 is ''"),
        (lambda rows: Path("a.fhd").touch(), "exists already"),
    ],
)
def test_bad_input_is_named_and_leaves_nothing(vectors, change, words):
    change(vectors)
    before = set(Path().iterdir())
    assert words in call("import", "v.npy", "--paths", "list.txt", "-o", "a.fhd", status=1).stderr
    assert set(Path().iterdir()) == before
