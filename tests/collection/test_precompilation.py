"""The helper process that compiles the descriptor's loops while the first extraction compiles the object finder's."""

import json
import subprocess
import sys
from types import SimpleNamespace

import pytest
from numba.core import event

import fhdgpu
from fhdgpu.backends import use_device
from fhdgpu.collection import precompilation
from fhdgpu.descriptors import to_settings
from tests import pictures

# This prints the loops that describing real files needs, beyond those that the helper has used.
REHEARSE_THEN_EXTRACT = """
import sys
import fhdgpu
from fhdgpu.collection import describing, precompilation

def loaded_loops():
    modules = [module for name, module in sys.modules.items() if name.startswith("fhdgpu.backends.cpu.")]
    loops = [item for module in modules for item in vars(module).values() if hasattr(item, "py_func")]
    return {(loop.py_func.__name__, signature) for loop in loops for signature in loop.signatures}

def describe_and_compare(*arguments):
    before = loaded_loops()
    result = precompilation.describe_for_store(*arguments)
    print(sorted(name for name, _ in loaded_loops() - before))
    return result

precompilation.describe_made_up_object(sys.argv[1])
describing.describe_for_store = describe_and_compare
fhdgpu.extract(sys.argv[2], sys.argv[3], fhdgpu.FHD(device="cpu", n_jobs=1))
"""


@pytest.fixture
def helpers(monkeypatch):
    """Replace the helper by a process that does nothing, and collect those that are started."""
    started = []
    start_python = precompilation.start_python

    def start(code, settings):
        started.append(start_python("pass"))
        return started[-1]

    monkeypatch.setattr(precompilation, "start_python", start)
    return started


def announce_compilation(cache_path="cache"):
    dispatcher = SimpleNamespace(py_func=fhdgpu.extract, stats=SimpleNamespace(cache_path=cache_path))
    with event.trigger_event("numba:compile", data={"dispatcher": dispatcher}):
        pass


def test_the_made_up_object_needs_the_same_loops_as_real_files(tmp_path, rng):
    folder = pictures.labelled_folder(tmp_path / "images", rng, each=3)
    arguments = json.dumps(to_settings(fhdgpu.FHD())), folder, tmp_path / "a.fhd"
    result = subprocess.run(
        [sys.executable, "-c", REHEARSE_THEN_EXTRACT, *arguments], capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    assert set(result.stdout.splitlines()) == {"[]"}


def test_one_helper_starts_at_the_first_compilation_and_is_waited_for(helpers):
    with use_device("cpu") as backend, precompilation.precompiling(fhdgpu.FHD(n_jobs=2), backend) as wait:
        assert not helpers
        announce_compilation()
        announce_compilation()
        wait()
        assert [helper.returncode for helper in helpers] == [0]


@pytest.mark.parametrize(("n_jobs", "cache_path"), [(1, "cache"), (2, None)])
def test_no_helper_starts_without_a_second_core_or_a_disk_cache(helpers, n_jobs, cache_path):
    with use_device("cpu") as backend, precompilation.precompiling(fhdgpu.FHD(n_jobs=n_jobs), backend):
        announce_compilation(cache_path)
    assert not helpers
