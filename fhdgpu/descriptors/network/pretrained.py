"""Loading a model of the transformers library from a folder or the Hugging Face hub, as data alone.

A store may name any model, so its files are untrusted. `from_pretrained` follows entries of a configuration to
pickled weights, other repositories and attention kernels. So the files are read here, and it is given their contents.
"""

import functools
import json
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import huggingface_hub
import safetensors.torch
import torch
import transformers

from .encoder import IMAGENET_MEAN, IMAGENET_STD, Encoder

_FILES = ["config.json", "preprocessor_config.json", "model.safetensors", "model-*-of-*.safetensors"]
# The entries of a configuration that choose code or other files contain one of these words.
_UNSAFE_WORDS = ("implementation", "quantization", "auto_map", "backbone", "kernel_config", "_weights")
_loading = threading.Lock()


def load_pretrained(model: str, size: int | None) -> Encoder:
    """Return the encoder of a folder or a name on the hub. A process loads the same files only once."""
    with _loading:
        folder = Path(model) if Path(model).is_dir() else _download(model)
        files = sorted(file for pattern in _FILES for file in folder.glob(pattern))
        stamps = tuple((file, file.stat().st_size, file.stat().st_mtime_ns) for file in files)
        return _load(model, stamps, size)


def _download(name: str) -> Path:
    """Return the folder of a model in the hub's local cache. The hub is asked only if the model is not there."""
    if Path(name).is_absolute() or name.count("/") > 1 or name.startswith(".") or Path(name).exists():
        raise ValueError(
            f"The model {name} is not a folder. Give the folder that holds its config.json as `model`; "
            "if a store's model has moved, give it to `extract`."
        )
    try:
        cached = huggingface_hub.try_to_load_from_cache(name, "model.safetensors")
        if isinstance(cached, str) and Path(cached).with_name("preprocessor_config.json").exists():
            return Path(cached).parent
        return Path(huggingface_hub.snapshot_download(name, allow_patterns=_FILES))
    except Exception as error:  # The hub's client and its HTTP library have many types.
        raise OSError(
            f"The model {name} is not a folder, and cannot be fetched from the Hugging Face hub "
            f"({type(error).__name__}). Check its name and the connection; a private model needs HF_TOKEN. Without "
            f"a connection, run `hf download {name} --local-dir FOLDER` elsewhere, and give that folder as `model`."
        ) from error


def _without_unsafe_entries(entries: dict[str, Any]) -> dict[str, Any]:
    """Return one object of a configuration without its private entries, and those that choose code or files."""
    if str(entries.get("model_type")).startswith("timm") or "pretrained_cfg" in entries:
        raise ValueError("it is timm's. Create it with num_classes=0, and pass the module to fhdgpu.Network")
    return {
        key: value
        for key, value in entries.items()
        if not key.startswith("_") and not any(word in key for word in _UNSAFE_WORDS)
    }


@functools.lru_cache(maxsize=2)
def _load(name: str, stamps: tuple[tuple[Path, int, int], ...], size: int | None) -> Encoder:
    """Build the encoder from a model's files. Their sizes and times are only keys of the cache."""
    files = [file for file, _, _ in stamps]
    weight_files = [file for file in files if file.suffix == ".safetensors"]
    if not weight_files:
        raise ValueError(
            f"The model {name} has no model.safetensors. Other formats can run code, so they are not loaded. "
            "If you trust it, load it with transformers and call its save_pretrained."
        )
    try:
        texts = {file.name: file.read_bytes() for file in files if file.suffix == ".json"}
        config = json.loads(texts.get("config.json", "{}"), object_hook=_without_unsafe_entries)
        preprocessing = json.loads(texts.get("preprocessor_config.json", "{}"))
        weights: dict[str, torch.Tensor] = {}
        for file in weight_files:
            weights |= safetensors.torch.load_file(file)
        is_normalized = preprocessing.get("do_normalize", True)
        return Encoder(
            _build(config, weights),
            weights,
            size or _input_size(preprocessing, config),
            mean=preprocessing.get("image_mean", IMAGENET_MEAN) if is_normalized else 0.0,
            std=preprocessing.get("image_std", IMAGENET_STD) if is_normalized else 1.0,
            allows_bfloat16=True,
        )
    except MemoryError:
        raise
    except Exception as error:  # Each kind of model fails in its own way on files that do not suit it.
        raise ValueError(f"The model {name} cannot be used: {str(error).strip().rstrip('.')}.") from error


def _build(config: dict[str, Any], weights: dict[str, torch.Tensor]) -> Any:
    """Return the model, without any head, that a configuration describes, with these weights."""
    model_type = config.get("model_type")
    if model_type not in transformers.CONFIG_MAPPING:
        raise ValueError(
            "its config.json names no architecture that transformers has, and a model's own code is never run. "
            "If you trust it, load it in Python and pass the module to fhdgpu.Network"
        )
    settings = transformers.CONFIG_MAPPING[model_type].from_dict(config)
    model_class = transformers.MODEL_MAPPING[type(settings)]
    if not hasattr(model_class, "get_image_features") and model_class.main_input_name != "pixel_values":
        raise ValueError("it does not take images")
    with _quietly():
        model, report = model_class.from_pretrained(
            None, config=settings, state_dict=dict(weights), dtype=torch.float32, output_loading_info=True
        )
    # Weights that the files lack are random. A classifier's files usually lack the pooler, which is then left out.
    missing = sorted(key for key in report["missing_keys"] if not key.endswith("num_batches_tracked"))
    if any(key.startswith("pooler.") for key in missing):
        model.pooler = None
    if others := [key for key in missing if not key.startswith("pooler.")]:
        raise ValueError(f"its files lack {len(others)} of its weights, such as {others[0]}")
    return model


@contextmanager
def _quietly() -> Iterator[None]:
    """Keep transformers from printing a progress bar, and a table of the weights that the model does not use."""
    logging = transformers.logging
    with ExitStack() as restore:
        restore.callback(logging.set_verbosity, logging.get_verbosity())
        if logging.is_progress_bar_enabled():
            restore.callback(logging.enable_progress_bar)
        logging.set_verbosity_error()
        logging.disable_progress_bar()
        yield


def _input_size(preprocessing: dict[str, Any], config: dict[str, Any]) -> int:
    """Return the side of the images that a model's own preprocessing gives it."""
    crop = preprocessing.get("crop_size") if preprocessing.get("do_center_crop", True) else None
    size = crop or preprocessing.get("size") or config.get("vision_config", config).get("image_size", 224)
    return (size.get("height") or size["shortest_edge"]) if isinstance(size, dict) else size
