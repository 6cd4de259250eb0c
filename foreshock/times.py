"""Between the microseconds that the models count in and the times that people see."""

from datetime import UTC, datetime, timedelta

_EPOCH = datetime.fromtimestamp(0, UTC)
_MICROSECOND = timedelta(microseconds=1)


def moment(at_us: int) -> datetime:
    return _EPOCH + at_us * _MICROSECOND


def moment_if_any(at_us: int | None) -> datetime | None:
    return moment(at_us) if at_us else None


def microseconds(at: datetime) -> int:
    return (at - _EPOCH) // _MICROSECOND
