"""Compiling kernels with g++ under cuda.h, and finding the source line of an instruction."""

import functools
import hashlib
import os
import re
import subprocess
import tempfile
from pathlib import Path

FOLDER = Path(__file__).parent
CACHE = FOLDER.parents[1] / ".pytest_cache" / "kernels"

_LIBRARY_FLAGS = ["-shared", "-fPIC", "-fcf-protection=none"]  # fibers jump between stacks
_KERNEL_FLAGS = [
    "-O1",
    "-g1",
    "-w",
    "-ffp-contract=off",
    "-fno-strict-aliasing",
    "-fno-exceptions",
    "-fno-gnu-unique",  # or two variants of a kernel would share their shared memory
]
_UNDEFINED = (
    "signed-integer-overflow,integer-divide-by-zero,shift,bounds,float-cast-overflow,alignment,bool,return"
)
_CHECKER_FLAGS = [
    f"-fsanitize=thread,{_UNDEFINED}",
    "-fno-sanitize-recover=all",
    "--param=tsan-distinguish-volatile=1",
    "--param=tsan-instrument-func-entry-exit=0",
]
# AddressSanitizer also guards the ends of shared and local arrays. It cannot be in one build with the checker.
_SANITIZER_FLAGS = ["-fsanitize=address"] if os.environ.get("EMULATOR_SANITIZE") else _CHECKER_FLAGS


def names_in(code):
    """Return the names of the kernels that some CUDA source defines."""
    return re.findall(r"^KERNEL\s+(?:__launch_bounds__\(.*?\)\s+)?(\w+)", code, re.MULTILINE)


def compile_kernels(code, options):
    """Return the path of a library that holds the kernels of `code`."""
    exports = [f"EXPORT({name})" for name in names_in(code)]
    text = "\n".join([_read("cuda.h"), code, *exports])
    return _build(text, [*options, *_KERNEL_FLAGS, *_SANITIZER_FLAGS], [_runtime()])


def source_lines(library, code_offset):
    """Return the source of the call that returns to `code_offset`, then of the calls it was inlined into."""
    command = ["addr2line", "--inlines", "-e", library, hex(code_offset - 1)]
    places = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    lines = library.with_suffix(".cpp").read_text().splitlines()
    header_length = _read("cuda.h").count("\n")
    numbers = map(int, re.findall(r"\.cpp:(\d+)", places))
    return [lines[number - 1].strip() for number in numbers if number > header_length]


@functools.cache
def _read(name):
    """Return the text of one of the emulator's C++ files."""
    return (FOLDER / name).read_text()


@functools.cache
def _runtime():
    """Return the path of the library with the scheduler and the memory checker, building it if needed."""
    text = "\n".join(map(_read, ["runtime.h", "fibers.cpp", "checker.cpp"]))
    return _build(text, ["-std=c++17", "-O2", "-fno-semantic-interposition", "-U_FORTIFY_SOURCE"], [])


def _build(text, flags, libraries):
    """Compile C++ source into a shared library that is cached by its content, and return its path."""
    key = repr((text, flags, [library.name for library in libraries]))
    path = CACHE / f"{hashlib.sha1(key.encode()).hexdigest()}.so"
    if path.exists():
        return path
    CACHE.mkdir(parents=True, exist_ok=True)
    environment = {name: value for name, value in os.environ.items() if name != "LD_PRELOAD"}
    # Other processes may be building the same library, so files appear in the cache only when whole.
    with tempfile.TemporaryDirectory(dir=CACHE) as folder:
        source = Path(folder, "source.cpp")
        compiled = source.with_suffix(".o")
        linked = source.with_suffix(".so")
        source.write_text(text)
        # Linking is a step of its own, or g++ would add the sanitizers' libraries in place of checker.cpp.
        for command in (
            ["g++", "-c", source, f"-I{FOLDER}", *flags, *_LIBRARY_FLAGS, "-o", compiled],
            ["g++", compiled, *libraries, *_LIBRARY_FLAGS, "-Wl,-Bsymbolic", "-o", linked],
        ):
            subprocess.run(command, check=True, env=environment)
        source.replace(path.with_suffix(".cpp"))
        linked.replace(path)
    return path
