"""Notes and progress. Both go to standard error, so standard output holds results alone."""

import sys

from tqdm import tqdm


def say(message: str) -> None:
    tqdm.write(message, file=sys.stderr)


def progress(label: str, total: int, unit: str) -> tqdm:
    # A log file gets a line every half minute, a terminal a live bar.
    interval = 0.2 if sys.stderr.isatty() else 30
    return tqdm(desc=label, total=total, unit=unit, mininterval=interval, maxinterval=60, smoothing=0.1)


def format_bytes(count: float) -> str:
    return tqdm.format_sizeof(count, "B")
