"""Standardising cached vectors and keeping their principal components."""

import zlib

import numpy as np
import torch

from ..artifacts.arrays import State
from .features import Block, Features

SMALL_WIDTH = 16
"""Up to this many columns are single numbers, not a vector."""
_SAMPLE = 8192


def principal_axes(centred: np.ndarray, count: int) -> np.ndarray:
    values = torch.from_numpy(centred)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        return torch.svd_lowrank(values.T @ values, q=min(count + 16, values.shape[1]), niter=3)[0][:, :count].numpy()


def sample_rows(block: Block, rows: np.ndarray, count: int) -> np.ndarray:
    """Examples among `rows` with different inputs, evenly spread."""
    places, first = np.unique(block.index[rows], return_index=True)
    distinct = rows[first[places >= 0]]
    return distinct[:: len(distinct) // count + 1]


def _fit(block: Block, train: np.ndarray, reduce: int) -> State:
    """Standardises, then keeps the leading principal components at a mean variance of 1."""
    sample = block.vectors(sample_rows(block, train, _SAMPLE))
    mean, spread = sample.mean(0), sample.std(0)
    # A floor, so that a unit which hardly ever fires is not blown up.
    floor = 1e-3 if len(mean) <= SMALL_WIDTH else 0.1
    scale = 1 / (np.maximum(spread, floor * spread.mean()) if spread.any() else np.ones_like(spread))
    if not reduce or len(mean) <= max(reduce, SMALL_WIDTH):
        return {"mean": mean, "scale": scale}
    standard = (sample - mean) * scale
    axes = principal_axes(standard, max(1, min(reduce, len(sample) - 1)))
    return {"mean": mean, "axes": scale[:, None] * axes / max(float((standard @ axes).std()), 1e-6)}


def _apply(block: Block, state: State) -> np.ndarray:
    width = state["axes"].shape[1] if "axes" in state else len(state["mean"])
    values, start = np.zeros((len(block.keys) + 1, width), np.float32 if len(block.keys) < 2**17 else np.float16), 0
    for chunk in block.chunks():
        centred = chunk - state["mean"]
        values[start : start + len(chunk)] = centred @ state["axes"] if "axes" in state else centred * state["scale"]
        start += len(chunk)
    return values


def checksums(state: State) -> tuple[int, ...]:
    return tuple(zlib.crc32(array.tobytes()) for array in state.values())


def fit_projection(features: Features, block: Block, reduce: int) -> State:
    """It uses no labels, so every fold and run shares it."""
    return features.remember(("projection", block.id, reduce), lambda: _fit(block, features.data.rows("train"), reduce))


def project(features: Features, block: Block, state: State) -> np.ndarray:
    """One row for each distinct input, and a last one of zeros for absence."""
    return features.remember(("projected", block.id, checksums(state)), lambda: _apply(block, state))
