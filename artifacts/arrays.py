"""A model's state as named arrays, which safetensors stores without running any code."""

import json
from typing import Any

import numpy as np

State = dict[str, np.ndarray]


def pack(value: object) -> np.ndarray:
    return np.frombuffer(json.dumps(value).encode(), np.uint8)


def unpack(array: np.ndarray) -> Any:
    return json.loads(array.tobytes())


def nest(prefix: str, state: State) -> State:
    return {f"{prefix}/{name}": array for name, array in state.items()}


def under(prefix: str, state: State) -> State:
    return {name.removeprefix(f"{prefix}/"): array for name, array in state.items() if name.startswith(f"{prefix}/")}
