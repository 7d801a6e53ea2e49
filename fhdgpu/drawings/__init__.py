"""Synthetic images for `fhdgpu demo`, `fhdgpu bench` and the examples, so that they need no download."""

from .butterflies import draw_butterflies
