"""Sizes past which input is refused. Each lies well above real use."""

IMAGE_PIXELS = 100_000_000
IMAGE_BYTES = 100 * 2**20
LINE_CHARACTERS = 16 * 2**20
NESTING_DEPTH = 32
ENTITIES_PER_MEME = 1_000
CLASSES = 1_000
UNPACKED_BYTES = 2**30
