"""Which feeds a rise comes from, so that it ends by their calm and never by their silence."""

from collections import Counter
from collections.abc import Mapping

from msgspec import Struct

from models.detectors.review_spike.spike import Spike
from models.watermarks import Watermark

_REMEMBERED = 32
# A feed with a smaller part of a rise's complaints only has its everyday ones.
_GOOD_PART, _FEWEST = 0.2, 2


class ComplaintFeeds(Struct, array_like=True):
    #: The feed of each of the last complaints. A backfill is none, as nothing more will come by it.
    last: list[str | None] = []

    def add(self, feed: str | None) -> None:
        self.last.append(feed)
        del self.last[:-_REMEMBERED]

    def charge(self, spike: Spike, complaints: int) -> None:
        """Add the feeds behind the last so many complaints to a spike's own."""
        newest = self.last[-max(complaints, 1) :]
        for feed, count in Counter(newest).items():
            if feed is not None and feed not in spike.feeds and count >= max(_FEWEST, _GOOD_PART * len(newest)):
                spike.feeds.append(feed)


def slowest_feed(spike: Spike, watermarks: Mapping[str, Watermark], clock_us: int) -> tuple[int, str]:
    """How far all of a spike's feeds have come, and the one that is furthest behind."""
    return min(((watermarks[feed].at_us, feed) for feed in spike.feeds), default=(clock_us, ""))
