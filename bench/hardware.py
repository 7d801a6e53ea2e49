"""Name the GPU and the processor, and the dependencies that are missing. It fails if no GPU is usable."""

import importlib.metadata
import re
import tomllib
from pathlib import Path

from fhdgpu.runtime import describe_device

from .measures import print_row


def missing_dependencies():
    """Yield the name of each package that `pyproject.toml` requires and that is not installed."""
    for requirement in tomllib.loads(Path("pyproject.toml").read_text())["project"]["dependencies"]:
        name = re.match(r"[\w.-]+", requirement)[0]
        try:
            importlib.metadata.version(name)
        except importlib.metadata.PackageNotFoundError:
            yield name


if __name__ == "__main__":
    if missing := ", ".join(missing_dependencies()):
        print_row(["not installed", missing, "the jobs that need them will fail"])
    for device in "cpu", "cuda":
        print_row([device, describe_device(device), ""])
