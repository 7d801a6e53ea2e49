"""The disk cache of compiled loops.

Numba's own cache notices a change to a loop's file only, although the machine code also holds every function
that the loop calls and every constant that it reads. This cache is keyed on all of those sources.
"""

import contextlib
import functools
import hashlib
import os
import re
import stat
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from numba.core import caching

_BACKENDS = Path(__file__).parents[1]
_IMPORT_STATEMENT = re.compile(r"^[ \t]*(?:from|import) [^(\n]*(?:\([^)]*\))?", re.MULTILINE)
_FINGERPRINT_DIGITS = 16


@functools.cache
def _read_sources() -> dict[str, str]:
    """Return the text of every module that a loop can import, by the last part of its name.

    `backends` imports nothing else from fhdgpu, and the CPU half imports nothing from the CUDA half.
    Modules that share a name are joined, and so count as one.
    """
    sources: dict[str, str] = {}
    for path in sorted([*_BACKENDS.glob("*.py"), *(_BACKENDS / "cpu").rglob("*.py")]):
        name = path.parent.name if path.stem == "__init__" else path.stem
        sources[name] = sources.get(name, "") + path.read_text(encoding="utf-8")
    return sources


@functools.cache
def _direct_imports(module: str) -> set[str]:
    """Return the modules whose names appear in this module's import statements."""
    sources = _read_sources()
    statements = " ".join(_IMPORT_STATEMENT.findall(sources.get(module, "")))
    return set(re.findall(r"\w+", statements)) & sources.keys()


@functools.cache
def _fingerprint(module: str) -> str:
    """Return a hash of a module's source and of all that it imports from `backends`, at any depth."""
    reached: set[str] = set()
    pending = {module}
    while pending:
        name = pending.pop()
        reached.add(name)
        pending |= _direct_imports(name) - reached
    text = "".join(_read_sources().get(name, "") for name in sorted(reached))
    return hashlib.sha256(text.encode()).hexdigest()[:_FINGERPRINT_DIGITS]


def _others_can_write(folder: Path) -> bool:
    """Return whether another user could put files in a folder, or replace the folder itself."""
    if sys.platform == "win32":
        return False  # Both the cache folder and the temporary folder lie in the user's own profile.
    resolved = folder.resolve()
    for path in {folder, *folder.parents, resolved, *resolved.parents}:
        status = path.lstat()
        if status.st_uid not in (0, os.geteuid()):
            return True
        if stat.S_ISLNK(status.st_mode):
            continue
        foreign_group = status.st_mode & stat.S_IWGRP and status.st_gid != os.getegid()
        is_shared = status.st_mode & stat.S_IWOTH or foreign_group
        # In a sticky folder such as /tmp, others can add entries but cannot replace ours.
        protects_entries = status.st_mode & stat.S_ISVTX and path != resolved
        if is_shared and not protects_entries:
            return True
    return False


class _UserFolder(caching.UserWideCacheLocator):
    """The user's cache folder, if it is private. Loading from a cache runs the code in it."""

    def ensure_cache_path(self) -> None:
        """Create the folder, and raise an OSError if it is not private, so that Numba tries the next one."""
        folder = Path(self.get_cache_path()).absolute()
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if _others_can_write(folder):
            raise PermissionError(f"other users can write to {folder}")
        super().ensure_cache_path()


class _TemporaryFolder(_UserFolder):
    """A private folder among the temporary files, for a read-only install with no writable home."""

    def get_cache_path(self) -> str:
        """Return a folder whose name is particular to this user and this installation."""
        user = "" if sys.platform == "win32" else os.geteuid()
        install = self.get_suitable_cache_subpath(self._py_file)
        return str(Path(tempfile.gettempdir(), f"fhdgpu-{user}-{install}"))


class _CacheFiles(caching.CompileResultCacheImpl):
    """The folders that may hold a loop's files, in order of preference, and the names of those files."""

    _locator_classes = (
        caching.UserProvidedCacheLocator,
        caching.InTreeCacheLocator,
        _UserFolder,
        _TemporaryFolder,
    )

    def get_filename_base(self, fullname: str, abiflags: str) -> str:
        """Return Numba's name for a loop's files, followed by the fingerprint of its sources."""
        # The fingerprint is in the names, and not only in the index, because Numba writes the index first:
        # after an interruption, a new index would point to the old machine code.
        module = fullname.partition(".")[0]
        return f"{super().get_filename_base(fullname, abiflags)}.{_fingerprint(module)}"


class _LoopCache(caching.FunctionCache):
    """The compiled versions of one loop."""

    _impl_class = _CacheFiles

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        """Return a cached version, or None.

        Numba's own method first imports all that it needs to compile, SciPy included, which takes longer than a
        small command's work. Loading needs none of that, since our loops do not use Numba's runtime.
        """
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, target_context)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        """Save a version, and delete those from other sources. A full disk only costs the next run time."""
        with contextlib.suppress(OSError):
            super().save_overload(signature, compiled)
            name = self._impl.filename_base
            loop = name.partition("-")[0]
            fingerprint = name.rpartition(".")[2]
            for path in Path(self.cache_path).glob(f"{loop}-*.nb[ic]"):
                if fingerprint not in path.name:
                    path.unlink()


def open_cache(function: Callable[..., Any]) -> Any:
    """Return the disk cache for a loop, or one that keeps nothing if no folder is both writable and safe."""
    try:
        return _LoopCache(function)
    except RuntimeError:
        return caching.NullCache()
