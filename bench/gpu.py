"""Everything that needs a real GPU, the most important first, in under ten minutes.

    python -m bench.gpu [STEP...] [--images DIR] [--out DIR] [--minutes N] [--rehearse]

Run it from the repository's root; nothing has to be installed but the dependencies. Each result is printed as it
comes, and one table last. Without `--images` it draws its own. Without a GPU, `--rehearse` tries the programs on the
emulator, with tiny jobs whose times mean nothing.

It needs the extra `test` and PyTorch. Every program has a time limit of its own, and a step for which no time is left
is named at the end. The steps, in order:

- `check`: every public job at a small size, compared between the GPU and the CPU. This also compiles the code.
- `targets`: the main targets, each checked, and marked as met or missed.
- `tests`: the test suite, and every kernel under compute-sanitizer's memcheck, racecheck and synccheck.
- `jobs`: every public job from host data, timed on the GPU, on all cores and with `device="auto"`.
- `other_targets`: all pairs of masks, and `segments`.
- `small_jobs`: the jobs that `auto` may move, at a tenth of their size, to check its limits.
- `workloads` and `tuning`: `fhdgpu bench`, and a sweep of the kernels' compile-time sizes (`FHDGPU_TUNING`).

`--out` gets all output in steps.log, and the time of each kernel and host function in profile.log. To look inside one
kernel, run `ncu -k sweep python -m fhdgpu bench --only histograms --seconds 0`.
"""

import argparse
import math
import os
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from .measures import print_row, print_table

#: The methods of `bench.targets`, with their limits in seconds.
MAIN_TARGETS = {"describing": 40, "chi2": 40, "search": 70, "histograms": 25, "extract": 45}
OTHER_TARGETS = {"pairs": 30, "segments": 30}
#: The methods of `bench.jobs`.
FAMILIES = ["descriptors", "search", "learning", "detection", "relations", "soft", "training", "commands"]
#: Other compile-time sizes of kernels to try, by a word in the name of the workload that they affect.
TUNINGS = {
    "chi2": ["DISTANCE_ROWS=8", "DISTANCE_ROWS=2"],
    "pairs": ["PAIR_THREADS=64", "PAIR_THREADS=256"],
    "segments": ["THREADS=128", "WIDE=512", "CLIMBS=3", "CLIMBS=12"],
}
STEPS = ["check", "targets", "tests", "jobs", "other_targets", "small_jobs", "workloads", "tuning"]
REHEARSED_STEPS = ["check", "targets", "tests", "other_targets"]
PYTHON_MODULE = [sys.executable, "-m"]
# Without CuPy's pool every array is an allocation of its own, so memcheck sees an access past its end.
EVERY_KERNEL = "import cupy; cupy.cuda.set_allocator(None); import tests.runtime.every_kernel"
#: How long an interrupted program has to print its summary or its traceback before it is killed.
GRACE_SECONDS = 5
POLL_SECONDS = 0.2


class Program(NamedTuple):
    """A command with a time limit. It prints results as rows of a Markdown table, or else ends with a summary line."""

    name: str
    command: list
    seconds: float
    in_summary: bool = False  # whether the last table has all of its rows, and not only its failures
    has_own_table: bool = False  # whether its output is shown as it is
    environment: tuple = ()  # pairs of a variable and its value


class Steps:
    """Has a method for each of `STEPS`, which yields lists of programs. Those of one list run side by side."""

    def __init__(self, sample, profile, is_rehearsal):
        self.sample = sample
        self.profile = profile
        self.is_rehearsal = is_rehearsal
        self.module = [*PYTHON_MODULE, "tests.emulator"] if is_rehearsal else PYTHON_MODULE

    def _jobs(self, family, *options):
        """Return the command that runs one family of jobs."""
        return [*self.module, "bench.jobs", self.sample, family, *options]

    def start(self, images):
        """Name the hardware, which fails without a usable GPU, and write the sample. This comes before any step."""
        options = ([images] if images else []) + (["--rehearse"] if self.is_rehearsal else [])
        return [
            Program("hardware", [*self.module, "bench.hardware"], 60, in_summary=True),
            Program("sample", [*PYTHON_MODULE, "bench.sample", self.sample, *options], 60),
        ]

    def check(self):
        """Compare every public job's result with the CPU's. This also compiles the code for the later steps."""
        yield [Program(f"check {family}", self._jobs(family, "--check"), 90) for family in FAMILIES]

    def targets(self, limits=MAIN_TARGETS):
        """Time the targets, each in a process of its own, so that one failure costs no other figure."""
        for name, seconds in limits.items():
            command = [*self.module, "bench.targets", self.sample, name, "--profile", self.profile]
            yield [Program(name, command, seconds, in_summary=True)]

    def tests(self):
        """Run the test suite, and every kernel under `compute-sanitizer`. A rehearsal only launches the kernels."""
        if self.is_rehearsal:
            yield [Program("every kernel", [*PYTHON_MODULE, "tests.runtime.every_kernel"], 150)]
            return
        # The tests named `nvrtc` only compile the kernels. A missing optional package costs only its own tests.
        options = ["-q", "-n", "logical", "--tb=short", "-k", "not nvrtc", "--continue-on-collection-errors"]
        variables = ("OMP_NUM_THREADS", "2"), ("FHDGPU_REQUIRE_GPU", "1")
        programs = [Program("tests", [*PYTHON_MODULE, "pytest", *options], 150, environment=variables)]
        for tool in "memcheck", "racecheck", "synccheck":
            sanitizer = ["compute-sanitizer", "--tool", tool, "--error-exitcode", "1"]
            command = [*sanitizer, sys.executable, "-c", EVERY_KERNEL]
            programs.append(Program(tool, command, 150, environment=variables))
        yield programs

    def jobs(self):
        """Time every public job on the GPU, on all cores and with `device="auto"`."""
        for family in FAMILIES:
            yield [Program(f"time {family}", self._jobs(family), 50, in_summary=True)]

    def other_targets(self):
        """Time the targets that matter less."""
        return self.targets(OTHER_TARGETS)

    def small_jobs(self):
        """Time the jobs at a size near that from which `device="auto"` takes a GPU."""
        for family in "descriptors", "search", "relations":
            yield [Program(f"small {family}", self._jobs(family, "--scale", "0.1"), 30)]

    def workloads(self):
        """Run `fhdgpu bench`."""
        yield [Program("workloads", self._bench("--seconds", "10"), 60, has_own_table=True)]

    def tuning(self):
        """Run a workload of `fhdgpu bench` for each of `TUNINGS`."""
        for workload, tunings in TUNINGS.items():
            for tuning in tunings:
                command = self._bench("--seconds", "1.5", "--only", workload)
                variables = (("FHDGPU_TUNING", tuning),)
                yield [Program(tuning, command, 20, has_own_table=True, environment=variables)]

    def _bench(self, *options):
        """Return a command of `fhdgpu bench`."""
        return [*self.module, "fhdgpu", "bench", "--device", "cuda", *options]


class Runner:
    """Runs programs until a deadline, prints their rows as they come, and keeps the rows of the last table."""

    def __init__(self, log, seconds, is_rehearsal):
        self.log = log
        self.deadline = time.monotonic() + seconds
        self.is_rehearsal = is_rehearsal
        self.summary = []
        self.any_failed = False

    @property
    def seconds_left(self):
        """How long a program may still run."""
        return self.deadline - time.monotonic() - GRACE_SECONDS

    def stop(self, *_):
        """Move the deadline to now. This handles Ctrl-C, which does not reach the programs."""
        self.deadline = time.monotonic()

    def run(self, programs):
        """Run programs side by side, or one by one in a rehearsal. Return whether all passed."""
        with ThreadPoolExecutor(1 if self.is_rehearsal else len(programs)) as pool:
            all_passed = all(list(pool.map(self._run_one, programs)))
        self.any_failed |= not all_passed
        return all_passed

    def _run_one(self, program):
        """Run a program within its limit, report how it ended, and return whether it passed."""
        start = time.monotonic()
        # The emulator is too slow for the programs' own limits.
        end = math.inf if self.is_rehearsal else start + program.seconds
        variables = {"PYTHONPATH": os.pathsep.join(sys.path), "PYTHONUNBUFFERED": "1"}
        try:
            process = subprocess.Popen(
                program.command,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                env=os.environ | variables | dict(program.environment),
                errors="replace",
                start_new_session=True,
            )
        except FileNotFoundError as error:
            self._report([program.name, "", f"FAILED: {error}"], in_summary=True)
            return False
        with process, ThreadPoolExecutor(1) as reader:
            reading = reader.submit(self._read, program, process.stdout)
            while not reading.done() and time.monotonic() < end and self.seconds_left > 0:
                wait([reading], POLL_SECONDS)
            is_late = not reading.done()
            if is_late:
                for ending in signal.SIGINT, signal.SIGKILL:
                    with suppress(ProcessLookupError):
                        os.killpg(process.pid, ending)
                    wait([reading], GRACE_SECONDS)
        has_results, last_line = reading.result()
        outcome = "OUT OF TIME" if is_late else "FAILED" if process.returncode else "passed"
        needs_row = outcome != "passed" or not has_results
        note = last_line[:90] if needs_row else ""
        self._report([program.name, note, f"{outcome} in {time.monotonic() - start:.0f} s"], needs_row)
        return outcome == "passed"

    def _read(self, program, output):
        """Log a program's output and show its results. Return whether it had any, and any last other line."""
        has_results = program.has_own_table
        last_line = ""
        for line in filter(None, map(str.rstrip, output)):
            self.log.write(f"{program.name}: {line}\n")
            cells = line[2:-2].split(" | ")
            last_line = line
            if program.has_own_table:
                print(line, flush=True)
            elif line.startswith("| ") and len(cells) == 3:
                self._report(cells, program.in_summary or cells[-1].startswith("FAILED"))
                has_results, last_line = True, ""
        return has_results, last_line

    def _report(self, row, in_summary):
        """Print a row now, and keep it for the last table if it belongs there."""
        print_row(row)
        if in_summary:
            self.summary.append(row)


def parse_arguments():
    """Return the command line's options."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("steps", nargs="*", help=", ".join(STEPS))
    parser.add_argument("--images", type=Path, help="a folder of images, of which up to 1,800 are taken")
    parser.add_argument("--out", type=Path, default=Path(".benchmarks/gpu"), help="the folder for the logs")
    parser.add_argument("--minutes", type=float, default=9.5, help="the limit for the whole run")
    parser.add_argument("--rehearse", action="store_true")
    options = parser.parse_args()
    if unknown := set(options.steps) - set(STEPS):
        parser.error(f"no such step: {', '.join(unknown)}")
    if options.images and not options.images.is_dir():
        parser.error(f"no such folder: {options.images}")
    return options


def main():
    """Run the steps that the command line names, print their table, and exit with 1 if any failed or was cut short."""
    options = parse_arguments()
    options.out.mkdir(parents=True, exist_ok=True)
    profile = options.out / "profile.log"
    profile.unlink(missing_ok=True)
    not_reached = []
    with tempfile.TemporaryDirectory() as sample, (options.out / "steps.log").open("w", buffering=1) as log:
        runner = Runner(log, 60 * options.minutes, options.rehearse)
        signal.signal(signal.SIGINT, runner.stop)
        steps = Steps(sample, profile, options.rehearse)
        if runner.run(steps.start(options.images)):
            for name in options.steps or (REHEARSED_STEPS if options.rehearse else STEPS):
                for programs in getattr(steps, name)():
                    if runner.seconds_left < GRACE_SECONDS:
                        not_reached.append(name)
                        break
                    runner.run(programs)
    print_table(["work", "measured", "verdict"], runner.summary)
    if not_reached:
        print("\nNo time was left to finish these steps:", *not_reached)
    sys.exit(runner.any_failed or bool(not_reached))


if __name__ == "__main__":
    main()
