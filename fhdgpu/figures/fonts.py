"""Finding installed fonts for the characters that Matplotlib's default font lacks, such as Chinese ones."""

import functools

import matplotlib
from matplotlib import font_manager


def font_families(text: str) -> list[str]:
    """Return the configured font families, followed by installed ones that have the text's other characters.

    Matplotlib takes each character from the first family that has it, and draws a box if none does.
    """
    families = list(matplotlib.rcParams["font.family"])
    if text.isascii():
        return families
    default_file = font_manager.findfont(font_manager.FontProperties())
    missing = set(map(ord, text.replace("\n", ""))) - _code_points(default_file)
    # The last face of each family stands for it, which is the upright one nearest to the normal weight.
    faces = sorted(font_manager.fontManager.ttflist, key=lambda face: -abs(int(face.weight) - 400))
    files = {face.name: face.fname for face in faces if face.style == "normal"}
    for family, file in files.items():
        # Matplotlib's own Last Resort font has a placeholder box for every character.
        if missing and not family.startswith("Last Resort") and missing & _code_points(file):
            families.append(family)
            missing -= _code_points(file)
    return families


@functools.cache
def _code_points(font_file: str) -> frozenset[int]:
    """Return the Unicode code points that a font has glyphs for; none if its file cannot be read."""
    try:
        return frozenset(font_manager.get_font(font_file).get_charmap())
    except (OSError, RuntimeError):
        return frozenset()
