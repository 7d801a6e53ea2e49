"""The commands, run as a user would run them, on a small labelled folder."""

import csv
import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

import fhdgpu
from fhdgpu.cli import app
from fhdgpu.cli.flags import set_running_command, with_flags
from fhdgpu.cli.search import search
from tests import pictures


def call(*words, status=0, input=None):
    """Run a command in this process, check its exit status, and return the result with its output."""
    result = CliRunner().invoke(app, list(map(str, words)), input=input, catch_exceptions=False)
    assert result.exit_code == status, result.stderr
    return result


@pytest.fixture(autouse=True)
def workplace(tmp_path, monkeypatch, rng):
    """Work in a temporary folder that has `images/` of three classes, and their `masks/`."""
    monkeypatch.chdir(tmp_path)
    pictures.labelled_folder(tmp_path / "images", rng)
    for file in (tmp_path / "images").rglob("*.png"):
        pictures.save(tmp_path / "masks" / file.parent.name / file.name, pictures.disk((40, 40), 20, 20, 12))


def test_a_folder_is_extracted_then_searched_evaluated_and_exported(tmp_path):
    extracted = call("extract", "images", "-o", "a.fhd")
    assert extracted.stdout == ""
    assert "12 by removing a plain background" in extracted.stderr
    (found,) = json.loads(
        call("search", "a.fhd", "images/dog/dog1.png", "-k", 4, "--json", "--plot", "n.png").stdout
    )
    assert found["query"] == "images/dog/dog1.png"
    assert found["neighbors"][0] == {"path": "dog/dog1.png", "distance": 0, "angle": 0, "mirrored": False}
    assert {one["path"][:3] for one in found["neighbors"]} == {"dog"}
    assert Image.open("n.png").width > 500
    scores = json.loads(call("evaluate", "a.fhd", "--json", "--plot", "c.pdf").stdout)
    assert scores["recognition_rate"] == 1
    assert scores["n_queries"] == 12
    assert scores["f1"] == {"cat": 1, "dog": 1, "owl": 1}
    printed = call("evaluate", "a.fhd", "--invariance", "both").stdout
    assert "Recognition rate: 100.00% of 12 images" in printed
    assert json.loads(call("info", "a.fhd", "--json", "--verify").stdout)["images"] == 12
    call("export", "a.fhd", "-o", "a.npy")
    assert np.load("a.npy").shape == (12, 2044)


def test_a_rerun_takes_the_stores_settings_and_refuses_others():
    call("extract", "images/cat", "-o", "a.fhd", "--method", "segments", "--layers", 3, "--max-side", 0)
    call("extract", "images", "-o", "a.fhd")
    store = fhdgpu.open_store("a.fhd")
    assert (len(store), store.settings["n_layers"], store.settings["max_side"]) == (12, 3, None)
    assert "--layers is 3, not 4" in call("extract", "images", "-o", "a.fhd", "--layers", 4, status=1).stderr
    scores = json.loads(call("evaluate", "a.fhd", "--json", "--matching", "optimal").stdout)
    assert scores["f1"].keys() == {"cat", "dog", "owl"}


def test_a_store_with_masks_needs_to_know_an_outside_querys_object(tmp_path):
    call("extract", "images", "--masks", "masks", "-o", "a.fhd")
    shutil.copytree("images", "outside")

    def distance(*words):
        return json.loads(call("search", "a.fhd", *words, "--json").stdout)[0]["neighbors"][0]["distance"]

    assert "--object" in call("search", "a.fhd", "outside/cat/cat0.png", status=1).stderr
    assert distance("images/cat/cat0.png") == distance("outside/cat/cat0.png", "--masks", "masks") == 0
    assert distance("outside/cat/cat0.png", "--masks", "masks/owl/owl1.png") == 0
    assert distance("outside/cat/cat0.png", "--object", "auto") > 0
    shutil.rmtree("masks")
    assert distance("images/cat/cat0.png") == 0


def test_a_query_that_changed_since_it_was_stored_is_described_again():
    call("extract", "images", "-o", "a.fhd")
    shutil.copy("images/owl/owl2.png", "images/cat/cat0.png")
    (result,) = json.loads(call("search", "a.fhd", "images/cat/cat0.png", "--json").stdout)
    assert result["neighbors"][0]["path"] == "owl/owl2.png"


@pytest.mark.parametrize(
    "listed",
    [
        "images/cat/cat0.png\nimages/dog/dog0.png",
        '\ufeff"images/cat/cat0.png" \r\n\r\nimages/dog/dog0.png\r\n',
        "images/cat/cat0.png\0images/dog/dog0.png\0",
    ],
)
def test_a_list_comes_on_standard_input(listed):
    call("extract", "-", "-o", "a.fhd", input=listed.encode())
    assert fhdgpu.open_store("a.fhd").paths == ["cat/cat0.png", "dog/dog0.png"]


def test_skipped_files_give_status_3_and_their_names_stay_text(tmp_path):
    (tmp_path / "images/\x1b[31m[red].png").write_text("")
    shutil.copy("images/cat/cat0.png", "images/=\x1b]0;x.png")
    results = [
        call("extract", "images", "-o", "a.fhd", status=3),
        call("info", "a.fhd", "--skipped"),
        call("search", "a.fhd", "images", "-k", 2, status=3),
    ]
    for result in results:
        assert r"\x1b[31m[red].png" in result.output
        assert "\x1b" not in result.output
    rows = list(csv.reader(call("duplicates", "a.fhd", "--threshold", 0).stdout.splitlines()))
    assert [row[:2] for row in rows] == [["group", "path"], ["1", "cat/cat0.png"], ["1", "./=\x1b]0;x.png"]]


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ("extract typo -o b.fhd", 1, "typo: No such"),
        ("extract images -o b.fhd --masks typo", 1, "masks"),
        ("extract images -o images", 1, "not a store"),
        ("extract images -o b.fhd --device cuda:9", 1, "no cuda:9"),
        ("extract images -o b.fhd --directions 7", 2, "--directions must"),
        ("extract images -o b.fhd --method gfd --layers 2", 2, "no setting --layers"),
        ("search b.fhd images", 1, "no store"),
        ("search a.fhd a.fhd/manifest.json", 1, "not a JPEG"),
        ("search a.fhd images --matching greedy", 1, "--matching greedy makes no sense"),
        ("extract images -o --prune", 2, "followed by --prune"),
        ("search a.fhd images --plot --csv", 2, "followed by --csv"),
        ("split images -o --overwrite", 2, "followed by --overwrite"),
        ("search a.fhd images -k 0", 2, "-k"),
        ("search a.fhd images --plot typo/a.png", 2, "folder"),
        ("evaluate a.fhd --label-pattern (", 2, "regular expression"),
        ("evaluate a.fhd --label-pattern png", 1, "two classes"),
        ("search a.fhd images/cat --plot images/cat/cat1.png", 2, "is an input"),
        ("show images/cat/cat1.png -o images/cat/cat1.png", 2, "is an input"),
        ("search a.fhd images/cat --masks masks/cat/cat1.png", 1, "is one mask"),
        ("export a.fhd -o a.xlsx", 2, ".parquet"),
    ],
)
def test_mistakes_get_a_message_and_a_status(tmp_path, words, status, message):
    call("extract", "images", "-o", "a.fhd")
    assert message in call(*words.split(), status=status).stderr
    assert not (tmp_path / "b.fhd").exists()


@pytest.mark.parametrize("on_white", [False, True])
def test_relate_reads_masks_and_drawings(tmp_path, on_white):
    for name, y, x in ("a.png", 10, 30), ("b.png", 70, 50):
        pictures.save(tmp_path / name, pictures.disk((80, 80), y, x, 7) ^ on_white)
    found = json.loads(
        call("relate", "a.png", "b.png", "--json", "--force", "hybrid", "--plot", "r.svg").stdout
    )
    assert found["phrase"] == "above and a little left"
    assert found["angle"] == pytest.approx(90 + np.degrees(np.arctan(1 / 3)), abs=0.5)
    assert found["above"] > 0.75 > found["left"] > found["right"] == found["below"] == 0


def test_show_draws_an_image_or_a_store(tmp_path):
    call("extract", shutil.make_archive("shard", "zip", "images"), "-o", "a.fhd")
    call(
        "show",
        "images/cat/cat0.png",
        "--masks",
        "masks",
        "--method",
        "palette",
        "--layers",
        2,
        "-o",
        "one.png",
    )
    call("show", "a.fhd", "--count", 4, "-o", "all.png")
    assert all(len(Image.open(name).getcolors(10**6)) > 500 for name in ("one.png", "all.png"))


def test_a_study_writes_one_page_and_its_tables(tmp_path):
    (tmp_path / "images/owl").rename(tmp_path / "images/=<b>owl")
    call("study", "images", "-o", "out")
    page = (tmp_path / "out/report.html").read_text()
    assert page.count('src="data:image/') == page.count("src=") == 4
    assert "fitted on the test data" in page
    tables = {
        file.stem: list(csv.reader(file.read_text().splitlines()))
        for file in (tmp_path / "out").glob("*.csv")
    }
    assert np.shape(tables["table1-decompositions"]) == (5, 6)
    assert tables["table2-matchings"][1][1:] == tables["table1-decompositions"][2][1:]
    assert dict(tables["table3-methods"])["FHD, default (composite)"] == "1.0"
    assert tables["alpha-by-class"][1][0] == "'=<b>owl"


def test_the_demo_runs_twice_and_leaves_a_figure(tmp_path):
    assert call("demo").stdout == call("demo").stdout
    assert fhdgpu.evaluate("fhdgpu-demo/butterflies.fhd").recognition_rate > 0.9
    assert Image.open("fhdgpu-demo/neighbors.png").width > 800


def test_the_demo_refuses_to_replace_a_users_page_before_it_draws_anything(tmp_path):
    (tmp_path / "review.html").write_text("my notes")
    call("demo", "-o", ".", status=1)
    assert not (tmp_path / "butterflies").exists()


def run_without_cupy(*words):
    """Run a command in a new process. Return its output, followed by the names of the modules that it loaded."""
    code = (
        "import sys, atexit; sys.modules['cupy'] = None; atexit.register(lambda: print(*sys.modules));"
        "import fhdgpu.cli; fhdgpu.cli.main()"
    )
    return subprocess.run(
        [sys.executable, "-c", code, *words], capture_output=True, text=True, check=True
    ).stdout


def test_info_says_why_a_gpu_is_not_usable():
    assert "not usable: CuPy is not installed" in run_without_cupy("info")


@pytest.mark.parametrize(
    ("command", "unneeded"),
    [
        ("--help", {"numpy", "numba", "sklearn", "matplotlib"}),
        ("split images/cat/cat0.png -o out", {"matplotlib", "sklearn", "fhdgpu.store"}),
        ("show images/cat --count 1 -o sheet.png", {"sklearn", "fhdgpu.duplicates", "fhdgpu.classification"}),
    ],
)
def test_a_command_does_not_load_what_it_does_not_need(command, unneeded):
    assert unneeded.isdisjoint(run_without_cupy(*command.split()).split())


def test_a_message_shows_flags_for_options_but_not_for_positional_arguments():
    set_running_command(search)
    message = with_flags("Give `queries`, `k=3`, `exclude_self=True` or `n_jobs`.")
    assert message == "Give `queries`, -k 3, --exclude-self or --jobs."
    assert with_flags("`label_pattern='([^/]+)$'`") == "--label-pattern '([^/]+)$'"
