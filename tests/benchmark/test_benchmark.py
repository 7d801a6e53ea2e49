"""`fhdgpu bench`, on workloads that are scaled down to almost nothing."""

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
        "--device=cpu",
        "--seconds=0",
        "--scale=0.002",
        "--json",
        f"--plot={tmp_path / 'b.png'}",
    ]
    report = json.loads(CliRunner().invoke(app, words, catch_exceptions=False).stdout)
    results = report["workloads"]
    assert [result["name"] for result in results] == [workload.name for workload in WORKLOADS]
    assert all(result["per_second"] > 0 and result["seconds"]["repeats"] == 3 for result in results)
    assert (tmp_path / "b.png").stat().st_size


def test_a_gpu_is_timed_with_and_without_transfers():
    report = run_benchmark("cuda", seconds=0, scale=0.0005, only=["chi2"])
    assert "driver for CUDA" in report["device"]
    assert report["workloads"][0]["seconds"] is not report["workloads"][0]["seconds_with_transfers"]


def test_a_wrong_result_is_not_timed(monkeypatch):
    (workload,) = [workload for workload in WORKLOADS if workload.name == "chi2"]
    job = workload.make(4, "cpu")
    wrong_job = replace(job, run=lambda data: job.run(data) * 1.001)
    monkeypatch.setattr(timing, "WORKLOADS", [replace(workload, make=lambda size, device: wrong_job)])
    with pytest.raises(fhdgpu.DeviceError, match="wrong result"):
        run_benchmark("cpu", scale=0.001)
