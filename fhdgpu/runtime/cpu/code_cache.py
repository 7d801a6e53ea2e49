"""Where Numba keeps compiled loops on disk.

Numba's own cache notices a change to a loop's file only, although the machine code also holds every function that the
loop calls and every constant that it reads. So each module's loops get a folder that is named after all of those
sources. Within it, Numba keeps apart the code for each processor, each version of Python and each type of arguments.
"""

import functools
import hashlib
import os
import re
import shutil
import stat
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import InTreeCacheLocator

_PACKAGE = Path(__file__).parents[__name__.count(".") - 1]
# The groups are the leading dots and the module after `from`, and the names after `import`.
_IMPORT_STATEMENT = re.compile(r"^ *(?:from (\.*)([\w.]*) )?import (\([^)]*\)|.*)", re.MULTILINE)
_CONFIG_LOCK = threading.Lock()


def _digest(text: str) -> str:
    """Return a hash that is short enough for a folder's name."""
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


@functools.cache
def _read_module(file: Path) -> tuple[str, set[Path]]:
    """Return the hash of a source file, and the files of this package that its import statements name."""
    text = file.read_text(encoding="utf-8")
    modules = set()
    for dots, origin, names in _IMPORT_STATEMENT.findall(text):
        start = file.parents[len(dots) - 1] if dots else _PACKAGE.parent
        module = start.joinpath(*origin.split("."))
        modules.add(module)
        if module.is_dir():  # The names may be submodules.
            modules |= {module.joinpath(*name.split(".")) for name in re.findall(r"[\w.]+", names)}
    own_modules = [module for module in modules if module.is_relative_to(_PACKAGE)]
    files = [path for module in own_modules for path in (module.with_suffix(".py"), module / "__init__.py")]
    return _digest(text), {path for path in files if path.is_file()}


def _fingerprint(file: Path) -> str:
    """Return a hash of a source file and of all that it imports from this package, at any depth."""
    digests: dict[Path, str] = {}
    pending = {file}
    while pending:
        file = pending.pop()
        digests[file], imported = _read_module(file)
        pending |= imported - digests.keys()
    return _digest("".join(digests[file] for file in sorted(digests)))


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


def _trusted_places() -> Iterator[Path]:
    """Yield the folders that may hold the cache, in order of preference. Loading from a cache runs the code in it."""
    installation = f"fhdgpu-{_digest(str(_PACKAGE))}"
    if numba.config.CACHE_DIR:
        yield Path(numba.config.CACHE_DIR, installation).absolute()
    yield _PACKAGE / "__pycache__"
    user = "" if sys.platform == "win32" else os.geteuid()
    for parent in os.environ.get("XDG_CACHE_HOME") or "~/.cache", tempfile.gettempdir():
        with suppress(OSError, RuntimeError):  # The latter is for a user who has no home.
            place = Path(parent, f"{installation}-{user}").expanduser().absolute()
            place.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not _others_can_write(place):
                yield place


@functools.cache
def _module_folder(module: str, file: str) -> Path:
    """Return a writable folder for the loops of a module, or raise an OSError if there is none.

    A new folder starts as a copy of a read-only one, such as a container's image holds.
    """
    name = f"{module}-{_fingerprint(Path(file))}"
    read_only_files: list[Path] = []
    for place in _trusted_places():
        folder = place / name
        with suppress(OSError):
            if not folder.exists():
                _create_folder(folder, read_only_files)
                for outdated in set(place.glob(f"{module}-*")) - {folder}:
                    shutil.rmtree(outdated, ignore_errors=True)
            with tempfile.TemporaryFile(dir=folder):
                return folder
        with suppress(OSError):
            read_only_files = list(folder.iterdir())
    raise PermissionError("No folder for compiled loops is both writable and safe.")


def _create_folder(folder: Path, files: list[Path]) -> None:
    """Create a folder with copies of some files, so that other processes see all of them or none."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        draft = Path(scratch, "draft")
        draft.mkdir()
        for file in files:
            shutil.copyfile(file, draft / file.name)
        with suppress(OSError):  # Another process was quicker.
            draft.rename(folder)


class Locator(InTreeCacheLocator):
    """Tells Numba the folder of one loop."""

    def __init__(self, function: Callable[..., Any], file: str) -> None:
        super().__init__(function, file)
        self.module = function.__module__
        self.file = file

    def get_cache_path(self) -> str:
        """Return the folder."""
        return str(_module_folder(self.module, self.file))

    def get_source_stamp(self) -> None:
        """Return no stamp. The folder's name is one, and building a container changes the times of files."""


@contextmanager
def own_locator() -> Iterator[None]:
    """Make the loops that are defined in this context use `Locator`, and leave other packages' loops alone."""
    with _CONFIG_LOCK:
        previous = numba.config.CACHE_LOCATOR_CLASSES
        numba.config.CACHE_LOCATOR_CLASSES = f"{__name__}.Locator"
        try:
            yield
        finally:
            numba.config.CACHE_LOCATOR_CLASSES = previous
