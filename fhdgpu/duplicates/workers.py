"""Spreading the work on files among threads or, for a large job, among processes.

Decoding and comparing small images is so much Python that threads wait for each other.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

import cv2
from PIL import Image

from ..images.decoders import safe_import_path
from ..runtime import count_threads, map_threads
from ..runtime.linear_algebra import blas_threads

Task = TypeVar("Task")
Result = TypeVar("Result")

# Starting a process takes about two seconds, which fewer files do not win back.
_MIN_FILES_FOR_PROCESSES = 20_000


def map_tasks(
    function: Callable[[Task], Result], tasks: Iterable[Task], n_files: int, n_jobs: int | None
) -> Iterator[Result]:
    """Apply a picklable function to picklable tasks of a job on `n_files` files, and yield the results in order."""
    n_workers = count_threads(n_jobs)
    if n_workers == 1 or n_files < _MIN_FILES_FOR_PROCESSES:
        yield from map_threads(function, tasks, n_jobs)
        return
    from joblib import Parallel, delayed

    # These processes do not run the caller's script again, so that needs no `__main__` guard.
    processes = Parallel(n_workers, backend="loky", return_as="generator", batch_size=1, max_nbytes=None)
    with (
        safe_import_path()
    ):  # A process that has been idle is started again, so this lasts until the last result.
        yield from processes(delayed(_in_process)(function, task, Image.MAX_IMAGE_PIXELS) for task in tasks)


def _in_process(function: Callable[[Task], Result], task: Task, max_image_pixels: int | None) -> Result:
    """Run one task in a worker process, with the caller's limit on image size and with single-threaded libraries."""
    Image.MAX_IMAGE_PIXELS = max_image_pixels
    with single_threaded_libraries():
        return function(task)


@contextmanager
def single_threaded_libraries() -> Iterator[None]:
    """Keep OpenCV and BLAS from using threads of their own, which would only spin beside ours."""
    opencv_threads = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        with blas_threads(1):
            yield
    finally:
        cv2.setNumThreads(opencv_threads)
