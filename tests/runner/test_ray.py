import subprocess

import pytest

from testbed.ray_cluster import ISOLATE, run_isolated


@pytest.mark.integration
def test_ray_gives_the_local_engines_result_though_a_worker_dies():
    if subprocess.run([*ISOLATE, "true"], capture_output=True).returncode:
        pytest.skip("Ray is started only inside a network namespace, and none can be made here")
    ran = run_isolated("bench.ray_cluster", "--rows", 0, "--isolated")
    assert "worker killed: True; same ledger and shards: True" in ran.stdout, ran.stderr
