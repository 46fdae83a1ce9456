import pytest

from rewardlab.core.errors import InputError
from rewardlab.running.cluster import worker_count

NODES = [{"CPU": 3, "memory": 4e9, "licence": 2}, {"CPU": 3, "GPU": 1, "memory": 1e9}]
FREE = {"CPU": 6, "GPU": 1, "memory": 5e9, "licence": 2}


@pytest.mark.parametrize(
    ("remote", "count"),
    [
        ({"num_cpus": 1}, 6),
        ({"num_cpus": 2}, 2),
        ({"num_cpus": 0}, 20),
        ({"num_gpus": 0.1}, 10),
        ({"num_cpus": 1, "memory": 2e9}, 2),
        ({"num_cpus": 1, "resources": {"licence": 1}}, 2),
    ],
)
def test_no_more_workers_are_made_than_the_nodes_can_hold(remote, count):
    assert worker_count(remote, NODES, FREE, 20) == count


def test_a_busy_cluster_gets_one_worker():
    assert worker_count({"num_cpus": 1}, NODES, {}, 20) == 1


@pytest.mark.parametrize(
    ("remote", "named"),
    [
        ({"num_cpus": 4}, "CPU=4"),
        ({"num_gpus": 2}, "GPU=2"),
        ({"memory": 5e9}, "memory=5e"),
        ({"accelerator_type": "T4"}, "accelerator_type:T4"),
        ({"num_gpus": 1, "resources": {"licence": 1}}, "GPU=1, licence=1"),
    ],
)
def test_resources_that_no_single_node_has_are_refused(remote, named):
    with pytest.raises(InputError, match=f"needs {named}"):
        worker_count(remote, NODES, FREE, 20)
