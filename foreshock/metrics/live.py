"""What /metrics serves."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import product
from typing import get_args

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector, disable_created_metrics
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from foreshock.metrics import catalogue, stored
from foreshock.metrics.catalogue import Definition
from foreshock.metrics.stored import Sample
from foreshock.troubles import Trouble, TroubleKind
from foreshock.watchdog import Watchdog
from models.alerts.evidence import Kind
from models.alerts.lifecycle import Severity, Status
from models.ranking.model import LikeRateModel
from streams.alerting.delivery import Courier
from streams.clock import now_us
from streams.pipeline.outcome import Outcome
from streams.store import StoreUnavailable, browsing, statistics

Lag = Callable[[], Mapping[tuple[str, int], int]]


class Metrics(Collector):
    def __init__(
        self,
        watchdog: Watchdog,
        couriers: Sequence[Courier] = (),
        lag: Lag = dict,
        *,
        like_rates: LikeRateModel | None = None,
    ) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self._watchdog, self._couriers, self._lag = watchdog, couriers, lag
        self._like_rates = like_rates
        self.registry = registry = CollectorRegistry()
        self._records = Counter(*catalogue.RECORDS[:3], registry=registry)
        self._predictions = Counter(*catalogue.PREDICTIONS[:3], registry=registry)
        self._alert_lines = Counter(*catalogue.ALERT_LINES[:3], registry=registry)
        self._batch_seconds = Histogram(*catalogue.BATCH_SECONDS[:3], registry=registry)
        # A counter that first appears with a 1 shows no increase.
        for outcome in ("used", "repeated", "rejected"):
            self._records.labels(outcome)
        for labels in product(get_args(Kind), get_args(Status), get_args(Severity)):
            self._alert_lines.labels(*labels)
        ProcessCollector(registry=registry)
        registry.register(self)

    def observe(self, outcome: Outcome, seconds: float) -> None:
        self._records.labels("used").inc(outcome.used)
        self._records.labels("repeated").inc(outcome.repeated)
        self._records.labels("rejected").inc(len(outcome.rejects))
        self._predictions.inc(len(outcome.predictions))
        self._batch_seconds.observe(seconds)
        for alert in outcome.alerts:
            self._alert_lines.labels(alert.kind, alert.status, alert.severity).inc()

    def collect(self) -> Iterator[Metric]:
        try:
            samples = [*self._stored(), Sample(catalogue.STORE_UP, (), 1)]
        except StoreUnavailable:
            samples = [*_of_troubles(self._watchdog.troubles(None)), Sample(catalogue.STORE_UP, (), 0)]
        families: dict[Definition, CounterMetricFamily | GaugeMetricFamily] = {}
        for metric, labels, value in (*self._own(), *samples):
            if metric not in families:
                family = CounterMetricFamily if metric.type == "counter" else GaugeMetricFamily
                families[metric] = family(metric.name, metric.description, labels=metric.labels)
            if value is not None:
                families[metric].add_metric(labels, value)
        yield from families.values()

    def _own(self) -> Iterator[Sample]:
        yield Sample(catalogue.HEALTHY, (), self._watchdog.is_progressing())
        yield Sample(catalogue.WAITING, (), self._watchdog.monitor.waiting_records)
        for (topic, partition), behind in self._lag().items():
            yield Sample(catalogue.LAG, (topic, str(partition)), behind)
        for courier in self._couriers:
            yield Sample(catalogue.DELIVERY_FAILURES, (courier.destination.name,), courier.failures)

    def _stored(self) -> Iterator[Sample]:
        with self._watchdog.monitor.store.reading() as db:
            yield from _of_troubles(self._watchdog.troubles(db))
            yield from stored.of_monitor(db, self._watchdog.source_names)
            for app in statistics.apps(db, browsing.busiest_app_ids(db, catalogue.MAX_APPS)):
                yield from stored.of_app(db, app, now_us(), self._like_rates)


def _of_troubles(troubles: Sequence[Trouble]) -> Iterator[Sample]:
    for kind in get_args(TroubleKind):
        yield Sample(catalogue.TROUBLES, (kind,), sum(trouble.kind == kind for trouble in troubles))
