"""Installs, updates and uninstalls from Firebase's export to BigQuery."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import closing, contextmanager
from itertools import islice
from typing import Any

import msgspec
import polars as pl
from msgspec import Struct

from models.events.actions import LATENESS_US
from models.time import DAY_US, HOUR_US, rfc3339
from streams.files.checking import check_rows
from streams.records import Batch
from streams.records.batch import ID_SCOPE
from streams.sources import config
from streams.sources.base import SourceError, Step, in_thread
from streams.sources.google import ServiceAccount
from streams.sources.http import TIMEOUT_S

# A device uploads its events about once an hour, and the export takes a while more. Each poll looks back well past
# that, and some as far as the monitor still takes events, for devices that were offline.
_OVERLAP_US = 3 * HOUR_US
_LONG_OVERLAP_US = LATENESS_US - HOUR_US
_LONG_INTERVAL_US = 6 * HOUR_US
_PAGE_ROWS = 20_000
_QUERY_TIMEOUT_S = 600
_RETRY_TIMEOUT_S = 120

# A day is in both its intraday and its daily table for a while, hence DISTINCT.
_QUERY = """
SELECT DISTINCT event_name, event_timestamp, user_pseudo_id, platform,
  app_info.id AS app_id, app_info.version AS app_version
FROM `{dataset}.events_*`
WHERE (_TABLE_SUFFIX BETWEEN '{day}' AND '99999999' OR _TABLE_SUFFIX BETWEEN 'intraday_{day}' AND 'intraday_99999999')
  AND event_name IN ('first_open', 'app_update', 'app_remove')
  AND event_timestamp >= @since_us AND user_pseudo_id IS NOT NULL
ORDER BY event_timestamp
"""


class _Position(Struct):
    polled_at_us: int
    looked_far_at_us: int


class Firebase:
    def __init__(self, settings: config.Firebase) -> None:
        self.config = settings
        self.name = f"firebase:{settings.dataset}"
        self.app_id = settings.app_id or self.name
        self.gives: tuple[str, ...] = ("app events",)
        self.store: str | None = None
        self._account = ServiceAccount(settings.key_file, "https://www.googleapis.com/auth/bigquery")

    async def poll(self, position: bytes, now_us: int) -> AsyncIterator[Step]:
        since_us, looked_far_at_us = now_us - max(self.config.history_days * DAY_US, _OVERLAP_US), now_us
        if position:
            last = msgspec.msgpack.decode(position, type=_Position)
            since_us = last.polled_at_us - _OVERLAP_US
            if now_us - last.looked_far_at_us >= _LONG_INTERVAL_US:
                since_us = last.polled_at_us - _LONG_OVERLAP_US
            else:
                looked_far_at_us = last.looked_far_at_us
        async for batch in in_thread(self._batches(since_us)):
            yield Step(batch)
        yield Step(Batch(), msgspec.msgpack.encode(_Position(now_us, looked_far_at_us)))

    async def probe(self, now_us: int) -> str:
        def dry_run() -> str:
            with self._client() as client:
                scanned_bytes = self._query(client, now_us - _OVERLAP_US, dry_run=True).total_bytes_processed
            return f"a poll would now scan {(scanned_bytes or 0) / 1e6:,.0f} MB"

        return await asyncio.to_thread(dry_run)

    def _batches(self, since_us: int) -> Iterator[Batch]:
        with self._client() as client:
            found = iter(self._query(client, since_us))
            while rows := list(islice(found, _PAGE_ROWS)):
                cells = [{name: None if value is None else str(value) for name, value in row.items()} for row in rows]
                batch = check_rows(cells, self.name, None)
                yield Batch(batch.records.with_columns(id_scope=pl.lit("install", ID_SCOPE)), batch.rejects)

    def _query(self, client: Any, since_us: int, dry_run: bool = False) -> Any:
        from google.cloud import bigquery

        # Tables are cut by the property's own date, which is at most 12 hours behind UTC.
        day = rfc3339(since_us - 12 * HOUR_US)[:10].replace("-", "")
        job = bigquery.QueryJobConfig(
            query_parameters=[bigquery.ScalarQueryParameter("since_us", "INT64", since_us)],
            maximum_bytes_billed=int(self.config.max_gigabytes * 1e9),
            dry_run=dry_run,
        )
        # The client waits for a slow query by retrying, and a query that is begun anew is billed anew.
        retry = None if dry_run else bigquery.DEFAULT_RETRY.with_timeout(_RETRY_TIMEOUT_S)
        patience = {"api_timeout": TIMEOUT_S, "wait_timeout": _QUERY_TIMEOUT_S, "retry": retry, "job_retry": None}
        query = _QUERY.format(dataset=self.config.dataset, day=day)
        return client.query_and_wait(query, job_config=job, page_size=_PAGE_ROWS, **patience)

    @contextmanager
    def _client(self) -> Iterator[Any]:
        try:
            from google.api_core.exceptions import GoogleAPIError
            from google.auth.credentials import Credentials
            from google.auth.exceptions import GoogleAuthError
            from google.cloud import bigquery
        except ImportError:
            raise SourceError("Firebase needs BigQuery's client: install foreshock[bigquery]", lasting=True) from None

        account, project = self._account, self.config.dataset.rpartition(".")[0]

        class Token(Credentials):
            """Given the account itself, the client would also call Google's IAM service, which nobody asked for."""

            def refresh(self, request: object) -> None:
                self.token, self.expiry = account.token(renew=self.token is not None)

        token = Token()  # type: ignore[no-untyped-call]
        try:
            with closing(bigquery.Client(project, token, client_options={"api_endpoint": self.config.url})) as client:
                yield client
        except (GoogleAPIError, GoogleAuthError, OSError, ValueError) as error:
            raise _explained(error) from None


def _explained(error: Exception) -> SourceError:
    error = getattr(error, "cause", None) or error  # The last of the retries.
    status = getattr(error, "code", None)
    reasons = {fault.get("reason") for fault in getattr(error, "errors", ()) if isinstance(fault, dict)}
    if reasons & {"rateLimitExceeded", "quotaExceeded"}:
        return SourceError("BigQuery's quota is spent", retry_after_s=600)
    if "bytesBilledLimitExceeded" in reasons:
        return SourceError("the query would scan too much: raise max_gigabytes or lower history_days", lasting=True)
    advice = {
        400: "check that the dataset holds Firebase's events_ tables",
        403: "give the service account the roles BigQuery Job User and BigQuery Data Viewer",
        404: "check the dataset's name, PROJECT.analytics_PROPERTY",
    }
    if status in advice:
        return SourceError(f"BigQuery answered {int(status)}: {advice[status]}", lasting=True)
    return SourceError(f"cannot query BigQuery ({type(error).__name__})")
