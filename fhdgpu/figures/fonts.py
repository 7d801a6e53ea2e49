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
    for family, file in _installed_families().items():
        if not missing:
            break
        if missing & _code_points(file):
            families.append(family)
            missing -= _code_points(file)
    return families


@functools.cache
def _installed_families() -> dict[str, str]:
    """Return the file of each installed font family's upright face that is nearest to the normal weight."""
    weights = font_manager.weight_dict

    def preference(font: font_manager.FontEntry) -> tuple[int, str]:
        weight = weights[font.weight] if isinstance(font.weight, str) else font.weight
        return abs(weight - weights["normal"]), font.name

    files: dict[str, str] = {}
    for font in sorted(font_manager.fontManager.ttflist, key=preference):
        # Matplotlib's own Last Resort font has a placeholder box for every character.
        if font.style == "normal" and not font.name.startswith("Last Resort"):
            files.setdefault(font.name, font.fname)
    return files


@functools.cache
def _code_points(font_file: str) -> frozenset[int]:
    """Return the Unicode code points that a font has glyphs for; none if its file cannot be read."""
    try:
        return frozenset(font_manager.get_font(font_file).get_charmap())
    except (OSError, RuntimeError):
        return frozenset()
