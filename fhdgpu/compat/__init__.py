"""Drop-in replacements for two older libraries: `from fhdgpu.compat import hofpy, fhd`."""

from . import fhd, hofpy

__all__ = ["fhd", "hofpy"]
