"""Sphinx's settings. `make docs` builds the site into docs/_build."""

import fhdgpu

project = "fhdgpu"
release = fhdgpu.__version__

extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.autosummary", "numpydoc"]
exclude_patterns = ["_build", "_templates"]
templates_path = ["_templates"]

# In docstrings, as in Markdown, single backticks mean code.
default_role = "code"
highlight_language = "none"
myst_heading_anchors = 3
myst_enable_extensions = ["dollarmath"]

# The types in a docstring say what a caller may pass; most annotations of arrays are only `Any`.
autodoc_typehints = "none"
autodoc_member_order = "bysource"
numpydoc_show_class_members = False

html_theme = "furo"
html_title = f"fhdgpu {release}"
html_show_copyright = False
