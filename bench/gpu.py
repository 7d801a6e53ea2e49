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

#: Compile-time sizes to try, with the workload that each bears on.
TUNINGS = {
    "chi2": ["DISTANCE_ROWS=8", "DISTANCE_ROWS=2"],
    "pairs": ["PAIR_THREADS=64", "PAIR_THREADS=256"],
    "segments": ["THREADS=128", "WIDE=512", "CLIMBS=3", "CLIMBS=12"],
}
TARGETS = ["histograms", "describing", "chi2", "search", "pairs", "soft", "volumes", "extract", "auto"]
PYTHON = [sys.executable, "-m"]
# Without CuPy's pool every array is an allocation of its own, so memcheck sees an access past its end.
EVERY_KERNEL = "import cupy; cupy.cuda.set_allocator(None); import tests.backends.every_kernel"


class Steps:
    def __init__(self, data, out, is_rehearsal):
        self.data = data
        self.out = out
        self.is_rehearsal = is_rehearsal
        self.failed = False
        out.mkdir(parents=True, exist_ok=True)

    def call(self, name, command, **variables):
        """Its standard output, and a row about it."""
        start = time.monotonic()
        variables |= {"PYTHONPATH": str(Path.cwd()), "FHDGPU_REQUIRE_GPU": "" if self.is_rehearsal else "1"}
        try:
            done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
        except FileNotFoundError as error:
            done = subprocess.CompletedProcess(command, 1, "", str(error))
        (self.out / f"{name}.log").write_text(done.stdout + done.stderr)
        self.failed |= done.returncode != 0
        last = ((done.stdout.strip() or done.stderr.strip()).splitlines() or [""])[-1][:100]
        last = "" if last.startswith("|") else last  # a row of a table is reported as such
        row = [name, f"{'FAILED' if done.returncode else 'passed'} in {time.monotonic() - start:.0f} s", last]
        print(*row, file=sys.stderr, flush=True)
        return done.stdout, row

    def tests(self):
        command = [*PYTHON, "pytest", "-q", "-n", "logical", "--tb=short", "-k", "not nvrtc"]
        yield self.call("tests", command, OMP_NUM_THREADS="2")[1]

    def sanitizers(self):
        def watch(tool):
            watcher = ["compute-sanitizer", "--tool", tool, "--error-exitcode", "1"]
            return self.call(tool, [*watcher, sys.executable, "-c", EVERY_KERNEL])[1]

        if self.is_rehearsal:
            yield self.call("every kernel", [*PYTHON, "tests.backends.every_kernel"])[1]
            return
        with ThreadPoolExecutor() as pool:
            yield from pool.map(watch, ["memcheck", "racecheck", "synccheck"])

    def targets(self):
        """Run each in a process of its own, so that one failure costs no other figure."""
        program = (
            ["tests.emulator", "bench.targets", "--rehearse"] if self.is_rehearsal else ["bench.targets"]
        )
        profile = self.out / "profile.log"
        profile.unlink(missing_ok=True)
        for target in TARGETS:
            output, row = self.call(target, [*PYTHON, *program, "--profile", profile, self.data, target])
            yield from _table_rows(output)
            yield row

    def decoders(self):
        output, row = self.call("decoders", [*PYTHON, "bench.decoders", self.data])
        for pool, rate, used, start in _table_rows(output)[2:]:
            yield [
                f"decoding: {pool}",
                f"{rate} files a second",
                f"caller: {used} µs a file; start: {start} s",
            ]
        yield row

    def _bench(self, name, *options, **variables):
        output, row = self.call(
            name, [*PYTHON, "fhdgpu", "bench", "--device", "cuda", "--json", *options], **variables
        )
        if not output:
            yield row
        for one in json.loads(output)["workloads"] if output else ():
            rates = f"{one['per_second']:.3g} {one['unit']}/s ({one['per_second_with_transfers']:.3g} with transfers)"
            yield [f"{name}: {one['name']}, size {one['size']}", rates, f"{one['share_of_peak']:.1%} of peak"]

    def workloads(self):
        yield from self._bench("workloads", "--seconds", "10")

    def tuning(self):
        for workload, tunings in TUNINGS.items():
            for sizes in tunings:
                yield from self._bench(sizes, "--seconds", "1.5", "--only", workload, FHDGPU_TUNING=sizes)


def _table_rows(output):
    return [line[2:-2].split(" | ") for line in output.splitlines() if line.startswith("|")]


def main():
    steps = ["tests", "sanitizers", "targets", "decoders", "workloads", "tuning"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("steps", nargs="*", help=", ".join(steps))
    parser.add_argument("--out", type=Path, default=Path(".benchmarks/gpu"))
    parser.add_argument("--rehearse", action="store_true")
    options = parser.parse_args()
    runner = Steps(options.data, options.out, options.rehearse)
    chosen = options.steps or (["sanitizers", "targets"] if options.rehearse else steps)
    print_table(["step", "result", "note"], [row for step in chosen for row in getattr(runner, step)()])
    sys.exit(runner.failed)


if __name__ == "__main__":
    main()
