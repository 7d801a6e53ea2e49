"""Creating a store and changing it by atomic commits, under a lock that admits one writer."""

import shutil
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from ..outputs import UNFINISHED, draft_of
from ..runtime import offsets_of
from . import columns
from .manifest import MANIFEST, SHARD_NAME, Manifest, Shard, StoreError
from .records import FileRecord, Slot
from .shards import FOLDER, live_rows, read_shard, write_shard
from .store import Store, open_store
from .verification import note_verified

_LOCK = "lock"
#: The size that shards aim for. Those under a quarter of it get merged.
SHARD_BYTES = 1 << 25


def is_store(path: Path) -> bool:
    """Return whether a folder is laid out as a store, damaged or not."""
    return (path / MANIFEST).is_file() and (path / FOLDER).is_dir()


def is_vacant(path: Path) -> bool:
    """Return whether a new store may be made here: nothing is there but what an interrupted `create` leaves."""
    if not path.exists():
        return True
    return path.is_dir() and all(
        file.name == _LOCK or file.name.endswith(UNFINISHED) for file in path.iterdir()
    )


def has_rows(path: Path) -> bool:
    """Return whether there is a store with rows here. Until there is, its settings may change."""
    return not is_vacant(path) and bool(Manifest.read(path).shards)


def create(path: Path, manifest: Manifest) -> None:
    """Make an empty store, in place of any that has no rows, unless another writer has just made one there.

    A new folder appears with its manifest in it, so that it is never seen half made.
    """
    if path.exists():
        with _locked(path):
            if not has_rows(path):
                manifest.write(path)
        return
    draft = draft_of(path)
    draft.mkdir(parents=True)
    try:
        manifest.write(draft)
        draft.rename(path)
    except OSError:
        if not (path / MANIFEST).exists():  # Otherwise another writer was first, which the lock reports.
            raise
    finally:
        shutil.rmtree(draft, ignore_errors=True)


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    """Hold a store's lock, or raise a StoreError at once if another writer has it."""
    try:
        held = FileLock(path / _LOCK).acquire(timeout=0)
    except Timeout:
        raise StoreError(
            f"{path} is locked: another writer is extracting into it. Wait for that one to end."
        ) from None
    with held:
        yield


@contextmanager
def writing(path: Path) -> Iterator["Writer"]:
    """Lock a store and provide its `Writer`."""
    Manifest.read(path)  # This refuses a folder that is not a store, before a lock file is left in it.
    with _locked(path):
        yield Writer(open_store(path))


class Writer:
    """Changes a store by commits. `store` is the store as it was when it was last opened."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self.path = store.path
        self.manifest = store.manifest

    def reopen(self) -> Store:
        """Bring `store` up to date with the commits, which also unmaps the shards that they removed."""
        self.store = Store(self.path, self.manifest)
        return self.store

    def clear_leftovers(self) -> None:
        """Remove unfinished files and the shards that the manifest does not list. No worker may be writing."""
        (self.path / FOLDER).mkdir(exist_ok=True)
        listed = {shard.file for shard in self.manifest.all_shards}
        for file in [*(self.path / FOLDER).iterdir(), *self.path.glob(f".*{UNFINISHED}")]:
            is_ours = SHARD_NAME.fullmatch(file.name) or file.name.endswith(UNFINISHED)
            if is_ours and file.name not in listed:
                _remove(file)

    def commit(
        self,
        shards: Iterable[Shard] = (),
        skipped: Iterable[Shard] = (),
        delete: Iterable[Slot] = (),
        amend: Mapping[Slot, FileRecord] | None = None,
        **changes: Any,
    ) -> None:
        """Change the store in one atomic step.

        `shards` and `skipped` are newly written shards to append. `delete` names records to delete, `amend` gives
        rows other records, and `changes` sets other fields of the manifest. A shard with amended rows is written
        anew under another name, so its slots are no longer valid afterwards.
        """
        # A slot is a shard's file name and a row in it. Group the edits by shard.
        deleted = defaultdict(list)
        for file, row in delete:
            deleted[file].append(row)
        amended: dict[str, dict[int, FileRecord]] = defaultdict(dict)
        for (file, row), record in (amend or {}).items():
            amended[file][row] = record

        def apply_edits(old_shards: tuple[Shard, ...]) -> Iterator[Shard]:
            """Yield the shards as the deletions and amendments leave them, except those with no row left."""
            for old in old_shards:
                shard = self._write_amended(old, amended[old.file]) if old.file in amended else old
                if old.file in deleted or old.file in amended:
                    shard = replace(shard, deleted=tuple(sorted({*old.deleted, *deleted.get(old.file, ())})))
                if shard.n_live:
                    yield shard

        all_described = (*apply_edits(self.manifest.shards), *shards)
        all_skipped = (*apply_edits(self.manifest.skipped), *skipped)
        self._publish(replace(self.manifest, shards=all_described, skipped=all_skipped, **changes))

    def _write_amended(self, shard: Shard, changes: dict[int, FileRecord]) -> Shard:
        """Write a copy of a shard in which some rows, given by number, have other records."""
        batch = read_shard(self.path, shard)
        records = [changes.get(row, record) for row, record in enumerate(columns.records_of(batch))]
        return write_shard(self.path, columns.with_records(batch, records))

    def renew(self, numbers: np.ndarray, new: Shard) -> None:
        """Put the rows of a shard that is not committed in the place of other rows, which keep their ids.

        `numbers` has the place of each new row, as a `RecordTable` counts it.
        """
        new_rows = read_shard(self.path, new)
        shards = list(self.manifest.shards)
        firsts = offsets_of([shard.rows for shard in shards])
        shard_of_row = firsts.searchsorted(numbers, "right") - 1
        for index in np.unique(shard_of_row).tolist():
            old = shards[index]
            # The new rows follow the old ones in the joined batch.
            order = np.arange(old.rows)
            (chosen,) = np.nonzero(shard_of_row == index)
            order[numbers[chosen] - firsts[index]] = old.rows + chosen
            batch = columns.concatenate([read_shard(self.path, old), new_rows]).take(order)
            shards[index] = replace(write_shard(self.path, batch), deleted=old.deleted)
        self._publish(replace(self.manifest, shards=tuple(shards)))
        _remove(self.path / FOLDER / new.file)

    def _publish(self, manifest: Manifest) -> None:
        """Replace the manifest, which is the commit, and then remove the shards that it no longer lists."""
        if manifest == self.manifest:
            return
        before = {shard.file: shard for shard in self.manifest.all_shards}
        after = {shard.file: shard for shard in manifest.all_shards}
        manifest.write(self.path)
        self.manifest = manifest
        note_verified(self.path, [after[file] for file in after.keys() - before.keys()], after.values())
        for file in before.keys() - after.keys():
            _remove(self.path / FOLDER / file)

    def compact(self, min_run_length: int = 2, keep: Iterable[str] = ()) -> None:
        """Merge runs of small shards, and rewrite those that are half deleted. Rows keep their order.

        A run is merged if it has at least `min_run_length` shards. The shards named in `keep` stay as they are,
        since slots in them are still in use.
        """
        # The manifest has two lists of shards: those of described images, and those of skipped files.
        for name in ("shards", "skipped"):
            for run in _runs_to_merge(getattr(self.manifest, name), min_run_length, set(keep)):
                shards = getattr(self.manifest, name)
                start = shards.index(run[0])
                stop = start + len(run)
                change: dict[str, Any] = {name: (*shards[:start], self._write_merged(run), *shards[stop:])}
                self._publish(replace(self.manifest, **change))

    def _write_merged(self, run: list[Shard]) -> Shard:
        """Write one shard with the rows of these shards that are not deleted."""
        live = []
        for shard in run:
            batch = read_shard(self.path, shard)
            live.append(batch.filter(live_rows(shard)) if shard.deleted else batch)
        return write_shard(self.path, columns.concatenate(live))


def _remove(file: Path) -> None:
    """Remove a file that no manifest lists. Windows refuses while it is mapped, and a later run then does it."""
    with suppress(FileNotFoundError, PermissionError):
        file.unlink()


def _runs_to_merge(shards: tuple[Shard, ...], min_run_length: int, keep: set[str]) -> Iterator[list[Shard]]:
    """Yield the runs of consecutive shards that should each be rewritten as one shard.

    A run is a single large shard, or small shards up to a total of about `SHARD_BYTES`. It is rewritten if it has
    at least `min_run_length` shards, or one that is half deleted. The shards named in `keep` are in no run.
    """
    runs: list[list[Shard]] = [[]]
    for shard in shards:
        if shard.file in keep:
            runs.append([])
        elif _live_bytes(shard) >= SHARD_BYTES // 4:
            runs += [[shard], []]
        elif sum(map(_live_bytes, runs[-1])) > SHARD_BYTES:
            runs.append([shard])
        else:
            runs[-1].append(shard)
    for run in runs:
        if len(run) >= min_run_length or any(2 * shard.n_live <= shard.rows for shard in run):
            yield run


def _live_bytes(shard: Shard) -> int:
    """Estimate the size that a shard would have without its deleted rows."""
    return shard.size * shard.n_live // shard.rows
