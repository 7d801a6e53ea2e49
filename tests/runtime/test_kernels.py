"""Every kernel, in the variants that the product launches, is sound on the emulator and fits real GPUs."""

import os
import runpy
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

import fhdgpu
from fhdgpu.distances.ops.matching import MAX_OPTIMAL_LAYERS
from tests.emulator.compiler import names_in
from tests.runtime.nvrtc import resources_of

ROOT = Path(__file__).parents[2]
PACKAGE = ROOT / "fhdgpu"
FILES = sorted(path.relative_to(PACKAGE).as_posix() for path in PACKAGE.rglob("*.cu"))
REGISTERS_PER_MULTIPROCESSOR = 65_536

# Registers decide how many threads a multiprocessor holds: 1024 at 64 registers each, 512 at 128.
DEFAULT_REGISTER_CEILING = 64
# The first entry whose kernel and defines match a variant gives its ceiling on sm_90.
REGISTER_CEILINGS = [
    ("gathered_distances", {}, 80),
    ("matched_distances", {}, 80),
    ("pair_forces", {}, 80),
    ("sweep", {}, 128),
    ("tiled_distances", {}, 128),
]


class Variant(NamedTuple):
    """This is a kernel as it was launched."""

    file: str
    name: str
    threads: int
    defines: tuple

    @property
    def register_ceiling(self):
        """Return the most registers that this variant may use on sm_90."""
        for name, defines, ceiling in REGISTER_CEILINGS:
            if name == self.name and defines.items() <= set(self.defines):
                return ceiling
        return DEFAULT_REGISTER_CEILING


def launch_other_sizes():
    """Launch the variants that other shapes and types of input select."""
    rng = np.random.default_rng(0)
    for dtype, metric in ("f4", "chi2"), ("f8", "chi2"), ("f4", "l1"), ("f4", "euclidean"):
        index = fhdgpu.Index(rng.random((3, 800)).astype(dtype), metric, device="cuda")
        for n_queries in (1, 9, 33):
            queries = rng.random((n_queries, 800)).astype(dtype)
            index.search(queries, 1)
            index.distances(queries)
    fhdgpu.chi2_distances(rng.random((2, 9)), rtol=0.01, device="cuda")
    fhdgpu.chi2_features(rng.random((2, 9)), device="cuda")
    for n_layers, matching in ((MAX_OPTIMAL_LAYERS, "optimal"), (32, "greedy")):
        fhd = fhdgpu.FHD(fhdgpu.Segments(n_layers), n_directions=4, device="cuda")
        fhd.distances(rng.random((1, fhd.metric.width), np.float32), matching=matching)
    for n_layers in (1, 4):
        fhd = fhdgpu.FHD(fhdgpu.Segments(n_layers), n_directions=4, object="whole", device="cuda")
        fhd.transform(rng.random((1, 5, 5, 3)))


@pytest.fixture(scope="module")
def variants():
    """Run every kernel, and return the set of `Variant`s that were launched."""
    from fhdgpu.runtime.cuda import launch

    found = set()
    load = launch._function

    def load_and_record(kernel, defines):
        def run(grid, block, args):
            file = launch.kernel_files()[kernel].relative_to(PACKAGE).as_posix()
            found.add(Variant(file, kernel, *block, defines))
            load(kernel, defines)(grid, block, args)

        return run

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(launch, "_function", load_and_record)
        runpy.run_module("tests.runtime.every_kernel")
        launch_other_sizes()
    return found


@pytest.mark.parametrize("file", FILES)
def test_every_kernel_runs_without_races_or_undefined_behavior(variants, file):
    """The emulator checks each launch, so what is left to check is that no kernel was left out."""
    from fhdgpu.runtime.cuda.launch import source

    launched = {variant.name for variant in variants if variant.file == file}
    assert launched == set(names_in(source(PACKAGE / file))), "every_kernel.py must launch every kernel"


@pytest.mark.parametrize("architecture", ["sm_75", "sm_80", "sm_90", "sm_120"])
@pytest.mark.parametrize("file", FILES)
def test_nvrtc_compiles_each_launched_variant_within_its_registers(variants, file, architecture):
    from fhdgpu.runtime.cuda.launch import options, source

    for variant in sorted(variant for variant in variants if variant.file == file):
        compiled = resources_of(source(PACKAGE / file), options(**dict(variant.defines)), architecture)
        registers, spilled_bytes = compiled[variant.name]
        assert spilled_bytes == 0, variant
        assert registers * variant.threads <= REGISTERS_PER_MULTIPROCESSOR, f"{variant} cannot be launched"
        if architecture == "sm_90":
            assert registers <= variant.register_ceiling, f"{variant} is over its entry in REGISTER_CEILINGS"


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
        [sys.executable, "-m", "tests.runtime.every_kernel"],
        cwd=ROOT,
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr[-3000:]
