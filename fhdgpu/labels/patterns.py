"""Class labels and groups from regular expressions that are searched in the images' paths."""

import re
import unicodedata
from collections.abc import Sequence

from ..text_tables import clean_text


def search_paths(paths: Sequence[str], pattern: str, argument: str) -> list[re.Match[str] | None]:
    """Return the pattern's match in each path, or None, whether its accents are composed or not.

    `argument` is the pattern's name in errors.
    """
    try:
        search = re.compile(unicodedata.normalize("NFC", pattern)).search
    except re.error as error:
        raise ValueError(f"`{argument}` '{pattern}' is not a regular expression: {error}.") from None
    return [search(unicodedata.normalize("NFC", path)) for path in paths]


def pattern_labels(paths: Sequence[str], pattern: str, argument: str) -> list[str | None]:
    """Return the pattern's first group in each path, or the whole match if it has no group.

    A path without a match, or with an empty one, gets None. `argument` is the pattern's name in errors.
    """
    matches = search_paths(paths, pattern, argument)
    labels = [_captured_text(match) for match in matches]
    if paths and not any(labels):
        raise ValueError(f"`{argument}` '{pattern}' is in none of the stored paths, such as {paths[0]}.")
    return labels


def _captured_text(match: re.Match[str] | None) -> str | None:
    """Return a match's first group, or all of it if its pattern has none; None in place of empty text."""
    if match is None:
        return None
    group = 1 if match.re.groups else 0
    return clean_text(match[group] or "") or None
