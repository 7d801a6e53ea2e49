"""Lists of file names, as `find`, `dir`, PowerShell and text editors write them."""

import codecs
import os
import posixpath
import re
import sys

from ..text_tables import read_columns, read_text, simplify

#: The simplified headings of a column of paths, the most certain first. PowerShell writes "FullName".
_PATH_HEADINGS = (
    *("path", "paths", "filepath", "imagepath", "imgpath", "fullname"),
    *("file", "files", "filename", "image", "images", "imagename", "name", "id"),
)


def read_path_list(file: str | os.PathLike) -> list[str]:
    """Return the paths in a file that has one on each line, or that is a table: a `.csv` file, or text with tabs."""
    text = read_text(file)
    if os.fspath(file).lower().endswith(".csv") or "\t" in text:
        return [row["path"] for row in read_columns(file, {"path": _PATH_HEADINGS}).rows.values()]
    names = parse_name_list(os.fsencode(text))
    return names[1:] if names and simplify(names[0]) in _PATH_HEADINGS else names


def parse_stored_name(name: str) -> str:
    """Return a path from any system as a store spells it: with forward slashes and no "./". A URL stays as it is."""
    if "\\" in name and not os.path.lexists(name):
        name = name.replace("\\", "/")
    return name if "://" in name else posixpath.normpath(name.replace(os.sep, "/"))


def parse_name_list(data: bytes) -> list[str]:
    """Return the names in a list that has one on each line, or that separates them by NULs.

    Names are bytes in the file system's encoding, unless the list starts with UTF-16's byte order mark.
    """
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        text = data.decode("utf-16")
    else:
        text = data.removeprefix(codecs.BOM_UTF8).decode(sys.getfilesystemencoding(), "surrogateescape")
    names = _split_at_nuls(text) if "\0" in text else re.split(r"\r\n?|\n", text)
    return [name for name in map(_as_meant, names) if name]


def _split_at_nuls(text: str) -> list[str]:
    """Split the output of `find -print0`, and refuse wide text, in which a NUL follows each ASCII letter.

    Split that way, "/photos" would name the whole disk. So a name of one character must be an existing file
    or folder with a letter or digit for a name, or the "." that `find .` prints before names below it.
    """
    names = text.removesuffix("\n").removesuffix("\0").split("\0")
    from_find = names[0] == "." and all(name.startswith("./") for name in names[1:])
    for name in names[1:] if from_find else names:
        if len(name) <= 1 and not (name.isalnum() and os.path.lexists(name)):
            raise ValueError(
                "The list of files has NUL bytes between single characters, as UTF-16 without a byte order "
                "mark has. Save it as UTF-8."
            )
    return names


def _as_meant(name: str) -> str:
    """Return the name as it stands if that exists; else without pasted spaces and quotes, or backslashes."""
    if os.path.lexists(name):
        return name
    name = name.strip().strip('"')
    with_slashes = name.replace("\\", "/")
    # A leading backslash means a drive's top folder on Windows, which is not this system's.
    if not os.path.lexists(name) and not name.startswith("\\") and os.path.lexists(with_slashes):
        return with_slashes
    return name
