"""Progress on standard error: a bar on a terminal, and else a line now and then."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from .terminal import print_message

_LOG_SECONDS = 10


@contextmanager
def progress_bar(doing: str, unit: str | None = "images") -> Iterator[Callable[[int, int], None]]:
    """A function of the number done and the total."""
    if not sys.stderr.isatty():
        yield _logged_progress(doing, unit)
        return
    from rich import progress
    from rich.console import Console

    columns = [progress.TextColumn(doing), progress.BarColumn(), progress.TextColumn("{task.fields[state]}")]
    with progress.Progress(
        *columns, progress.TimeRemainingColumn(), console=Console(stderr=True), transient=True
    ) as bar:
        task = bar.add_task(doing, total=None, state="")
        yield lambda done, total: bar.update(
            task, completed=done, total=total, state=_state(done, total, bar.tasks[0].speed, unit)
        )


def _state(done: int, total: int, rate: float | None, unit: str | None) -> str:
    return (
        f"{done / max(total, 1):.0%}" if unit is None else f"{done:,} of {total:,}, {rate or 0:,.0f} {unit}/s"
    )


def _logged_progress(doing: str, unit: str | None) -> Callable[[int, int], None]:
    start = last = time.monotonic()

    def report(done: int, total: int) -> None:
        nonlocal last
        if done and (now := time.monotonic()) - last >= _LOG_SECONDS:
            last, rate = now, done / (now - start)
            print_message(f"{doing}: {_state(done, total, rate, unit)}, {(total - done) / rate:,.0f} s left")

    return report
