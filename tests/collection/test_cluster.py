import os
import signal
import sys
from types import SimpleNamespace

import numpy as np
import pytest

import fhdgpu
from fhdgpu.store import OUTDATED, writing
from tests import pictures

distributed = pytest.importorskip("distributed")
LOCAL = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}


def test_a_cluster_that_loses_a_worker_makes_and_searches_the_same_store(tmp_path, rng, monkeypatch):
    monkeypatch.setattr("fhdgpu.store.writer.SHARD_BYTES", 1000)
    folder = pictures.labelled_folder(tmp_path / "images", rng, each=100)
    (folder / "dog/bad.png").write_text("")
    expected = fhdgpu.extract(folder, tmp_path / "alone.fhd")
    with distributed.LocalCluster(n_workers=2, **LOCAL) as cluster, cluster.get_client() as client:
        victims = list(client.run(os.getpid).values())[:1]

        def kill_one(done, total):
            if 0 < done < total and victims:
                os.kill(victims.pop(), signal.SIGKILL)

        store = fhdgpu.extract(
            folder, tmp_path / "shared.fhd", scheduler=cluster.scheduler_address, progress=kill_one
        )
        client.wait_for_workers(2, timeout=120)
        with writing(store.path) as writer:
            some_rows = store._records(np.arange(0, 300, 7))
            writer.commit(
                amend={slot: record._replace(object_revision=OUTDATED) for _, slot, record in some_rows}
            )
        store = fhdgpu.extract(folder, store.path, scheduler=client)
        queries = expected.vectors()[::40]
        found = fhdgpu.ClusterIndex(store.path, client).search(queries, 5, invariance="mirror")
        reranked = fhdgpu.ClusterIndex(store.path, client).search(queries, 5, rerank=30)
    assert not victims
    assert not len(store._outdated_ids)
    np.testing.assert_array_equal(reranked.ids, expected.index().search(queries, 5, rerank=30).ids)
    assert (store.paths, store.skipped) == (expected.paths, expected.skipped)
    assert len(store.manifest.shards) > 1
    np.testing.assert_array_equal(store.vectors(), expected.vectors())
    for part, alone in zip(found, expected.index().search(queries, 5, invariance="mirror"), strict=True):
        np.testing.assert_array_equal(part, alone)


def test_all_gpus_means_a_dask_cuda_cluster(tmp_path, rng, monkeypatch):
    folder, fhd = (
        pictures.labelled_folder(tmp_path / "images", rng, each=1),
        fhdgpu.FHD("levels", n_directions=4),
    )
    expected = fhdgpu.extract(folder, tmp_path / "cpu.fhd", fhd)
    fhd.set_params(device="cuda:all")
    monkeypatch.setitem(sys.modules, "dask_cuda", None)
    with pytest.raises(fhdgpu.DeviceError, match="dask-cuda"):
        fhdgpu.extract(folder, tmp_path / "gpu.fhd", fhd)
    stand_in = SimpleNamespace(
        LocalCUDACluster=lambda **_: distributed.LocalCluster(
            n_workers=1, processes=False, protocol="tcp://", **LOCAL
        )
    )
    monkeypatch.setitem(sys.modules, "dask_cuda", stand_in)
    np.testing.assert_array_equal(
        fhdgpu.extract(folder, tmp_path / "gpu.fhd", fhd).vectors(), expected.vectors()
    )
