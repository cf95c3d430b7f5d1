"""What a skilled user would write by hand for each job. Run as `python baselines.py NAME ARGUMENTS...`."""

import json
import sys
import time
from pathlib import Path

import numpy as np

ROLES = ("hero", "villain", "victim", "other")
SIGLIP = "timm/ViT-B-16-SigLIP"


def memes(data, split="*"):
    for path in sorted(Path(data).rglob(f"{split}.jsonl")):
        for line in path.read_text(encoding="utf-8").splitlines():
            record = json.loads(line)
            yield record | {"path": path.parents[1] / "images" / record["image"]}


def distinct_inputs(data):
    records = list(memes(data))
    images = list({r["path"].read_bytes(): r["path"] for r in records if r["path"].exists()}.values())
    texts = {text for r in records for text in (r["OCR"], *(entity for role in ROLES for entity in r[role])) if text}
    return images, sorted(texts, key=len)


def in_batches(model, prepare, inputs, size=32):
    import torch

    with torch.inference_mode():
        return torch.cat(
            [model(prepare(inputs[start : start + size])) for start in range(0, len(inputs), size)]
        ).numpy()


def open_images(transform):
    import torch
    from PIL import Image

    return lambda paths: torch.stack([transform(Image.open(path).convert("RGB")) for path in paths])


def siglip():
    import open_clip
    from huggingface_hub import snapshot_download

    folder = f"local-dir:{snapshot_download(SIGLIP, local_files_only=True, allow_patterns=['*.json', '*.safetensors'])}"
    model, _, transform = open_clip.create_model_and_transforms(folder)
    return model.eval(), open_images(transform), open_clip.get_tokenizer(folder)


def clip(data, out):
    """A batched float32 open_clip loop over the distinct images and texts."""
    (model, images_of, tokens_of), (images, texts) = siglip(), distinct_inputs(data)
    np.savez(
        out,
        images=in_batches(model.encode_image, images_of, images),
        texts=in_batches(model.encode_text, tokens_of, texts),
    )


def cnn(data, out, *checkpoints):
    import timm

    images = distinct_inputs(data)[0]
    for name in checkpoints:
        model = timm.create_model(name, pretrained=True, num_classes=0).eval()
        transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
        np.save(out, in_batches(model, open_images(transform), images))


def heads(vectors, seeds, *samplers):
    """An in-memory loop with fused AdamW, validated each epoch. It is spared reading and aligning the data."""
    import torch
    from sklearn.metrics import f1_score

    from meme.training.samplers import draw_epoch

    found = np.load(vectors)
    inputs, y, held_out = (torch.from_numpy(found[name]) for name in ("train", "train_y", "val"))
    scores = []
    for sampler, seed in ((sampler, seed) for sampler in samplers for seed in range(int(seeds))):
        torch.manual_seed(seed)
        model = torch.nn.Sequential(torch.nn.Linear(inputs.shape[1], 256), torch.nn.ReLU(), torch.nn.Linear(256, 4))
        optimiser, best = torch.optim.AdamW(model.parameters(), 1e-3, weight_decay=1e-3, fused=True), 0
        schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, 25 * 32)
        for epoch in range(25):
            for rows in torch.from_numpy(draw_epoch(sampler, y.numpy(), 4096, epoch, 25, seed)).split(128):
                optimiser.zero_grad()
                torch.nn.functional.cross_entropy(model(inputs[rows]), y[rows]).backward()
                optimiser.step()
                schedule.step()
            with torch.inference_mode():
                best = max(best, f1_score(found["val_y"], model(held_out).argmax(1), average="macro"))
        scores.append(best)
    print(np.mean(scores))


def published_step(data):
    """Seconds for the frozen encoders' share of one step of 128 pairs, when nothing is cached. Timed on 16."""
    model, images_of, tokens_of = siglip()
    pairs = [(r, entity) for r in memes(data, "train") if r["path"].exists() for entity in r["other"][:1]][:16]
    started = time.perf_counter()
    in_batches(model.encode_image, images_of, [record["path"] for record, _ in pairs])
    in_batches(model.encode_text, tokens_of, [text for record, entity in pairs for text in (record["OCR"], entity)])
    print((time.perf_counter() - started) * 128 / len(pairs))


def sentences(table, out):
    """sentence-transformers over a table's distinct captions. It is not one of this project's dependencies."""
    import csv

    from sentence_transformers import SentenceTransformer

    with open(table, newline="", encoding="utf-8") as file:
        texts = list({row["text"] for row in csv.DictReader(file)})
    np.save(out, SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2", local_files_only=True).encode(texts))


def logistic(table):
    """scikit-learn on the cached vectors. Its folds choose the penalty and give the score, with no nesting."""
    from sklearn.linear_model import LogisticRegressionCV
    from sklearn.model_selection import GroupKFold

    from meme.inference import load_vectors

    found = load_vectors(table, "clip+text")
    parts = [found.X[:, columns] for columns in found.columns.values()]
    vectors = np.nan_to_num(np.hstack([part / np.linalg.norm(part, axis=1, keepdims=True) for part in parts]))
    folds = list(GroupKFold(5).split(vectors, groups=found.groups))
    settings = {"class_weight": "balanced", "scoring": "f1_macro", "max_iter": 300, "n_jobs": -1}
    model = LogisticRegressionCV(Cs=np.logspace(-1.5, 1.5, 7), cv=folds, **settings).fit(vectors, found.y)
    print(np.max(next(iter(model.scores_.values())).mean(0)))


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
