"""Every kernel compiles for real GPUs, and touches only its own memory."""

import ctypes
import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

from fhdgpu.backends import backgrounds
from tests.emulator.compiler import names_in

ROOT = Path(__file__).parents[2]
FAST = {"REAL": "float", "CHI2": 1}
SQUARE, FLAT = {"DOWN": 16, "ROWS": 4, "COLUMNS": 4}, {"DOWN": 1, "ROWS": 8, "COLUMNS": 1}
VARIANTS = {
    "backgrounds.cu": [backgrounds.DEFINES],
    "crops.cu": [{"SOURCE": "int", "VALUE": "u8"}, {"SOURCE": "float", "VALUE": "double"}],
    "pairs.cu": [{"VALUE": "u8"}, {"VALUE": "double"}],
    "nearest.cu": [{"REAL": "float"}],
    "floors.cu": [{"REAL": "float"}],
    "scan.cu": [FAST | {"TEAM": 32}],
    "bounds.cu": [{"REAL": "float"}],
    "sweep.cu": [{"LAYERS": 1}, {"LAYERS": 4}],
    "distances.cu": [FAST | SQUARE, {"REAL": "double", "CHI2": 0} | FLAT],
    "near_pairs.cu": [FAST | SQUARE, FAST | FLAT, FAST | FLAT | {"ROWS": 1}],
    "gathered.cu": [FAST | {"TEAM": 32}, {"REAL": "double", "CHI2": 0, "TEAM": 8}],
    "matching.cu": [FAST | {"LAYERS": n, "OPTIMAL": int(n < 32)} for n in (10, 32)],
}
FILES = sorted(path.name for path in (ROOT / "fhdgpu" / "kernels").glob("*.cu"))


@pytest.fixture(scope="module")
def nvrtc():
    found = [path for folder in sys.path for path in Path(folder).glob("nvidia/*/lib/libnvrtc.so*")]
    if not found:
        pytest.skip("NVRTC is not installed")
    return ctypes.CDLL(str(found[0]))


def compile_for(nvrtc, code, options):
    program, size = ctypes.c_void_p(), ctypes.c_size_t()
    assert nvrtc.nvrtcCreateProgram(ctypes.byref(program), code.encode(), b"kernel.cu", 0, None, None) == 0
    status = nvrtc.nvrtcCompileProgram(
        program, len(options), (ctypes.c_char_p * len(options))(*map(str.encode, options))
    )
    nvrtc.nvrtcGetProgramLogSize(program, ctypes.byref(size))
    nvrtc.nvrtcGetProgramLog(program, log := ctypes.create_string_buffer(size.value))
    nvrtc.nvrtcDestroyProgram(ctypes.byref(program))
    return status, log.value.decode()


@pytest.mark.parametrize("architecture", ["sm_75", "sm_80", "sm_90", "sm_120"])
@pytest.mark.parametrize("file", FILES)
def test_nvrtc_compiles_it_without_spills(nvrtc, file, architecture):
    from fhdgpu.backends.cuda.launch import options, source

    for defines in VARIANTS.get(file, [{}]):
        flags = [*options(**defines), f"-arch={architecture}", "-ftz=true", "--ptxas-options=-v"]
        status, log = compile_for(nvrtc, source(file), flags)
        assert status == 0, log
        assert set(re.findall(r"(\d+) bytes spill", log)) <= {"0"}, log


def test_kernels_are_clean_under_address_sanitizer(emulated):
    libraries = [
        subprocess.run(
            ["g++", f"-print-file-name={name}"], capture_output=True, text=True, check=True
        ).stdout.strip()
        for name in ("libasan.so", "libstdc++.so")
    ]
    if not Path(libraries[0]).is_absolute():
        pytest.skip("g++ has no AddressSanitizer")
    environment = {
        "LD_PRELOAD": " ".join(libraries),
        "ASAN_OPTIONS": "detect_leaks=0",
        "EMULATOR_SANITIZE": "1",
    }
    result = subprocess.run(
        [sys.executable, "-m", "tests.backends.every_kernel"],
        cwd=ROOT,
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr[-3000:]


def test_every_kernel_runs_without_races_or_undefined_behavior(emulated):
    from fhdgpu.backends.cuda.launch import source

    emulated.kernels.launched.clear()
    runpy.run_module("tests.backends.every_kernel")
    written = {name for file in FILES for name in names_in(source(file))}
    assert written == set(emulated.kernels.launched), (
        "tests/backends/every_kernel.py must launch every kernel"
    )
