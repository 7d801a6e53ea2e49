"""The one coordinator that may change a store."""

import shutil
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow as pa
from filelock import FileLock, Timeout

from ..outputs import UNFINISHED, draft_of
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
    """Whether a new store may be made here."""
    return not path.exists() or (
        path.is_dir() and all(file.name == _LOCK or file.name.endswith(UNFINISHED) for file in path.iterdir())
    )


def create(path: Path, manifest: Manifest) -> None:
    """A new folder appears with its manifest in it, so that it is never seen half made."""
    if path.exists():
        with _locked(path):
            if is_vacant(path):
                manifest.write(path)
        return
    draft = draft_of(path)
    draft.mkdir(parents=True)
    try:
        manifest.write(draft)
        draft.rename(path)
    except OSError:
        if not (path / MANIFEST).exists():  # else another writer was first, and the lock will tell
            raise
    finally:
        shutil.rmtree(draft, ignore_errors=True)


@contextmanager
def _locked(path: Path) -> Iterator[None]:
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
    Manifest.read(path)  # before a lock file is left in what may not be a store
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
        """Remove what no manifest lists. No worker may be writing."""
        (self.path / FOLDER).mkdir(exist_ok=True)
        listed = {shard.file for shard in self.manifest.all_shards}
        for file in [*(self.path / FOLDER).iterdir(), *self.path.glob(f".*{UNFINISHED}")]:
            if file.name not in listed and (
                SHARD_NAME.fullmatch(file.name) or file.name.endswith(UNFINISHED)
            ):
                _remove(file)

    def commit(
        self,
        shards: Iterable[Shard] = (),
        skipped: Iterable[Shard] = (),
        delete: Iterable[Slot] = (),
        amend: Mapping[Slot, FileRecord] | None = None,
        **changes: Any,
    ) -> None:
        """Add written shards, delete records and give rows other records, all or nothing.

        A shard with amended rows is written anew under another name, so its slots are then no longer valid.
        """
        deleted = defaultdict(list)
        for file, row in delete:
            deleted[file].append(row)
        amended: dict[str, dict[int, FileRecord]] = defaultdict(dict)
        for (file, row), record in (amend or {}).items():
            amended[file][row] = record

        def updated(shard: Shard) -> Shard:
            marked = (
                tuple(sorted({*shard.deleted, *deleted[shard.file]}))
                if shard.file in deleted
                else shard.deleted
            )
            if shard.file in amended:
                shard = self._amended(shard, amended[shard.file])
            return shard if marked is shard.deleted else replace(shard, deleted=marked)

        def joined(old: tuple[Shard, ...], new: Iterable[Shard]) -> tuple[Shard, ...]:
            return (*(shard for shard in map(updated, old) if shard.n_live), *new)

        old = self.manifest
        self._replace(
            replace(old, shards=joined(old.shards, shards), skipped=joined(old.skipped, skipped), **changes)
        )

    def _amended(self, shard: Shard, changes: dict[int, FileRecord]) -> Shard:
        batch = read_shard(self.path, shard)
        records = [changes.get(row, record) for row, record in enumerate(columns.records_of(batch))]
        return write_shard(self.path, columns.with_records(batch, records))

    def _replace(self, manifest: Manifest) -> None:
        if manifest == self.manifest:
            return
        before, after = ({s.file: s for s in m.all_shards} for m in (self.manifest, manifest))
        manifest.write(self.path)
        self.manifest = manifest
        note_verified(self.path, [after[file] for file in after.keys() - before.keys()], after.values())
        for file in before.keys() - after.keys():
            _remove(self.path / FOLDER / file)

    def compact(self, at_least: int = 2, keep: Iterable[str] = ()) -> None:
        """Merge runs of `at_least` small shards, and rewrite those that are half deleted. Rows keep their order.

        The shards named in `keep` stay as they are, since slots in them are still in use.
        """
        for name in ("shards", "skipped"):
            for run in _runs(getattr(self.manifest, name), at_least, set(keep)):
                shards = getattr(self.manifest, name)
                at = shards.index(run[0])
                change: dict[str, Any] = {name: (*shards[:at], self._merged(run), *shards[at + len(run) :])}
                self._replace(replace(self.manifest, **change))

    def _merged(self, run: list[Shard]) -> Shard:
        batches = [columns.in_current_format(read_shard(self.path, shard)) for shard in run]
        live = [
            batch.filter(live_rows(s)) if s.deleted else batch for s, batch in zip(run, batches, strict=True)
        ]
        # Summaries of different versions are dropped; an index then makes them anew.
        names = [name for name in live[0].schema.names if all(name in batch.schema.names for batch in live)]
        merged = [pa.concat_arrays([batch[name] for batch in live]) for name in names]
        return write_shard(self.path, pa.RecordBatch.from_arrays(merged, names=names))


def _remove(file: Path) -> None:
    """Remove a file that no manifest lists. Windows refuses while it is mapped, and a later run then does it."""
    with suppress(FileNotFoundError, PermissionError):
        file.unlink()


def _runs(shards: tuple[Shard, ...], at_least: int, keep: set[str]) -> Iterator[list[Shard]]:
    runs: list[list[Shard]] = [[]]
    for shard in shards:
        is_small = _live_bytes(shard) < SHARD_BYTES // 4
        if shard.file in keep or not is_small or sum(map(_live_bytes, runs[-1])) > SHARD_BYTES:
            runs.append([])
        if shard.file not in keep:
            runs[-1].append(shard)
            runs += [] if is_small else [[]]
    return (
        run for run in runs if len(run) >= at_least or any(2 * shard.n_live <= shard.rows for shard in run)
    )


def _live_bytes(shard: Shard) -> int:
    return shard.size * shard.n_live // shard.rows
