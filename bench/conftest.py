"""`pytest bench` times each operation beside its peer, after checking that they agree, and prints the ratios."""

from pathlib import Path

import numpy as np
import pytest
from skimage import data
from threadpoolctl import threadpool_limits

import fhdgpu
from fhdgpu.runtime import resolve_device, time_call

from . import datasets
from .measures import median_seconds
from .peers import Original

#: The Markdown rows of the table that is printed at the end.
ROWS = []


def pytest_addoption(parser):
    """Add the options for the device, and for the folders of peers and data."""
    parser.addoption("--device", default="cpu", help="where fhdgpu runs; on the CPU, one core meets one core")
    parser.addoption("--peers", type=Path, help="the folder with fhd/ and pymeanshift/")
    parser.addoption(
        "--data", type=Path, help="the public sets; without them, scikit-image's photographs are used"
    )


@pytest.fixture
def device(request):
    """Return the device that `--device` names."""
    return resolve_device(request.config.option.device)


@pytest.fixture(autouse=True)
def _one_core(monkeypatch, device):
    """Put fhdgpu on that device, and limit the peers, and fhdgpu on a CPU, to one thread."""
    monkeypatch.setenv("FHDGPU_DEVICE", device)
    if device == "cpu":
        monkeypatch.setenv("OMP_NUM_THREADS", "1")
    with threadpool_limits(1):
        yield


@pytest.fixture(scope="session")
def original(request):
    """Return the color FHD paper's own code, or skip the test if it is absent."""
    return Original(request.config.option.peers)


@pytest.fixture(scope="session")
def photographs(request):
    """Return a function that gives `count` photographs of `side`² pixels.

    They are COIL's if `--data` is given and the side is 128, and otherwise random crops of scikit-image's.
    """
    folder = request.config.option.data
    rng = np.random.default_rng(0)
    sources = [data.astronaut(), data.immunohistochemistry(), data.retina()[400:1000, 400:1000]]

    def take(side, count):
        if folder and side == 128:
            paths, _, _ = datasets.coil(folder)
            return [fhdgpu.read_image(paths[i * len(paths) // count]) for i in range(count)]
        crops = []
        for i in range(count):
            image = sources[i % len(sources)]
            top, left = rng.integers(np.subtract(image.shape[:2], side - 1))
            crops.append(image[top : top + side, left : left + side].copy())
        return crops

    return take


@pytest.fixture
def compare(benchmark, device):
    """Return a function that times our call and a peer's, and adds a row to the final table.

    `work` names the row, and `target` is the speed-up that is aimed for. For a peer that is too slow to do the
    whole job, `share` is the fraction of it that the peer's call does.
    """

    def run(work, ours, peer_name, peer, target=2, share=1):
        warm_seconds = min(time_call(device, ours) for _ in range(2))
        rounds_in_a_second = int(np.clip(1 / warm_seconds, 3, 300))
        benchmark.pedantic(time_call, (device, ours), rounds=rounds_in_a_second)
        our_seconds = benchmark.stats["median"]
        peer_seconds = median_seconds(peer) / share
        benchmark.extra_info.update(peer=peer_name, peer_seconds=peer_seconds)
        times = f"{our_seconds * 1e3:,.3f} | {peer_name} | {peer_seconds * 1e3:,.2f}"
        ROWS.append(f"| {work} | {times} | {peer_seconds / our_seconds:,.1f}× | {target}× |")

    return run


def pytest_terminal_summary(terminalreporter):
    """Print the table of ratios, and the reasons for which any comparison was skipped."""
    terminalreporter.section("beside the peers")
    for line in "| work | ms | peer | its ms | ratio | target |", "| --- " * 6 + "|", *ROWS:
        terminalreporter.line(line)
    skips = [report.longrepr for report in terminalreporter.stats.get("skipped", [])]
    for reason in {reason for _file, _line, reason in skips}:
        terminalreporter.line(reason)
