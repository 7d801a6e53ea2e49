"""The CPU counts pixel pairs on strips of lines or from the ends of runs. Both must follow the definition."""

import numpy as np
import pytest

from fhdgpu import force_histogram, pairwise_force_histograms
from fhdgpu.forces.ops.lines import GRID_MARGIN
from fhdgpu.forces.ops.pair_forces import cpu as cpu_pairs
from tests import oracles
from tests.pictures import blobs, disk

FORCES = [0, -1, 0.5, 2, "hybrid"]


@pytest.fixture(params=["strips", "run ends", "alternating"])
def method(request, monkeypatch):
    """Override the choice of a method, which would give all of these small objects to the strips."""
    plan = cpu_pairs._plan

    def fixed_plan(job, *arguments):
        _, longest_side, _ = plan(job, *arguments)
        job.uses_run_ends[:] = request.param != "strips"
        if request.param == "alternating":
            job.uses_run_ends[::2] = False
        return int(job.uses_run_ends.sum()), longest_side, (longest_side + GRID_MARGIN) ** 2

    monkeypatch.setattr(cpu_pairs, "_plan", fixed_plan)


def awkward_frame(rng):
    """Return masks that overlap, touch, nest and lie apart, and are wider than one strip."""
    shape = (45, 70)
    ring = disk(shape, 22, 35, 21) & ~disk(shape, 22, 35, 18)
    corner = np.zeros(shape, bool)
    corner[38:, :9] = True
    return [
        np.ones(shape, bool),
        blobs(rng, shape),
        rng.random(shape) < 0.3,
        ring,
        np.eye(*shape, 9, bool),
        corner,
    ]


@pytest.mark.usefixtures("method")
def test_each_method_follows_the_definition_for_every_pair_of_a_frame(rng):
    masks = awkward_frame(rng)
    options = {"n_directions": 10, "with_self": True, "device": "cpu"}
    together = pairwise_force_histograms(masks, force=FORCES, **options)
    # Alone, the constant force and a hybrid force within its cap need only the order of pixels.
    alone = np.stack([pairwise_force_histograms(masks, force=force, **options) for force in FORCES], axis=2)
    for i, j in zip(*np.triu_indices(len(masks)), strict=True):
        expected = [oracles.force_histogram(masks[i], masks[j], 10, force) for force in FORCES]
        if np.any(expected):
            np.testing.assert_allclose([together[i, j], alone[i, j]], [expected] * 2, rtol=1e-9)


@pytest.mark.usefixtures("method")
@pytest.mark.parametrize("length", [31, 32, 255, 256, 700])
def test_full_strips_do_not_overflow_their_counters(length):
    # Each of the 40 rows has length² pairs of pixels, half of them each way. Their distances sum to a third of
    # length³ for the force −1, again half each way.
    block = np.ones((40, length), bool)
    for referent in None, block.copy():
        rightward = [
            force_histogram(block, referent, n_directions=2, force=r, device="cpu")[0] for r in (0, -1)
        ]
        assert rightward == pytest.approx([40 * length**2 / 2, 40 * length**3 / 6], rel=1e-12)


def test_the_longest_lines_do_not_overflow_their_counters():
    comb = np.tile(np.arange(65_535) > 0, (3, 1))
    comb[1, ::2] = False
    row_lengths = comb.sum(axis=1)
    assert force_histogram(comb, n_directions=2, device="cpu")[0] == row_lengths @ row_lengths / 2


@pytest.mark.usefixtures("method")
def test_each_method_reports_a_pair_that_no_line_meets():
    a, b = np.zeros((2, 31, 101), bool)
    a[0, 100] = b[30, 0] = True
    found = force_histogram(a, b, n_directions=12, device="cpu")
    assert found.sum() * 2 * np.pi / 12 == pytest.approx(1 / np.hypot(100, 30))
