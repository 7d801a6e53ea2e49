"""Running a PyTorch module on batches of objects."""

import copy
import os
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
import xxhash

from ...parameters import check_range
from ...runtime import Array, Batch, DeviceError, names_a_gpu, to_host

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)
_MAX_SIZE = 2048
#: The pixels in one forward pass: on a CPU they stay in the cache, and on a GPU they keep it busy.
_PIXELS_PER_PASS = {"cpu": 4 * 224**2, "cuda": 256 * 224**2}


def digest_of_weights(weights: Mapping[str, Any]) -> str:
    """Return a digest of the names and bytes of a model's tensors."""
    digest = xxhash.xxh3_128()
    for name, tensor in sorted(weights.items()):
        if isinstance(tensor, torch.Tensor):
            digest.update(name.encode())
            digest.update(tensor.detach().cpu().contiguous().reshape(-1).view(torch.uint8).numpy())
    return digest.hexdigest()


class Encoder:
    """A module that nothing else uses, with the preprocessing of its images. Threads may share it.

    Attributes
    ----------
    size : int
        The side of the square images that the module is given.
    weights_digest : str
    fingerprint : str
        The number of columns, a colon, and a digest of the weights and the normalization.
    """

    def __init__(
        self,
        module: torch.nn.Module,
        weights: Mapping[str, Any],
        size: int,
        mean: Any = IMAGENET_MEAN,
        std: Any = IMAGENET_STD,
        allows_bfloat16: bool = False,
    ) -> None:
        check_range("size", size, 1, _MAX_SIZE, whole=True)
        self.size = int(size)
        self.weights_digest = digest_of_weights(weights)
        self._statistics = torch.tensor(
            np.array([np.broadcast_to(mean, 3), np.broadcast_to(std, 3)], np.float32)
        )
        self._allows_bfloat16 = allows_bfloat16
        self._module = module.cpu().eval()
        self._copies: dict[torch.device, torch.nn.Module] = {}
        self._moving = threading.Lock()
        width = self._forward(torch.zeros(1, 4, self.size, self.size)).shape[1]
        digest = xxhash.xxh3_64_hexdigest(self.weights_digest.encode() + self._statistics.numpy().tobytes())
        self.fingerprint = f"{width}:{digest}"

    @staticmethod
    def choose_device(device: str) -> str:
        """Return where a network runs for host images. With "auto", that is PyTorch's GPU, even without CuPy."""
        if device == "auto":
            device = os.environ.get("FHDGPU_DEVICE") or "auto"
        # A data loader's worker is usually forked, and then cannot use CUDA.
        can_use_gpu = torch.utils.data.get_worker_info() is None and torch.cuda.is_available()
        if names_a_gpu(device) and not can_use_gpu:
            raise DeviceError(
                "Cannot run on the GPU: PyTorch finds none. Install it for CUDA, or choose the device 'cpu'."
            )
        return "cuda" if device != "cpu" and can_use_gpu else "cpu"

    def encode(self, objects: Batch, device: str, n_threads: int) -> torch.Tensor:
        """Return the objects' (objects, width) float32 vectors of unit length.

        Objects on a GPU stay there if PyTorch can use it. Others run on `device`, and their vectors come back.
        """
        given = torch.from_dlpack(objects.values if torch.cuda.is_available() else to_host(objects.values))
        pixels = given if given.is_cuda else given.to(device)
        step = max(_PIXELS_PER_PASS[pixels.device.type] // self.size**2, 1)
        try:
            with _limited_threads(n_threads):
                spans = (range(len(objects))[start : start + step] for start in range(0, len(objects), step))
                vectors = torch.cat(
                    [self._forward(self._fit_to_squares(pixels, objects, span)) for span in spans]
                )
        except torch.OutOfMemoryError as error:
            raise MemoryError(str(error)) from None  # The loader then halves the batch.
        if not vectors.isfinite().all():
            raise ValueError("The model gave NaN or infinity for an image.")
        return torch.nn.functional.normalize(vectors).to(given.device)

    def _fit_to_squares(self, pixels: Array, objects: Batch, span: range) -> torch.Tensor:
        """Scale objects to fit the middle of the module's input. Return (objects, 4, size, size) RGBA from 0 to 1."""
        squares = torch.zeros(len(span), 4, self.size, self.size, device=pixels.device)
        for square, index in zip(squares, span, strict=True):
            shape = objects.shapes[index].tolist()
            image = pixels[objects.offsets[index] : objects.offsets[index + 1]].view(1, *shape, 4)
            height, width = (max(round(side * self.size / max(shape)), 1) for side in shape)
            top, left = (self.size - height) // 2, (self.size - width) // 2
            square[:, top : top + height, left : left + width] = torch.nn.functional.interpolate(
                image.permute(0, 3, 1, 2).float(), (height, width), mode="bicubic", antialias=True
            )[0]
        return squares.clamp_(0, 255).div_(255)

    def _forward(self, squares: torch.Tensor) -> torch.Tensor:
        """Return the module's (images, width) float32 output for RGBA images."""
        module = self._module_on(squares.device)
        mean, std = self._statistics.to(squares.device)[:, :, None, None]
        # Pixels outside the object are all zeros. They become 0 again, which is the model's mean color.
        images = (squares[:, :3] - mean * squares[:, 3:]) / std
        # A model of images and text, such as CLIP, has a method for its half that takes images.
        forward = getattr(module, "get_image_features", module)
        with torch.inference_mode():
            output = forward(images.to(next(module.parameters(), images).dtype))
        if hasattr(output, "last_hidden_state"):  # transformers gives a pooled output, or else a class token.
            pooled = output.get("pooler_output")
            output = output.last_hidden_state[:, 0] if pooled is None else pooled
        if not (isinstance(output, torch.Tensor) and output.ndim > 1 and len(output) == len(images)):
            raise ValueError("The module must return one tensor, with a row of features for each image.")
        return output.flatten(1).float()

    def _module_on(self, device: torch.device) -> torch.nn.Module:
        """Return a copy of the module on a device, in bfloat16 if that is allowed and fast there."""
        with self._moving:
            if device not in self._copies:
                dtype = torch.bfloat16 if self._allows_bfloat16 and has_fast_bfloat16(device) else None
                self._copies[device] = copy.deepcopy(self._module).to(device, dtype)
            return self._copies[device]


def has_fast_bfloat16(device: torch.device) -> bool:
    """Return whether a device has instructions for bfloat16, which make a network about twice as fast or more."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= (8, 0)
    return torch.cpu._is_avx512_bf16_supported()


@contextmanager
def _limited_threads(n_threads: int) -> Iterator[None]:
    """Give PyTorch this many threads within the calling thread, since the loader's threads each run the module."""
    before = torch.get_num_threads()
    torch.set_num_threads(n_threads)
    try:
        yield
    finally:
        torch.set_num_threads(before)
