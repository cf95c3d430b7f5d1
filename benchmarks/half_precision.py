"""How far an encoder's vectors in a GPU's half precision lie from the CPU's float32, in the tests' simulated CUDA.

PYTHONPATH=tests python benchmarks/half_precision.py DATA prompt|text
"""

import random
import sys

import torch
from simulated_cuda import simulated_cuda

from meme.cache import Cache
from meme.featurize import Corpus
from meme.featurize.catalog import EncoderSpec
from meme.featurize.encoders.weights import pin
from meme.featurize.engine.local import Engine
from meme.featurize.inputs import slots

INPUTS = 48


def vectors(encoder, device, modality, inputs):
    outputs = Engine(Cache(), device).network(encoder).compute(modality, inputs)
    return {name: torch.stack(list(outputs[name])).double().cpu().numpy() for name in encoder.kind.vectors}


def main(data, name):
    corpus = Corpus.open(data)
    exact, half = (pin(EncoderSpec(name), corpus.cache, precision, "whole") for precision in ("fp32", "fp16"))
    slot = slots(corpus, exact)[0]
    inputs = random.Random(0).sample(list(slot.distinct.values()), INPUTS)
    with simulated_cuda() as on_cuda:
        rounded = on_cuda(vectors, half, "cuda", slot.modality, inputs).result
    for output, expected in vectors(exact, "cpu", slot.modality, inputs).items():
        first, second = torch.tensor(expected), torch.tensor(rounded[output])
        # What all inputs share would hide the error, so the centred cosine is given too.
        for kind, centre in (("cosine", 0), ("centred cosine", first.mean(0))):
            cosines = torch.cosine_similarity(first - centre, second - centre)
            print(f"{output} in {half.precision}: {kind} {cosines.mean():.6f}, at worst {cosines.min():.6f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
