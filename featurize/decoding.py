"""Decoding each image once for all encoders, while the models compute."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch
from PIL import Image
from torch.utils.data import DataLoader

from ..support.errors import MemeError
from ..support.images import UnreadableImageError, decode_image, image_key, read_image_bytes

Transform = Callable[[Image.Image], torch.Tensor]
Batch = tuple[int, list[tuple[list[bytes], Any]], dict[bytes, str]]
"""How many files it covers; keys and pixels for each encoder; why the other files could not be read."""

_PROCESSES_FROM_IMAGES = 1024


class _Batches(torch.utils.data.Dataset):
    def __init__(self, files: dict[bytes, str], wants: Sequence[tuple[Transform, set[bytes]]], size: int) -> None:
        self.files, self.wants, self.size = list(files.items()), wants, size

    def __len__(self) -> int:
        return -(-len(self.files) // self.size)

    def __getitem__(self, index: int) -> Batch:
        files = self.files[index * self.size : (index + 1) * self.size]
        faults: dict[bytes, str] = {}
        pixels: dict[Transform, dict[bytes, torch.Tensor]] = {transform: {} for transform, _ in self.wants}
        for key, path in files:
            try:
                content = read_image_bytes(path)
                if image_key(content) != key:
                    raise MemeError(f"{path} changed while it was being encoded. Run the command again.")
                image = decode_image(content)
            except UnreadableImageError as error:
                faults[key] = str(error)
                continue
            for transform in {transform for transform, keys in self.wants if key in keys}:
                pixels[transform][key] = transform(image)
        stacked: dict[object, Any] = {}
        batches = []
        for transform, wanted in self.wants:
            keys = tuple(key for key in pixels[transform] if key in wanted)
            if (transform, keys) not in stacked:
                images = [pixels[transform][key] for key in keys]
                stacked[transform, keys] = torch.stack(images) if len({i.shape for i in images}) == 1 else images
            batches.append((list(keys), stacked[transform, keys]))
        return len(files), batches, faults


def decoded_batches(
    files: dict[bytes, str], wants: Sequence[tuple[Transform, set[bytes]]], size: int, device: torch.device
) -> Iterator[Batch]:
    batches = _Batches(files, wants, size)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if device.type == "cuda" and len(files) >= _PROCESSES_FROM_IMAGES:
        workers = max(1, min(cores - 1, len(batches)))
        yield from DataLoader(batches, batch_size=None, num_workers=workers, pin_memory=True, collate_fn=tuple)
        return
    ahead = min(cores, 8)
    with ThreadPoolExecutor(1 if device.type == "cpu" and cores < 8 else ahead) as pool:
        running = deque(pool.submit(batches.__getitem__, index) for index in range(min(ahead, len(batches))))
        for index in range(len(batches)):
            if index + ahead < len(batches):
                running.append(pool.submit(batches.__getitem__, index + ahead))
            yield running.popleft().result()
