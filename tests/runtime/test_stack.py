"""Scratch arrays on a compiled function's stack."""

import numba
import numpy as np
import pytest

from fhdgpu.runtime.cpu.stack import local_zeros


def test_each_call_gives_zeros_that_are_apart_from_other_arrays():
    @numba.njit
    def fill(results):
        for turn in range(len(results)):
            first = local_zeros((2, 3), np.int16)
            second = local_zeros((2, 3), np.int16)
            first[1, turn] += 5
            second[0, turn] += 1
            for row, column in np.ndindex(first.shape):
                results[turn, row, column] = first[row, column] - second[row, column]

    results = np.empty((2, 2, 3), np.int16)
    fill(results)
    assert results.tolist() == [[[-1, 0, 0], [5, 0, 0]], [[0, -1, 0], [0, 5, 0]]]


def test_a_size_that_is_not_constant_is_refused():
    with pytest.raises(numba.TypingError):
        numba.njit(lambda size: local_zeros((size,), np.int16)[0])(3)
