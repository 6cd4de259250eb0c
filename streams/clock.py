"""The one place that reads the wall clock. It dates receipts and leases; the models see only event time."""

import time


def now_us() -> int:
    return time.time_ns() // 1_000
