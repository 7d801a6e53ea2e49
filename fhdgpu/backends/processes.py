"""Starting helper processes that never run the caller's script again, unlike those of `multiprocessing`."""

import os
import subprocess
import sys
from typing import Any


def start_python(code: str, *arguments: str, **popen_options: Any) -> subprocess.Popen[bytes]:
    """Run code in a new, silent interpreter that imports from the same places as this one.

    Raise an OSError if none can be started, as in a frozen application, whose executable is not Python.
    """
    if getattr(sys, "frozen", False) or not sys.executable:
        raise OSError("This program has no Python interpreter to start.")
    variables = {"PYTHONPATH": os.pathsep.join(map(str, sys.path)), "OPENBLAS_NUM_THREADS": "1"}
    return subprocess.Popen(
        [sys.executable, "-P", "-c", code, *arguments],  # -P keeps the current folder off the import path.
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env=os.environ | variables,
        **popen_options,
    )
