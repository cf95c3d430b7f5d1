"""Decoding each image once for all encoders, while the models compute."""

from collections import deque
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from PIL import Image

from ...support.images import UnreadableImageError
from ...support.workers import Processes, Threads, can_fork
from ..encoders.image_inputs import decode_unchanged

Transform = Callable[[Image.Image], torch.Tensor]
File = tuple[bytes, str | bytes]
"""An image's key, and its path or its bytes."""

BYTES_IN_FLIGHT = 2**30
"""Decoded pixels that wait for the models, give or take one image for each worker."""
_PROCESSES_FROM_IMAGES = 1024
_MOST_PROCESSES = 24
_MOST_THREADS = 8


class Request(NamedTuple):
    """The images that one encoder needs, and how it prepares them."""

    transform: Transform
    keys: set[bytes]


@dataclass
class Batch:
    """One step's inputs, for each of the encoders that share the step."""

    count: int = 0
    """How many distinct inputs it covers, the unreadable ones included."""
    keys: list[list[bytes]] = field(default_factory=list)
    inputs: list[Any] = field(default_factory=list)
    """Images are one (keys, ...) array, or a list of arrays where their shapes differ."""
    unreadable: dict[bytes, str] = field(default_factory=dict)


def decoded_batches(
    files: Sequence[File], requests: Sequence[Request], size: int, device: torch.device, cores: int
) -> Generator[Batch]:
    """Batches of `size` files, or fewer where their pixels are large."""
    in_processes = device.type == "cuda" and len(files) >= _PROCESSES_FROM_IMAGES and can_fork()
    if in_processes:
        count = min(max(cores - 1, 1), _MOST_PROCESSES)
    elif device.type == "cpu" and cores < _MOST_THREADS:
        count = 1  # The model needs the cores more.
    else:
        count = min(cores, _MOST_THREADS)
    ahead = count + 1
    batch_bytes = BYTES_IN_FLIGHT // ahead
    decode = partial(_decode, requests=requests, most_bytes=batch_bytes)
    if in_processes:
        # Twice the room, since the image that fills a batch goes past its limit. Untouched pages cost nothing.
        workers = Processes(decode, count, ahead, 2 * batch_bytes, prepare=partial(torch.set_num_threads, 1))
    else:
        workers = Threads(decode, count)

    waiting = deque(files)
    submitted: deque[list[File]] = deque()
    with closing(workers):
        while waiting or submitted:
            while waiting and len(submitted) < ahead:
                submitted.append([waiting.popleft() for _ in range(min(size, len(waiting)))])
                workers.submit(submitted[-1])
            batch = workers.next_result()
            left_over = submitted.popleft()[batch.count :]
            waiting.extendleft(reversed(left_over))
            batch.inputs = [_as_tensors(pixels, device) for pixels in batch.inputs]
            yield batch


def _decode(files: Sequence[File], requests: Sequence[Request], most_bytes: int) -> Batch:
    """Stops before the end of `files` once it has made `most_bytes` of pixels."""
    batch = Batch()
    pixels: dict[tuple[Transform, bytes], np.ndarray] = {}
    made_bytes = 0
    for key, source in files:
        if made_bytes >= most_bytes:
            break
        batch.count += 1
        try:
            image = decode_unchanged(key, source)
        except UnreadableImageError as error:
            batch.unreadable[key] = str(error)
            continue
        for transform in (request.transform for request in requests if key in request.keys):
            if (transform, key) not in pixels:
                pixels[transform, key] = np.ascontiguousarray(transform(image).numpy())
            made_bytes += pixels[transform, key].nbytes

    for transform, wanted in requests:
        keys = [key for key, _ in files if key in wanted and (transform, key) in pixels]
        images = [pixels[transform, key] for key in keys]
        one_shape = len({image.shape for image in images}) == 1
        batch.keys.append(keys)
        batch.inputs.append(np.stack(images) if one_shape else images)
    return batch


def _as_tensors(pixels: np.ndarray | list[np.ndarray], device: torch.device) -> Any:
    """A copy, since a process will use its memory again. A GPU fetches pinned memory while it computes."""
    if isinstance(pixels, list):
        return [_as_tensors(image, device) for image in pixels]
    tensor = torch.from_numpy(pixels)
    return tensor.pin_memory() if device.type == "cuda" and torch.cuda.is_available() else tensor.clone()
