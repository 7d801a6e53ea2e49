"""Turning every form in which class labels can be given into a list with one label for each image."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence, Set
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..images import ImageList, template_of
from ..inputs.paths import absolute, common_folder, relative
from .folders import folder_labels
from .names import IMAGE_SUFFIX, NameFinder
from .patterns import pattern_labels
from .tables import Column, is_file_heading, table_labels
from .values import clean_label

if TYPE_CHECKING:
    from ..store import Store


def store_labels(store: "Store", labels: Any = None, **options: Any) -> list[Any]:
    """Return the label of each of a store's rows, or None. `options` are those of `labels_of`."""
    if not len(store):
        raise ValueError(f"{store.path} holds no images.")
    return labels_of(store.paths, store.root, labels, **options)


def image_labels(images: ImageList, labels: Any = None, **options: Any) -> list[Any]:
    """Return the label of each image in a list, or None. Only images given as paths can be labelled by name."""
    files = [template_of(sample) for sample in images.samples] if isinstance(images.samples, Sequence) else []
    if files and all(isinstance(file, str | os.PathLike) for file in files):
        paths = list(map(absolute, files))
        root = common_folder(paths)
        return labels_of([relative(path, root) for path in paths], root, labels, **options)
    if labels is None or _is_table(labels) or any(value is not None for value in options.values()):
        raise ValueError(
            "labels must be a list with one label for each image, since these have no file names."
        )
    return _labels_in_order(labels, images.count)


def labels_of(
    paths: Sequence[str],
    root: str,
    labels: Any = None,
    *,
    label_pattern: str | None = None,
    file_column: Column = None,
    label_column: Column = None,
    split_matches: Iterable[re.Match[str] | None] = (),
) -> list[Any]:
    """Return each image's label, or None if it has none. Labels keep their Python types.

    Parameters
    ----------
    paths : list of str
        The images, relative to `root`, with forward slashes.
    root : str
        The images' folder.
    labels : optional
        A CSV file or DataFrame with file names and labels, a dict or Series from file names to labels, or one
        label for each image. By default, labels are the names of folders.
    label_pattern : str, optional
        A regular expression whose first group, in the path, is the label.
    file_column, label_column : str or int, optional
        The table's columns, each by its heading or its number from 1.
    split_matches : list of re.Match or None, optional
        The matches of a pattern that splits the data set; see `folder_labels`.
    """
    if labels is not None and label_pattern is not None:
        raise ValueError("Give `labels` or `label_pattern`, not both.")
    if (file_column, label_column) != (None, None) and not _is_table(labels):
        raise ValueError("`file_column` and `label_column` need a table as `labels`.")
    if label_pattern is not None:
        return pattern_labels(paths, label_pattern, "label_pattern")
    if labels is None:
        return folder_labels(paths, root, split_matches)
    if not (_is_table(labels) or isinstance(labels, Mapping) or _has_named_index(labels)):
        return _labels_in_order(labels, len(paths))
    is_file = isinstance(labels, str | os.PathLike)
    finder = NameFinder(list(dict.fromkeys(paths)), root, os.fspath(Path(labels).parent) if is_file else "")
    if _is_table(labels):
        labels = labels.reset_index() if _has_named_index(labels) else labels
    elif not (isinstance(labels, Mapping) or _are_file_names(finder, list(map(str, labels.index)))):
        return _labels_in_order(labels, len(paths))
    found = table_labels(finder, labels, file_column, label_column)
    label_of_path = dict(zip(finder.paths, found, strict=True))
    return [label_of_path[path] for path in paths]


def _is_table(labels: Any) -> bool:
    """Return whether labels are the path of a CSV file, or a DataFrame."""
    return isinstance(labels, str | os.PathLike) or hasattr(labels, "columns")


def _has_named_index(labels: Any) -> bool:
    """Return whether a pandas object's index may name files. Integers count only under a name like "file"."""
    index: Any = getattr(labels, "index", None)
    return hasattr(index, "inferred_type") and (
        index.inferred_type != "integer" or is_file_heading(index.name)
    )


def _are_file_names(finder: NameFinder, names: list[str]) -> bool:
    """Return whether any of the names in a Series' index has an image's suffix, or names one of the images."""
    return any(map(IMAGE_SUFFIX.search, names)) or any(found is not None for found in finder.find_all(names))


def _labels_in_order(labels: Any, count: int) -> list[Any]:
    """Return the cleaned labels from a list or one-dimensional array that has one for each of `count` images."""
    is_ordered = isinstance(labels, Iterable) and not isinstance(labels, bytes | Mapping | Set)
    if not is_ordered or getattr(labels, "ndim", 1) != 1:
        raise ValueError(
            "labels must be a list with one label for each image, or a table or dict of file names."
        )
    if hasattr(labels, "to_pylist"):  # An Arrow array's items are not plain values.
        labels = labels.to_pylist()
    values = labels.tolist() if hasattr(labels, "tolist") else list(labels)
    if len(values) != count:
        raise ValueError(f"`labels` has {len(values)} entries, but there are {count} images.")
    return [clean_label(value) for value in values]
