"""`chi2_features` and `rtol` keep to their relative error, for every pair."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist, is_valid_dm

import fhdgpu
from fhdgpu.runtime import to_host
from tests import oracles


@pytest.mark.parametrize(("rtol", "size"), [(0.1, 2), (0.015, 4), (0.01, 6), (0.0012, 8)])
def test_features_are_within_rtol_for_any_ratio_of_two_values(device, rtol, size):
    values = np.array([0, *np.geomspace(1e-40, 1e40, 201), *np.linspace(0.01, 40, 300)])[:, None]
    features = fhdgpu.chi2_features(values, rtol, device=device)
    assert features.shape == (len(values), size)
    np.testing.assert_allclose(
        cdist(features, features, "sqeuclidean"), oracles.chi2(values, values), rtol=rtol
    )


def test_float32_features_are_within_rtol_and_stay_on_their_device(cupy, rng):
    x = rng.random((9, 70), np.float32) ** 6 * (rng.random((9, 70)) > 0.3)
    for features in fhdgpu.chi2_features(x), fhdgpu.chi2_features(cupy.asarray(x)).get():
        assert features.dtype == np.float32
        np.testing.assert_allclose(cdist(features, features, "sqeuclidean"), oracles.chi2(x, x), rtol=0.015)
    assert fhdgpu.chi2_features(np.empty((0, 3))).shape == (0, 12)


@pytest.mark.parametrize(
    "call",
    [
        lambda: fhdgpu.chi2_features([[1]], 0.001),
        lambda: fhdgpu.chi2_distances([[1]], rtol=-1),
        lambda: fhdgpu.chi2_kernel([[1]], rtol="1%"),
    ],
)
def test_an_impossible_rtol_is_named(call):
    with pytest.raises(ValueError, match="rtol must be a number from"):
        call()


@settings(max_examples=40)
@given(
    seed=st.integers(0, 999),
    width=st.sampled_from([1, 7, 64, 200]),
    rtol=st.sampled_from([0.003, 0.01, 0.05, 0.3]),
    scale=st.sampled_from([1e-30, 1e-6, 1, 1e6, 1e30]),
    row_spread=st.sampled_from([0, 2, 7]),
    column_spread=st.sampled_from([0, 1, 7]),
)
def test_every_entry_of_a_16_bit_table_is_within_rtol(seed, width, rtol, scale, row_spread, column_spread):
    rng = np.random.default_rng(seed)
    x = scale * 10 ** (rng.uniform(-row_spread, 0, (4, 1)) + rng.uniform(-column_spread, 0, (4, width)))
    x *= rng.random(x.shape) > rng.choice([0, 0.5])
    # Copies at every degree of nearness, among them those at which the direct formula takes over.
    y = x[rng.integers(4, size=24)] * np.exp(
        np.geomspace(1e-5, 1, 24)[:, None] * rng.normal(size=(24, width))
    )
    x, y = x.astype(np.float32), np.vstack([x, y]).astype(np.float32)
    found = fhdgpu.chi2_distances(x, y, rtol=rtol, device="cuda")
    np.testing.assert_allclose(found, oracles.chi2(x, y), rtol=rtol, atol=1e-37)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_distant_rows_come_from_the_product_and_equal_rows_give_zero(gpu, cupy, rng, dtype):
    x = rng.random((6, 800)).astype(dtype)  # Its features take two calls of cuBLAS.
    found = to_host(fhdgpu.chi2_distances(cupy.asarray(x), rtol=0.01))
    exact = oracles.chi2(x, x)
    assert found.dtype == dtype
    assert is_valid_dm(found)
    np.testing.assert_allclose(found, exact, rtol=0.01)
    assert (abs(found - exact) > 1e-5 * exact).sum() > 25


def test_the_kernel_is_within_rtol(device, rng):
    x = rng.random((6, 20), np.float32)
    found = fhdgpu.chi2_kernel(x, gamma=0.3, rtol=0.1, device=device)
    np.testing.assert_allclose(found, np.exp(-0.3 * oracles.chi2(x, x)), atol=0.1 / np.e * 1.1)


def test_a_cpu_stays_exact(rng):
    x = rng.random((6, 20), np.float32)
    np.testing.assert_array_equal(fhdgpu.chi2_distances(x, rtol=0.1, device="cpu"), fhdgpu.chi2_distances(x))
