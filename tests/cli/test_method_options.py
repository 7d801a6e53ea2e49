"""`extract` sets every parameter of a layering, and `--weights` reaches the comparison."""

import json

import numpy as np
import pytest
from PIL import Image

import fhdgpu
from fhdgpu.layers import LAYERINGS
from tests import pictures
from tests.cli.test_commands import call

CLUSTERER = 'sklearn.cluster.KMeans{"random_state": 0, "n_init": 1}'
#: For each parameter of a layering: the flags that set it, and the value that the store should then have.
FLAGS = {
    "n_layers": (["--layers", 2], 2),
    "color_weight": (["--color-weight", 0], 0),
    "spatial_radius": (["--spatial-radius", 3], 3),
    "range_radius": (["--range-radius", 5.5], 5.5),
    "min_size": (["--min-size", 7], 7),
    "colors": (["--colors", "50,60,40", "--colors", "90,-5,0"], [[50, 60, 40], [90, -5, 0]]),
    "classes": (["--classes", "3,7"], [3, 7]),
    "clusterer": (["--clusterer", CLUSTERER], None),
}


@pytest.fixture(autouse=True)
def workplace(tmp_path, monkeypatch, rng):
    """Work in a temporary folder that has `images/` of three classes."""
    monkeypatch.chdir(tmp_path)
    pictures.labelled_folder(tmp_path / "images", rng)


@pytest.mark.parametrize("method", LAYERINGS)
def test_extract_sets_every_parameter_of_a_layering(method):
    names = LAYERINGS[method]().get_params()
    flags = [word for name in names for word in FLAGS[name][0]]
    images = "images/cat"
    if method == "layout":
        images = "map.png"
        Image.fromarray(np.uint8([[3, 0, 7]])).save(images)
    call("extract", images, "-o", "a.fhd", "--method", method, "--directions", 4, "--force", -1, *flags)
    settings = fhdgpu.open_store("a.fhd").settings
    assert settings["force"] == -1
    for name in names:
        if name == "clusterer":
            assert (settings[name]["class"], settings[name]["parameters"]["n_init"]) == ("KMeans", 1)
        else:
            assert settings[name] == FLAGS[name][1]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--min-size", 3], "has no setting --min-size"),
        (["--force", "strong"], "not a number"),
        (["--method", "palette", "--colors", "1,2"], "three numbers"),
        (["--method", "segments", "--clusterer", "KMeans{"], "not JSON"),
        (["--method", "segments", "--clusterer", 'sklearn.cluster.KMeans{"k": 1}'], "wrong parameters"),
    ],
)
def test_extract_names_a_wrong_parameter(flags, message):
    assert message in call("extract", "images", "-o", "a.fhd", *flags, status=2).stderr


def test_weights_reach_search_and_evaluate():
    call("extract", "images", "-o", "a.fhd")
    store = fhdgpu.open_store("a.fhd")
    assert ", ".join(store.metric.parts) in call("info", "a.fhd").stdout
    query = f"images/{store.paths[0]}"
    (found,) = json.loads(call("search", "a.fhd", query, "--weights", "color = 9,", "--json").stdout)
    index = store.index()
    expected = index.search(index.vectors([0]), weights={"color": 9}).distances[0]
    assert [one["distance"] for one in found["neighbors"]] == pytest.approx(expected)
    assert "--weights names 'colour'" in call("evaluate", "a.fhd", "--weights", "colour=0", status=1).stderr
    assert "PART=NUMBER" in call("evaluate", "a.fhd", "--weights", "color", status=2).stderr
