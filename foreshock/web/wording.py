"""Figures and times as people read them. All times are UTC."""

from datetime import datetime, timedelta

from models.detectors.review_spike.findings import duration
from models.time import SECOND_US


def number(value: float) -> str:
    """
    >>> [number(value) for value in (12345, 31.5, 3.04, 0.27)]
    ['12,345', '32', '3', '0.3']
    """
    return f"{value:,.0f}" if abs(value) >= 10 else f"{round(value, 1):g}"


def percent(share: float) -> str:
    """
    >>> [percent(share) for share in (0.314, 0.0266, 0.0002, 0)]
    ['31%', '2.7%', '<0.1%', '0%']
    """
    return "<0.1%" if 0 < share < 0.0005 else f"{number(100 * share)}%"


def counted(count: float, noun: str) -> str:
    return f"{number(count)} {noun}{'' if number(count) == '1' else 's'}"


def day(at: datetime) -> str:
    return f"{at.day} {at:%b %Y}"


def minute(at: datetime) -> str:
    return f"{day(at)}, {at:%H:%M} UTC"


def span(length: timedelta | float) -> str:
    seconds = length.total_seconds() if isinstance(length, timedelta) else length
    return duration(round(seconds) * SECOND_US)


def ago(at: datetime, now: datetime) -> str:
    if now - at > timedelta(days=30) or at - now > timedelta(minutes=1):
        return day(at)
    return f"{span(now - at)} ago" if now - at >= timedelta(minutes=1) else "just now"


def step(seconds: int) -> str:
    """
    >>> [step(hours * 3600) for hours in (1, 3, 24, 168)]
    ['hour', '3 h', 'day', '7 days']
    """
    return {3_600: "hour", 86_400: "day"}.get(seconds) or duration(seconds * SECOND_US)
