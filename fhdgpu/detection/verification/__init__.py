"""Refining proposed poses against the scene, and giving each a confidence."""
