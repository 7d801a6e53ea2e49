"""`python -m bench.gpu` keeps its results and its time limits, whatever its programs do."""

import io
import sys

import pytest

from bench.gpu import Program, Runner


def run(code, seconds=60, **options):
    """Run Python code as a program named "step". Return whether it passed, and the rows of the last table."""
    runner = Runner(io.StringIO(), 100, is_rehearsal=False)
    return runner.run([Program("step", [sys.executable, "-c", code], seconds, **options)]), runner.summary


def test_a_program_past_its_limit_is_stopped_and_keeps_its_rows():
    passed, (row, ending) = run(
        "import time; print('| work | 5 | met |'); time.sleep(50)", 1, in_summary=True
    )
    assert not passed
    assert row == ["work", "5", "met"]
    assert ending[2].startswith("OUT OF TIME")


def test_the_last_table_has_only_the_failures_of_a_check():
    passed, (row, ending) = run("print('| a |  | equal |'); print('| b |  | FAILED: differs |'); exit('why')")
    assert not passed
    assert row == ["b", "", "FAILED: differs"]
    assert ending[:2] == ["step", "why"]


@pytest.mark.parametrize("status", [0, 1])
def test_a_program_without_rows_is_summed_up_by_its_last_line(status):
    passed, (ending,) = run(f"print('...'); print('3 tests ran'); exit({status})")
    assert passed == (status == 0)
    assert ending[1] == "3 tests ran"
