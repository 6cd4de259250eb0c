"""Whether an alert is about the present, or about history that is being loaded."""

from msgspec import Struct

from models.time import DAY_US, HOUR_US, MINUTE_US, SECOND_US

_FRESH_US = 6 * HOUR_US
# Stores publish late and exports come in batches, so a feed may be this far behind and still be all that is known.
_MAX_LAG_US = 7 * DAY_US
# A stream that gains this much on the wall clock within so short a time is a backlog, whose end may yet be calm.
_GAIN_US, SETTLING_US = 10 * MINUTE_US, 10 * SECOND_US


class Freshness(Struct, omit_defaults=True):
    #: The newest event time at which the detector saw the alert's condition hold, and whether it still does.
    seen_us: int
    is_ongoing: bool = True
    #: How far the stream was behind the wall clock. None while only a backfill has fed it.
    lag_us: int | None = None
    gained_at_us: int = 0
    #: When live records first showed it going on, and for how long they have kept doing so.
    first_shown_at_us: int = 0
    shown_for_us: int = 0

    def advance(self, clock_us: int, is_ongoing: bool, received_at_us: int | None) -> None:
        """Take in a batch of the alert's stream. A backfill has no time of receipt."""
        self.is_ongoing = is_ongoing
        has_gone_on = is_ongoing and clock_us > self.seen_us
        if has_gone_on:
            self.seen_us = clock_us
        if received_at_us is None:
            return
        self.first_shown_at_us = self.first_shown_at_us or received_at_us
        if has_gone_on:
            self.shown_for_us = received_at_us - self.first_shown_at_us
        lag_us = received_at_us - clock_us
        if self.lag_us is None or lag_us <= self.lag_us - _GAIN_US:
            self.lag_us, self.gained_at_us = lag_us, received_at_us
        self.lag_us = max(self.lag_us, lag_us)

    def is_current(self, now_us: int) -> bool:
        if self.lag_us is None:
            return False
        age_us, has_settled = now_us - self.seen_us, now_us - self.gained_at_us >= SETTLING_US
        # A file of old records is sent once. A feed that is always late keeps coming.
        is_all_there_is = age_us <= _MAX_LAG_US or self.shown_for_us >= _FRESH_US
        return age_us <= _FRESH_US or (self.is_ongoing and has_settled and is_all_there_is)
