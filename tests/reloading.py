"""What holds of every kind of run."""

import numpy as np

from meme.featurize import Corpus
from meme.inference import load_model
from meme.training.examples import development


def assert_reloads(run, data):
    """Each fold of validation has its own epoch or penalty, and some fold has the one that was saved."""
    model, stored = load_model(run.path), run.held_out()
    prediction = model.predict(development(Corpus.open(data, model.featurizer, schema=model.schema)).only(["val"]))
    agrees = np.abs(prediction.raw - stored.raw[stored.examples.split == "val"]).max(1) < 2e-3
    assert agrees.mean() > 0.15
