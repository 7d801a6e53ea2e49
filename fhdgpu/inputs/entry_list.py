"""A list of entries that stays small for millions of files."""

import functools
import itertools
import pickle
import zlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, overload

from .entries import Entry
from .listing import File

# Larger blocks compress hardly any better, and make reading a single entry slower.
_BLOCK_ENTRIES = 256
_CACHED_BLOCKS = 4


class EntryList(Sequence[Entry]):
    """An immutable sequence of entries, held in compressed blocks.

    As Python objects an entry takes about 600 bytes. Neighboring files share their folder and the leading bytes
    of their times and inodes, so here it takes 10 to 40. Reading in order is far quicker than reading at random.
    """

    def __init__(self, entries: Iterable[Entry]) -> None:
        self._blocks: list[bytes] = []
        self._length = 0
        self._decompress = functools.lru_cache(_CACHED_BLOCKS)(_decompress)
        remaining = iter(entries)
        while block := list(itertools.islice(remaining, _BLOCK_ENTRIES)):
            self._blocks.append(_compress(block))
            self._length += len(block)

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[Entry]:
        return itertools.chain.from_iterable(map(_decompress, self._blocks))

    @overload
    def __getitem__(self, index: int) -> Entry: ...

    @overload
    def __getitem__(self, index: slice) -> list[Entry]: ...

    def __getitem__(self, index: Any) -> Any:
        """Return the entry at a position, or the entries of a slice as a plain list."""
        if isinstance(index, slice):
            return [self[position] for position in range(self._length)[index]]
        block, offset = divmod(range(self._length)[index], _BLOCK_ENTRIES)
        return self._decompress(self._blocks[block])[offset]


def _compress(entries: list[Entry]) -> bytes:
    """Serialize entries column by column, which is several times quicker than entry by entry."""
    paths, files, *mask_columns = zip(*entries, strict=True)
    file_columns = list(zip(*files, strict=True))
    return zlib.compress(pickle.dumps((paths, file_columns, mask_columns)), level=1)


def _decompress(block: bytes) -> list[Entry]:
    """Return the entries that `_compress` serialized."""
    paths, file_columns, mask_columns = pickle.loads(zlib.decompress(block))
    return list(map(Entry, paths, map(File, *file_columns), *mask_columns))
