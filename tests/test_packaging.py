"""What a wheel holds."""

import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def test_the_wheel_holds_every_kernel_and_needs_no_symbolic_links(tmp_path):
    wheel = pytest.importorskip("hatchling.builders.wheel")
    assert not [path for path in (ROOT / "fhdgpu").rglob("*") if path.is_symlink()]
    (file,) = wheel.WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    kernels = {path.relative_to(ROOT).as_posix() for path in (ROOT / "fhdgpu" / "kernels").glob("*.cu*")}
    with zipfile.ZipFile(file) as archive:
        assert {"fhdgpu/kernels/prelude.cuh", *kernels} <= set(archive.namelist())
