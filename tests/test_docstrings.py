"""Every public name is in the API reference, and has a complete docstring whose example runs."""

import doctest
import importlib
import inspect
import re
from pathlib import Path

import pytest
from numpydoc.docscrape import NumpyDocString

PUBLIC_MODULES = ["fhdgpu", "fhdgpu.figures", "fhdgpu.compat.hofpy", "fhdgpu.compat.fhd"]
PUBLIC = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in map(importlib.import_module, PUBLIC_MODULES)
    for name in module.__all__
}


def documented_names(docstring, *sections):
    """Return the names that these sections of a numpydoc docstring describe."""
    entries = [entry for section in sections for entry in docstring[section]]
    return {name.strip(" *") for entry in entries for name in entry.name.split(",")}


def test_the_api_reference_lists_exactly_the_public_names():
    listed = set()
    module = None
    for line in (Path(__file__).parents[1] / "docs/reference.rst").read_text().splitlines():
        if line.startswith(".. currentmodule::"):
            module = line.split()[-1]
        elif re.fullmatch(r" +\w+", line):
            listed.add(f"{module}.{line.strip()}")
    assert listed == set(PUBLIC)


@pytest.mark.parametrize("name", [name for name in PUBLIC if not name.endswith("Error")])
def test_a_docstring_describes_every_parameter_and_the_result(name):
    public = PUBLIC[name]
    docstring = NumpyDocString(inspect.getdoc(public))
    parameters = {parameter for parameter in inspect.signature(public).parameters if parameter[0] != "_"}
    if inspect.isclass(public):
        # A class of results is not built by users, so it describes its attributes instead.
        assert parameters <= documented_names(docstring, "Parameters") or docstring["Attributes"]
    else:
        assert parameters == documented_names(docstring, "Parameters")
        assert docstring["Returns"] or inspect.signature(public).return_annotation is None


@pytest.mark.parametrize("name", [name for name in PUBLIC if inspect.isclass(PUBLIC[name])])
def test_public_methods_and_properties_have_docstrings(name):
    own_members = {
        member_name: member
        for base in PUBLIC[name].__mro__
        if base.__module__.startswith("fhdgpu")
        for member_name, member in vars(base).items()
        if inspect.isroutine(member) or isinstance(member, property)
    }
    undocumented = [
        member_name
        for member_name in own_members
        if not member_name.startswith("_") and not inspect.getdoc(getattr(PUBLIC[name], member_name))
    ]
    assert undocumented == []


@pytest.mark.parametrize("name", PUBLIC)
def test_a_docstring_has_an_example_that_prints_what_it_says(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tests = doctest.DocTestFinder().find(PUBLIC[name], name, globs={})
    examples = [example for test in tests if test.name == name for example in test.examples]
    assert any(example.want for example in examples), "There is no example with a result."
    if any("import torch" in example.source for example in examples):
        pytest.importorskip("torch")

    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    for test in tests:
        runner.run(test)
    assert runner.failures == 0
