"""Teaching a network to tell two look-alikes apart by a spatial loss alone, for each loss and several seeds.

    python -m bench.training [SEEDS]

Each image holds a referent and two equal squares. The labels say only where squares are, so the network must learn
from the relation which one is above the referent. In the "whole" scenes the referent is one bar. In the "parts" scenes
it is two bars far apart: the target is just above one of them, and the other square is over the gap.
"""

import functools
import sys

import numpy as np
import torch
from torch import nn

import fhdgpu

from .measures import print_table

KINDS = ("whole", "parts")


def scenes(kind, count, rng):
    """Return noisy images, and the masks of the target, the other square and the referent."""
    masks = np.zeros((count, 3, 24, 24), np.float32)
    for target, other, referent in masks:
        y, x, shift = rng.integers(9, 13), rng.integers(7, 12), rng.integers(-1, 2)
        if kind == "whole":
            referent[y : y + 2, x : x + 5] = 1
            corners = (y - 6, x + 1 + shift), [(y, x - 6), (y, x + 8), (y + 6, x + 1)][rng.integers(3)]
        else:
            referent[y : y + 2, :5] = referent[y : y + 2, 19:] = 1
            corners = (y - 5, rng.choice([1, 20]) + shift), (y - rng.integers(4, 7), x // 3 + 8)
        for mask, (top, left) in zip((target, other), corners, strict=True):
            mask[top : top + 3, left : left + 3] = 1
    images = masks[:, :1] + masks[:, 1:2] - masks[:, 2:] + rng.normal(0, 0.1, (count, 1, 24, 24))
    return torch.tensor(images, dtype=torch.float32), torch.tensor(masks)


def centroid_loss(a, b):
    """Return (1 − cos) / 2 of the angle between "above" and the offset of the soft centroids."""
    points = torch.stack(torch.meshgrid(torch.arange(24.0), torch.arange(24.0), indexing="ij"), -1)
    a, b = (torch.einsum("nyx,yxc->nc", mask, points) / mask.sum((1, 2))[:, None] for mask in (a, b))
    return (1 + nn.functional.normalize(a - b)[:, 0]).mean() / 2


def train(kind, spatial_loss, seed=0, steps=200):
    """Return the target's intersection over union on new scenes."""
    rng = np.random.default_rng(seed)
    torch.manual_seed(seed)
    layers = [nn.Conv2d(1, 8, 3, padding=1), nn.ReLU()]
    for dilation in 1, 2, 4:
        layers += [nn.Conv2d(8, 8, 3, padding=dilation, dilation=dilation), nn.BatchNorm2d(8), nn.ReLU()]
    network = nn.Sequential(*layers, nn.Conv2d(8, 3, 1), nn.Softmax(1))
    optimizer = torch.optim.Adam(network.parameters(), 0.02)
    for step in range(steps):
        images, masks = scenes(kind, 8, rng)
        background, target, other = network(images).unbind(1)
        squares = masks[:, 0] + masks[:, 1]
        loss = 10 * nn.functional.binary_cross_entropy(background, 1 - squares)
        for own in target, other:  # this is least when each class takes half of the squares' pixels
            loss -= (own * squares).sum((1, 2)).log().mean()
        undecided = (target * other).sum((1, 2)).mean()
        loss += step / steps * undecided / 4  # by the end, each pixel must have one class
        loss += spatial_loss(target, masks[:, 2])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    images, masks = scenes(kind, 200, rng)
    found, truth = network.eval()(images).argmax(1) == 1, masks[:, 0] > 0
    return float((found & truth).sum() / (found | truth).sum())


def rows(n_seeds):
    """Yield each loss's mean score and range over the seeds, for each kind of object."""
    losses = {
        "none": lambda a, b: 0,
        "centroids": centroid_loss,
        "`relation_loss`": functools.partial(fhdgpu.relation_loss, direction="above"),
        "`relation_loss`, `force=2`": functools.partial(fhdgpu.relation_loss, direction="above", force=2),
    }
    for name, loss in losses.items():
        scores = [[train(kind, loss, seed) for seed in range(10, 10 + n_seeds)] for kind in KINDS]
        yield [name, *(f"{np.mean(own):.2f} ({min(own):.2f} to {max(own):.2f})" for own in scores)]


if __name__ == "__main__":
    print_table(["spatial loss", *KINDS], rows(int(sys.argv[1]) if len(sys.argv) > 1 else 5))
