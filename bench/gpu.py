"""Everything that needs a real GPU, in one command that ends with one table.

    python -m bench.gpu [tests] [sanitizers] [workloads] [tuning] [peers] [--out DIR]

Run it from the repository's root; nothing has to be installed but the dependencies. Full logs go to DIR.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path

from .measures import print_table

#: A second, on an H100, with the data on the device.
TARGETS = {
    "histograms of 4 layers": 300_000,
    "quantiles": 150_000,
    "segments": 15_000,
    "chi2": 3.5e12,
    "top 10, in batches": 10_000,
    "top 10, one query": 500,
    "all pairs of 20 masks": 1000,
}
#: Compile-time sizes to try, with the workload that each bears on.
TUNINGS = [
    *((f"SWEEP_THREADS={threads}", "histograms") for threads in (64, 256)),
    *(
        (f"DISTANCE_ROWS={rows},DISTANCE_COLUMNS={columns}", "chi2")
        for rows, columns in [(8, 4), (4, 8), (2, 4)]
    ),
    *((f"PAIR_THREADS={threads}", "pairs") for threads in (64, 256)),
    *((f"THREADS={threads}", "segments") for threads in (128, 512)),
]
PYTHON = [sys.executable, "-m"]


class Steps:
    def __init__(self, out):
        self.out, self.failed = out, False
        out.mkdir(parents=True, exist_ok=True)

    def call(self, name, command, **variables):
        """Its standard output, or None if it failed; and a row about it."""
        start, environment = (
            time.monotonic(),
            os.environ | {"PYTHONPATH": str(Path.cwd()), "FHDGPU_REQUIRE_GPU": "1"},
        )
        try:
            done = subprocess.run(command, env=environment | variables, capture_output=True, text=True)
        except FileNotFoundError as error:
            done = subprocess.CompletedProcess(command, 1, "", str(error))
        (self.out / f"{name}.log").write_text(done.stdout + done.stderr)
        self.failed |= done.returncode != 0
        last = ((done.stdout.strip() or done.stderr.strip()).splitlines() or [""])[-1][:100]
        row = [name, f"{'FAILED' if done.returncode else 'passed'} in {time.monotonic() - start:.0f} s", last]
        print(*row, file=sys.stderr, flush=True)
        return None if done.returncode else done.stdout, row

    def tests(self):
        yield self.call("tests", [*PYTHON, "pytest", "-q", "-n", "8", "--tb=short", "-k", "not nvrtc"])[1]

    def sanitizers(self):
        for tool in ("memcheck", "racecheck"):
            yield self.call(
                tool,
                [
                    "compute-sanitizer",
                    "--tool",
                    tool,
                    "--error-exitcode",
                    "1",
                    *PYTHON,
                    "tests.backends.every_kernel",
                ],
            )[1]

    def _bench(self, name, *options, **variables):
        output, row = self.call(
            name, [*PYTHON, "fhdgpu", "bench", "--device", "cuda", "--json", *options], **variables
        )
        if output is None:
            yield row
            return
        for one in json.loads(output)["workloads"]:
            rates = f"{one['per_second']:.3g} {one['unit']}/s ({one['per_second_with_transfers']:.3g} with transfers)"
            yield [
                f"{name}: {one['name']}, size {one['size']}",
                rates,
                f"target {TARGETS[one['name']]:.3g}; {one['share_of_peak']:.1%} of peak",
            ]

    def workloads(self):
        yield from self._bench("default sizes", "--seconds", "20")
        yield from self._bench("a million rows", "--seconds", "6", "--only", "top 10", "--scale", "7.63")

    def tuning(self):
        for sizes, workload in TUNINGS:
            yield from self._bench(sizes, "--seconds", "1.5", "--only", workload, FHDGPU_TUNING=sizes)

    def peers(self):
        output, row = self.call(
            "peers", [*PYTHON, "pytest", "bench", "-q", "--benchmark-quiet", "--device", "cuda"]
        )
        yield row
        for cells in (
            line.strip("| ").split(" | ") for line in (output or "").splitlines() if line.endswith("× |")
        ):
            yield [cells[0], f"{cells[1]} ms", f"{cells[4]} {cells[2]}; target {cells[5]}"]


def main():
    steps = ["tests", "sanitizers", "workloads", "tuning", "peers"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("steps", nargs="*", default=steps, help=", ".join(steps))
    parser.add_argument("--out", type=Path, default=Path(".benchmarks/gpu"))
    options = parser.parse_args()
    runner = Steps(options.out)
    print_table(
        ["step", "result", "note"], [row for step in options.steps for row in getattr(runner, step)()]
    )
    sys.exit(runner.failed)


if __name__ == "__main__":
    main()
