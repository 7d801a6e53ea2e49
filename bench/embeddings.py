"""What a user would describe images with instead: HOG, and a pretrained network. Both compare by cosine."""

import functools
from pathlib import Path

import numpy as np
from PIL import Image
from skimage.feature import hog

import fhdgpu
from fhdgpu.images import read_mask

_IMAGENET_MEAN = np.array([0.485, 0.456, 0.406], np.float32)
_IMAGENET_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32)


def _square(sample, side):
    """Return the image resized to a square. Where a mask is given, the background is black."""
    is_masked = isinstance(sample, fhdgpu.Masked)
    pixels = np.asarray(Image.open(sample.image if is_masked else sample).convert("RGB"))
    if is_masked:
        pixels = pixels * (read_mask(sample.mask) > 0)[..., None]
    return Image.fromarray(pixels).resize((side, side), Image.BICUBIC)


def hog_of(gray):
    """Return scikit-image's HOG of a 128² gray image: 1,764 numbers."""
    return hog(gray, orientations=9, pixels_per_cell=(16, 16), cells_per_block=(2, 2))


def hog_features(samples):
    """Return the HOG of each path or `Masked`, as float32."""
    return np.array([hog_of(np.asarray(_square(sample, 128).convert("L"))) for sample in samples], np.float32)


@functools.cache
def _dinov2():
    """Return the pretrained DINOv2-small network, ready for inference."""
    import torch
    from transformers import AutoModel

    return AutoModel.from_pretrained("facebook/dinov2-small").to(torch.bfloat16).eval()


def _dinov2_outputs(samples, side):
    """Yield DINOv2-small's (images, tokens, 384) outputs at side², batch by batch. It computes in bfloat16."""
    import torch

    for first in range(0, len(samples), 8):
        pixels = np.stack([_square(sample, side) for sample in samples[first : first + 8]]) / np.float32(255)
        batch = torch.from_numpy((pixels - _IMAGENET_MEAN) / _IMAGENET_DEVIATION).permute(0, 3, 1, 2)
        with torch.inference_mode():
            tokens = _dinov2()(pixel_values=batch.to(torch.bfloat16)).last_hidden_state
        yield tokens.float().numpy()


def dinov2_features(samples):
    """Return DINOv2-small's class tokens at 224²."""
    return np.concatenate([tokens[:, 0].copy() for tokens in _dinov2_outputs(samples, 224)])


def dinov2_patch_tokens(samples, side):
    """Return DINOv2-small's (images, patches, 384) patch tokens at side². A patch is 14²."""
    return np.concatenate([tokens[:, 1:] for tokens in _dinov2_outputs(samples, side)])


PEERS = {"HOG": hog_features, "DINOv2-small": dinov2_features}


def cached_features(folder, peer, set_name, samples):
    """Return a peer's features for a set, from `folder` if an earlier run left them there."""
    file = Path(folder, f"{peer} {set_name}.npy")
    if not file.exists():
        file.parent.mkdir(parents=True, exist_ok=True)
        np.save(file, PEERS[peer](samples))
    return np.load(file)
