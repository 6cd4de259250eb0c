"""All that is kept about one app's events, apart from its devices' histories."""

from collections.abc import Sequence

from msgspec import Struct, field

from models.alerts.kinds import EventDetectors
from models.alerts.lifecycle import OpenAlerts
from models.detectors.quality_drop.watch import PlatformStatus


class Totals(Struct):
    devices: int = 0
    installs: int = 0
    updates: int = 0
    uninstalls: int = 0
    sd_u: int = 0
    du: int = 0
    ud: int = 0

    def add(self, counts: Sequence[int]) -> None:
        """Add counts in the order of `activity.COUNTS`."""
        installs, updates, uninstalls, new_devices, sd_u, du, ud = counts
        self.devices += new_devices
        self.installs += installs
        self.updates += updates
        self.uninstalls += uninstalls
        self.sd_u += sd_u
        self.du += du
        self.ud += ud


class EventState(EventDetectors):
    #: The time of the newest accepted event, or 0 before any.
    clock_us: int = 0
    #: The same for each lane that has carried the app's events.
    lane_clocks_us: dict[str, int] = {}
    totals: Totals = field(default_factory=Totals)
    alerts: OpenAlerts = field(default_factory=OpenAlerts)
    #: How often each pattern has occurred, by its index in `models.events.sequences.PATTERNS`. Zeros are left out.
    patterns: dict[int, int] = {}
    #: The platforms seen, in the order that release codes refer to.
    platforms: list[str] = []
    #: False if the last uninstall had an id that a reinstall replaces. UD is then no data.
    sees_reinstalls: bool = True

    @property
    def records(self) -> int:
        return self.totals.installs + self.totals.updates + self.totals.uninstalls

    def quality(self) -> list[PlatformStatus]:
        """For each platform: whether the detector is watching or still learning, until when, and its baselines."""
        return self.watch.statuses(self.platforms, self.clock_us)
