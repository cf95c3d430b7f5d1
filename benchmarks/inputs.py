"""Seeded inputs for the benchmarks."""

import io

import numpy as np
from PIL import Image, ImageDraw, ImageFont


def photographs(folder, count):
    """Distinct JPEG files of a meme's usual size (about 500 pixels a side, 50 kB), and a table that lists them."""
    folder.mkdir(parents=True)
    random, originals = np.random.default_rng(0), []
    for _ in range(min(count, 256)):
        size = tuple(random.integers(400, 640, 2).tolist())
        layers = [
            Image.fromarray(random.integers(256, size=(side, side, 3), dtype=np.uint8)).resize(size)
            for side in (6, 160)
        ]
        image = Image.blend(*layers, 0.25)
        ImageDraw.Draw(image).text((20, 20), "A CAPTION ON TOP", "white", ImageFont.load_default(40))
        image.save(content := io.BytesIO(), "JPEG", quality=85)
        originals.append(content.getvalue())
    paths = [folder / f"{index}.jpg" for index in range(count)]
    for index, path in enumerate(paths):
        # Bytes after the end marker make each file distinct, and cost a decoder nothing.
        path.write_bytes(originals[index % len(originals)] + str(index).encode())
    (folder / "val.csv").write_text("image,label\n" + "".join(f"{path.name},x\n" for path in paths))
    return folder / "val.csv", paths
