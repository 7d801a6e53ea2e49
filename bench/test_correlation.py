"""Soft masks, gradients and volumes, mostly beside one `fftconvolve` of the same arrays.

These peers do only a part of the job, so the targets are under 1×: 0.77× allows 1.3 times the peer's time.
"""

import itertools
import time
import tracemalloc

import numpy as np
import pytest
from scipy.signal import fftconvolve

import fhdgpu
from fhdgpu.benchmark.inputs import softmax_pairs

from .conftest import ROWS
from .datasets import organs
from .measures import median_seconds

PEER = "`fftconvolve`"


def test_correlation_agrees_with_matsakis(request):
    if not request.config.option.data:
        pytest.skip("The reference histograms need --data.")
    torch = pytest.importorskip("torch")
    saved = np.load(request.config.option.data / "reference/force-histograms.npz")
    errors = []
    for case, force, n in (key.split("/") for key in saved if key.count("/") == 2):
        a, b = (torch.tensor(saved[f"{case}/{name}"]).float().requires_grad_() for name in "ab")
        ours = fhdgpu.force_histogram(
            a, b, n_directions=int(n), force=force if force == "hybrid" else float(force)
        )
        theirs = saved[f"{case}/{force}/{n}"][: int(n)]
        errors.append(np.abs(ours.detach().numpy() - theirs).sum() / theirs.sum())
    ROWS.append(
        f"| greatest relative L1 of {len(errors)} reference histograms: {max(errors):.2%} | | | | | 0.6% |"
    )
    assert max(errors) < 0.006


@pytest.mark.parametrize("side", [128, 256, 1024])
@pytest.mark.parametrize(
    ("kind", "force"),
    [("noise", 0), ("noise", 0.5), ("noise", "hybrid"), ("softmax", 0), ("softmax", "hybrid")],
)
def test_a_dense_soft_pair(compare, kind, side, force):
    noise = np.random.default_rng(0).random((2, side, side), np.float32)
    a, b = noise if kind == "noise" else softmax_pairs(1, (side, side))[:, 0]
    compare(
        f"soft {kind}, {side}², force {force}",
        lambda: fhdgpu.force_histogram(a, b, force=force),
        PEER,
        lambda: fftconvolve(a, b),
        round(1 / 1.3, 2),
    )


@pytest.mark.parametrize("is_soft", [True, False])
def test_two_volumes(compare, is_soft):
    a, b = np.random.default_rng(0).random((2, 96, 96, 96), np.float32).round(3 if is_soft else 0)
    compare(
        f"two {'soft' if is_soft else 'crisp'} 96³ volumes",
        lambda: fhdgpu.volume_force_histogram(a, b),
        PEER,
        lambda: fftconvolve(a, b),
        round(1 / 1.5, 2),
    )


@pytest.mark.parametrize("name", ["force_histogram", "relation_loss"])
def test_the_backward_pass(compare, device, name):
    torch = pytest.importorskip("torch")
    torch.set_num_threads(1)
    a, b = (torch.tensor(masks, device=device, requires_grad=True) for masks in softmax_pairs(32, (128, 128)))

    def forward():
        return fhdgpu.relation_loss(a, b, "left") if name == "relation_loss" else fhdgpu.force_histogram(a, b)

    work = f"`{name}` forward and backward, 32 pairs of 128²"
    compare(work, lambda: forward().sum().backward(), "its forward pass", forward, round(1 / 3, 2))


@pytest.mark.parametrize("shape", [(128, 128), (1024, 1024), (96, 96, 96)])
def test_the_first_call_for_a_shape(compare, shape):
    """Each first call crops one or two more rows or columns, so no table is at hand."""
    function = fhdgpu.force_histogram if len(shape) == 2 else fhdgpu.volume_force_histogram
    a, b = np.random.default_rng(0).random((2, *shape), np.float32)
    crops = itertools.cycle(
        (..., slice(top, None), slice(left, None)) for top in range(4) for left in range(4)
    )

    def first():
        crop = next(crops)
        return function(a[crop], b[crop], force=0.5)

    compare(f"the first call for {shape}", first, "a later one", lambda: function(a, b, force=0.5), 0.1)


@pytest.mark.parametrize(
    "function", [fhdgpu.pairwise_volume_force_histograms, fhdgpu.pairwise_volume_relations]
)
def test_all_pairs_of_thirty_organs(function):
    labels = organs((300, 512, 512), 30)
    median_seconds(lambda: function(labels[::20, ::20, ::20]))
    tracemalloc.start()
    start = time.perf_counter()
    function(labels, spacing=(1.5, 0.8, 0.8))
    seconds, peak = time.perf_counter() - start, tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    work = f"`{function.__name__}`, 30 organs in 512 × 512 × 300; {peak / 1e9:.2f} GB"
    ROWS.append(f"| {work} | {seconds * 1e3:,.0f} | | | | 60 s and 4 GB |")


@pytest.mark.parametrize("side", [128, 276])
def test_the_loss_of_a_large_volume(compare, device, side):
    torch = pytest.importorskip("torch")
    torch.set_num_threads(1)
    a, b = (
        torch.tensor(masks[0], device=device, requires_grad=True) for masks in softmax_pairs(1, (side,) * 3)
    )
    arrays = [masks.numpy(force=True) for masks in (a, b)]

    def step():
        fhdgpu.relation_loss(a, b, (0, 0, 1)).backward()

    compare(f"`relation_loss` and its gradient, {side}³", step, PEER, lambda: fftconvolve(*arrays))
