"""How far a feed has come. A feed is one app's events on one platform, or its reviews in one store.

A watermark follows the bulk of its feed's records. The test is on each record's lag, from its own time to its receipt:
one whose lag is far under the median of the records before it is dated wrongly, and moves nothing.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from numpy.lib.stride_tricks import sliding_window_view

from models.events.arrays import Ints, stable_order
from models.time import DAY_US, MINUTE_US

#: The receipt of a record in a replay, which may be dated at any time. It lies after every valid time.
NO_RECEIPT_US = 400_000 * DAY_US

_LAG = np.dtype("<i4")
# Fills a young feed's window, and sorts after every lag.
_FILLER, _NO_LAG = b"\x7f", 0x7F7F7F7F
_MAX_DELAY_US = DAY_US


class Tolerance(NamedTuple):
    """Among the last `records` lags, one may be under the median by `minutes`, plus `spreads` times their spread."""

    records: int
    minutes: int
    spreads: int


class Watermark(Struct, array_like=True, gc=False):
    #: By the feed's own clock, which passes the time of receipt only if most of its records do.
    at_us: int = 0
    #: Of its last records, in minutes.
    lags: bytes = b""

    @property
    def delay_us(self) -> int:
        """How long a record takes to be published, at the least."""
        return int(np.frombuffer(self.lags, _LAG).clip(0).min(initial=_MAX_DELAY_US // MINUTE_US)) * MINUTE_US


def trusted_times(
    watermarks: Sequence[Watermark], feed: Ints, at_us: Ints, received_at_us: Ints, tolerance: Tolerance, backfill: bool
) -> Ints:
    """How far each record, in order of arrival, shows its feed to have come: 0 if it is dated wrongly.

    `feed` is an index into `watermarks`. Their lags are brought up to date; moving them is left to the caller.
    The lags of a `backfill` say nothing of the live records after it, and are not kept.
    """
    if not len(feed):
        return at_us
    order, kept = stable_order(feed), tolerance.records - 1
    lag = (received_at_us // MINUTE_US - at_us // MINUTE_US)[order]

    # Each feed's stored lags and then its new ones, end to end.
    stored = b"".join(watermark.lags.rjust(kept * _LAG.itemsize, _FILLER) for watermark in watermarks)
    ends = np.cumsum(np.bincount(feed, minlength=len(watermarks)) + kept)
    places = np.arange(len(feed)) + (feed[order] + 1) * kept
    lags, is_stored = np.empty(ends[-1], _LAG), np.ones(ends[-1], np.bool_)
    is_stored[places] = False
    lags[places], lags[is_stored] = lag, np.frombuffer(stored, _LAG)
    known = np.concatenate([[0], np.cumsum(lags != _NO_LAG)])
    packed, sizes = lags.tobytes(), (known[ends] - known[ends - kept]) * (not backfill)
    for watermark, end, size in zip(watermarks, ends.tolist(), sizes.tolist(), strict=True):
        watermark.lags = packed[(end - size) * _LAG.itemsize : end * _LAG.itemsize]

    windows = sliding_window_view(lags, tolerance.records)[places - kept]
    windows.sort()
    size, rows = known[places + 1] - known[places - kept], np.arange(len(feed))
    middle = (size - 1) // 2
    median = windows[rows, middle].astype(np.int64)
    spread = windows[rows, np.minimum(middle + np.maximum(size // 4, 2), size - 1)] - median
    # A record with only a date is a whole day after the one before it.
    slack = np.where(at_us[order] % DAY_US, tolerance.minutes, DAY_US // MINUTE_US + tolerance.minutes)
    is_trusted = lag >= median - slack - tolerance.spreads * spread
    ahead_us = np.where(size > tolerance.records // 2, -median.clip(None, 0), 0) * MINUTE_US

    trusted_us = np.empty_like(at_us)
    trusted_us[order] = np.minimum(at_us[order], received_at_us[order] + ahead_us) * is_trusted
    return trusted_us
