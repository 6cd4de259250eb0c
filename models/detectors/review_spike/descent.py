"""Notice reviews that come newest first, where a rise arrives before the baseline that shows it."""

from msgspec import Struct

# Fewer days could fall in this order by chance, and would then be far from complete. More add nothing to a baseline.
_DAYS = range(7, 31)


class Descent(Struct, array_like=True, gc=False):
    oldest_day: int = 0
    #: How many days have been completed since it left the present. None if it began elsewhere.
    days: int | None = None

    def completes_day(self, day: int, is_fresh: bool) -> bool:
        """Whether a review of this day shows a baseline's worth of later days to be complete."""
        if day > self.oldest_day + 1:
            self.oldest_day, self.days = day, 0 if is_fresh else None
        elif day < self.oldest_day:
            self.oldest_day = day
            if self.days is not None:
                self.days += 1
                return self.days in _DAYS
        return False
