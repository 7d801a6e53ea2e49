"""Everything that needs a real GPU, in one command that ends with one table.

    python -m bench.gpu DATA [tests] [sanitizers] [targets] [decoders] [workloads] [tuning] [--out DIR]

Run it from the repository's root; nothing has to be installed but the dependencies. Full logs go to DIR.
Without a GPU, `--rehearse` tries the sanitizers' program and the targets on the emulator, with tiny jobs.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from .measures import print_table

#: Other compile-time sizes of kernels to try, by a word in the name of the workload that they affect.
TUNINGS = {
    "chi2": ["DISTANCE_ROWS=8", "DISTANCE_ROWS=2"],
    "pairs": ["PAIR_THREADS=64", "PAIR_THREADS=256"],
    "segments": ["THREADS=128", "WIDE=512", "CLIMBS=3", "CLIMBS=12"],
}
#: The steps of `bench.targets`.
TARGETS = ["histograms", "describing", "chi2", "search", "pairs", "soft", "volumes", "extract", "auto"]
STEPS = ["tests", "sanitizers", "targets", "decoders", "workloads", "tuning"]
REHEARSED_STEPS = ["sanitizers", "targets"]
RUN_MODULE = [sys.executable, "-m"]
# Without CuPy's pool every array is an allocation of its own, so memcheck sees an access past its end.
EVERY_KERNEL = "import cupy; cupy.cuda.set_allocator(None); import tests.backends.every_kernel"


class Steps:
    """Has a method for each of `STEPS`, which yields rows of the final table: a name, a result and a note."""

    def __init__(self, data, log_folder, is_rehearsal):
        self.data = data
        self.log_folder = log_folder
        self.is_rehearsal = is_rehearsal
        self.any_failed = False
        log_folder.mkdir(parents=True, exist_ok=True)

    def run_logged(self, name, command, **environment):
        """Run a command into the log `name`. Return its standard output, and a row that says how it ended."""
        start = time.monotonic()
        environment |= {"PYTHONPATH": str(Path.cwd()), "FHDGPU_REQUIRE_GPU": "" if self.is_rehearsal else "1"}
        try:
            process = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
        except FileNotFoundError as error:
            process = subprocess.CompletedProcess(command, 1, "", str(error))
        (self.log_folder / f"{name}.log").write_text(process.stdout + process.stderr)
        self.any_failed |= process.returncode != 0

        last_line = (process.stdout.strip() or process.stderr.strip()).rpartition("\n")[2]
        note = "" if last_line.startswith("|") else last_line[:100]  # A table's rows are reported separately.
        outcome = "FAILED" if process.returncode else "passed"
        row = [name, f"{outcome} in {time.monotonic() - start:.0f} s", note]
        print(*row, file=sys.stderr, flush=True)
        return process.stdout, row

    def tests(self):
        """Run the test suite on the GPU, but for the tests that only compile the kernels."""
        command = [*RUN_MODULE, "pytest", "-q", "-n", "logical", "--tb=short", "-k", "not nvrtc"]
        _, row = self.run_logged("tests", command, OMP_NUM_THREADS="2")
        yield row

    def sanitizers(self):
        """Launch every kernel under each tool of `compute-sanitizer`. A rehearsal only launches them."""

        def run_under(tool):
            sanitizer = ["compute-sanitizer", "--tool", tool, "--error-exitcode", "1"]
            _, row = self.run_logged(tool, [*sanitizer, sys.executable, "-c", EVERY_KERNEL])
            return row

        if self.is_rehearsal:
            _, row = self.run_logged("every kernel", [*RUN_MODULE, "tests.backends.every_kernel"])
            yield row
            return
        with ThreadPoolExecutor() as pool:
            yield from pool.map(run_under, ["memcheck", "racecheck", "synccheck"])

    def targets(self):
        """Run each step of `bench.targets` in a process of its own, so that one failure costs no other figure."""
        program = ["bench.targets"]
        if self.is_rehearsal:
            program = ["tests.emulator", "bench.targets", "--rehearse"]
        profile = self.log_folder / "profile.log"
        profile.unlink(missing_ok=True)
        for target in TARGETS:
            output, row = self.run_logged(
                target, [*RUN_MODULE, *program, "--profile", profile, self.data, target]
            )
            yield from _table_rows(output)
            yield row

    def decoders(self):
        """Time the decoding processes beside loky's pool."""
        output, row = self.run_logged("decoders", [*RUN_MODULE, "bench.decoders", self.data])
        rows_below_header = _table_rows(output)[2:]
        for pool, rate, caller_microseconds, start_seconds in rows_below_header:
            note = f"caller: {caller_microseconds} µs a file; start: {start_seconds} s"
            yield [f"decoding: {pool}", f"{rate} files a second", note]
        yield row

    def workloads(self):
        """Run `fhdgpu bench`."""
        yield from self._run_bench("workloads", "--seconds", "10")

    def tuning(self):
        """Run a workload of `fhdgpu bench` for each of `TUNINGS`."""
        for workload, tunings in TUNINGS.items():
            for tuning in tunings:
                yield from self._run_bench(
                    tuning, "--seconds", "1.5", "--only", workload, FHDGPU_TUNING=tuning
                )

    def _run_bench(self, name, *options, **environment):
        """Yield a row for each workload of one run of `fhdgpu bench`, or one row if the run failed."""
        command = [*RUN_MODULE, "fhdgpu", "bench", "--device", "cuda", "--json", *options]
        output, row = self.run_logged(name, command, **environment)
        if not output:
            yield row
            return
        for result in json.loads(output)["workloads"]:
            rate = f"{result['per_second']:.3g} {result['unit']}/s"
            yield [
                f"{name}: {result['name']}, size {result['size']}",
                f"{rate} ({result['per_second_with_transfers']:.3g} with transfers)",
                f"{result['share_of_peak']:.1%} of peak",
            ]


def _table_rows(output):
    """Return the cells of each row of a Markdown table in a program's output."""
    return [line[2:-2].split(" | ") for line in output.splitlines() if line.startswith("|")]


def main():
    """Run the steps that the command line names, print their table, and exit with 1 if any failed."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("steps", nargs="*", help=", ".join(STEPS))
    parser.add_argument("--out", type=Path, default=Path(".benchmarks/gpu"))
    parser.add_argument("--rehearse", action="store_true")
    options = parser.parse_args()
    steps = Steps(options.data, options.out, options.rehearse)
    names = options.steps or (REHEARSED_STEPS if options.rehearse else STEPS)
    rows = [row for name in names for row in getattr(steps, name)()]
    print_table(["step", "result", "note"], rows)
    sys.exit(steps.any_failed)


if __name__ == "__main__":
    main()
