"""OFA's tables of relative positions. Positions act only as attention biases."""

import math
from functools import cache

import torch

TOKENS = 1024
GRID = 42
TOKEN_BUCKETS = 511
IMAGE_BUCKETS = (2 * GRID - 1) ** 2 + 3
_EXACT = 128


@cache
def token_buckets() -> torch.Tensor:
    """Distances up to 128 have a bucket each; longer ones share buckets on a log scale."""
    offset = torch.arange(TOKENS)[:, None] - torch.arange(TOKENS)
    distance = offset.abs().double()
    far = _EXACT + torch.ceil(torch.log(distance / _EXACT) / math.log((TOKENS - 1) / _EXACT) * (_EXACT - 1))
    return TOKEN_BUCKETS // 2 + offset.sign() * torch.where(distance <= _EXACT, distance, far).long()


@cache
def image_buckets() -> torch.Tensor:
    """By query and key position. Position 0 is special, with three buckets of its own."""
    row, column = torch.arange(GRID**2) // GRID, torch.arange(GRID**2) % GRID
    buckets = torch.full((GRID**2 + 1, GRID**2 + 1), IMAGE_BUCKETS - 1)
    buckets[1:, 1:] = (2 * GRID - 1) * (row[:, None] - row + GRID - 1) + column[:, None] - column + GRID - 1
    buckets[0, 1:], buckets[1:, 0] = IMAGE_BUCKETS - 3, IMAGE_BUCKETS - 2
    return buckets


def patch_positions(height: int, width: int) -> torch.Tensor:
    return (1 + GRID * torch.arange(height)[:, None] + torch.arange(width)).flatten()
