"""`meme run` on a table against class-balanced logistic regression on the same vectors, scored on its test split.

python benchmarks/own_labels.py DATA
"""

import sys
import tempfile

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score

from meme.inference import evaluate, load_vectors
from meme.workflow.run import run

if __name__ == "__main__":
    data = sys.argv[1]
    with tempfile.TemporaryDirectory() as out:
        ours = evaluate(run(data, out, allow_missing_images=True)["model"], data, split="test")["score"]

    def unit_vectors(split):
        found = load_vectors(data, "clip+text", split=split)
        parts = [found.X[:, columns] for columns in found.columns.values()]
        return np.nan_to_num(np.hstack([part / np.linalg.norm(part, axis=1, keepdims=True) for part in parts])), found.y

    train, val, test = map(unit_vectors, ("train", "val", "test"))
    models = [
        LogisticRegression(alpha=1 / c, class_weight="balanced", max_iter=1000).fit(*train)
        for c in (0.03, 0.1, 0.3, 1, 3, 10)
    ]

    def score(model, part):
        return f1_score(part[1], model.predict(part[0]), average="macro")

    chosen = max(models, key=lambda model: score(model, val))
    print(f"meme run {100 * ours:.1f}; logistic regression {100 * score(chosen, test):.1f} (C = {chosen.C}, by val)")
