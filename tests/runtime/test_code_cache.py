"""Compiling loops and caching them on disk, tried on a small package that uses the real `jit`."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from fhdgpu.runtime import interrupts
from fhdgpu.runtime.cpu import jit

# The decorators come from a package whose name and depth differ from the real one's.
DECORATORS = "small.runtime.cpu"
LOOP = f"""
from {DECORATORS}.jit import jit
from . import steps

@jit
def loop(x):
    return steps.step(x)
"""
STEPS = f"""
from {DECORATORS}.jit import inner
from . import (
    OFFSET,
)

@inner
def step(x):
    return 2 * x + OFFSET
"""
OUTER = f"""
from {DECORATORS}.jit import jit
from .first.cpu import loop
from .first.steps import step

@jit
def outer(x):
    return loop(x) + step(step(x))
"""
VECTORS = f"""
import numpy as np
from {DECORATORS} import simd
from {DECORATORS}.jit import inline, jit

@inline
def squares(vector):
    return vector * vector

@jit
def sum_squares(values):
    return simd.total(squares(simd.load(values[1:], 0, 4)))
"""
CALL = "from small.first.cpu import loop; print(loop(10), len(loop.stats.cache_hits))"
# Any use of the module that holds Numba's internals now fails.
UNSEEN_RELEASE = (
    f"import sys, numba; numba.__version__ = '1.0.0'; sys.modules['{DECORATORS}.compiler'] = None; "
)

needs_permissions = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX permissions")


@pytest.fixture
def package(tmp_path):
    """Return a package with two operations, whose loops and modules have the same names."""
    package = tmp_path / "small"
    decorators = tmp_path.joinpath(*DECORATORS.split("."))
    decorators.mkdir(parents=True)
    for name in ("jit.py", "code_cache.py", "compiler.py", "simd.py"):
        shutil.copy(Path(jit.__file__).with_name(name), decorators)
    shutil.copy(interrupts.__file__, decorators.parent)
    (package / "constants.py").write_text("FIRST = 1\nSECOND = 100\n")
    for name in ("first", "second"):
        (package / name).mkdir()
        (package / name / "__init__.py").write_text(f"from ..constants import {name.upper()} as OFFSET\n")
        (package / name / "cpu.py").write_text(LOOP)
        (package / name / "steps.py").write_text(STEPS)
    (tmp_path / "temporary").mkdir()
    (tmp_path / "home").touch()  # No folder can be made below a file, even by root.
    return package


def call(package, code=CALL, **variables):
    """Return the loop's result in a new process, and whether its code came from the cache."""
    root = package.parent
    environment = os.environ | {
        "HOME": str(root / "home"),
        "XDG_CACHE_HOME": str(root / "home" / "cache"),
        "TMPDIR": str(root / "temporary"),
        "NUMBA_CACHE_DIR": "",
    }
    result = subprocess.run(
        [sys.executable, "-B", "-c", code],
        cwd=root,
        env=environment | variables,
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
    value, hits = result.stdout.split()
    return int(value), hits == "1"


@pytest.mark.parametrize("code", [CALL, UNSEEN_RELEASE + CALL], ids=["tested", "unseen"])
def test_a_loop_is_compiled_again_only_when_something_that_it_imports_changes(package, code):
    assert call(package, code) == (21, False)
    (package / "second" / "steps.py").write_text(STEPS.replace("2 * x", "4 * x"))
    os.utime(package / "first" / "cpu.py", (0, 0))
    assert call(package, code) == (21, True)
    (package / "first" / "steps.py").write_text(STEPS.replace("2 * x", "3 * x"))
    assert call(package, code) == (31, False)
    (package / "constants.py").write_text("FIRST = 5\n")
    assert call(package, code) == (35, False)
    assert len(list(package.rglob("*.nbc"))) == 1


def test_modules_of_one_name_keep_their_own_loops(package):
    code = "import small.second.cpu as other; assert other.loop(10) == 120; " + CALL
    assert call(package, code) == (21, False)
    assert call(package, code) == (21, True)


def test_vectors_work_on_an_unseen_release_of_numba(package):
    (package / "vectors.py").write_text(VECTORS)
    code = "from small.vectors import np, sum_squares; print(sum_squares(np.arange(6)), 0)"
    assert call(package, UNSEEN_RELEASE + code) == (1 + 4 + 9 + 16, False)


def test_the_loops_of_other_packages_keep_numbas_own_cache(package):
    (package.parent / "other.py").write_text("import numba\n@numba.njit(cache=True)\ndef loop(x): return x\n")
    call(package, "import small.first.cpu, other; print(other.loop(1), 0)")
    assert list(package.parent.glob("__pycache__/other.loop*.nbc"))


@needs_permissions
def test_a_read_only_install_with_no_home_caches_only_in_a_private_folder(package):
    (package / "__pycache__").touch()
    assert call(package) == (21, False)
    assert call(package) == (21, True)
    (folder,) = (package.parent / "temporary").iterdir()
    folder.chmod(0o777)
    assert call(package) == (21, False)


@needs_permissions
def test_a_container_loads_the_loops_of_its_read_only_image_and_compiles_for_another_processor(package):
    assert call(package) == (21, False)
    for path in [package, *package.rglob("*")]:
        path.chmod(0o555)
    code = CALL
    if os.geteuid() == 0:
        # Root may write anywhere, so refuse as a read-only file system does.
        code = (
            "import sys\n"
            "def refuse(event, arguments):\n"
            "    is_write = event == 'os.mkdir' or event == 'open' and arguments[2] & 3\n"
            "    if is_write and 'small/__pycache__' in str(arguments[0]): raise PermissionError\n"
            "sys.addaudithook(refuse)\n" + CALL
        )
    assert call(package, code) == (21, True)
    assert call(package, code, NUMBA_CPU_NAME="generic") == (21, False)
    assert call(package, code, NUMBA_CPU_NAME="generic") == (21, True)
    assert len(list(package.rglob("*.nbc"))) == 1


def test_a_loop_can_call_a_cached_loop_and_share_a_step_with_it(package):
    assert call(package) == (21, False)
    (package / "outer.py").write_text(OUTER)
    code = "from small.outer import loop, outer; loop(10); print(outer(10), len(loop.stats.cache_hits))"
    assert call(package, code) == (21 + 43, True)
