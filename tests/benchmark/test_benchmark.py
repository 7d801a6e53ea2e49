import json
from dataclasses import replace

import pytest
from typer.testing import CliRunner

import fhdgpu
from fhdgpu.benchmark import run_benchmark, timing
from fhdgpu.benchmark.workloads import WORKLOADS
from fhdgpu.cli import app


def test_every_workload_is_checked_and_timed(tmp_path):
    words = [
        "bench",
        "--device",
        "cpu",
        "--seconds",
        "0",
        "--scale",
        "0.002",
        "--json",
        "--plot",
        str(tmp_path / "b.png"),
    ]
    report = json.loads(CliRunner().invoke(app, words, catch_exceptions=False).stdout)
    assert [one["name"] for one in report["workloads"]] == [workload.name for workload in WORKLOADS]
    assert all(one["per_second"] > 0 and one["seconds"]["repeats"] == 3 for one in report["workloads"])
    assert (tmp_path / "b.png").stat().st_size


def test_a_gpu_is_timed_with_and_without_transfers():
    report = run_benchmark("cuda", seconds=0, scale=0.0005, only=["chi2"])
    assert "driver for CUDA" in report["device"]
    assert report["workloads"][0]["seconds"] is not report["workloads"][0]["seconds_with_transfers"]


def test_a_wrong_result_is_not_timed(monkeypatch):
    job = WORKLOADS[3].make(4, "cpu")
    wrong = replace(WORKLOADS[3], make=lambda *_: replace(job, run=lambda x: job.run(x) * 1.001))
    monkeypatch.setattr(timing, "WORKLOADS", [wrong])
    with pytest.raises(fhdgpu.DeviceError, match="wrong result"):
        run_benchmark("cpu", scale=0.001)
