"""Run a module with the emulator in place of CuPy: `python -m tests.emulator MODULE [ARGUMENTS]`."""

import runpy
import sys

from . import install

install()
del sys.argv[0]
runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
