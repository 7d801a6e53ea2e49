"""A store's pictures, found again from its rows."""

import functools
import os
from pathlib import Path
from typing import Any

from ..images import is_picture
from ..store import Store
from .entries import Entry, relative
from .listing import File, list_pictures
from .masks import Masks


class StoredPictures:
    """Finds the files behind a store's paths."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._members = functools.cache(
            lambda archive: {file.path: file for file in list_pictures([archive])}
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return StoredPictures, (self._store,)

    @functools.cached_property
    def _masks(self) -> Masks | None:
        root = self._store.masks_root
        return (
            Masks(root)
            if root and Path(root).exists() and (len(self._store) == 1 or not is_picture(root))
            else None
        )

    def with_mask(self, entry: Entry) -> Entry:
        if not self._store.has_masks:
            return entry
        if self._masks is None:
            return entry._replace(mask=File("", problem="the masks are no longer where they were"))
        return entry._replace(mask=self._masks.find(entry.file.path, os.path.basename(entry.path)))

    def entry(self, path: str) -> Entry:
        whole = os.path.normpath(Path(self._store.root, path))
        archive = next((str(parent) for parent in Path(whole).parents if parent.is_file()), None)
        file = self._members(archive).get(whole) if archive else None
        return self.with_mask(Entry(relative(whole, self._store.root), file or next(list_pictures([whole]))))
