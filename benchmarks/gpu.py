"""Checks and times the CUDA paths. It downloads nothing: the real architectures get seeded random weights.

python benchmarks/gpu.py [IMAGES]
"""

import json
import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import open_clip
import timm
import torch
from inputs import photographs
from PIL import Image
from safetensors.torch import save_file
from timm.models._hub import save_for_hf

from meme.featurize import featurize
from meme.inference import load_vectors

CNNS = {"resnet50": "resnet50.a1_in1k", "efficientnet": "efficientnet_b0.ra_in1k", "vgg": "vgg16.tv_in1k"}


def write_checkpoints(folder):
    torch.manual_seed(0)
    (folder / "clip").mkdir()
    save_file(open_clip.create_model("ViT-B-16").state_dict(), folder / "clip/open_clip_model.safetensors")
    config = {"model_cfg": open_clip.get_model_config("ViT-B-16"), "preprocess_cfg": {"resize_mode": "squash"}}
    (folder / "clip/open_clip_config.json").write_text(json.dumps(config))
    for name, architecture in CNNS.items():
        model = timm.create_model(architecture).cuda()
        with torch.no_grad():
            for _ in range(40):  # Gives batch norms usable statistics.
                model(torch.randn(16, 3, 224, 224, device="cuda"))
        save_for_hf(model.cpu(), folder / name, safe_serialization=True)


class Files(torch.utils.data.Dataset):
    def __init__(self, paths, transform):
        self.paths, self.transform = paths, transform

    def __len__(self):
        return len(self.paths)

    def __getitem__(self, index):
        return self.transform(Image.open(self.paths[index]).convert("RGB"))


def baseline(folder, names, paths):
    """An autocast DataLoader loop for each encoder, with a worker on every core and pinned memory."""
    for name in names:
        if name == "clip":
            model, _, transform = open_clip.create_model_and_transforms(f"local-dir:{folder / name}")
            model = model.visual
        else:
            model = timm.create_model(f"local-dir:{folder / name}", pretrained=True, num_classes=0)
            transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
        model = model.cuda().eval().to(memory_format=torch.channels_last)
        loader = torch.utils.data.DataLoader(
            Files(paths, transform), 128, num_workers=os.cpu_count() - 1, pin_memory=True
        )
        with torch.inference_mode(), torch.autocast("cuda"):
            found = [model(batch.cuda(non_blocking=True)).half() for batch in loader]
        np.save(folder / f"{name}.npy", torch.cat(found).cpu().numpy())


def timed(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def main():
    count = int(sys.argv[1]) if sys.argv[1:] else 40_000
    print(torch.cuda.get_device_name(), os.cpu_count(), "cores,", count, "images")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_checkpoints(folder)
        table, paths = photographs(folder / "data", count)
        few, few_paths = photographs(folder / "few", 256)
        everything = [f"{name}:{folder / name}" for name in ("clip", *CNNS)]
        baseline(folder, ["clip", *CNNS], few_paths)
        for device in ("cuda", "cpu"):
            featurize(few, everything, device=device, cache=folder / device)
        half, full = (load_vectors(few, "+".join(everything), split="val", cache=folder / d) for d in ("cuda", "cpu"))
        for name, columns in half.columns.items():
            cosines = torch.cosine_similarity(torch.tensor(half.X[:, columns]), torch.tensor(full.X[:, columns]))
            print(f"{name}: least cosine of fp16 on CUDA with fp32 on the CPU {cosines.min():.5f}")
        for names in (["clip"], ["clip", *CNNS]):
            specs, cache = [f"{name}:{folder / name}" for name in names], folder / f"cache{len(names)}"
            ours = timed(lambda specs=specs, cache=cache: featurize(table, specs, cache=cache))
            theirs = timed(lambda names=names: baseline(folder, names, paths))
            print(
                f"{'+'.join(names)}: {ours:.1f} s ({count / ours:.0f} images/s) "
                f"against {theirs:.1f} s, {theirs / ours:.2f}x",
                flush=True,
            )


if __name__ == "__main__":
    main()
