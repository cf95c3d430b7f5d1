"""Encodes on a real Ray cluster of two uneven nodes on this machine's loopback, and kills the larger node midway.

python benchmarks/ray_cluster.py
"""

import sys
import tempfile
import threading
import time
from pathlib import Path

import numpy as np
from inputs import photographs

from meme.cache import verify_cache
from meme.featurize import featurize
from meme.featurize.engine.ray_privacy import kept_to_this_machine
from meme.inference import load_vectors

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import checkpoints

IMAGES = 600


def kill_once_under_way(cluster, node, cache):
    while not list(cache.glob("*/*/*.h5")):
        time.sleep(0.05)
    print(f"Killing the node with 2 CPUs, with {len(list(cache.glob('*/*/*.h5')))} shards written.", flush=True)
    cluster.remove_node(node, allow_graceful=False)


def main(folder, settings):
    import ray
    from ray.cluster_utils import Cluster

    table, _ = photographs(folder / "data", IMAGES)
    checkpoints.cnn(folder / "net", "test_resnet")
    encoder = f"resnet50:{folder / 'net'}"
    small = {"object_store_memory": 100 * 2**20, "node_ip_address": "127.0.0.1", **settings}
    cluster = Cluster(initialize_head=True, head_node_args={"num_cpus": 1, "include_dashboard": False, **small})
    try:
        larger = cluster.add_node(num_cpus=2, **small)
        ray.init(cluster.address, log_to_driver=False)
        threading.Thread(target=kill_once_under_way, args=(cluster, larger, folder / "ray"), daemon=True).start()
        featurize(
            table, [encoder], cache=folder / "ray", device="cpu", engine="ray", ray_address=cluster.address, workers=3
        )
        print("Nodes alive at the end:", sum(node["Alive"] for node in ray.nodes()), "of", len(ray.nodes()))
    finally:
        ray.shutdown()
        cluster.shutdown()
    featurize(table, [encoder], cache=folder / "local", device="cpu")
    spread, local = (load_vectors(table, encoder, split="val", cache=folder / name).X for name in ("ray", "local"))
    print(f"{len(spread)} vectors; largest difference from one process: {np.abs(spread - local).max():.4f}")
    print("The cache is sound:", verify_cache(folder / "ray")["ok"])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary, kept_to_this_machine() as settings:
        main(Path(temporary), settings)
