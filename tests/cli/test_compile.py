"""`fhdgpu compile`."""

import subprocess
import sys

# This runs in a new process, where no other test has loaded a loop.
PRINT_MISSED_LOOPS = r"""
import importlib, re
from pathlib import Path
import fhdgpu
from fhdgpu.cli import app

app(["compile"], standalone_mode=False)
package = Path(fhdgpu.__file__).parent
for file in package.rglob("*.py"):
    module = ".".join(file.relative_to(package.parent).with_suffix("").parts)
    for name in re.findall(r"^@jit\b.*\ndef (\w+)", file.read_text(encoding="utf-8"), re.MULTILINE):
        is_compiled = getattr(importlib.import_module(module), name).signatures
        print("compiled" if is_compiled else f"{module}.{name}")
"""


def test_no_loop_is_left_to_compile():
    result = subprocess.run([sys.executable, "-c", PRINT_MISSED_LOOPS], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert set(result.stdout.split()) == {"compiled"}, "cli/rehearsal.py must run every loop"
