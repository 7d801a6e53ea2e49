"""The disk cache of compiled loops, tried on a small package that uses the real `jit`."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import fhdgpu

LOOP = """
from .jit import jit
from .steps import step

@jit
def loop(x):
    return step(x)
"""
STEPS = """
from ..constants import (
    OFFSET,
)
from .jit import inner

@inner
def step(x):
    return 2 * x + OFFSET
"""
OUTER = """
from .jit import jit
from .loops import loop
from .steps import step

@jit
def outer(x):
    return loop(x) + step(step(x))
"""
CALL = "from backends.cpu.loops import loop; print(loop(10), len(loop.stats.cache_hits))"


@pytest.fixture
def package(tmp_path):
    cpu = tmp_path / "backends" / "cpu"
    cpu.mkdir(parents=True)
    for name in ("compilation.py", "cpu/jit.py", "cpu/code_cache.py", "cpu/compiler.py"):
        shutil.copy(Path(fhdgpu.__file__).parent / "backends" / name, cpu.parent / name)
    (cpu / "loops.py").write_text(LOOP)
    (cpu / "steps.py").write_text(STEPS)
    (cpu.parent / "constants.py").write_text("OFFSET = 1\n")
    (tmp_path / "temporary").mkdir()
    (tmp_path / "home").touch()  # No folder can be made below a file, even by root.
    return cpu


def call(package, code=CALL):
    """Return the loop's result in a new process, and whether its code came from the cache."""
    root = package.parents[1]
    environment = os.environ | {
        "HOME": str(root / "home"),
        "XDG_CACHE_HOME": str(root / "home" / "cache"),
        "TMPDIR": str(root / "temporary"),
        "NUMBA_CACHE_DIR": "",
    }
    result = subprocess.run(
        [sys.executable, "-B", "-c", code], cwd=root, env=environment, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    value, hits = result.stdout.split()
    return int(value), hits == "1"


def test_a_loop_is_compiled_again_only_when_something_that_it_imports_changes(package):
    assert call(package) == (21, False)
    (package / "unrelated.py").write_text("VALUE = 3\n")
    assert call(package) == (21, True)
    (package / "steps.py").write_text(STEPS.replace("2 * x", "3 * x"))
    assert call(package) == (31, False)
    (package.parent / "constants.py").write_text("OFFSET = 5\n")
    assert call(package) == (35, False)
    assert len(list(package.glob("__pycache__/*.nbc"))) == 1


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX permissions")
def test_a_read_only_install_with_no_home_caches_only_in_a_private_folder(package):
    (package / "__pycache__").touch()
    assert call(package) == (21, False)
    assert call(package) == (21, True)
    (folder,) = (package.parents[1] / "temporary").iterdir()
    folder.chmod(0o777)
    assert call(package) == (21, False)


def test_a_loop_can_call_a_cached_loop_and_share_a_step_with_it(package):
    assert call(package) == (21, False)
    (package / "outer.py").write_text(OUTER)
    code = (
        "from backends.cpu.outer import loop, outer; loop(10); print(outer(10), len(loop.stats.cache_hits))"
    )
    assert call(package, code) == (21 + 43, True)
