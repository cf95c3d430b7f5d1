"""Batching matrices of different heights."""

from collections.abc import Sequence

import numpy as np
import torch


def pad_sequences(entries: Sequence[np.ndarray | None], width: int) -> tuple[torch.Tensor, torch.Tensor]:
    """Float32 values and the mask of real positions. None is a sequence of no positions, and a vector one of one."""
    entries = [None if entry is None else np.atleast_2d(entry) for entry in entries]
    lengths = np.array([0 if entry is None else len(entry) for entry in entries])
    values = np.zeros((len(entries), max(lengths.max(), 1), width), np.float16)
    for row, entry in enumerate(entries):
        if entry is not None:
            values[row, : len(entry)] = entry
    return torch.from_numpy(values).float(), torch.from_numpy(np.arange(values.shape[1]) < lengths[:, None])
