"""Results never replace a user's files, a command's inputs or a store."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import fhdgpu
from fhdgpu.outputs import output_file
from tests import pictures
from tests.cli.test_commands import call

COMMANDS = [
    "search a.fhd images/cat/cat1.png -k 1 --plot out.png",
    "show a.fhd --count 1 -o out.png",
    "relate mask.png mask.png --plot out.png",
    "export a.fhd -o out.csv",
    "export a.fhd -o out.parquet",
]


@pytest.fixture(autouse=True)
def store(tmp_path, monkeypatch, rng):
    """Work in a temporary folder with `images/`, their store `a.fhd`, and `mask.png`."""
    monkeypatch.chdir(tmp_path)
    pictures.save(tmp_path / "mask.png", pictures.disk((9, 9), 4, 4, 2))
    return fhdgpu.extract(pictures.labelled_folder(tmp_path / "images", rng, each=2), "a.fhd")


@pytest.mark.parametrize("command", COMMANDS)
def test_a_command_replaces_its_own_output_but_a_users_file_only_if_told(command):
    words = command.split()
    output = Path(words[-1])
    output.write_text("the user's own")
    assert "--overwrite" in call(*words, status=1).stderr
    assert output.read_text() == "the user's own"
    call(*words, "--overwrite")
    call(*words)
    assert output.stat().st_size > 1000


def test_a_forgotten_file_name_does_not_cost_the_first_query():
    photograph = Path("images/cat/cat0.png").read_bytes()
    call("search", "a.fhd", "--plot", "images/cat/cat0.png", "images/cat/cat1.png", status=1)
    assert Path("images/cat/cat0.png").read_bytes() == photograph


@pytest.mark.parametrize(
    ("command", "labels"),
    [("review a.fhd -o report.html", "report.clusters.csv"), ("study images -o .", "skipped.csv")],
)
def test_a_table_of_labels_is_not_replaced_by_a_table_of_the_report(command, labels):
    Path(labels).write_text("path,label\ncat0.png,a\ndog0.png,b")
    assert "is an input" in call(*command.split(), "--labels", labels, "--overwrite", status=2).stderr
    assert Path(labels).read_text().endswith("dog0.png,b")


def test_a_figure_among_the_queries_is_not_a_query_in_the_next_run():
    words = ["search", "a.fhd", "images/cat", "-k", "1", "--plot", "images/cat/out.png"]
    assert call(*words).stdout == call(*words).stdout


def test_an_output_that_the_user_has_edited_is_kept():
    fhdgpu.export("a.fhd", "out.npy")
    with Path("out.paths.csv").open("a") as file:
        file.write("a note")
    Path("out.npy").unlink()
    with pytest.raises(FileExistsError, match=r"out\.paths\.csv.*`overwrite=True`"):
        fhdgpu.export("a.fhd", "out.npy")
    assert not Path("out.npy").exists()


def test_a_stores_own_files_are_never_replaced(store):
    Path("link.csv").symlink_to("a.fhd/manifest.json")
    for target in "a.fhd/manifest.json", "link.csv", next(Path("a.fhd/shards").iterdir()):
        with pytest.raises(FileExistsError, match="part of a store"), output_file(target, overwrite=True):
            pass
    assert len(fhdgpu.open_store("a.fhd")) == len(store)


def test_empty_files_links_and_devices_are_written_through():
    Path("empty").touch()
    Path("link").symlink_to("empty")
    for target in "link", os.devnull:
        with output_file(target) as file:
            file.write(b"result")
    assert Path("link").is_symlink()
    assert Path("empty").read_bytes() == b"result"
    assert Path(os.devnull).is_char_device()


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
@pytest.mark.parametrize("command", ["info a.fhd", "--version"])
def test_a_failed_write_to_standard_output_fails_the_command(command):
    buffered = os.environ | {"PYTHONUNBUFFERED": ""}
    with Path("/dev/full").open("w") as full:
        arguments = [sys.executable, "-m", "fhdgpu", *command.split()]
        result = subprocess.run(arguments, stdout=full, stderr=subprocess.PIPE, text=True, env=buffered)
    assert result.returncode == 1
    assert result.stderr == "Error: standard output cannot be written: No space left on device.\n"
