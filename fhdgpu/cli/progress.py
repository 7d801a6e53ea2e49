"""Progress on standard error: a bar on a terminal, and otherwise a line now and then."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from .terminal import print_message

_LOG_SECONDS = 10


@contextmanager
def progress_bar(activity: str, unit: str | None = "images") -> Iterator[Callable[[int, int], None]]:
    """Provide a function that shows the progress of an activity, given the number done and the total."""
    if not sys.stderr.isatty():
        yield _logged_progress(activity, unit)
        return
    from rich import progress
    from rich.console import Console

    columns = [
        progress.TextColumn(activity),
        progress.BarColumn(),
        progress.TextColumn("{task.fields[state]}"),
    ]
    with progress.Progress(
        *columns, progress.TimeRemainingColumn(), console=Console(stderr=True), transient=True
    ) as bar:
        task = bar.add_task(activity, total=None, state="")
        yield lambda done, total: bar.update(
            task, completed=done, total=total, state=_format_state(done, total, bar.tasks[0].speed, unit)
        )


def _format_state(done: int, total: int, rate: float | None, unit: str | None) -> str:
    """Return the counts and the rate in units a second, or only a percentage if there is no unit."""
    if unit is None:
        return f"{done / max(total, 1):.0%}"
    if not rate:
        return f"{done:,} of {total:,}"
    shown_rate = f"{rate:,.0f}" if rate >= 10 else f"{rate:.2g}"
    return f"{done:,} of {total:,}, {shown_rate} {unit}/s"


def _logged_progress(activity: str, unit: str | None) -> Callable[[int, int], None]:
    """Return a progress function that prints a line every `_LOG_SECONDS`, for output that is not a terminal.

    As in Rich's bar, the rate is measured from the first result on. The time before it goes to compiling and to
    starting workers, which says nothing about the rest.
    """
    start = last = 0.0
    done_at_start = 0

    def report(done: int, total: int) -> None:
        nonlocal start, last, done_at_start
        now = time.monotonic()
        if not done_at_start:
            start = last = now
            done_at_start = done
        elif done > done_at_start and now - last >= _LOG_SECONDS:
            last = now
            rate = (done - done_at_start) / (now - start)
            print_message(
                f"{activity}: {_format_state(done, total, rate, unit)}, {(total - done) / rate:,.0f} s left"
            )

    return report
