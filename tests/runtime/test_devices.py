"""Choosing a device, and sharing a job between batches and threads."""

import multiprocessing
import subprocess
import sys

import numpy as np
import pytest

import fhdgpu
from fhdgpu.runtime import count_threads, devices, map_threads, resolve_device, split_into_batches, use_device
from fhdgpu.runtime.cuda import gpus
from fhdgpu.runtime.devices import _gpu_gains
from tests import pictures
from tests.runtime.public_calls import BUDGETS, CALLS, FEW_DIRECTIONS, small_fhd


def test_auto_follows_an_array_on_the_gpu(cupy):
    assert resolve_device("auto", cupy.zeros(1)) == "cuda:0"


@pytest.mark.parametrize(
    ("seconds", "cores", "is_started", "expected"),
    [
        (1e-4, 1, True, "cpu"),
        (0.1, 2, True, "cuda:0"),
        (0.1, 16, True, "cpu"),
        (0.1, 2, False, "cpu"),
        (10, 2, False, "cuda:0"),
        (10, 16, False, "cpu"),
    ],
)
def test_auto_takes_a_gpu_only_for_a_job_that_is_long_on_all_cores(
    monkeypatch, seconds, cores, is_started, expected
):
    monkeypatch.setattr(devices, "_gpu_gains", _gpu_gains)
    monkeypatch.setattr(devices, "count_threads", lambda: cores)
    monkeypatch.setattr(gpus, "is_started", lambda: is_started)
    monkeypatch.setattr(gpus, "is_safe_choice", lambda: True)
    assert resolve_device("auto", None, seconds) == expected


# The public calls that have not been measured to gain on a GPU, and whose counts do not make that certain.
STAY_ON_THE_CPU = [
    "Classifier",
    "Compass.transform",
    "Detector.detect",
    "Detector.fit",
    "Embedding",
    "chi2_features",
    "find_objects",
    "force_histogram of memberships",
    "mean_shift",
    "pairwise_force_histograms of boxes",
    "pairwise_force_histograms of labels",
    "pairwise_force_histograms of polygons",
    "pairwise_volume_force_histograms",
    "pairwise_volume_relations",
    "relate of boxes",
    "relate_volumes",
    "volume_force_histogram",
]


@pytest.fixture
def estimates(monkeypatch):
    """Return the list of the times for which `device="auto"` considers a GPU."""
    asked = []
    monkeypatch.setattr(devices, "_gpu_gains", asked.append)
    return asked


@pytest.mark.parametrize("name", STAY_ON_THE_CPU)
def test_auto_never_considers_a_gpu_for_a_job_that_may_lose(estimates, name):
    call, (a, b) = CALLS[name]
    call(a, b, "auto")
    assert estimates == []


def test_every_other_call_needs_few_launches_and_waits():
    large = {name for name, budget in BUDGETS.items() if budget.work > 100 or budget.synchronizations > 20}
    assert large <= set(STAY_ON_THE_CPU)


@pytest.mark.parametrize(
    "job",
    [
        lambda images, masks, device: small_fhd(device=device).transform(images),
        lambda images, masks, device: small_fhd("quantiles", force="hybrid", device=device).transform(images),
        lambda images, masks, device: fhdgpu.relate(masks, masks[::-1], device=device, **FEW_DIRECTIONS),
        lambda images, masks, device: fhdgpu.enlacement(masks, masks[::-1], device=device, **FEW_DIRECTIONS),
        lambda images, masks, device: fhdgpu.relation_table(masks, device=device, **FEW_DIRECTIONS),
    ],
    ids=["FHD", "hybrid FHD", "relate", "enlacement", "relation_table"],
)
def test_a_job_that_auto_may_move_launches_and_waits_no_more_for_more_items(emulated, estimates, rng, job):
    def counts_for(n_items, device):
        images = [pictures.specimen(rng, 10 + number) for number in range(n_items)]
        with emulated.counting() as counts:
            job(images, rng.random((n_items, 6, 7)) > 0.6, device)
        return counts.work, len(counts.synchronizations)

    assert counts_for(2, "auto") == (0, 0)
    assert estimates
    counts_for(2, "cuda")  # This leaves the tables that do not depend on the data on the GPU.
    assert counts_for(6, "cuda") == counts_for(2, "cuda")


def test_frames_in_a_list_are_weighed_one_by_one_and_soft_ones_not_at_all(estimates, rng):
    frames = rng.random((3, 2, 6, 7)) > 0.6
    for objects in frames[0], list(frames), frames, frames / 2:
        fhdgpu.pairwise_force_histograms(objects, **FEW_DIRECTIONS)
    assert estimates == pytest.approx([estimates[0], estimates[0], 3 * estimates[0]])


def test_the_environment_sets_what_auto_means(monkeypatch):
    monkeypatch.setenv("FHDGPU_DEVICE", "cuda:0")
    assert (resolve_device("auto"), resolve_device("cpu")) == ("cuda:0", "cpu")


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_worker_never_uses_the_gpu():
    resolve_device("cuda")
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply(gpus.is_safe_choice) is False
        with pytest.raises(fhdgpu.DeviceError, match="spawn"):
            pool.apply(resolve_device, ["cuda"])


@pytest.mark.parametrize(
    ("name", "error", "words"), [("gpu", ValueError, "cuda:N"), ("cuda:99", fhdgpu.DeviceError, "no cuda:99")]
)
def test_a_wrong_device_is_named(name, error, words):
    with pytest.raises(error, match=words):
        fhdgpu.chi2_distances([[1]], device=name)


def test_a_missing_cupy_says_what_to_install():
    code = (
        "import sys; sys.modules['cupy'] = None; import fhdgpu; fhdgpu.chi2_distances([[1]], device='cuda')"
    )
    assert (
        "pip install '.[cuda13]'"
        in subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    )


def test_cupy_arrays_come_back_as_cupy_arrays(cupy, rng):
    masks, rows = rng.random((2, 9, 9)) > 0.5, rng.random((3, 5), np.float32)
    calls = [
        (lambda x: fhdgpu.force_histogram(x[0], x[1], n_directions=4), masks.astype(np.float16)),
        (lambda x: fhdgpu.pairwise_force_histograms(x, n_directions=4), masks),
        (
            lambda x: fhdgpu.pairwise_force_histograms(x, kind="boxes", n_directions=4),
            np.array([[0, 0, 2, 2], [4, 0, 6, 2]]),
        ),
        (
            lambda x: (
                fhdgpu.relate(x[0], x[1], n_directions=8).right
                + fhdgpu.pairwise_relations(x, n_directions=8).angle
            ),
            masks,
        ),
        (lambda x: fhdgpu.mean_shift(x[0], min_size=3), masks),
        (fhdgpu.chi2_kernel, rows),
        (lambda x: fhdgpu.Index(x).search(x, 2).ids, rows),
    ]
    for call, given in calls:
        result = call(cupy.asarray(given))
        assert isinstance(result, cupy.ndarray)
        np.testing.assert_allclose(result.get(), call(given), rtol=1e-5)


def test_batches_cover_the_job_within_the_budget():
    assert split_into_batches([3, 3, 9, 1, 1, 4], 6) == [slice(0, 2), slice(2, 3), slice(3, 6)]


def test_threads_keep_order_and_do_not_nest():
    assert list(map_threads(lambda i: (i, count_threads(4)), range(9), 3)) == [(i, 1) for i in range(9)]


@pytest.mark.parametrize(
    ("version", "usable"), [("13.6.0", False), ("14.0.1", False), ("14.1.0", True), ("15.0.0a1", True)]
)
def test_a_cupy_that_can_corrupt_a_sort_is_refused(cupy, monkeypatch, version, usable):
    monkeypatch.setattr(cupy, "__version__", version)
    problem = gpus._installation_problem.__wrapped__()
    assert problem is None if usable else "14.1 or later" in problem


def test_memory_that_the_pool_holds_unused_counts_as_spare(emulated, cupy):
    cupy.get_default_memory_pool().free_all_blocks()
    size = 1 << 26
    with use_device("cuda") as backend:
        before = backend.spare_bytes()
        array = cupy.empty(size, np.uint8)
        assert backend.spare_bytes() < before - size / 2
        del array
        assert backend.spare_bytes() == pytest.approx(before, abs=size / 8)
