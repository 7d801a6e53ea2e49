"""Each public call asks the host for few launches, array operations, waits and uploads.

Every test first makes the same call on other data, so that tables which never change are on the GPU already.

The counts are for new data that are on the GPU already, and results that stay there. A CuPy call counts once, even if
it runs several kernels. To see what a call does, line by line, print the counts from `with emulated.counting() as
counts`. To lower them:

- Fuse small arithmetic into the kernel before or after it, and leave counts on the device: give a list room for the
  worst case, as `near_pairs` does.
- Send constants with `backend.table`, or pass them to `launch`. The GPU keeps those of up to 4 KB by their content,
  and larger ones if they are read-only and own their memory. A `Batch` keeps its layout there too.
- Return several arrays in one `Bundle`, which is one download.
"""

import dataclasses
from types import SimpleNamespace

import numpy as np
import pytest

import fhdgpu
from fhdgpu.runtime import Batch, to_host, use_device
from fhdgpu.runtime.sizes import GPU_SIZES
from tests.search.conftest import use_the_bound_always

QUERY_BUDGET = {"work": 12, "synchronizations": 1, "uploads": 1}


@pytest.mark.parametrize("query_is_on", ["host", "gpu"])
def test_one_exact_query_is_within_its_budget(emulated, cupy, rng, monkeypatch, query_is_on):
    # A million rows are scanned in two stages with the lower bound, and so are these.
    use_the_bound_always(monkeypatch)
    sizes = dataclasses.replace(GPU_SIZES, first_stage_pairs=64)
    monkeypatch.setattr("fhdgpu.runtime.cuda.backend.SIZES", sizes)
    metric = fhdgpu.FHD().metric
    rows = rng.random((100, metric.width), np.float32)
    index = fhdgpu.Index(rows, metric, device="cuda")
    queries = cupy.asarray(rows) if query_is_on == "gpu" else rows
    index.search(queries[:1])
    with emulated.counting() as counts:
        found = index.search(queries[99:])
    counts.assert_within(**QUERY_BUDGET)
    assert sum("gathered_distances" in launch for launch in counts.launches) == 2
    assert to_host(found.ids)[0, 0] == 99


def test_a_million_rows_are_scanned_in_two_stages(emulated, monkeypatch):
    stages = []
    monkeypatch.setattr(
        "fhdgpu.search.scan.Scan.sweep", lambda scan, n_threads: stages.extend(scan._stages())
    )
    rows = np.ones((1_000_000, 1), np.float32)
    fhdgpu.Index(rows, device="cuda").search(rows[:1])
    assert len(stages) == 2
    assert stages[-1].stop == len(rows)


@pytest.mark.parametrize("force", [0, [0, 2, "hybrid"]])
def test_all_pairs_of_one_frame_are_within_their_budget(emulated, cupy, rng, force):
    def random_frame():
        masks = np.zeros((4, 30, 30), bool)
        for mask, (top, left, height, width) in zip(masks, rng.integers(1, 15, (4, 4)), strict=True):
            mask[top : top + height, left : left + width] = True
        return cupy.asarray(masks)

    options = {"force": force, "n_directions": 12}
    fhdgpu.pairwise_force_histograms(random_frame(), **options)
    frame = random_frame()
    with emulated.counting() as counts:
        fhdgpu.pairwise_force_histograms(frame, **options)
    counts.assert_within(work=8, synchronizations=1, uploads=1)


def test_quantile_vectors_of_cut_out_objects_need_no_wait(emulated, rng):
    def random_objects(backend):
        shapes = rng.integers(4, 12, (3, 2))
        pixels = rng.integers(0, 256, (shapes.prod(axis=1).sum(), 4), np.uint8)
        pixels[:, 3] = 255
        return SimpleNamespace(pixels=Batch.of(backend.to_device(pixels), shapes))

    fhd = fhdgpu.FHD("quantiles")
    with use_device("cuda") as backend:
        fhd._describe(backend, random_objects(backend))
        objects = random_objects(backend)
        with emulated.counting() as counts:
            fhd._describe(backend, objects)
    counts.assert_within(work=13, synchronizations=0, uploads=1)
