"""Everything that needs a real GPU, in one command that ends with one table.

    python -m bench.gpu DATA [tests] [sanitizers] [targets] [workloads] [tuning] [--out DIR]

Run it from the repository's root; nothing has to be installed but the dependencies. Full logs go to DIR.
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
PYTHON = [sys.executable, "-m"]


class Steps:
    def __init__(self, data, out):
        self.data, self.out, self.failed = data, out, False
        out.mkdir(parents=True, exist_ok=True)

    def call(self, name, command, **variables):
        """Its standard output, and a row about it."""
        start, variables = (
            time.monotonic(),
            variables | {"PYTHONPATH": str(Path.cwd()), "FHDGPU_REQUIRE_GPU": "1"},
        )
        try:
            done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
        except FileNotFoundError as error:
            done = subprocess.CompletedProcess(command, 1, "", str(error))
        (self.out / f"{name}.log").write_text(done.stdout + done.stderr)
        self.failed |= done.returncode != 0
        last = ((done.stdout.strip() or done.stderr.strip()).splitlines() or [""])[-1][:100]
        row = [name, f"{'FAILED' if done.returncode else 'passed'} in {time.monotonic() - start:.0f} s", last]
        print(*row, file=sys.stderr, flush=True)
        return done.stdout, row

    def tests(self):
        command = [*PYTHON, "pytest", "-q", "-n", "logical", "--tb=short", "-k", "not nvrtc"]
        yield self.call("tests", command, OMP_NUM_THREADS="2")[1]

    def sanitizers(self):
        def watch(tool):
            watcher = ["compute-sanitizer", "--tool", tool, "--error-exitcode", "1"]
            return self.call(tool, [*watcher, *PYTHON, "tests.backends.every_kernel"])[1]

        with ThreadPoolExecutor() as pool:
            yield from pool.map(watch, ["memcheck", "racecheck"])

    def targets(self):
        output, row = self.call(
            "targets", [*PYTHON, "bench.targets", self.data, "--profile", self.out / "profile.log"]
        )
        yield from (line[2:-2].split(" | ") for line in output.splitlines() if line.startswith("|"))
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


def main():
    steps = ["tests", "sanitizers", "targets", "workloads", "tuning"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("steps", nargs="*", default=steps, help=", ".join(steps))
    parser.add_argument("--out", type=Path, default=Path(".benchmarks/gpu"))
    options = parser.parse_args()
    runner = Steps(options.data, options.out)
    print_table(
        ["step", "result", "note"], [row for step in options.steps for row in getattr(runner, step)()]
    )
    sys.exit(runner.failed)


if __name__ == "__main__":
    main()
