"""`pytest bench` times each operation beside its peer, after checking that they agree, and prints the ratios."""

from pathlib import Path

import numpy as np
import pytest
from skimage import data
from threadpoolctl import threadpool_limits

import fhdgpu
from fhdgpu.backends import resolve_device, time_call

from . import datasets
from .measures import median_seconds
from .peers import Original

ROWS = []


def pytest_addoption(parser):
    parser.addoption("--device", default="cpu", help="where fhdgpu runs; on the CPU, one core meets one core")
    parser.addoption("--peers", type=Path, help="the folder with fhd/ and pymeanshift/")
    parser.addoption(
        "--data", type=Path, help="the public sets; without them, scikit-image's photographs are used"
    )
    parser.addoption("--million", type=Path, help="what `python -m bench.million` wrote")


@pytest.fixture
def device(request):
    return resolve_device(request.config.option.device)


@pytest.fixture(autouse=True)
def _one_core(monkeypatch, device):
    monkeypatch.setenv("FHDGPU_DEVICE", device)
    if device == "cpu":
        monkeypatch.setenv("OMP_NUM_THREADS", "1")
    with threadpool_limits(1):
        yield


@pytest.fixture(scope="session")
def original(request):
    return Original(request.config.option.peers)


@pytest.fixture(scope="session")
def photographs(request):
    """A function of a side and a count."""
    folder, rng = request.config.option.data, np.random.default_rng(0)
    shipped = [data.astronaut(), data.immunohistochemistry(), data.retina()[400:1000, 400:1000]]

    def take(side, count):
        if folder and side == 128:
            paths = datasets.coil(folder)[0]
            return [fhdgpu.read_image(paths[i * 7200 // count]) for i in range(count)]
        corners = [
            (image := shipped[i % 3], rng.integers(np.subtract(image.shape[:2], side - 1)))
            for i in range(count)
        ]
        return [image[y : y + side, x : x + side].copy() for image, (y, x) in corners]

    return take


@pytest.fixture
def compare(benchmark, device):
    """`share` is how much of our job the peer's call does, for a peer too slow to do all of it."""

    def run(work, ours, peer_name, peer, target=2, share=1):
        once = min(time_call(device, ours) for _ in range(2))
        benchmark.pedantic(time_call, (device, ours), rounds=int(np.clip(1 / once, 3, 300)))
        own, theirs = benchmark.stats["median"], median_seconds(peer) / share
        benchmark.extra_info.update(peer=peer_name, peer_seconds=theirs)
        ROWS.append(
            f"| {work} | {own * 1e3:,.3f} | {peer_name} | {theirs * 1e3:,.2f} | {theirs / own:,.1f}× | {target}× |"
        )

    return run


def pytest_terminal_summary(terminalreporter):
    terminalreporter.section("beside the peers")
    for line in "| work | ms | peer | its ms | ratio | target |", "| --- " * 6 + "|", *ROWS:
        terminalreporter.line(line)
    for reason in {report.longrepr[2] for report in terminalreporter.stats.get("skipped", [])}:
        terminalreporter.line(reason)
