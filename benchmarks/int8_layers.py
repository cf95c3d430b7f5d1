"""Times `prompt` or `nli` in int8 against float32, in turn, on batches of several lengths.

python benchmarks/int8_layers.py DATA prompt|nli
"""

import sys
import time

import torch

from meme.featurize import Corpus
from meme.featurize.catalog import EncoderSpec
from meme.featurize.encoders.weights import pin
from meme.featurize.engine.local import Engine
from meme.featurize.inputs import slots

BATCHES = 3


def main(data, name):
    corpus = Corpus.open(data)
    engine = Engine(corpus.cache, "cpu")
    pinned = {precision: pin(EncoderSpec(name), corpus.cache, precision, "whole") for precision in ("fp32", "int8")}
    slot = slots(corpus, pinned["fp32"])[0]
    networks = {precision: engine.network(encoder) for precision, encoder in pinned.items()}
    by_length = sorted(slot.distinct.values(), key=networks["fp32"].sort_key)
    size = networks["fp32"].batch_size[slot.modality]
    for network in networks.values():
        network.compute(slot.modality, by_length[-2:])  # The first call reads the weights from the disk.
    results = {precision: [] for precision in pinned}
    for index in range(1, BATCHES + 1):
        batch = by_length[len(by_length) * index // (BATCHES + 1) :][:size]
        for precision, network in networks.items():
            started = time.perf_counter()
            results[precision].append(network.compute(slot.modality, batch))
            print(f"batch {index}, {precision}: {time.perf_counter() - started:.2f} s")
    for output in pinned["fp32"].kind.vectors:
        exact, rough = (torch.cat([found[output] for found in results[precision]]) for precision in pinned)
        # Centred, since what all inputs share would hide the error.
        centre = exact.mean(0)
        cosines = torch.cosine_similarity(exact - centre, rough - centre)
        print(f"{output}: centred cosine {cosines.mean():.3f}, at worst {cosines.min():.3f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
