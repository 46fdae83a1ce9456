"""Runs a command against a new Ray cluster of two nodes, whose working folder is not the command's."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import ray
from ray.cluster_utils import Cluster

if __name__ == "__main__":
    home = Path.cwd()
    with tempfile.TemporaryDirectory() as elsewhere:
        os.chdir(elsewhere)
        node = {"num_cpus": 1, "node_ip_address": "127.0.0.1", "object_store_memory": 10**8}
        cluster = Cluster(
            initialize_head=True, head_node_args=node | {"include_dashboard": False}, connect=True
        )
        try:
            cluster.add_node(**node)
            cluster.wait_for_nodes()
            code = subprocess.call(
                [*sys.argv[1:], f"hydra.launcher.ray.init.address='{cluster.address}'"], cwd=home
            )
            nodes = {actor["Address"]["NodeID"] for actor in ray._private.state.actors().values()}
            print(f"actors ran on {len(nodes)} nodes")
        finally:
            ray.shutdown()
            cluster.shutdown()
        os.chdir(home)
    sys.exit(code)
