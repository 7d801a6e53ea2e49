"""Kernels take shared constants from Python."""

import pytest

from fhdgpu.runtime import data
from fhdgpu.runtime.cuda.constants import expand_imports
from fhdgpu.runtime.data import RasterField

IMPORT = "#pragma python from fhdgpu.runtime.data import "


def test_a_kernel_sees_the_values_that_python_defines(cupy, monkeypatch):
    monkeypatch.setattr(data, "THIRD", -1 / 3, raising=False)
    monkeypatch.setattr(data, "GREATEST", 2**63 - 1, raising=False)
    monkeypatch.setattr(data, "LARGEST", 2**63 - 1, raising=False)
    code = f"""
{IMPORT}MAX_SIDE, THIRD, RasterField
{IMPORT}MAX_SIDE, RasterField, \\
    LARGEST
#define KERNEL extern "C" __global__ void
KERNEL write_constants(double* out) {{
    if (threadIdx.x != 0) return;
    out[0] = MAX_SIDE;
    out[1] = -THIRD;
    out[2] = RasterField::WIDTH * 100 + RasterField::COUNT;
    out[3] = LARGEST % 1000;
}}
"""
    out = cupy.empty(4)
    module = cupy.RawModule(code=expand_imports(code), options=("-std=c++17",))
    module.get_function("write_constants")((1,), (32,), (out,))
    assert out.get().tolist() == [
        data.MAX_SIDE,
        1 / 3,
        RasterField.WIDTH * 100 + len(RasterField),
        (2**63 - 1) % 1000,
    ]


def test_importing_anything_else_into_a_kernel_is_refused():
    with pytest.raises(TypeError, match="Batch"):
        expand_imports(f"{IMPORT}Batch")
