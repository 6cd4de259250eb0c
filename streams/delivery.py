"""Deliver the outbox: each destination in order, at least once, and apart from the others."""

import asyncio
import logging
import secrets
from collections.abc import Sequence
from contextlib import suppress
from typing import Protocol

from encoders.errors import ForeshockError
from models.time import SECOND_US
from streams.clock import now_us
from streams.store import Store, StoreUnavailable, outbox
from streams.store.outbox import Message

log = logging.getLogger(__name__)

_LEASE_US = 15 * SECOND_US
# Other workers' messages wake nobody here, so the outbox is also polled.
_POLL_S = 0.1
_LONGEST_PAUSE_S = 60


class Destination(Protocol):
    @property
    def name(self) -> str:
        """Shown in logs and metrics, so it holds no secret."""

    @property
    def batch_size(self) -> int: ...

    async def send(self, messages: Sequence[Message]) -> None:
        """Return once all are accepted, or raise ForeshockError."""


class Courier:
    """Serves one destination while it holds that destination's lease."""

    def __init__(self, store: Store, destination: Destination) -> None:
        self.destination = destination
        self.failures = 0
        self._store = store
        self._holder = secrets.token_hex(8)
        self._renew_at_us = 0
        self._woken = asyncio.Event()

    def wake(self) -> None:
        self._woken.set()

    async def run(self) -> None:
        pause_s = 1
        try:
            while True:
                self._woken.clear()
                try:
                    delivered = await self.deliver_some()
                except ForeshockError as error:
                    self.failures += 1
                    log.warning("delivery to %s failed, next try in %d s: %s", self.destination.name, pause_s, error)
                    await asyncio.sleep(pause_s)
                    pause_s = min(2 * pause_s, _LONGEST_PAUSE_S)
                    continue
                pause_s = 1
                if not delivered:
                    with suppress(TimeoutError):
                        await asyncio.wait_for(self._woken.wait(), _POLL_S)
        finally:
            with suppress(StoreUnavailable), self._store.transaction() as db:
                outbox.release_leases(db, self._holder)

    async def deliver_some(self) -> bool:
        messages = await asyncio.to_thread(self._claim)
        if messages:
            await self.destination.send(messages)
            await asyncio.to_thread(self._remove, messages)
        return bool(messages)

    def _claim(self) -> list[Message]:
        name, now = self.destination.name, now_us()
        if now >= self._renew_at_us:
            with self._store.reading() as db:
                if not outbox.waiting(db, name, 1):
                    return []
            with self._store.transaction() as db:
                if not outbox.take_lease(db, name, self._holder, now, now + _LEASE_US):
                    return []
            self._renew_at_us = now + _LEASE_US // 4
        with self._store.reading() as db:
            return outbox.waiting(db, name, self.destination.batch_size)

    def _remove(self, messages: Sequence[Message]) -> None:
        with self._store.transaction() as db:
            outbox.remove(db, messages)
