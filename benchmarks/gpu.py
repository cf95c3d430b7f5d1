"""Checks and times the CUDA paths. It downloads nothing: the real architectures get seeded random weights.

python benchmarks/gpu.py [IMAGES] [--device cpu]
"""

import argparse
import json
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
from meme.support.device import choose_device, describe_device, usable_cores

CNNS = {"resnet50": "resnet50.a1_in1k", "efficientnet": "efficientnet_b0.ra_in1k", "vgg": "vgg16.tv_in1k"}


def write_checkpoints(folder, device):
    torch.manual_seed(0)
    (folder / "clip").mkdir()
    save_file(open_clip.create_model("ViT-B-16").state_dict(), folder / "clip/open_clip_model.safetensors")
    config = {"model_cfg": open_clip.get_model_config("ViT-B-16"), "preprocess_cfg": {"resize_mode": "squash"}}
    (folder / "clip/open_clip_config.json").write_text(json.dumps(config))
    for name, architecture in CNNS.items():
        model = timm.create_model(architecture).to(device)
        # Gives batch norms usable statistics.
        torch.optim.swa_utils.update_bn([torch.randn(8, 3, 224, 224)], model, device)
        save_for_hf(model.cpu(), folder / name, safe_serialization=True)


class Files(torch.utils.data.Dataset):
    def __init__(self, paths, transform):
        self.paths, self.transform = paths, transform

    def __len__(self):
        return len(self.paths)

    def __getitem__(self, index):
        return self.transform(Image.open(self.paths[index]).convert("RGB"))


def baseline(folder, names, paths, device):
    """An autocast DataLoader loop for each encoder, with a worker on every core and pinned memory."""
    for name in names:
        if name == "clip":
            model, _, transform = open_clip.create_model_and_transforms(f"local-dir:{folder / name}")
            model = model.visual
        else:
            model = timm.create_model(f"local-dir:{folder / name}", pretrained=True, num_classes=0)
            transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
        model = model.to(device).eval().to(memory_format=torch.channels_last)
        files = Files(paths, transform)
        loader = torch.utils.data.DataLoader(files, 128, num_workers=usable_cores() - 1, pin_memory=device == "cuda")
        with torch.inference_mode(), torch.autocast(device):
            found = [model(batch.to(device, non_blocking=True)).half() for batch in loader]
        np.save(folder / f"{name}.npy", torch.cat(found).cpu().numpy())


def timed(work, *arguments, **settings):
    started = time.perf_counter()
    work(*arguments, **settings)
    return time.perf_counter() - started


def check_agreement(folder, table, encoders, device):
    """Half precision on the device against float32 on the CPU."""
    half = "fp16" if device == "cuda" else "bf16"
    featurize(table, encoders, device=device, precision=half, cache=folder / "half")
    featurize(table, encoders, device="cpu", precision="fp32", cache=folder / "full")
    rough, exact = (load_vectors(table, "+".join(encoders), split="val", cache=folder / c) for c in ("half", "full"))
    for name, columns in rough.columns.items():
        cosines = torch.cosine_similarity(torch.tensor(rough.X[:, columns]), torch.tensor(exact.X[:, columns]))
        print(f"{name}: least cosine of {half} on {device} with fp32 on the CPU {cosines.min():.5f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", type=int, nargs="?", default=40_000)
    parser.add_argument("--device", default="cuda", choices=["cuda", "cpu"], help="cpu only rehearses this script.")
    arguments = parser.parse_args()
    count, device = arguments.images, arguments.device
    print(describe_device(choose_device(device)), f"with {usable_cores()} cores, {count} images")
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        write_checkpoints(folder, device)
        table, paths = photographs(folder / "data", count)
        few, few_paths = photographs(folder / "few", min(count, 64))
        encoders = {name: f"{name}:{folder / name}" for name in ("clip", *CNNS)}
        baseline(folder, list(encoders), few_paths, device)  # So that neither side pays for starting the device.
        check_agreement(folder, few, list(encoders.values()), device)
        for names in (["clip"], list(encoders)):
            chosen = [encoders[name] for name in names]
            ours = timed(featurize, table, chosen, cache=folder / f"cache{len(names)}", device=device)
            theirs = timed(baseline, folder, names, paths, device)
            speed = f"{ours:.1f} s ({count / ours:.0f} images/s)"
            print(f"{'+'.join(names)}: {speed} against {theirs:.1f} s, {theirs / ours:.2f}x", flush=True)
    print("The targets are 2x, and 5,000 images/s for clip (ViT-B/16) on an H100.")


if __name__ == "__main__":
    main()
