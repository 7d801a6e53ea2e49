"""Each operation's folder is whole, and a reader can find its kernels."""

import importlib
import inspect
import re
from pathlib import Path

import pytest

import fhdgpu
from tests.emulator.compiler import names_in

PACKAGE = Path(fhdgpu.__file__).parent
FOLDERS = sorted(".".join(file.parts[-4:-1]) for file in PACKAGE.glob("*/ops/*/__init__.py"))


def parameters_of(function):
    """Return the name and the default of each of a function's parameters."""
    return [(name, parameter.default) for name, parameter in inspect.signature(function).parameters.items()]


@pytest.mark.parametrize("kind", ["cpu", "cuda"])
@pytest.mark.parametrize("folder", FOLDERS)
def test_a_twin_takes_the_arguments_of_its_contract(folder, kind):
    module = importlib.import_module(f"fhdgpu.{folder}")
    twins = importlib.import_module(f".{kind}", module.__name__)
    functions = [function for _, function in inspect.getmembers(module, inspect.isfunction)]
    own_functions = [function for function in functions if function.__module__ == module.__name__]
    contracts = [
        function for function in own_functions if "backend" in inspect.signature(function).parameters
    ]
    assert contracts
    for contract in contracts:
        assert parameters_of(getattr(twins, contract.__name__)) == parameters_of(contract)[1:]


def test_no_two_kernels_have_one_name():
    names = [name for file in PACKAGE.rglob("*.cu") for name in names_in(file.read_text(encoding="utf-8"))]
    assert sorted(names) == sorted(set(names))


def test_the_table_of_kernels_links_to_every_kernel_file():
    table = (PACKAGE / "kernels" / "README.md").read_text(encoding="utf-8")
    linked = [PACKAGE / path for path in re.findall(r"\]\(\.\./(\S+\.cu)\)", table)]
    assert sorted(linked) == sorted(PACKAGE.rglob("*.cu"))
