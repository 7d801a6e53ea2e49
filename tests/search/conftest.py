import dataclasses

import pytest

from fhdgpu.runtime.sizes import CPU_SIZES, GPU_SIZES


def use_the_bound_always(monkeypatch):
    """Make every search but by L1 use the lower bound, in many small stages, however few its rows and queries are."""
    monkeypatch.setattr(
        "fhdgpu.search.index.search_costs", lambda comparator, *_: (1e30, 0 if comparator.has_bound else 1e30)
    )
    monkeypatch.setattr("fhdgpu.search.scan._FIRST_ROWS_PER_NEIGHBOR", 1)
    monkeypatch.setattr("fhdgpu.search.scan._MAX_LISTED_FRACTION", 0.9)
    for device, sizes in ("cpu", CPU_SIZES), ("cuda", GPU_SIZES):
        small = dataclasses.replace(sizes, first_stage_pairs=8, stage_growth=4)
        monkeypatch.setattr(f"fhdgpu.runtime.{device}.backend.SIZES", small)


@pytest.fixture
def always_bounded(monkeypatch):
    use_the_bound_always(monkeypatch)
