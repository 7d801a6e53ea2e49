"""Labels from the names of folders."""

import logging
import posixpath
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence

#: Folders and shards that divide a data set, and say nothing about what an image shows.
SPLIT_FOLDER = re.compile(
    r"(.*[-_ ])?(train(ing)?|test(ing)?|val(id(ation)?)?|dev|eval|query|gallery)([-_ ]?(set|data|images|\d+))?"
    r"|(fold|split|part|shard|batch)[-_ ]?\d+|.*\d\.(tar(\.\w+)?|tgz|zip)",
    re.IGNORECASE,
)


def folder_labels(paths: Sequence[str], root: str, splits: Iterable[re.Match[str] | None] = ()) -> list[str]:
    """Return the name of each image's folder, with the folders above it where two have one name.

    So `apple/red` and `pepper/red` stay apart, while `train/cat` and `test/cat` are both `cat`. `splits` are
    matches of a pattern that divides the paths into sets: the levels that it names do not tell classes apart.
    """
    split_levels = {level for match in splits if match for level in _levels_above_class(match)}
    folders = [path.rpartition("/")[0] for path in paths]
    classes = {folder: _class_path(folder, root, split_levels) for folder in set(folders)}
    namesakes = defaultdict(set)
    for parts in classes.values():
        namesakes[parts[-1]].add("/".join(parts))
    if shared := sorted(name for name, found in namesakes.items() if len(found) > 1):
        logging.getLogger("fhdgpu").warning(
            "%s and %s are taken for different classes. To join folders of one name, give "
            "`label_pattern='([^/]+)/[^/]+$'`.",
            *sorted(namesakes[shared[0]])[:2],
        )
    labels = {
        folder: "/".join(parts) if len(namesakes[parts[-1]]) > 1 else parts[-1]
        for folder, parts in classes.items()
    }
    return [labels[folder] for folder in folders]


def _levels_above_class(match: re.Match[str]) -> range:
    """Return the levels of the folders that a match touches, if it ends above the image's own folder."""
    path = match.string
    start, end = match.span(1 if match.re.groups and match[1] else 0)
    first = path.count("/", 0, start + 1)
    last = path.count("/", 0, max(end - 1, 0))
    return range(first, last + 1) if last < path.count("/") - 1 else range(0)


def _class_path(folder: str, root: str, split_levels: set[int]) -> list[str]:
    """Return the folders that name a class, the image's own last."""
    name = posixpath.basename(posixpath.normpath(f"{root}/{folder}".replace("\\", "/")))
    above = [
        part
        for level, part in enumerate(folder.split("/")[:-1])
        if part != ".." and level not in split_levels and not SPLIT_FOLDER.fullmatch(part)
    ]
    return [unicodedata.normalize("NFC", part) for part in (*above, name)]
