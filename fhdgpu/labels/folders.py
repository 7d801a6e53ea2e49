"""Class labels from the names of folders."""

import logging
import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from ..text_tables import clean_text

#: The names of folders and archives that split a data set, and say nothing about what an image shows.
SPLIT_FOLDER = re.compile(
    # train, my-test_set, val2017
    r"(.*[-_ ])?(train(ing)?|test(ing)?|val(id(ation)?)?|dev|eval|query|gallery)([-_ ]?(set|data|images|\d+))?"
    # fold1, shard-07
    r"|(fold|split|part|shard|batch)[-_ ]?\d+"
    # images-0003.tar.gz
    r"|.*\d\.(tar(\.\w+)?|tgz|zip)",
    re.IGNORECASE,
)


def folder_labels(
    paths: Sequence[str], root: str, split_matches: Iterable[re.Match[str] | None] = ()
) -> list[str]:
    """Return the name of each image's folder, with the folders above it where two classes share a name.

    So `apple/red` and `pepper/red` stay apart, while `train/cat` and `test/cat` are both `cat`.
    `split_matches` are the matches in `paths` of a user's pattern that splits the data set. The levels of
    folders that they touch are ignored, as those named like `SPLIT_FOLDER` are.
    """
    split_levels = {level for match in split_matches if match for level in _matched_levels(match)}
    folders = [path.rpartition("/")[0] for path in paths]
    class_paths = {folder: _class_path(folder, root, split_levels) for folder in set(folders)}
    class_paths_by_name = defaultdict(set)
    for class_path in class_paths.values():
        class_paths_by_name[posixpath.basename(class_path)].add(class_path)

    ambiguous_names = {name for name, found in class_paths_by_name.items() if len(found) > 1}
    if ambiguous_names:
        examples = sorted(class_paths_by_name[min(ambiguous_names)])
        logging.getLogger("fhdgpu").warning(
            "%s and %s are taken for different classes. To join folders of one name, give "
            "`label_pattern='([^/]+)/[^/]+$'`.",
            *examples[:2],
        )
    label_of_folder = {}
    for folder, class_path in class_paths.items():
        name = posixpath.basename(class_path)
        label_of_folder[folder] = class_path if name in ambiguous_names else name
    return [label_of_folder[folder] for folder in folders]


def _matched_levels(match: re.Match[str]) -> range:
    """Return the levels, from 0, of the folders that a match in a path touches.

    The first group counts if it matched, and otherwise the whole match. One that reaches the image's own
    folder or its file name gives no levels.
    """
    path = match.string
    group = 1 if match.re.groups and match[1] else 0
    start, end = match.span(group)
    first_level = path.count("/", 0, start + 1)
    last_level = path.count("/", 0, max(end - 1, 0))
    own_folder_level = path.count("/") - 1
    return range(first_level, last_level + 1) if last_level < own_folder_level else range(0)


def _class_path(folder: str, root: str, split_levels: set[int]) -> str:
    """Return a folder's path below `root` without the folders that split the data set.

    The root folder itself, whose path is empty, is given its own name.
    """
    name = Path(os.path.normpath(Path(root, folder))).name
    parents = [
        parent
        for level, parent in enumerate(folder.split("/")[:-1])
        if parent != ".." and level not in split_levels and not SPLIT_FOLDER.fullmatch(parent)
    ]
    return "/".join(map(clean_text, [*parents, name]))
