"""Times `prompt` or `nli` in int8 against float32, on one batch of a data set's middle-length inputs.

python benchmarks/int8_layers.py DATA prompt|nli
"""

import sys
import time

import torch

from meme.featurize import Corpus
from meme.featurize.catalog import EncoderSpec
from meme.featurize.engine import Engine
from meme.featurize.inputs import slots
from meme.featurize.weights import pin

INPUTS = 24


def main(data, name):
    corpus = Corpus.open(data)
    outputs = {}
    for precision in ("fp32", "int8"):
        pinned = pin(EncoderSpec(name), corpus.cache, precision, "whole")
        slot = slots(corpus, pinned)[0]
        by_length = sorted(slot.distinct.values(), key=lambda texts: len(texts[0]))
        batch = by_length[len(by_length) // 2 :: 10][:INPUTS]
        network = Engine(corpus.cache, "cpu").network(pinned)
        network.compute(slot.modality, batch[:1])
        started = time.process_time()
        outputs[precision] = network.compute(slot.modality, batch)
        print(f"{precision}: {time.process_time() - started:.2f} CPU-seconds for {len(batch)} inputs")
    for output, exact in outputs["fp32"].items():
        # Centred, since what all inputs share would hide the error.
        centre = exact.mean(0)
        cosines = torch.cosine_similarity(exact - centre, outputs["int8"][output] - centre)
        print(f"{output}: centred cosine {cosines.mean():.3f}, at worst {cosines.min():.3f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
