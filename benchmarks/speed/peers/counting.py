"""The SD-U count of the stream processors: a device's first action is an install, and its second a quick uninstall."""

import json
import time
from datetime import datetime

_DAY_S = 86_400
_DECIDED = 0


class Count:
    """The clock runs from the first event to the last, so that starting and joining the group cost a peer nothing."""

    def __init__(self, events):
        self.events, self.seen, self.sd_u = events, 0, 0
        self._started = self._ended = 0

    @property
    def is_done(self):
        return self.seen == self.events

    def add(self, event, state):
        """`state` is the device's own, None at first. Return its next one, or None if it stays."""
        self._started = self._started or time.perf_counter()
        self.seen += 1
        if self.is_done:
            self._ended = time.perf_counter()
        if state == _DECIDED:
            return None
        at_s = datetime.fromisoformat(event["at"]).timestamp()
        if state is None:
            return at_s if event["action"] == "install" else _DECIDED
        self.sd_u += event["action"] == "uninstall" and at_s - state < _DAY_S
        return _DECIDED

    def __str__(self):
        return json.dumps({"per_second": self.seen / (self._ended - self._started), "sd_u": self.sd_u})
