"""Notes and progress. Both go to standard error, so standard output holds results alone."""

import sys
from functools import cache

from tqdm import tqdm


def say(message: str) -> None:
    tqdm.write(message, file=sys.stderr)


@cache
def say_once(message: str) -> None:
    say(message)


def agrees(question: str) -> bool:
    """Asks at the terminal. Where nobody is there to answer, the answer is no."""
    if sys.stdin is None or not sys.stdin.isatty():
        return False
    print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def progress(label: str, total: int, unit: str, quiet: bool = False) -> tqdm:
    # A log file gets a line every half minute, a terminal a live bar.
    interval = 0.2 if sys.stderr.isatty() else 30
    return tqdm(desc=label, total=total, unit=unit, mininterval=interval, maxinterval=60, smoothing=0.1, disable=quiet)


def format_bytes(count: float) -> str:
    return tqdm.format_sizeof(count, "B")


def format_wait(seconds: float) -> str:
    minutes = round(seconds / 60)
    if seconds < 45:
        return "under a minute"
    if minutes == 1:
        return "about a minute"
    if minutes < 120:
        return f"about {minutes} minutes"
    return f"about {round(minutes / 60):,} hours"
