"""Labels and groups from regular expressions in paths."""

import re
import unicodedata
from collections.abc import Sequence


def _compile(pattern: str, argument: str) -> re.Pattern[str]:
    """Compile the pattern that was given as `argument`, for paths with composed accents."""
    try:
        return re.compile(unicodedata.normalize("NFC", pattern))
    except re.error as error:
        raise ValueError(f"`{argument}` '{pattern}' is not a regular expression: {error}.") from None


def search_paths(paths: Sequence[str], pattern: str, argument: str) -> list[re.Match[str] | None]:
    """Search each path, however its accents are spelled."""
    search = _compile(pattern, argument).search
    return [search(unicodedata.normalize("NFC", path)) for path in paths]


def pattern_labels(paths: Sequence[str], pattern: str, argument: str) -> list[str | None]:
    """Return the pattern's first group in each path, or all of the match; None where it is not found."""
    matches = search_paths(paths, pattern, argument)
    labels = [(match[min(1, match.re.groups)] or None) if match else None for match in matches]
    if paths and not any(labels):
        raise ValueError(f"`{argument}` '{pattern}' is in none of the stored paths, such as {paths[0]}.")
    return labels
