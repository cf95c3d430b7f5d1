"""Telling whether an example has the answer or the vector that it had in training."""

import numpy as np

_BASE = 0x9E3779B97F4A7C15
_BLANK = -1e30


def row_hashes(matrix: np.ndarray) -> np.ndarray:
    """(rows,) int64 from (rows, width): a polynomial in the numbers' bits, which wraps around."""
    bits = np.nan_to_num(matrix.astype(np.float32), nan=_BLANK).view(np.uint32)
    return (bits @ np.cumprod(np.full(matrix.shape[1], _BASE, np.uint64))).view(np.int64)
