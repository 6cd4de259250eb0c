"""Every Prometheus metric, in one place."""

from collections.abc import Callable, Iterator, Mapping, Sequence

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector, disable_created_metrics
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from models.time import SECOND_US
from streams.delivery import Courier
from streams.pipeline import Outcome
from streams.store import Store, StoreUnavailable, outbox, statistics

# Series stay bounded however many apps and platforms there are.
MAX_APPS = 100
MAX_PLATFORMS = 4

Lag = Callable[[], Mapping[tuple[str, int], int]]


class Metrics(Collector):
    """Counters are this process's own. Per-app values are read from the store, so every worker gives the same."""

    def __init__(self, store: Store, couriers: Sequence[Courier] = (), lag: Lag = dict) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self._store, self._couriers, self._lag = store, couriers, lag
        self.registry = registry = CollectorRegistry()
        self._records = Counter(
            "foreshock_records", "Records read, by what became of them.", ["outcome"], registry=registry
        )
        self._predictions = Counter("foreshock_predictions", "Predictions made.", registry=registry)
        self._alert_lines = Counter(
            "foreshock_alert_lines",
            "Times that an alert fired or resolved.",
            ["kind", "status", "severity"],
            registry=registry,
        )
        self._batch_seconds = Histogram(
            "foreshock_batch_seconds", "Time to decode and apply a batch.", registry=registry
        )
        for outcome in ("used", "repeated", "rejected"):
            self._records.labels(outcome)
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
        lag = GaugeMetricFamily("foreshock_lag_records", "Offsets not yet applied.", labels=["topic", "partition"])
        for (topic, partition), behind in self._lag().items():
            lag.add_metric([topic, str(partition)], behind)
        failures = CounterMetricFamily("foreshock_delivery_failures", "Failed deliveries.", labels=["destination"])
        for courier in self._couriers:
            failures.add_metric([courier.destination.name], courier.failures)
        try:
            stored = list(self._stored())
        except StoreUnavailable:
            stored = []
        yield from (
            lag,
            failures,
            GaugeMetricFamily("foreshock_store_up", "1 if the store answers.", bool(stored)),
            *stored,
        )

    def _stored(self) -> Iterator[Metric]:
        def gauge(name: str, description: str, *labels: str) -> GaugeMetricFamily:
            return GaugeMetricFamily(f"foreshock_{name}", description, labels=labels)

        waiting = gauge("outbox_messages", "Messages that wait for delivery.", "destination")
        clock = gauge("app_clock_timestamp_seconds", "The newest event time of an app's stream.", "app", "stream")
        firing = gauge("app_alerts_firing", "An app's open alerts.", "app", "severity")
        accuracy = gauge("app_vote_accuracy", "How the predictions compare with final vote counts.", "app", "measure")
        window = "app", "platform", "window"
        counts = gauge(
            "app_window_events", "Actions and patterns in a window that ends at the app's clock.", *window, "measure"
        )
        ratios = {
            "sd_u": gauge("app_sd_u_ratio", "Uninstalls within a day of a first install, per new device.", *window),
            "du": gauge("app_du_ratio", "Uninstalls that directly follow an install, per install.", *window),
            "ud": gauge("app_ud_ratio", "Installs that directly follow an uninstall, per uninstall.", *window),
        }
        with self._store.reading() as db:
            backlog = outbox.backlog(db)
            for name in {*backlog, *(courier.destination.name for courier in self._couriers)}:
                waiting.add_metric([name], backlog.get(name, 0))
            for app in statistics.apps(db, statistics.busiest_app_ids(db, MAX_APPS)):
                for stream, clock_us in ("reviews", app.reviews.clock_us), ("app-events", app.events.clock_us):
                    if clock_us:
                        clock.add_metric([app.app_id, stream], clock_us / SECOND_US)
                severities = [alert.finding.severity for alert in (*app.reviews.alerts.open, *app.events.alerts.open)]
                for severity in ("warning", "critical"):
                    firing.add_metric([app.app_id, severity], severities.count(severity))
                for measure, value in app.reviews.votes.accuracy().items():
                    accuracy.add_metric([app.app_id, measure], value)
                for rolling in statistics.rolling(db, app, MAX_PLATFORMS):
                    labels = [app.app_id, rolling.platform, rolling.window]
                    for measure, count in rolling.counts.items():
                        counts.add_metric([*labels, measure], count)
                    for measure, ratio in rolling.ratios().items():
                        if ratio is not None:
                            ratios[measure].add_metric(labels, ratio)
        yield from (waiting, clock, firing, accuracy, counts, *ratios.values())
