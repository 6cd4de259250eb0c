"""The rows of the printed table."""

from typing import NamedTuple

HEADING = "| Path | Foreshock | Beside | Ratio |\n|---|---|---|---|"


class Row(NamedTuple):
    path: str
    ours: str
    beside: str = ""
    ratio: str = ""

    def __str__(self):
        return f"| {' | '.join(self)} |"


def rate(per_second):
    return f"{per_second:,.0f} a second" if per_second >= 100 else f"{per_second:.1f} a second"


def times(ratio):
    return f"{ratio:,.0f}x" if ratio >= 20 else f"{ratio:.1f}x"


def race(path, ours, peer, theirs):
    """Two rates and their ratio."""
    return Row(path, rate(ours), f"{peer}: {rate(theirs)}", times(ours / theirs))
