"""`Network` and `CompositeNetwork`, with tiny models that the tests make."""

import json
import pickle
import shutil
import sys

import numpy as np
import pytest
from sklearn.base import clone
from typer.testing import CliRunner

import fhdgpu
from fhdgpu.cli import app
from tests import pictures

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

MEAN, STD = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])
TINY = {
    "hidden_size": 12,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "image_size": 28,
    "patch_size": 14,
}


def small_module(seed=0):
    torch.manual_seed(seed)
    layers = torch.nn.Conv2d(3, 4, 5, 5), torch.nn.BatchNorm2d(4), torch.nn.Dropout(), torch.nn.Flatten()
    return torch.nn.Sequential(*layers)


def save_model(folder, seed=0):
    torch.manual_seed(seed)
    transformers.Dinov2Model(transformers.Dinov2Config(**TINY)).save_pretrained(folder)
    return folder


def edit_config(folder, **entries):
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | entries))


def unit(rows):
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def run(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    return result.exit_code, " ".join(result.output.split())


@pytest.fixture
def model(tmp_path):
    return save_model(tmp_path / "model")


@pytest.fixture
def images(rng):
    return [pictures.specimen(rng) for _ in range(3)]


@pytest.fixture
def folder(tmp_path, images):
    for number, image in enumerate(images):
        pictures.save(tmp_path / "images" / f"{number}.png", image)
    return tmp_path / "images"


def test_a_module_sees_the_whole_image_normalized_and_padded_and_the_outside_of_a_mask_as_zero(rng):
    image = rng.integers(256, size=(4, 8, 3), dtype=np.uint8)
    mask = np.ones((4, 8), bool)
    mask[1, 2] = False
    expected = np.zeros((2, 8, 8, 3))
    expected[:, 2:6] = (image / 255 - MEAN) / STD
    expected[1, 3, 2] = 0
    found = fhdgpu.Network(torch.nn.Flatten(), size=8).transform([image, fhdgpu.Masked(image, mask)])
    np.testing.assert_allclose(found, unit(expected.transpose(0, 3, 1, 2).reshape(2, -1)), atol=1e-6)


def test_a_module_is_left_in_training_mode_and_its_later_weights_are_used(images):
    module = small_module()
    network = fhdgpu.Network(module, size=10)
    before = network.transform(images)
    np.testing.assert_allclose(network.transform(images[1:]), before[1:], atol=1e-6)
    assert module.training
    module.load_state_dict(small_module(1).state_dict())
    expected = fhdgpu.Network(small_module(1), size=10).transform(images)
    np.testing.assert_array_equal(network.transform(images), expected)
    assert not np.allclose(expected, before)


def test_a_folder_gives_the_pooled_output_of_transformers_with_its_own_normalization(model, rng):
    (model / "preprocessor_config.json").write_text('{"image_mean": 0.5, "image_std": 0.5, "size": 28}')
    images = rng.integers(256, size=(2, 28, 28, 3), dtype=np.uint8)
    pixels = torch.from_numpy(images).permute(0, 3, 1, 2) / 127.5 - 1
    expected = transformers.Dinov2Model.from_pretrained(model)(pixels).pooler_output.detach().numpy()
    network = fhdgpu.Network(model)
    for twin in network, clone(network), pickle.loads(pickle.dumps(network)):
        np.testing.assert_allclose(twin.transform(images), unit(expected), atol=0.01)


def test_a_classifier_without_a_pooler_gives_its_class_token_and_not_random_features(tmp_path, rng):
    classifier = transformers.ViTForImageClassification(transformers.ViTConfig(**TINY, intermediate_size=8))
    classifier.save_pretrained(tmp_path)
    images = rng.integers(256, size=(2, 28, 28, 3), dtype=np.uint8)
    pixels = torch.from_numpy((images / 255 - MEAN) / STD).permute(0, 3, 1, 2).float()
    expected = classifier.vit(pixels).last_hidden_state[:, 0].detach().numpy()
    np.testing.assert_allclose(fhdgpu.Network(tmp_path).transform(images), unit(expected), atol=0.01)


def test_composite_network_holds_both_halves_as_parts_whose_distances_add(images, cupy):
    images.insert(1, np.zeros((9, 9, 4), np.uint8))
    halves = fhdgpu.FHD(on_empty="zeros"), fhdgpu.Network(small_module(), size=10, on_empty="zeros")
    both = fhdgpu.CompositeNetwork(small_module(), size=10, on_empty="zeros")
    x = both.transform(images)
    np.testing.assert_allclose(x, np.hstack([half.transform(images) for half in halves]), atol=1e-6)
    np.testing.assert_allclose(both.transform(list(map(cupy.asarray, images))).get(), x, atol=1e-3)
    assert list(both.metric.parts) == [*halves[0].metric.parts, "network"]
    assert len(set(both.get_feature_names_out())) == x.shape[1]
    x = x[[0, 2, 3]]
    own = halves[0].distances(x[:, :2044])
    np.testing.assert_allclose(both.distances(x, weights={"network": 0}), own, atol=1e-5)


@pytest.mark.parametrize("method", ["network", "composite+network"])
def test_extract_resumes_skips_bad_files_and_searches(method, model, folder, tmp_path, rng):
    store = tmp_path / "store"
    (folder / "bad.png").write_text("not an image")
    assert run("extract", folder, "-o", store, "--method", method, "--model", model)[0] == 3
    pictures.save(folder / "3.png", pictures.specimen(rng))
    assert "Read 1 file" in run("extract", folder, "-o", store)[1]
    query = shutil.copy(folder / "2.png", tmp_path / "query.png")
    status, output = run("search", store, query, "-k", 1)
    assert status == 0
    assert "2.png" in output


def test_a_store_refuses_other_weights_and_follows_its_own_to_another_folder(model, folder, tmp_path):
    store = fhdgpu.extract(folder, tmp_path / "store", fhdgpu.Network(model))
    moved = shutil.copytree(model, tmp_path / "moved")
    save_model(model, seed=1)
    with pytest.raises(ValueError, match="other weights"):
        store.descriptor().transform([folder / "0.png"])
    status, output = run("extract", folder, "-o", store.path, "--model", model)
    assert status == 1
    assert "other weights" in output
    assert run("extract", folder, "-o", store.path, "--model", moved)[0] == 0
    again = fhdgpu.open_store(store.path).descriptor().transform([folder / "0.png"])
    np.testing.assert_allclose(again[0], store.vector(0), atol=0.01)


def test_a_store_of_a_module_takes_only_that_module_also_under_dask(folder, tmp_path):
    distributed = pytest.importorskip("distributed")
    network = fhdgpu.Network(small_module(), size=10)
    with distributed.Client(
        processes=False, n_workers=1, dashboard_address=None, set_as_default=False
    ) as client:
        store = fhdgpu.extract(folder, tmp_path / "store", network, scheduler=client)
    files = sorted(folder.iterdir())
    np.testing.assert_allclose(
        store.descriptor(model=small_module()).transform(files), store.vectors(), atol=1e-6
    )
    with pytest.raises(ValueError, match=r"descriptor\(model=module\)"):
        store.descriptor().transform(files)
    with pytest.raises(fhdgpu.StoreError, match="other weights"):
        fhdgpu.extract(folder, store, fhdgpu.Network(small_module(1), size=10))


def test_without_the_extra_a_store_is_searched_and_a_new_image_gets_advice(
    model, folder, tmp_path, monkeypatch
):
    store = fhdgpu.extract(folder, tmp_path / "store", fhdgpu.Network(model))
    monkeypatch.setitem(sys.modules, "transformers", None)
    monkeypatch.delitem(sys.modules, "fhdgpu.descriptors.network.pretrained")
    assert run("search", store.path, folder / "0.png")[0] == 0
    status, output = run("extract", folder, "-o", tmp_path / "new", "--method", "network")
    assert status == 1
    assert "[network]" in output
    assert not (tmp_path / "new").exists()


def test_an_unreachable_hub_gets_advice(monkeypatch, images):
    def refuse(*arguments, **options):
        raise ConnectionError

    monkeypatch.setattr("huggingface_hub.snapshot_download", refuse)
    with pytest.raises(OSError, match="hf download nobody/nothing --local-dir"):
        fhdgpu.Network("nobody/nothing").transform(images)


def test_pickled_weights_and_a_models_own_code_are_never_loaded(model, folder, tmp_path, monkeypatch):
    store = fhdgpu.extract(folder, tmp_path / "store", fhdgpu.Network(model))
    images = sorted(folder.iterdir())
    (model / "own.py").write_text("raise SystemExit('The code ran.')")
    torch.save({}, model / "adapter_model.bin")
    monkeypatch.setattr(torch, "load", lambda *arguments, **options: pytest.fail("A pickle was loaded."))
    edit_config(
        model,
        auto_map={"AutoConfig": "own.Config", "AutoModel": "own.Model"},
        transformers_weights="adapter_model.bin",
        attn_implementation="unknown",
        _attn_implementation_internal="unknown",
    )
    np.testing.assert_allclose(fhdgpu.Network(model).transform(images), store.vectors(), atol=0.01)
    edit_config(model, model_type="own")
    with pytest.raises(ValueError, match="own code is never run"):
        store.descriptor().transform(images)
    (model / "model.safetensors").rename(model / "pytorch_model.bin")
    with pytest.raises(ValueError, match=r"no model\.safetensors"):
        store.descriptor().transform(images)


def test_a_model_with_missing_or_damaged_weights_is_refused(model, images):
    edit_config(model, num_hidden_layers=2)
    with pytest.raises(ValueError, match="its files lack"):
        fhdgpu.Network(model).transform(images)
    (model / "model.safetensors").write_text("version https://git-lfs")
    with pytest.raises(ValueError, match="cannot be used"):
        fhdgpu.Network(model).transform(images)
