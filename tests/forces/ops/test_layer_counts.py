"""The counts of pixel pairs between layers equal those of the definition."""

import numpy as np
import pytest

from fhdgpu.forces import lines_of
from fhdgpu.forces.ops.layer_counts import layer_counts
from fhdgpu.runtime import Batch, to_host
from tests import oracles


def counts_of(backend, maps, n_layers, n):
    """Return a backend's `layer_counts` of some label maps in `n` directions, on the host."""
    batch = Batch.of(backend.to_device(np.concatenate([m.ravel() for m in maps])), [m.shape for m in maps])
    return to_host(layer_counts(backend, batch, n_layers, lines_of(n)))


@pytest.mark.parametrize(("n_layers", "n"), [(1, 2), (2, 6), (3, 8), (4, 20), (5, 8), (8, 6)])
def test_a_batch_of_mixed_sizes_gives_the_counts_of_the_definition(backend, rng, n_layers, n):
    shapes = [(1, 1), (1, 9), (9, 1), (33, 31), (3, 64)]
    maps = [rng.choice([*range(n_layers), 255], shape).astype(np.uint8) for shape in shapes]
    maps.append(np.full((4, 4), 255, np.uint8))
    expected = [oracles.layer_counts(labels, n_layers, n) for labels in maps]
    np.testing.assert_array_equal(counts_of(backend, maps, n_layers, n), expected)


@pytest.mark.parametrize("shape", [(255, 3), (3, 256), (257, 2), (2, 520)])
def test_lines_around_the_chunk_length_are_counted_whole(backend, rng, shape):
    labels = rng.integers(0, 2, shape, np.uint8)
    np.testing.assert_array_equal(counts_of(backend, [labels], 2, 12)[0], oracles.layer_counts(labels, 2, 12))


def test_counters_hold_the_longest_line(backend):
    length = 65_534
    labels = (np.arange(length) < length // 2).astype(np.uint8)[None]
    assert counts_of(backend, [labels], 2, 2)[0, 2].tolist() == [2 * (length // 2) ** 2, 0]
