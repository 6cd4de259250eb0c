"""Deliver the outbox: each destination in order, at least once, and apart from the others."""

import asyncio
import logging
import secrets
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress

from foreshock.errors import ForeshockError
from models.time import SECOND_US
from streams.clock import now_us
from streams.records import Reject
from streams.store import Store, StoreUnavailable, outbox, rejects
from streams.store.outbox import DestinationHealth, Message

log = logging.getLogger(__name__)

#: Among the rejects, the source of a message that was refused is this and the destination's name.
REFUSED_BY = "to "

# Longer than a send may take, and short enough that a dead worker's messages soon go out.
_LEASE_US = 15 * SECOND_US
# Other processes' messages wake nobody here, so the outbox is also polled.
_POLL_S = 0.1
_BROKEN_PAUSE_S = 900
_PATIENCE_S = 60


class Busy(ForeshockError):
    """The destination has said when to come back."""

    def __init__(self, message: str, retry_after_s: float) -> None:
        super().__init__(message)
        self.retry_after_s = retry_after_s


class Broken(ForeshockError):
    """The destination will take no message until its settings are mended. The messages wait."""


class Refused(ForeshockError):
    """The destination will never take this message. It is kept among the rejects, and the next one goes."""


class Destination(ABC):
    #: Shown in logs, pages and metrics, so it holds no secret.
    name: str
    #: Changes with the destination's address or key.
    fingerprint = ""
    batch_size = 1
    longest_pause_s = 60
    #: How often `remind` is due, for a destination that forgets what it was told.
    remind_every_s: float | None = None

    @abstractmethod
    async def send(self, messages: Sequence[Message]) -> None:
        """Return once all are accepted. Any ForeshockError but the three above is tried again, with back-off."""

    async def remind(self, store: Store) -> None:
        raise NotImplementedError


class Courier:
    """Serves one destination while it holds that destination's lease. Back-off is stored, so it outlasts a restart."""

    def __init__(self, store: Store, destination: Destination) -> None:
        self.destination = destination
        self.failures = 0
        self._store = store
        self._holder = secrets.token_hex(8)
        self._health = DestinationHealth(destination.name)
        self._renew_at_us = 0
        self._remind_at_s = 0.0
        self._woken = asyncio.Event()

    def wake(self) -> None:
        self._woken.set()

    async def run(self) -> None:
        try:
            while True:
                self._woken.clear()
                try:
                    if await self._step():
                        continue
                except StoreUnavailable:
                    await asyncio.sleep(1)
                with suppress(TimeoutError):
                    async with asyncio.timeout(_POLL_S):
                        await self._woken.wait()
        finally:
            if self._renew_at_us:
                with suppress(StoreUnavailable), self._store.transaction() as db:
                    outbox.release_leases(db, self._holder)

    async def drain(self, patience_s: float) -> DestinationHealth:
        """Deliver until nothing waits, or the destination is broken or has failed for too long."""
        while True:
            if await self._step():
                continue
            health = self._health
            if not health.failing_since_us or health.is_broken:
                return health
            if health.retry_at_us - health.failing_since_us > patience_s * SECOND_US:
                return health
            await asyncio.sleep(_POLL_S)

    async def _step(self) -> bool:
        """Try the next messages, or a reminder, and say whether there was anything to try."""
        every_s = self.destination.remind_every_s
        is_reminder_due = every_s is not None and time.monotonic() >= self._remind_at_s
        messages = await asyncio.to_thread(self._claim, is_reminder_due)
        if messages is None:
            return False
        try:
            if messages:
                await self.destination.send(messages)
            else:
                await self.destination.remind(self._store)
                self._remind_at_s = time.monotonic() + (every_s or 0)
        except StoreUnavailable:
            raise
        except ForeshockError as error:
            self.failures += 1
            log.warning("delivery to %s failed: %s", self.destination.name, error)
            await asyncio.to_thread(self._note_failure, messages, error)
        else:
            await asyncio.to_thread(self._note_success, messages)
        return True

    def _claim(self, is_reminder_due: bool) -> list[Message] | None:
        """None if there is nothing to do yet, or if it is another worker's to do."""
        name, now = self.destination.name, now_us()
        if now >= self._renew_at_us:
            with self._store.reading() as db:
                if not is_reminder_due and not outbox.waiting(db, name, 1):
                    return None
            with self._store.transaction() as db:
                if not outbox.take_lease(db, name, self._holder, now, now + _LEASE_US):
                    return None
                self._health = outbox.health_of(db, name)
            self._renew_at_us = now + _LEASE_US // 5
        if now < self._health.retry_at_us:
            return None
        with self._store.reading() as db:
            messages = outbox.waiting(db, name, self.destination.batch_size)
        return messages if messages or is_reminder_due else None

    def _note_success(self, messages: Sequence[Message]) -> None:
        delivered_at_us = now_us() if messages else self._health.last_delivered_at_us
        self._health = DestinationHealth(
            self._health.name,
            0,
            delivered_at_us,
            given_up=self._health.given_up,
            fingerprint=self.destination.fingerprint,
        )
        with self._store.transaction() as db:
            outbox.remove(db, messages)
            outbox.save_health(db, self._health)

    def _note_failure(self, messages: Sequence[Message], error: ForeshockError) -> None:
        health, now = self._health, now_us()
        health.error, health.is_broken = str(error), isinstance(error, Broken)
        with self._store.transaction() as db:
            if isinstance(error, Refused) and messages:
                kept = [Reject(REFUSED_BY + health.name, m.id, health.error, m.payload.decode()) for m in messages]
                rejects.save(db, kept, now)
                outbox.remove(db, messages)
                health.given_up += len(messages)
                health.failing_since_us, health.failures_in_a_row = None, 0
            else:
                health.failing_since_us = health.failing_since_us or now
                health.retry_at_us = now + int(self._pause_s(error) * SECOND_US)
                health.failures_in_a_row += 1
            outbox.save_health(db, health)

    def _pause_s(self, error: ForeshockError) -> float:
        if isinstance(error, Broken):
            return _BROKEN_PAUSE_S
        backed_off_s = min(2.0 ** min(self._health.failures_in_a_row, 16), self.destination.longest_pause_s)
        return max(backed_off_s, error.retry_after_s) if isinstance(error, Busy) else backed_off_s


def deliver_all(store: Store, destinations: Sequence[Destination]) -> int:
    """Wait until the outbox is empty, and return how many messages it held. Any that does not arrive is an error."""

    async def drain() -> None:
        await asyncio.gather(*(Courier(store, destination).drain(_PATIENCE_S) for destination in destinations))

    with store.reading() as db:
        messages = sum(outbox.backlog(db).values())
    asyncio.run(drain())
    with store.reading() as db:
        for health in outbox.health(db):
            if undelivered := health.waiting + health.given_up:
                cause = health.error or "it refused them"
                raise ForeshockError(f"{undelivered:,} messages did not reach {health.name}: {cause}")
    return messages
