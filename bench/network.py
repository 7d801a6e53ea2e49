"""Compare the rate of `extract` by a network with that of the bare model on batches that are decoded already.

Run `python -m bench.network IMAGES`. The two take turns, so that other work on the machine slows both alike.
"""

import argparse
import functools
import tempfile
import time
from pathlib import Path

import torch
from transformers import AutoModel

import fhdgpu
from fhdgpu.descriptors.network import DEFAULT_MODEL
from fhdgpu.descriptors.network.encoder import has_fast_bfloat16

ROUNDS = 3


def run_bare(model, n_images):
    """Run a model on batches of the size that suits its device, and wait for the result."""
    batch = torch.randn(256 if model.device.type == "cuda" else 4, 3, 224, 224).to(model.device, model.dtype)
    with torch.inference_mode():
        for start in range(0, n_images, len(batch)):
            model(batch[: n_images - start]).pooler_output.cpu()


def run_extract(descriptor, paths):
    """Describe files into a new store."""
    with tempfile.TemporaryDirectory() as folder:
        fhdgpu.extract(paths, Path(folder, "store"), descriptor)


def main():
    """Print each contender's best rate. Models are loaded before the clock starts."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", type=Path, help="a folder of JPEG files")
    parser.add_argument("--count", type=int, default=512)
    arguments = parser.parse_args()
    paths = sorted(arguments.images.rglob("*.jpg"))[: arguments.count]
    device = "cuda" if torch.cuda.is_available() else "cpu"
    dtype = torch.bfloat16 if has_fast_bfloat16(torch.device(device)) else torch.float32
    model = AutoModel.from_pretrained(DEFAULT_MODEL, dtype=dtype).to(device)
    contenders = {f"bare model in {dtype}": functools.partial(run_bare, model, len(paths))}
    for descriptor in fhdgpu.Network(), fhdgpu.CompositeNetwork():
        run_extract(descriptor, paths[:2])
        contenders[f"extract by {descriptor.name}"] = functools.partial(run_extract, descriptor, paths)
    rates = dict.fromkeys(contenders, 0.0)
    for _ in range(ROUNDS):
        for name, contender in contenders.items():
            start = time.perf_counter()
            contender()
            rates[name] = max(rates[name], len(paths) / (time.perf_counter() - start))
    for name, rate in rates.items():
        print(f"{name}: {rate:.1f} images a second")


if __name__ == "__main__":
    main()
