"""The days that a column's cells name, by one clock."""

import re
from datetime import UTC, date, datetime, time, timedelta
from typing import NamedTuple

from ..support.errors import MemeError, first_few

_YEAR_FIRST = re.compile(r"\d{4}([-/.:])\d\d?\1\d\d?(?!\d)")
_YEAR_LAST = re.compile(r"(\d\d?)([-/.])(\d\d?)\2(\d{4}|\d\d)(?!\d)")
_MONTH_NAME = re.compile(r"\b(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\b.*\b(19|20)\d\d\b", re.IGNORECASE)
_UNIX_TIME = re.compile(r"(1\d{9})(\d{3}|\.\d+)?")
_TIME_AND_ZONE = re.compile(
    r"""
    (?<![\d:]) (?P<hour>\d\d?) : (?P<minute>\d\d) (?: :\d\d (?:[.,]\d+)? )? \s* (?P<half>[AaPp][Mm])? \s*
    (?: (?:UTC|GMT)? \s* (?P<sign>[+-]) (?P<hours>\d\d?) (?: :? (?P<minutes>\d\d) )? (?![\d:])
      | (?P<letters>Z|UTC|[A-Z]{2,4}T) \b )
    """,
    re.VERBOSE,
)
_NO_OFFSET = ("Z", "UTC", "GMT")


class NotADateError(ValueError):
    """Its argument is the cell."""


class _Moment(NamedTuple):
    as_written: datetime
    zone: timedelta | str | None
    """The offset from UTC, or letters such as EST, which do not tell one."""


def is_date(cell: str) -> bool:
    is_short = len(cell) < 80
    return is_short and bool(
        _YEAR_FIRST.match(cell) or _YEAR_LAST.match(cell) or _MONTH_NAME.search(cell) or _UNIX_TIME.fullmatch(cell)
    )


def days_of(cells: list[str], heading: str) -> tuple[list[date], str]:
    """Each cell's day, and the name of the time zone, if any cell gives one. Times of several zones go by UTC."""
    day_first = _is_day_first(cells, heading)
    moments = [_moment(cell, day_first) for cell in cells]
    zones = {moment.zone for moment in moments} - {None}
    names = sorted(map(_zone_name, zones))
    if len(zones) < 2 or _is_one_place(names):
        return [moment.as_written.date() for moment in moments], " and ".join(names)
    if any(isinstance(zone, str) for zone in zones):
        raise MemeError(
            f"`{heading}` mixes the time zones {first_few(names)}, and letters can stand for several zones. "
            "Write each time with its offset, as in 2020-03-14T09:30-05:00."
        )
    in_utc = [written - zone if isinstance(zone, timedelta) else written for written, zone in moments]
    return [moment.date() for moment in in_utc], "UTC"


def _zone_name(zone: timedelta | str | None) -> str:
    if not isinstance(zone, timedelta):
        return zone or ""
    hours, minutes = divmod(abs(zone) // timedelta(minutes=1), 60)
    return f"UTC{'-' if zone < timedelta() else '+'}{hours:02}:{minutes:02}" if zone else "UTC"


def _is_one_place(names: list[str]) -> bool:
    """Whether they are its winter time and its summer time, as EST and EDT or CET and CEST are."""
    return len({re.sub("[DS]?T$", "", name) for name in names}) == 1 or names == ["BST", "UTC"]


def _is_day_first(cells: list[str], heading: str) -> bool:
    found = [match for match in map(_YEAR_LAST.match, cells) if match]
    day_first = any(int(match[1]) > 12 or match[2] == "." for match in found)
    month_first = any(int(match[3]) > 12 for match in found)
    if day_first == month_first and any(int(match[1]) != int(match[3]) for match in found):
        raise MemeError(
            f"The dates in `{heading}`, such as {found[0][0]}, do not show whether the day or the month comes first. "
            "Write them as 2020-03-14."
        )
    return day_first


def _moment(cell: str, day_first: bool) -> _Moment:
    if unix := _UNIX_TIME.fullmatch(cell):
        return _Moment(datetime.fromtimestamp(int(unix[1]), UTC).replace(tzinfo=None), timedelta())
    try:
        midnight = datetime.combine(_day(cell, day_first), time())
    except (ValueError, OverflowError) as error:
        raise NotADateError(cell) from error
    # dateutil reads GMT+1 as an hour behind, and most letters as the machine's own zone or none.
    if not (clock := _TIME_AND_ZONE.search(cell)):
        return _Moment(midnight, None)
    hour = int(clock["hour"])
    if clock["half"]:
        hour = hour % 12 + (12 if clock["half"].lower() == "pm" else 0)
    written = midnight + timedelta(hours=hour, minutes=int(clock["minute"]))
    if letters := clock["letters"]:
        return _Moment(written, timedelta() if letters in _NO_OFFSET else letters)
    offset = timedelta(hours=int(clock["hours"]), minutes=int(clock["minutes"] or 0))
    return _Moment(written, -offset if clock["sign"] == "-" else offset)


def _day(cell: str, day_first: bool) -> date:
    from dateutil import parser

    if match := _YEAR_FIRST.match(cell):
        return date(*map(int, match[0].split(match[1])))
    if match := _YEAR_LAST.match(cell):
        return parser.parse(match[0], dayfirst=day_first)
    if not _MONTH_NAME.search(cell):
        raise ValueError(cell)
    # JavaScript ends with the zone's full name in brackets.
    return parser.parse(re.sub(r"\(.*\)$", "", cell), ignoretz=True, default=datetime(2000, 1, 1))
