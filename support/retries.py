"""When to ask a busy server again."""

import time
from email.utils import mktime_tz, parsedate_tz

BUSY_STATUSES = (429, 500, 502, 503, 504)
MOST_TRIES = 4
LONGEST_WAIT_SECONDS = 120


def seconds_before_retry(
    status: int,
    retry_after: str | None,
    tries: int,
    longest: float = LONGEST_WAIT_SECONDS,
    most_tries: int = MOST_TRIES,
) -> float | None:
    """The wait after `tries` requests, of which the last got `status` and that `Retry-After` header. None gives up."""
    if status not in BUSY_STATUSES or tries >= most_tries:
        return None
    header = (retry_after or "").strip()
    if header.replace(".", "", 1).isdecimal():
        seconds = float(header)
    elif date := parsedate_tz(header):
        seconds = max(0.0, mktime_tz(date) - time.time())
    else:
        seconds = 2.0 ** (tries - 1)
    return seconds if seconds <= longest else None
